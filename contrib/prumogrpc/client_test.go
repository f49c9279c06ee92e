package prumogrpc_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

const ms = time.Millisecond

func TestIdempotentCallIsRetried(t *testing.T) {
	aborted := returns(status.Error(codes.Aborted, "conflict"))
	for name, tt := range map[string]struct {
		handlers []handler
		adjust   func(*prumogrpc.Client)
		deadline time.Duration
		calls    int64
		took     time.Duration
		code     codes.Code
		reason   error
	}{
		"until it works":          {handlers: []handler{unavailable, unavailable, succeed}, calls: 3, took: 105 * ms},
		"until exhausted":         {handlers: []handler{unavailable}, calls: 4, took: 245 * ms, code: codes.Unavailable, reason: retry.ErrExhausted},
		"within a short deadline": {handlers: []handler{unavailable}, deadline: 64 * ms, calls: 4, took: 28 * ms, code: codes.Unavailable},
		"not for Aborted":         {handlers: []handler{aborted}, calls: 1, code: codes.Aborted},
		"after a pushback":        {handlers: []handler{pushingBack(codes.Unavailable, "2000"), succeed}, calls: 2, took: 2 * time.Second},
		"after a RetryInfo": {
			handlers: []handler{returns(detailed(codes.Unavailable, "", retryInfo(3*time.Second)).Err()), succeed}, calls: 2, took: 3 * time.Second},
		"at once, for a pushback of 0":       {handlers: []handler{pushingBack(codes.Unavailable, "0"), succeed}, calls: 2},
		"after a pushback below the backoff": {handlers: []handler{unavailable, pushingBack(codes.Unavailable, "5"), succeed}, calls: 3, took: 40 * ms},
		"with the first backoff after a pushback": {
			handlers: []handler{unavailable, pushingBack(codes.Unavailable, "1000"), unavailable, succeed}, calls: 4, took: 1070 * ms},
		"not past Attempts, whatever the pushback": {
			handlers: []handler{pushingBack(codes.Unavailable, "10")}, calls: 4, took: 30 * ms, code: codes.Unavailable, reason: retry.ErrExhausted},
		"for ResourceExhausted with a pushback of 0": {handlers: []handler{pushingBack(codes.ResourceExhausted, "0"), succeed}, calls: 2},
		"for Aborted with a wait":                    {handlers: []handler{pushingBack(codes.Aborted, "1000"), succeed}, calls: 2, took: time.Second},
		"not for a server's own Internal": {
			handlers: []handler{returns(status.Error(codes.Internal, "stream terminated by RST_STREAM"))}, calls: 1, code: codes.Internal},
		"not after a pushback of -1":        {handlers: []handler{pushingBack(codes.Unavailable, "-1")}, calls: 1, code: codes.Unavailable},
		"not after a malformed pushback":    {handlers: []handler{pushingBack(codes.Unavailable, "1.5")}, calls: 1, code: codes.Unavailable},
		"not after a pushback over 32 bits": {handlers: []handler{pushingBack(codes.Unavailable, "9223372036855")}, calls: 1, code: codes.Unavailable},
		"not after two pushbacks":           {handlers: []handler{pushingBack(codes.Unavailable, "1", "1")}, calls: 1, code: codes.Unavailable},
		"for ResourceExhausted with a wait": {handlers: []handler{pushingBack(codes.ResourceExhausted, "500"), succeed}, calls: 2, took: 500 * ms},
		"not for ResourceExhausted alone":   {handlers: []handler{pushingBack(codes.ResourceExhausted)}, calls: 1, code: codes.ResourceExhausted},
		"not for NotFound with a wait":      {handlers: []handler{pushingBack(codes.NotFound, "500")}, calls: 1, code: codes.NotFound},
		"not past the deadline": {
			handlers: []handler{pushingBack(codes.Unavailable, "2000")}, deadline: time.Second,
			calls: 1, code: codes.Unavailable, reason: context.DeadlineExceeded},
		"not after the deadline": {
			handlers: []handler{untilCancelled}, deadline: time.Second,
			calls: 1, took: time.Second, code: codes.DeadlineExceeded, reason: context.DeadlineExceeded},
		"after an AttemptTimeout": {
			handlers: []handler{untilCancelled, succeed}, adjust: func(c *prumogrpc.Client) { c.Policy.AttemptTimeout = time.Second },
			calls: 2, took: 1035 * ms},
		"for a code that Retryable adds": {
			handlers: []handler{aborted, unavailable, succeed},
			adjust: func(c *prumogrpc.Client) {
				c.Policy.Retryable = func(err error) bool { return retry.IsTransient(err) || status.Code(err) == codes.Aborted }
			},
			calls: 3, took: 105 * ms},
		"not for a code that Retryable refuses": {
			handlers: []handler{unavailable}, adjust: func(c *prumogrpc.Client) { c.Policy.Retryable = func(error) bool { return false } },
			calls: 1, code: codes.Unavailable},
		"within the Policy's budget": {
			handlers: []handler{unavailable}, adjust: func(c *prumogrpc.Client) { c.Policy.Budget = retry.NewBudget(0.1, 1) },
			calls: 2, took: 35 * ms, code: codes.Unavailable, reason: retry.ErrBudget},
		"not with a negative setting": {
			handlers: []handler{succeed}, adjust: func(c *prumogrpc.Client) { c.Policy.Attempts = -1 },
			code: codes.Internal, reason: retry.ErrInvalidPolicy},
	} {
		run(t, name, func(t *testing.T) {
			b, c := serveBare(t, inTurn(tt.handlers...)), steadyClient(unaryMethod)
			if tt.adjust != nil {
				tt.adjust(c)
			}
			start := time.Now()
			err := unary(within(t, cmp.Or(tt.deadline, time.Minute)), b.through(c))
			if took := time.Since(start); status.Code(err) != tt.code || b.calls.Load() != tt.calls || took != tt.took {
				t.Errorf("got %v after %d calls and %v, want %v after %d and %v", err, b.calls.Load(), took, tt.code, tt.calls, tt.took)
			}
			if tt.reason != nil {
				checkIs(t, err, tt.reason)
			}
		})
	}
}

