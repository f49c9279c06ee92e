package prumogrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

func TestServerKeepsOnlyAValidID(t *testing.T) {
	for name, tt := range map[string]struct {
		sent           []string
		distrust, kept bool
	}{
		"valid":      {sent: []string{"r1"}, kept: true},
		"distrusted": {sent: []string{"r1"}, distrust: true},
		"none":       {},
		"quotes":     {sent: []string{`r1" admin="true`}},
		"too long":   {sent: []string{strings.Repeat("a", 129)}},
		"sent twice": {sent: []string{"r1", "r2"}},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			seen := make(chan string, 1)
			b := serve(t, prumogrpc.Server{Distrust: tt.distrust}, func(ctx context.Context) error {
				seen <- logctx.ID(ctx)
				return nil
			})
			var trailer metadata.MD
			ctx := metadata.NewOutgoingContext(t.Context(), metadata.MD{"x-request-id": tt.sent})
			if err := call(ctx, b.plain(), grpc.Trailer(&trailer)); err != nil {
				t.Fatal(err)
			}
			id := <-seen
			if !logctx.ValidID(id) || slices.Contains(tt.sent, id) != tt.kept {
				t.Errorf("sent %q, the handler saw %q; want a valid id, kept = %t", tt.sent, id, tt.kept)
			}
			if got := trailer.Get("x-request-id"); !slices.Equal(got, []string{id}) {
				t.Errorf("trailer = %q, want %q", got, id)
			}
			b.log.check(t, line{"level": "INFO", "msg": "rpc", "code": "OK", "request_id": id})
		})
	}
}

func TestAccessLineHasAnnotationsButKeepsItsOwnKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serve(t, prumogrpc.Server{}, func(ctx context.Context) error {
			logctx.Annotate(ctx, "user", "ana", "code", "forged")
			time.Sleep(time.Second)
			return status.Error(codes.NotFound, "no such order")
		})
		_ = unary(t.Context(), b.plain())
		b.log.check(t, line{"method": unaryMethod, "code": "NotFound", "detail": "no such order", "duration": 1e9, "user": "ana", "shed": nil})
	})
}

func TestServerNeedsNoMapperAndNoLogctxHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := new(log)
		s := prumogrpc.Server{Logger: slog.New(slog.NewJSONHandler(out, nil))}
		_, err := s.Unary(logctx.WithID(t.Context(), "r1"), nil, &grpc.UnaryServerInfo{}, func(context.Context, any) (any, error) {
			return nil, errors.New("hunter2")
		})
		checkStatus(t, err, internal)
		out.check(t, line{"error": "hunter2"}, line{"msg": "rpc", "request_id": "r1"})
	})
}

func TestHeldDebugLinesAreWrittenOnlyForAServerError(t *testing.T) {
	for name, tt := range map[string]struct {
		hold bool
		code codes.Code
		want []line
	}{
		"caller's error": {true, codes.NotFound, []line{{"level": "INFO"}}},
		"server's error": {true, codes.DataLoss, []line{{"level": "DEBUG"}, {"level": "ERROR"}}},
		"no HoldDebug":   {false, codes.DataLoss, []line{{"level": "ERROR"}}},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			var b *backend
			b = serve(t, prumogrpc.Server{HoldDebug: tt.hold}, func(ctx context.Context) error {
				b.logger.DebugContext(ctx, "reading")
				return status.Error(tt.code, "why")
			})
			_ = call(t.Context(), b.plain())
			b.log.check(t, tt.want...)
		})
	}
}

func TestPanicIsInternalWhateverItsValue(t *testing.T) {
	for name, v := range map[string]any{
		"text":           "hunter2",
		"known to rules": ruled{Status: 404},
		"a status":       status.Error(codes.NotFound, "hunter2"),
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			b := serve(t, prumogrpc.Server{}, func(context.Context) error { panic(v) })
			checkStatus(t, call(t.Context(), b.plain()), internal)
			b.log.check(t, line{"level": "ERROR", "error": fmt.Sprint("panic: ", v)}, line{"level": "ERROR", "code": "Internal"})
			if stack, _ := b.log.lines(t)[0]["stack"].(string); !strings.Contains(stack, "server_test.go") {
				t.Errorf("the stack does not show the handler:\n%s", stack)
			}
		})
	}
}

