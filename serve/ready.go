package serve

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/prumo/prumo/internal/response"
)

// Ready returns a handler for readiness probes. It answers 200 if every check
// returns nil. It answers 503 once [Run] has begun to stop, or if a check returns
// an error, panics or takes more than a second.
//
// The checks run concurrently, and their context ends after that second. A probe
// that arrives while a check is running shares the result of that call, so a
// slow check is never called twice at once.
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
	return h
}

type readiness []*check

func (h readiness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	w.Header().Set("Cache-Control", "no-store")
	switch passed := !isStopping(ctx) && h.pass(ctx); {
	case isStopping(ctx):
		response.From(ctx).Mark(response.Expected)
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case !passed:
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, "ready\n")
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