func TestOtherCallThatMayHaveRunIsNotRepeated(t *testing.T) {
	dropOptions := grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
			return invoke(ctx, method, req, reply, cc)
		})
	for name, tt := range map[string]struct {
		first handler
		crash bool
		opts  []grpc.DialOption
	}{
		"Unavailable":                     {first: unavailable},
		"timeout":                         {first: untilCancelled},
		"connection breaks":               {first: untilCancelled, crash: true},
		"later interceptor drops options": {first: unavailable, opts: []grpc.DialOption{dropOptions}},
	} {
		run(t, name, func(t *testing.T) {
			b, c := serve(t, prumogrpc.Server{}, inTurn(tt.first, succeed)), steadyClient()
			c.Policy.AttemptTimeout = time.Second
			var retries, giveUps int
			c.Policy.OnRetry = func(context.Context, retry.Event) { retries++ }
			c.Policy.OnGiveUp = func(context.Context, *retry.Error) { giveUps++ }
			if tt.crash {
				time.AfterFunc(100*ms, b.stop)
			}
			err := unary(t.Context(), b.through(c, tt.opts...))
			checkIs(t, err, retry.ErrExhausted)
			checkIs(t, err, retry.ErrOutcomeUnknown)
			if b.calls.Load() != 1 || retries != 0 || giveUps != 1 {
				t.Errorf("%d calls, %d retries and %d give-ups, want 1, 0 and 1", b.calls.Load(), retries, giveUps)
			}
		})
	}
}

func TestOtherCallThatWasNeverSentIsRetried(t *testing.T) {
	run(t, "connection refused", func(t *testing.T) {
		b := serve(t, prumogrpc.Server{}, succeed)
		b.stop()
		time.AfterFunc(50*ms, b.start)
		if err := unary(t.Context(), b.through(steadyClient())); err != nil || b.calls.Load() != 1 {
			t.Errorf("got %v after %d calls, want success after 1", err, b.calls.Load())
		}
	})
	run(t, "dial outlasts AttemptTimeout", func(t *testing.T) {
		b, c := serve(t, prumogrpc.Server{}, succeed), steadyClient()
		c.Policy.AttemptTimeout = time.Second
		slowDial := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			time.Sleep(1500 * ms)
			return b.listener.Load().DialContext(ctx)
		})
		if err := unary(t.Context(), b.through(c, slowDial)); err != nil || b.calls.Load() != 1 {
			t.Errorf("got %v after %d calls, want success after 1", err, b.calls.Load())
		}
	})
}

func TestRetriesSayHowManyAttemptsCameBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const key = "grpc-previous-rpc-attempts"
		var got []string
		b := serveBare(t, func(ctx context.Context) error {
			got = append(got, strings.Join(metadata.ValueFromIncomingContext(ctx, key), ","))
			return unavailable(ctx)
		})
		_ = unary(metadata.AppendToOutgoingContext(t.Context(), key, "7"), b.through(steadyClient(unaryMethod))) // as a proxy would copy it
		if want := []string{"", "1", "2", "3"}; !slices.Equal(got, want) {
			t.Errorf("the server got %q, want %q", got, want)
		}
	})
}

// serveProxy starts an HTTP/2 server that handles gRPC calls with h.
func serveProxy(t *testing.T, h http.HandlerFunc) *backend {
	b := &backend{t: t, target: "passthrough:///proxy"}
	b.listener.Store(bufconn.Listen(1 << 16))
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.calls.Add(1)
		w.Header().Set("Content-Type", "application/grpc")
		h(w, r)
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(b.listener.Load()) }()
	t.Cleanup(func() { server.Close() })
	return b
}

func TestStreamThatAProxyCutsOffIsTransient(t *testing.T) {
	for name, h := range map[string]http.HandlerFunc{
		"reset": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"reset after the header": func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		},
		"no trailer": func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() },
	} {
		for want, idempotent := range map[int64][]string{1: nil, 4: {unaryMethod}} {
			run(t, fmt.Sprint(name, "/", idempotent), func(t *testing.T) {
				b := serveProxy(t, h)
				err := unary(t.Context(), b.through(steadyClient(idempotent...)))
				if checkIs(t, err, retry.ErrExhausted); status.Code(err) != codes.Internal || b.calls.Load() != want {
					t.Errorf("got %v after %d calls, want Internal after %d", err, b.calls.Load(), want)
				}
			})
		}
	}
}

func TestStreamIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serve(t, prumogrpc.Server{}, unavailable)
		err := streaming(t.Context(), b.through(steadyClient("/grpc.testing.TestService/StreamingOutputCall")))
		if status.Code(err) != codes.Unavailable || b.calls.Load() != 1 {
			t.Errorf("got %v after %d calls, want Unavailable after 1", err, b.calls.Load())
		}
	})
}

func TestRetryLoopsDoNotMultiply(t *testing.T) {
	for name, tt := range map[string]struct {
		idempotent []string
		opts       []grpc.DialOption
		want       int64
	}{
		"outer loop":                 {idempotent: []string{unaryMethod}, want: 4},
		"outer loop, not idempotent": {want: 1},
		"built-in, but disabled":     {[]string{unaryMethod}, []grpc.DialOption{grpc.WithDefaultServiceConfig(builtInRetries), grpc.WithDisableRetry()}, 4},
		"outer loop and built-in":    {[]string{unaryMethod}, []grpc.DialOption{grpc.WithDefaultServiceConfig(builtInRetries)}, 3},
	} {
		run(t, name, func(t *testing.T) {
			b := serve(t, prumogrpc.Server{}, pushingBack(codes.Unavailable, "10"))
			client := b.through(steadyClient(tt.idempotent...), tt.opts...)
			err := retry.Do(t.Context(), retry.Policy{}, func(ctx context.Context) error { return unary(ctx, client) })
			if status.Code(err) != codes.Unavailable || b.calls.Load() != tt.want {
				t.Errorf("got %v after %d calls, want Unavailable after %d", err, b.calls.Load(), tt.want)
			}
		})
	}
}

func TestOuterLoopMayRetryAnErrorThatTheClientDidNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := serve(t, prumogrpc.Server{}, inTurn(returns(status.Error(codes.Aborted, "conflict")), succeed)).through(steadyClient())
		policy := retry.Policy{Retryable: func(err error) bool { return status.Code(err) == codes.Aborted }}
		if err := retry.Do(t.Context(), policy, func(ctx context.Context) error { return unary(ctx, client) }); err != nil {
			t.Error(err)
		}
	})
}