func TestCancellationNearTheDeadlineIsATimeout(t *testing.T) {
	left := []line{{"level": "INFO", "status": 499.0}, {"level": "INFO", "code": "Canceled"}}
	timedOut := []line{{"level": "ERROR", "status": 504.0}, {"level": "ERROR", "code": "DeadlineExceeded"}}
	for name, tt := range map[string]struct {
		deadline, cancel time.Duration
		want             []line
	}{
		"long before":            {time.Second, 900 * time.Millisecond, left},
		"just before":            {time.Second, 999 * time.Millisecond, timedOut},
		"at the deadline":        {time.Second, time.Second, timedOut},
		"never cancelled":        {time.Second, time.Hour, timedOut},
		"margin is 10ms at most": {time.Minute, time.Minute - 11*time.Millisecond, left},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			b := serve(t, prumogrpc.Server{}, untilCancelled)
			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer time.AfterFunc(tt.cancel, cancel).Stop()
			_ = call(ctx, b.plain())
			b.log.check(t, tt.want...)
		})
	}
}

func TestStreamThatWaitsInRecvLogsItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serve(t, prumogrpc.Server{}, nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		time.AfterFunc(999*time.Millisecond, cancel)
		stream, err := b.plain().FullDuplexCall(ctx)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = stream.Recv()
		b.log.check(t, line{"level": "ERROR", "code": "DeadlineExceeded", "method": pb.TestService_FullDuplexCall_FullMethodName})
	})
}

func TestWrappedStatusOfACallThatTimedOutIsATimeout(t *testing.T) {
	for name, tt := range map[string]struct {
		code   codes.Code
		cancel time.Duration
		want   float64
	}{
		"Canceled just before the deadline": {codes.Canceled, 999 * time.Millisecond, 504},
		"DeadlineExceeded":                  {codes.DeadlineExceeded, time.Hour, 504},
		"Canceled at the deadline":          {codes.Canceled, time.Hour, 504},
		"Canceled long before the deadline": {codes.Canceled, time.Millisecond, 499},
		"another code":                      {codes.DataLoss, time.Hour, 500},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			b := serve(t, prumogrpc.Server{}, func(ctx context.Context) error {
				<-ctx.Done()
				return fmt.Errorf("reading: %w", status.Error(tt.code, "as from Recv"))
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer time.AfterFunc(tt.cancel, cancel).Stop()
			_ = call(ctx, b.plain())
			b.log.check(t, line{"status": tt.want}, line{"msg": "rpc"})
		})
	}
}

func TestCancellationJustBeforeTheDeadlineCountsForTheHandlersBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		breaker := retry.NewOutageBreaker(time.Second)
		for range 9 { // the tenth timeout opens it
			_ = retry.Do(t.Context(), retry.Policy{Attempts: 1, AttemptTimeout: time.Second, Breaker: breaker}, untilCancelled)
		}
		b := serve(t, prumogrpc.Server{}, func(ctx context.Context) error {
			return retry.Do(ctx, retry.Policy{Breaker: breaker}, untilCancelled)
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		time.AfterFunc(999*time.Millisecond, cancel)
		_ = unary(ctx, b.plain())
		if synctest.Wait(); !breaker.Open() {
			t.Error("the breaker is closed, want the timeout to have opened it")
		}
	})
}

