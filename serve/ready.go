package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prumo/prumo/internal/public"
	"github.com/prumo/prumo/internal/response"
)

// The answers of [Ready] other than 200. Inside errmap's Recover they are problem
// documents, which a rule can change. Elsewhere they are plain text.
var (
	ErrStopping error = &public.Error{Status: http.StatusServiceUnavailable, Code: "stopping", Message: "stopping", Wait: time.Second, Quiet: true}
	ErrNotReady error = &public.Error{Status: http.StatusServiceUnavailable, Code: "not_ready", Message: "not ready", Wait: time.Second, Quiet: true}
)

// Ready returns a handler for readiness probes. It answers 200 if every check
// returns nil. It answers 503 once [Run] has begun to stop, or if a check returns
// an error, panics or runs out of time. A check has a second, or until the probe's
// deadline if that is later.
//
// The checks run concurrently. A probe that arrives while a check is running shares
// the result of that call, so a slow check is never called twice at once.
//
// The response never contains a check's error. When a check begins to fail, its
// error is logged to [Options.Logger] at Warn.
//
// Ready panics if a check is nil.
//
// Do not check a shared dependency, such as the database. When it fails, every
// replica becomes unready at once, and routes that do not need it fail too.
func Ready(checks ...func(context.Context) error) http.Handler {
	h := make(readiness, len(checks))
	for i, f := range checks {
		if f == nil {
			panic(fmt.Sprintf("serve: Ready: check %d is nil; want a function", i+1))
		}
		h[i] = &check{number: i + 1, run: f}
	}
	return response.Wrap(h.serve)
}

type readiness []*check

func (h readiness) serve(w *response.Writer, r *http.Request) {
	ctx := r.Context()
	w.Header().Set("Cache-Control", "no-store")
	switch passed := !isStopping(ctx) && h.pass(ctx); {
	case isStopping(ctx):
		w.Mark(response.Expected)
		unready(w, r, ErrStopping)
	case !passed:
		unready(w, r, ErrNotReady)
	default:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, "ready\n")
	}
}

func unready(w *response.Writer, r *http.Request, err error) {
	if !w.Answer(r, err) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func isStopping(ctx context.Context) bool {
	c := connOf(ctx)
	return c != nil && c.server.stopping.Err() != nil
}

func (h readiness) pass(ctx context.Context) bool {
	calls := make([]*checkCall, len(h))
	for i, c := range h {
		calls[i] = c.join(ctx)
	}
	for _, call := range calls {
		select {
		case <-call.done:
		case <-ctx.Done():
			return false
		}
		if !call.passed {
			return false
		}
	}
	return true
}

const minCheckTime = time.Second

// A check is one function of [Ready].
type check struct {
	number  int
	run     func(context.Context) error
	failing bool // only the call in progress uses it

	mu      sync.Mutex
	current *checkCall // nil if no call is in progress
}

// A checkCall is one call of a check, which all the waiting probes share.
type checkCall struct {
	done   chan struct{} // closed once passed is set
	passed bool
}

// join returns the call in progress, and starts one if there is none.
func (c *check) join(probe context.Context) *checkCall {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		c.current = &checkCall{done: make(chan struct{})}
		go c.complete(probe, c.current)
	}
	return c.current
}

// complete runs the check, and gives call its result.
func (c *check) complete(probe context.Context, call *checkCall) {
	deadline, _ := probe.Deadline()
	timeout := max(time.Until(deadline), minCheckTime)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(probe), timeout) // it outlives a probe that leaves
	defer cancel()
	if conn := connOf(ctx); conn != nil {
		defer context.AfterFunc(conn.server.stopping, cancel)()
	}
	result := make(chan error, 1)
	go c.runSafely(ctx, result)

	select {
	case err := <-result:
		c.logChange(ctx, err)
		call.passed = err == nil
		defer close(call.done) // last, so that a probe's next request starts a new call
	case <-ctx.Done():
		c.logChange(ctx, fmt.Errorf("the check took over %v: %w", timeout.Round(time.Millisecond), context.DeadlineExceeded))
		close(call.done) // until the check returns, new probes get this failure
		<-result         //nolint:errcheck // the result is too late
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = nil
}

func (c *check) runSafely(ctx context.Context, result chan<- error) {
	err := errors.New("the check called runtime.Goexit")
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
		result <- err
	}()
	err = c.run(ctx)
}

// logChange logs a check that begins to fail, or to pass again.
func (c *check) logChange(ctx context.Context, err error) {
	if c.failing == (err != nil) || isStopping(ctx) {
		return
	}
	c.failing = err != nil

	logger := slog.Default()
	if conn := connOf(ctx); conn != nil {
		logger = conn.server.logger
	}
	if c.failing {
		<-logAsync(ctx, logger, slog.LevelWarn, "readiness check failed", "check", c.number, "error", err)
	} else {
		<-logAsync(ctx, logger, slog.LevelInfo, "readiness check passes again", "check", c.number)
	}
}
