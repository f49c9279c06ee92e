package prumogrpc_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	unaryMethod = pb.TestService_EmptyCall_FullMethodName
	pushbackKey = "grpc-retry-pushback-ms"

	builtInRetries = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3,
		"initialBackoff": "0.01s", "maxBackoff": "0.01s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`
)

type handler = func(context.Context) error

func returns(err error) handler { return func(context.Context) error { return err } }

var (
	succeed     = returns(nil)
	unavailable = returns(status.Error(codes.Unavailable, "hunter2 is restarting"))
	internal    = status.New(codes.Internal, "internal error")
)

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// pushingBack fails with code, and with the given values in the pushback trailer.
func pushingBack(code codes.Code, values ...string) handler {
	return func(ctx context.Context) error {
		if err := grpc.SetTrailer(ctx, metadata.MD{pushbackKey: values}); err != nil {
			return err
		}
		return status.Error(code, "hunter2")
	}
}

// inTurn uses each handler once, and then repeats the last.
func inTurn(handlers ...handler) handler {
	var calls atomic.Int32
	return func(ctx context.Context) error { return handlers[min(int(calls.Add(1)), len(handlers))-1](ctx) }
}

// A ruled error is its own response.
type ruled errmap.Response

func (ruled) Error() string { return "hunter2" }

// A service answers a unary and a streaming method with one function.
type service struct {
	pb.UnimplementedTestServiceServer
	handle handler
}

func (s service) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), s.handle(ctx)
}

func (s service) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	return s.handle(stream.Context())
}

// UnaryCall answers with a payload of the size that was asked for.
func (service) UnaryCall(_ context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: payload(int(req.GetResponseSize()))}, nil
}

// FullDuplexCall sends the payload back twice as large, and ignores a failure to.
func (service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	req, err := stream.Recv()
	if err == nil {
		_ = stream.Send(&pb.StreamingOutputCallResponse{Payload: payload(2 * len(req.GetPayload().GetBody()))})
	}
	return err
}

func payload(size int) *pb.Payload { return &pb.Payload{Body: make([]byte, size)} }

// A backend is a real gRPC server on an in-memory network, so that it can run on
// synctest's clock. It can be stopped and started again.
type backend struct {
	t      *testing.T
	target string
	logger *slog.Logger
	opts   []grpc.ServerOption
	handle handler
	log    *log
	calls  atomic.Int64

	listener atomic.Pointer[bufconn.Listener]
	stop     func()
}

var backends atomic.Int32

// serve starts a backend. It supplies the Logger and Mapper of s.
func serve(t *testing.T, s prumogrpc.Server, handle handler, opts ...grpc.ServerOption) *backend {
	out := new(log)
	s.Logger = slog.New(logctx.NewHandler(slog.NewJSONHandler(out, nil), nil))
	s.Mapper = &errmap.Mapper{Logger: s.Logger, Rules: []errmap.Rule{
		errmap.As(func(e ruled) errmap.Response { return errmap.Response(e) }),
	}}
	b := serveBare(t, handle, append(s.Options(), opts...)...)
	b.logger, b.log = s.Logger, out
	return b
}

// serveBare starts a backend that has only the given options.
func serveBare(t *testing.T, handle handler, opts ...grpc.ServerOption) *backend {
	b := &backend{t: t, handle: handle, opts: append(opts, grpc.WaitForHandlers(true))}
	b.target = fmt.Sprint("passthrough:///backend-", backends.Add(1))
	b.start()
	return b
}

func (b *backend) start() {
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(b.opts...)
	pb.RegisterTestServiceServer(server, service{handle: func(ctx context.Context) error {
		b.calls.Add(1)
		return b.handle(ctx)
	}})
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	b.listener.Store(listener)
	b.stop = func() {
		listener.Close()
		server.Stop()
	}
	b.t.Cleanup(b.stop)
}

func (b *backend) connect(opts ...grpc.DialOption) *grpc.ClientConn {
	b.t.Helper()
	conn, err := grpc.NewClient(b.target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return b.listener.Load().DialContext(ctx) }),
	}, opts...)...)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { conn.Close() })
	return conn
}

// plain returns a client with no interceptor of this package.
func (b *backend) plain(opts ...grpc.DialOption) pb.TestServiceClient {
	return pb.NewTestServiceClient(b.connect(opts...))
}

// through returns a client with the options of c.
func (b *backend) through(c *prumogrpc.Client, opts ...grpc.DialOption) pb.TestServiceClient {
	return b.plain(append(c.Options(), opts...)...)
}

// steadyClient is NewClient with waits of 35, 70 and 140 ms.
func steadyClient(idempotent ...string) *prumogrpc.Client {
	c := prumogrpc.NewClient(idempotent...)
	c.Policy.Jitter = func() float64 { return 0 }
	return c
}

type caller func(context.Context, pb.TestServiceClient, ...grpc.CallOption) error

func unary(ctx context.Context, c pb.TestServiceClient, opts ...grpc.CallOption) error {
	_, err := c.EmptyCall(ctx, new(pb.Empty), opts...)
	return err
}

func streaming(ctx context.Context, c pb.TestServiceClient, opts ...grpc.CallOption) error {
	stream, err := c.StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest), opts...)
	for err == nil {
		_, err = stream.Recv()
	}
	if err == io.EOF { //nolint:errorlint // it must arrive unwrapped
		return nil
	}
	return err
}

// run is t.Run on a fake clock.
func run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// runBothKinds runs test for a unary call and for a stream.
func runBothKinds(t *testing.T, name string, test func(*testing.T, caller)) {
	run(t, name+"/unary", func(t *testing.T) { test(t, unary) })
	run(t, name+"/stream", func(t *testing.T) { test(t, streaming) })
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func detailed(code codes.Code, msg string, details ...protoadapt.MessageV1) *status.Status {
	st, err := status.New(code, msg).WithDetails(details...)
	if err != nil {
		panic(err)
	}
	return st
}

func checkStatus(t *testing.T, err error, want *status.Status) {
	t.Helper()
	if diff := cmp.Diff(want.Proto(), status.Convert(err).Proto(), protocmp.Transform()); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
}

func checkIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got %v, want it to match %v", err, target)
	}
}

// A log keeps JSON lines.
type log struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

type line = map[string]any

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

// lines waits for the handlers to finish logging.
func (l *log) lines(t *testing.T) (lines []line) {
	t.Helper()
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for text := range bytes.Lines(l.buf.Bytes()) {
		var decoded line
		if err := json.Unmarshal(text, &decoded); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, decoded)
	}
	return lines
}

// check compares the number of lines, and the attributes that want has.
func (l *log) check(t *testing.T, want ...line) {
	t.Helper()
	got := l.lines(t)
	for i := range min(len(got), len(want)) {
		part := line{}
		for key := range want[i] {
			part[key] = got[i][key]
		}
		got[i] = part
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("log (-want +got):\n%s", diff)
	}
}
