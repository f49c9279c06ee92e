package incidents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// A setup is one way to protect a service. All three services use the same one.
type setup struct {
	name, title string // for -setup, and for a column

	// server makes a service, whose handlers it gives a client.
	server  func(service, func(*http.Client) routes) process
	check   func(*http.Response) error // reads an upstream's answer
	limiter func(service) limiter      // for work that is not behind HTTP
}

// A service is what a setup is told about the service that it protects.
type service struct {
	timeout    time.Duration
	hedgeAfter time.Duration
	first      bool // it is the one that the callers call
	oneGate    bool
	highRoute  string
	priorities bool // some calls have one
	tenants    bool // the same
	inTurn     bool // a request makes several calls

	pool     *http.Transport
	logger   *slog.Logger
	lifetime context.Context
	gauge    func(func() string) // takes a reader of the main limiter's state, for -timeline
}

type (
	process = func(context.Context, net.Listener) error
	handler = func(http.ResponseWriter, *http.Request) error
	routes  map[string]handler
	limiter func(context.Context, class, func(context.Context) error) error
)

// unprotected has a timeout in each service, and passes cancellation on.
var unprotected = plain("none", "No protection", func(svc service) http.RoundTripper { return svc.pool }, noLimiter)

// The other libraries make up to four attempts, with waits that ride out a
// tenth of a second and fit in the timeout.
const (
	peerRetries = 3
	peerWait    = 50 * time.Millisecond
)

var retryable = plain("retryablehttp", "go-retryablehttp", func(svc service) http.RoundTripper {
	client := retryablehttp.NewClient()
	client.HTTPClient.Transport = svc.pool
	client.Logger = nil
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = peerRetries, peerWait, svc.timeout
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	return &retryablehttp.RoundTripper{Client: client}
}, noLimiter)

func noLimiter(service) limiter {
	return func(ctx context.Context, _ class, op func(context.Context) error) error { return op(ctx) }
}

// plain returns a setup whose handlers are written with net/http alone. Each route
// has its own limiter, unless calls of different priorities must meet in one.
func plain(name, title string, transport func(service) http.RoundTripper, newLimiter func(service) limiter) setup {
	return setup{
		name: name, title: title, limiter: newLimiter,
		check: func(resp *http.Response) error {
			if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode == http.StatusOK {
				return err
			}
			return fmt.Errorf("upstream: %w", statusError(resp.StatusCode))
		},
		server: func(svc service, handlers func(*http.Client) routes) process {
			mux, main := http.NewServeMux(), newLimiter(svc)
			svc.gauge = func(func() string) {}
			for route, h := range handlers(&http.Client{Transport: transport(svc)}) {
				limit := main
				if route != stockRoute && !svc.oneGate && svc.highRoute == "" {
					limit = newLimiter(svc)
				}
				mux.Handle(route, plainHandler(svc, h, limit))
			}
			return serving(mux)
		},
	}
}

func serving(h http.Handler) process {
	return func(ctx context.Context, l net.Listener) error {
		server := &http.Server{Handler: h}
		defer context.AfterFunc(ctx, func() { server.Close() })()
		return server.Serve(l)
	}
}

func plainHandler(svc service, h handler, limit limiter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		timeout := svc.timeout
		if ms, err := strconv.Atoi(r.Header.Get(timeoutHeader)); err == nil { // only the first service's callers send it
			timeout = min(timeout, time.Duration(ms)*time.Millisecond)
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		err := limit(ctx, classOf(r), func(ctx context.Context) error { return h(w, r.WithContext(ctx)) })
		if err == nil || r.Context().Err() != nil {
			return
		}
		svc.logger.ErrorContext(ctx, "request failed", "error", err)
		if errors.Is(err, errCutShort) {
			panic(http.ErrAbortHandler)
		}
		status := statusError(http.StatusServiceUnavailable)
		if !errors.As(err, &status) && ctx.Err() != nil {
			status = http.StatusGatewayTimeout
		}
		w.WriteHeader(int(status))
	}
}