func TestBuiltInRetriesObeyThePushback(t *testing.T) {
	runBothKinds(t, "wait of 2s", func(t *testing.T, call caller) {
		b := serve(t, prumogrpc.Server{}, returns(ruled{Status: 503, RetryAfter: 2 * time.Second}))
		start := time.Now()
		err := call(t.Context(), b.plain(grpc.WithDefaultServiceConfig(builtInRetries)))
		if took := time.Since(start); status.Code(err) != codes.Unavailable || b.calls.Load() != 3 || took != 4*time.Second {
			t.Errorf("got %v after %d calls and %v, want Unavailable after 3 and 4s", err, b.calls.Load(), took)
		}
	})
	runBothKinds(t, "upstream forbade a retry", func(t *testing.T, call caller) {
		back := serve(t, prumogrpc.Server{}, pushingBack(codes.Unavailable, "-1"))
		toBack := back.through(steadyClient(unaryMethod))
		front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error { return unary(ctx, toBack) })
		err := call(t.Context(), front.plain(grpc.WithDefaultServiceConfig(builtInRetries)))
		checkStatus(t, err, internal)
		if front.calls.Load() != 1 || back.calls.Load() != 1 {
			t.Errorf("the servers got %d and %d calls, want 1 each", front.calls.Load(), back.calls.Load())
		}
	})
}

func TestCallerDoesNotRepeatWorkThatMayHaveRun(t *testing.T) {
	asItIs := func(err error) error { return err }
	for name, tt := range map[string]struct {
		back       handler
		idempotent []string
		pass       func(error) error
		want       int64
	}{
		"Unavailable":              {unavailable, nil, asItIs, 1},
		"a timeout":                {returns(context.DeadlineExceeded), nil, asItIs, 1},
		"wrapped":                  {unavailable, nil, func(err error) error { return fmt.Errorf("charging: %w", err) }, 1},
		"as the handler's own":     {unavailable, nil, func(err error) error { return status.Convert(err).Err() }, 1},
		"replaced by a rule":       {unavailable, nil, func(error) error { return ruled{Status: 503, RetryAfter: time.Second} }, 1},
		"forbidden further down":   {pushingBack(codes.Internal, "-1"), []string{unaryMethod}, asItIs, 1},
		"refused, with a pushback": {pushingBack(codes.Unavailable, "10"), nil, asItIs, 3},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			back := serve(t, prumogrpc.Server{}, tt.back)
			toBack := back.through(steadyClient(tt.idempotent...))
			front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error { return tt.pass(call(ctx, toBack)) })
			config := strings.Replace(builtInRetries, `"UNAVAILABLE"`, `"UNAVAILABLE", "DEADLINE_EXCEEDED", "INTERNAL"`, 1)
			if err := unary(t.Context(), front.plain(grpc.WithDefaultServiceConfig(config))); err == nil || back.calls.Load() != tt.want {
				t.Errorf("got %v after %d charges, want a failure after %d", err, back.calls.Load(), tt.want)
			}
		})
	}
}

func TestCallerDoesNotRepeatAPOSTThatMayHaveRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		payments := &http.Client{Transport: retry.NewTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}))}
		b := serve(t, prumogrpc.Server{}, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://payments/charges", nil)
			_, err := payments.Do(req)
			return err
		})
		config := strings.Replace(builtInRetries, "UNAVAILABLE", "DEADLINE_EXCEEDED", 1)
		if err := unary(t.Context(), b.plain(grpc.WithDefaultServiceConfig(config))); status.Code(err) != codes.DeadlineExceeded || b.calls.Load() != 1 {
			t.Errorf("got %v after %d charges, want DeadlineExceeded after 1", err, b.calls.Load())
		}
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOverloadedBackendGivesItsCallersFewErrorLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		toBack := serveBare(t, pushingBack(codes.Unavailable, "1000")).through(steadyClient())
		out := new(log)
		s := prumogrpc.Server{Logger: slog.New(slog.NewJSONHandler(out, nil))}
		front := serveBare(t, func(ctx context.Context) error { return unary(ctx, toBack) }, s.Options()...)
		got := load(t, front.plain(), 100, 2*time.Second, time.Second)
		levels := map[any]int{}
		for _, l := range out.lines(t) {
			levels[l["level"]]++
		}
		if levels["WARN"] != got.sent || levels["ERROR"] == 0 || levels["ERROR"] > 10 {
			t.Errorf("%d calls gave the lines %v, want one at Warn for each, and 1 to 10 at Error", got.sent, levels)
		}
	})
}

func TestLogHidesTheSecretsOfAURLInAStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serve(t, prumogrpc.Server{}, returns(status.Error(codes.Internal, "GET https://stock/reserve?api_key=hunter2 failed")))
		_ = unary(t.Context(), b.plain())
		b.log.check(t, line{"detail": "GET https://stock/reserve?api_key=... failed"})
	})
}

func TestLogShowsAMessageThatGRPCRefused(t *testing.T) {
	duplex := func(size int) func(context.Context, pb.TestServiceClient) error {
		return func(ctx context.Context, c pb.TestServiceClient) error {
			stream, err := c.FullDuplexCall(ctx)
			if err == nil {
				_ = stream.Send(&pb.StreamingOutputCallRequest{Payload: payload(size)})
				_, err = stream.Recv()
			}
			return err
		}
	}
	single := func(req *pb.SimpleRequest) func(context.Context, pb.TestServiceClient) error {
		return func(ctx context.Context, c pb.TestServiceClient) error {
			_, err := c.UnaryCall(ctx, req)
			return err
		}
	}
	for name, tt := range map[string]struct {
		call  func(context.Context, pb.TestServiceClient) error
		level string
	}{
		"unary response":  {single(&pb.SimpleRequest{ResponseSize: 2048}), "ERROR"},
		"unary request":   {single(&pb.SimpleRequest{Payload: payload(2048)}), "INFO"},
		"stream response": {duplex(1000), "ERROR"},
		"stream request":  {duplex(2048), "INFO"},
	} {
		run(t, name, func(t *testing.T) {
			b := serve(t, prumogrpc.Server{}, nil, grpc.MaxSendMsgSize(1024), grpc.MaxRecvMsgSize(1024))
			st := status.Convert(tt.call(logctx.WithID(t.Context(), "r1"), b.through(steadyClient())))
			b.log.check(t, line{"level": tt.level, "code": "ResourceExhausted", "detail": st.Message(), "request_id": "r1"})
		})
	}
}

func TestAbandonedWorkIsNoSuccess(t *testing.T) {
	abandon := func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}
	runBothKinds(t, "the caller left", func(t *testing.T, call caller) {
		b := serve(t, prumogrpc.Server{}, abandon)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_ = call(ctx, b.plain())
		b.log.check(t, line{"status": 499.0}, line{"level": "INFO", "code": "Canceled"})
	})
	run(t, "an outer interceptor's timeout", func(t *testing.T) {
		s := prumogrpc.Server{Logger: slog.New(slog.DiscardHandler)}
		_, err := s.Unary(within(t, time.Second), nil, &grpc.UnaryServerInfo{}, func(ctx context.Context, _ any) (any, error) {
			return new(pb.Empty), abandon(ctx)
		})
		checkStatus(t, err, status.New(codes.DeadlineExceeded, "DeadlineExceeded"))
	})
}

func TestPushbackTrailer(t *testing.T) {
	for name, tt := range map[string]struct {
		wait time.Duration
		want []string
	}{
		"no wait":         {0, nil},
		"whole":           {2 * time.Second, []string{"2000"}},
		"rounded up":      {time.Microsecond, []string{"1"}},
		"fits in 32 bits": {1<<63 - 1, []string{"2147483647"}},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			var trailer metadata.MD
			_ = call(t.Context(), serve(t, prumogrpc.Server{}, returns(ruled{Status: 429, RetryAfter: tt.wait})).plain(), grpc.Trailer(&trailer))
			if got := trailer.Get(pushbackKey); !slices.Equal(got, tt.want) {
				t.Errorf("pushback = %q, want %q", got, tt.want)
			}
		})
	}
}
