package retry

import (
	"context"
	"errors"
	"net/http"
	"slices"
)

// tellBreaker passes on what f says about the dependency, if it says anything.
func (l *loop) tellBreaker(ctx context.Context, f failure) {
	if l.Breaker == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	f.timedOut = f.timedOut || outOfTime(ctx, 0)
	switch {
	case l.unhealthy(f):
		l.Breaker.fail(l.epoch)
	case !inconclusive(f):
		l.Breaker.succeed(l.epoch)
	}
}

func (p *Policy) unhealthy(f failure) bool {
	if p.Unhealthy != nil {
		return p.Unhealthy(f.err)
	}
	return f.timedOut || hasTransientCause(f.err) || p.retriesUnmarked(f.err)
}

// retriesUnmarked reports whether a Transient mark or Retryable would call for
// a retry of err, were it not for the Permanent marks around them.
func (p *Policy) retriesUnmarked(err error) bool {
	if marks := marksOf(err); len(marks) > 0 {
		return slices.ContainsFunc(marks, func(m mark) bool { return m.transient() || p.retriesUnmarked(m.cause()) })
	}
	return err != nil && p.Retryable != nil && p.Retryable(err)
}

// inconclusive reports whether f, though not held against the dependency, is no
// evidence for it either. A 500 often tells more about one request than about
// the server.
func inconclusive(f failure) bool {
	return f.timedOut || f.unanswered || errors.Is(f.err, context.Canceled) ||
		has(f.err, func(e *StatusError) bool { return e.Status >= http.StatusInternalServerError })
}