func TestCancellingAWaitGivesCanceled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		err := unary(ctx, serve(t, prumogrpc.Server{}, pushingBack(codes.Unavailable, "5000")).through(steadyClient(unaryMethod)))
		if status.Code(err) != codes.Canceled || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v with code %v, want Canceled", err, status.Code(err))
		}
	})
}

func TestHooksGetTheTargetAndCallOptionsStillWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, c := serve(t, prumogrpc.Server{}, succeed), steadyClient()
		var got []retry.Attempt
		c.Policy.OnAttempt = func(_ context.Context, a retry.Attempt) { got = append(got, a) }
		var trailer metadata.MD
		if err := unary(t.Context(), b.through(c), grpc.Trailer(&trailer)); err != nil || len(trailer) == 0 {
			t.Errorf("got %v and the trailer %v, want success and an id", err, trailer)
		}
		if want := []retry.Attempt{{Number: 1, Host: b.target, Method: unaryMethod}}; !slices.Equal(got, want) {
			t.Errorf("OnAttempt got %+v, want %+v", got, want)
		}
	})
}

func TestClientSendsTheID(t *testing.T) {
	for name, tt := range map[string]struct{ id, preset, want string }{
		"from the context": {id: "r1", want: "r1"},
		"already set":      {id: "r1", preset: "r2", want: "r2"},
		"not valid":        {id: "ação\n"},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			b := serve(t, prumogrpc.Server{}, func(ctx context.Context) error {
				if got := strings.Join(metadata.ValueFromIncomingContext(ctx, "x-request-id"), ","); got != tt.want {
					t.Errorf("the server got the id %q, want %q", got, tt.want)
				}
				return nil
			})
			ctx := logctx.WithID(t.Context(), tt.id)
			if tt.preset != "" {
				ctx = metadata.AppendToOutgoingContext(ctx, "X-Request-Id", tt.preset)
			}
			if err := call(ctx, b.through(new(prumogrpc.Client))); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestCodeThatTheServiceConfigDoesNotRetryIsStillRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serve(t, prumogrpc.Server{}, inTurn(unavailable, succeed))
		onlyAborted := grpc.WithDefaultServiceConfig(strings.Replace(builtInRetries, "UNAVAILABLE", "ABORTED", 1))
		if err := unary(t.Context(), b.through(steadyClient(unaryMethod), onlyAborted)); err != nil {
			t.Error(err)
		}
	})
}

func TestOnlyAHealthyAnswerRefillsTheBudget(t *testing.T) {
	for name, tt := range map[string]struct {
		answer     handler
		idempotent []string
		want       float64
	}{
		"NotFound":                     {returns(status.Error(codes.NotFound, "")), nil, 1},
		"NotFound, retry forbidden":    {pushingBack(codes.NotFound, "-1"), nil, 0},
		"Unavailable, not idempotent":  {unavailable, nil, 0},
		"Unavailable, retry forbidden": {pushingBack(codes.Unavailable, "-1"), []string{unaryMethod}, 0},
	} {
		run(t, name, func(t *testing.T) {
			policy := retry.Policy{Budget: retry.NewBudget(1, 1), Breaker: retry.NewOutageBreaker(time.Second)}
			_ = retry.Do(t.Context(), policy, returns(retry.Transient(errors.New("spends the token"))))
			_ = unary(t.Context(), serve(t, prumogrpc.Server{}, tt.answer).through(&prumogrpc.Client{Policy: policy, Idempotent: tt.idempotent}))
			if got := policy.Budget.Tokens(); got != tt.want {
				t.Errorf("Tokens() = %v, want %v", got, tt.want)
			}
		})
	}
}

func TestAttemptsErrorNamesItsCodeForMetrics(t *testing.T) {
	for code, want := range map[codes.Code]string{codes.Unavailable: "UNAVAILABLE", codes.NotFound: "NOT_FOUND", 4711: "_OTHER"} {
		run(t, want, func(t *testing.T) {
			c, got := steadyClient(), ""
			c.Policy.OnAttempt = func(_ context.Context, a retry.Attempt) {
				var typed interface{ ErrorType() string }
				if errors.As(a.Err, &typed) {
					got = typed.ErrorType()
				}
			}
			_ = unary(t.Context(), serve(t, prumogrpc.Server{}, returns(status.Error(code, ""))).through(c))
			if got != want {
				t.Errorf("ErrorType() = %q, want %q", got, want)
			}
		})
	}
}
