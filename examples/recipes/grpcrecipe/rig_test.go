package grpcrecipe_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/test/bufconn"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/recipes/grpcrecipe"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
	"github.com/prumo/prumo/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	errMissing = errors.New("row is missing")
	errInvalid = errors.New("order is invalid")
	errGarbled = errors.New("order is garbled")
	errBusy    = errors.New("queue is full")

	rules = []errmap.Rule{
		errmap.Is(errMissing, errmap.Response{Status: http.StatusNotFound, Message: "no such order"}),
		errmap.Is(errInvalid, errmap.Response{Status: http.StatusUnprocessableEntity, Code: "invalid_order", Message: "invalid order",
			Fields: []errmap.FieldError{{Field: "total", Message: "must be positive"}}}),
		errmap.Is(errGarbled, errmap.Response{Status: http.StatusBadRequest, Code: "\xff", Message: "garbled"}),
		errmap.Is(errBusy, errmap.Response{Status: http.StatusServiceUnavailable, RetryAfter: 3 * time.Second}),
	}
)

// A service answers a unary and a streaming method with one function.
type service struct {
	pb.UnimplementedTestServiceServer
	handle func(context.Context) error
}

func (s service) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), s.handle(ctx)
}

func (s service) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	if err := stream.Send(new(pb.StreamingOutputCallResponse)); err != nil {
		return err
	}
	return s.handle(stream.Context())
}

// A backend is a real gRPC server behind the recipe's interceptors, on an
// in-memory network so that it can run on synctest's clock.
type backend struct {
	listener *bufconn.Listener
	logger   *slog.Logger
	log      *logtest.Log
}

func serve(t *testing.T, handle func(context.Context) error) *backend {
	b := &backend{listener: bufconn.Listen(1 << 16)}
	b.logger, b.log = logtest.New(nil)
	s := grpcrecipe.Server{Logger: b.logger, Mapper: &errmap.Mapper{Logger: b.logger, Rules: rules}}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(s.Unary), grpc.ChainStreamInterceptor(s.Stream))
	pb.RegisterTestServiceServer(server, service{handle: handle})
	go func() { _ = server.Serve(b.listener) }()
	t.Cleanup(server.Stop)
	return b
}

// dial returns a client that has nothing of the recipe.
func (b *backend) dial(t *testing.T, opts ...grpc.DialOption) pb.TestServiceClient {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///backend", append(opts,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return b.listener.DialContext(ctx) }),
	)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return pb.NewTestServiceClient(conn)
}

// client returns one with the recipe's interceptors, which may repeat EmptyCall.
func (b *backend) client(t *testing.T, p retry.Policy) pb.TestServiceClient {
	c := grpcrecipe.Client{Policy: p, Idempotent: []string{pb.TestService_EmptyCall_FullMethodName}}
	return b.dial(t, grpc.WithChainUnaryInterceptor(c.Unary), grpc.WithChainStreamInterceptor(c.Stream))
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

// bothKinds runs test for a unary and for a streaming call, on a fake clock.
func bothKinds(t *testing.T, name string, test func(*testing.T, caller)) {
	for kind, call := range map[string]caller{"unary": unary, "stream": streaming} {
		t.Run(name+"/"+kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, call) })
		})
	}
}

func failWith(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}
