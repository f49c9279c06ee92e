package fleet

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/retry"
)

// A setup is one way to protect the replicas and their callers.
type setup struct {
	name, title string

	pool   func() *http.Transport
	client func(pool *http.Transport, timeout time.Duration) *http.Client
	check  func(*http.Response) error // reads another service's answer
	serve  func(ctx context.Context, l net.Listener, timeout time.Duration, rs routes) error
}

type (
	handler = func(http.ResponseWriter, *http.Request) error
	routes  map[string]handler
)

var (
	// unprotected has timeouts, and net/http's defaults.
	unprotected = setup{
		name: "none", title: "No protection", pool: defaultPool, check: checkStatus,
		client: func(pool *http.Transport, _ time.Duration) *http.Client { return &http.Client{Transport: pool} },
		serve:  servePlain(func(h handler, _ time.Duration) handler { return h }),
	}

	// withFailsafe has the settings that do best in the incidents of a chain.
	withFailsafe = setup{
		name: "failsafe", title: "failsafe-go", pool: defaultPool, check: checkStatus,
		client: failsafeClient, serve: servePlain(failsafeLimiter),
	}

	// withPrumo is a Service with nothing set but the timeout.
	withPrumo = setup{
		name: "prumo", title: "prumo",
		pool:   func() *http.Transport { return retry.NewTransport(nil).Base.(*http.Transport) },
		client: func(pool *http.Transport, _ time.Duration) *http.Client { return new(prumo.Service).Client(pool) },
		check:  errmap.ReadProblem,
		serve: func(ctx context.Context, l net.Listener, timeout time.Duration, rs routes) error {
			app := newService(timeout, rs)
			app.Listener, app.Server = l, newServer(nil)
			return app.Run(ctx)
		},
	}

	setups = []setup{unprotected, withFailsafe, withPrumo, withoutAge()}
)

// withoutAge does without serve.Run, so no connection is retired.
func withoutAge() setup {
	s := withPrumo
	s.name, s.title = "no-age", "prumo, with no connection retired"
	s.serve = func(ctx context.Context, l net.Listener, timeout time.Duration, rs routes) error {
		return serveUntil(ctx, l, newService(timeout, rs))
	}
	return s
}

func newService(timeout time.Duration, rs routes) *prumo.Service {
	app := &prumo.Service{Timeout: timeout, Logger: slog.New(slog.DiscardHandler)}
	for pattern, h := range rs {
		app.Handle(pattern, h)
	}
	return app
}

func newServer(h http.Handler) *http.Server {
	srv := &http.Server{Handler: h, Protocols: new(http.Protocols), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	srv.Protocols.SetHTTP1(true)
	srv.Protocols.SetUnencryptedHTTP2(true)
	return srv
}

func serveUntil(ctx context.Context, l net.Listener, h http.Handler) error {
	srv := newServer(h)
	context.AfterFunc(ctx, func() { srv.Close() })
	return srv.Serve(l)
}

func defaultPool() *http.Transport { return http.DefaultTransport.(*http.Transport).Clone() }

func checkStatus(resp *http.Response) error {
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode == http.StatusOK {
		return err
	}
	return prumotest.StatusError(resp.StatusCode)
}

// servePlain serves with net/http alone. limit wraps each route.
func servePlain(limit func(handler, time.Duration) handler) func(context.Context, net.Listener, time.Duration, routes) error {
	return func(ctx context.Context, l net.Listener, timeout time.Duration, rs routes) error {
		mux := http.NewServeMux()
		for pattern, h := range rs {
			h = limit(h, timeout)
			mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
				ctx, cancel := context.WithTimeout(r.Context(), timeout)
				defer cancel()
				if err := h(w, r.WithContext(ctx)); err != nil {
					status := prumotest.StatusError(http.StatusServiceUnavailable)
					if !errors.As(err, &status) && ctx.Err() != nil {
						status = http.StatusGatewayTimeout
					}
					w.WriteHeader(int(status))
				}
			})
		}
		return serveUntil(ctx, l, mux)
	}
}

// failsafeClient makes up to four attempts, within a budget.
func failsafeClient(pool *http.Transport, timeout time.Duration) *http.Client {
	return &http.Client{Transport: failsafehttp.NewRoundTripper(pool, failsafehttp.NewRetryPolicyBuilder().
		WithMaxRetries(3).WithBackoff(50*time.Millisecond, timeout).WithJitterFactor(0.25).
		WithBudget(budget.NewBuilder().WithMinConcurrency(10).Build()).ReturnLastFailure().Build())}
}

// failsafeLimiter has a queue for bursts. The limiter does not see the deadline,
// since it learns nothing from a call whose context has ended.
func failsafeLimiter(h handler, timeout time.Duration) handler {
	executor := failsafe.With[any](adaptivelimiter.NewBuilder[any]().WithLimits(1, 2000, 20).WithQueueing(1, 3).WithMaxWaitTime(timeout / 10).Build())
	return func(w http.ResponseWriter, r *http.Request) error {
		return executor.WithContext(context.WithoutCancel(r.Context())).Run(func() error { return h(w, r) })
	}
}
