package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

// Retry calls op until it succeeds or p says to stop. It calls op on the
// caller's goroutine, and does not recover a panic. A timeout has an effect only
// if op returns when its context ends.
//
// On failure it returns the zero T and one of:
//   - op's own error, unchanged, if that error is not one to retry;
//   - an [*Error], if it gave up or ctx ended;
//   - an error matching [ErrInvalidPolicy], before any call.
//
// A call that succeeds at once allocates nothing, unless p has an
// AttemptTimeout.
func Retry[T any](ctx context.Context, p Policy, op func(context.Context) (T, error)) (T, error) {
	var l loop
	l.Policy = p
	stop := l.start(ctx)
	for stop == nil {
		var o outcome
		v := attempt(ctx, &l, op, &o)
		if o.err == nil {
			l.succeed(ctx, &o)
			return v, nil
		}
		if stop = l.fail(ctx, &o); stop == nil {
			stop = l.pause(ctx)
		}
	}
	var zero T
	return zero, stop
}

// Do is [Retry] for an operation that has no result.
func Do(ctx context.Context, p Policy, op func(context.Context) error) error {
	_, err := Retry(ctx, p, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, op(ctx)
	})
	return err
}

// attempt calls op once, within the policy's AttemptTimeout, and fills in o.
func attempt[T any](ctx context.Context, l *loop, op func(context.Context) (T, error), o *outcome) (v T) {
	if l.probe {
		ctx = l.Breaker.shareProbe(ctx)
	}
	if l.Breaker != nil || l.OnAttempt != nil {
		o.began = time.Now()
		defer func() { o.took = time.Since(o.began) }()
	}
	if l.AttemptTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.AttemptTimeout)
		defer cancel()
	}
	v, o.err = op(ctx)
	o.timedOut = o.err != nil && l.AttemptTimeout > 0 && outOfTime(ctx, 0)
	return v
}

// A loop is one call's progress through its Policy. Retry and Transport use it in
// the same way: start, then after each attempt either succeed, or fail and pause.
// A step that returns an error has ended the loop.
type loop struct {
	Policy
	req *http.Request // for the next attempt; nil outside Transport

	attempts     int           // begun so far
	failures     int           // those that count towards Policy.Attempts
	probe        bool          // the latest attempt began while the Breaker was open
	paid         bool          // the Budget has paid for a retry
	last         error         // the latest failure
	lastTimedOut bool          // that attempt ran out of time
	wait         time.Duration // the pause that follows it
}

// An outcome is the result of an attempt.
type outcome struct {
	err      error
	began    time.Time
	took     time.Duration
	timedOut bool

	// Only Transport sets the rest.
	status     int  // of the response, or 0 if there was none
	hedge      bool // the attempt was a hedge
	lost       bool // the other copy of a hedged request won
	unanswered bool // there was no response
	ignored    bool // it says nothing about the server: it lost, or the request body or a proxy failed
	inProgress bool // the server is healthy, and still working on an earlier attempt
	final      bool // another attempt would be unsafe, whatever err is
	free       bool // a retry costs no token, and does not count towards Policy.Attempts
	bounce     bool // and it is made at once
}

// start asks for the first attempt.
func (l *loop) start(ctx context.Context) error {
	if field := l.negativeField(); field != "" {
		return fmt.Errorf("%w: %s is negative; use 0 for the default", ErrInvalidPolicy, field)
	}
	return l.admit(ctx)
}

// admit counts an attempt, unless the context or the Breaker forbids it.
func (l *loop) admit(ctx context.Context) error {
	if ctx.Err() != nil {
		return l.giveUp(ctx, &Error{Reason: contextError(ctx)})
	}
	if l.probe = l.Breaker.Open(); l.probe {
		if untilProbe := l.Breaker.admit(ctx, l.AttemptTimeout, l.req); untilProbe > 0 {
			return l.giveUp(ctx, &Error{Reason: ErrOpen, retryAfter: untilProbe})
		}
	}
	l.attempts++
	return nil
}

// record passes the outcome of an attempt to the Breaker and the hooks. It
// returns what the outcome says about the dependency.
func (l *loop) record(ctx context.Context, o *outcome) health {
	h := healthy
	if o.err != nil {
		h = l.healthOf(ctx, o)
	}
	changed := l.Breaker.record(h, o, l.req)
	if l.OnAttempt != nil {
		host, method := l.target()
		l.OnAttempt(ctx, Attempt{
			Number: l.attempts, Hedge: o.hedge, Lost: o.lost, Host: host, Method: method,
			Status: cmp.Or(o.status, statusOf(o.err)), Err: withoutSecrets(o.err), Duration: o.took,
		})
	}
	if changed && l.OnBreaker != nil {
		host, _ := l.target()
		l.OnBreaker(ctx, BreakerEvent{Host: host, Open: h.failed()})
	}
	return h
}

// target describes the request for the hooks.
func (l *loop) target() (host, method string) {
	if l.req == nil {
		return "", ""
	}
	return hostOf(l.req.URL), cmp.Or(l.req.Method, http.MethodGet)
}

// succeed records that the latest attempt worked.
func (l *loop) succeed(ctx context.Context, o *outcome) {
	if l.Breaker != nil || l.OnAttempt != nil {
		l.record(ctx, o)
	}
	l.Budget.credit(l.paid)
}

// fail records that the latest attempt did not work. If there will be a retry, it
// chooses the wait, takes a token from the Budget, and returns nil.
func (l *loop) fail(ctx context.Context, o *outcome) error {
	l.last, l.lastTimedOut = o.err, o.timedOut
	h := l.record(ctx, o)
	if reason := contextError(ctx); reason != nil {
		return l.giveUp(ctx, &Error{Reason: reason})
	}
	if !l.retries(o) {
		if h == healthy && !hasTransientCause(o.err) {
			l.Budget.credit(l.paid) // such as "not found"
		}
		return o.err
	}
	if o.bounce {
		l.wait = 0
		return nil
	}
	if !o.free {
		l.failures++
	}

	retryAfter := retryAfterOf(o.err)
	l.wait = l.waitAfter(max(l.failures, 1), retryAfter)
	e := &Error{retryAfter: cmp.Or(retryAfter, l.wait)}
	var needed time.Duration // by the next attempt, at least
	if l.BaseWait == 0 && l.Backoff == nil && retryAfter == 0 {
		needed = l.fitWait(ctx, o.took)
	}
	if o.status == http.StatusGatewayTimeout {
		needed = max(needed, o.took/8) // less is only the margin that each hop keeps for its answer
	}
	switch {
	case l.failures >= cmp.Or(l.Attempts, defaultAttempts):
		e.Reason = ErrExhausted
	case retryAfter > l.maxWait():
		e.Reason, e.detail = ErrExhausted, fmt.Sprintf("asked to wait %v, over MaxWait", retryAfter)
	case l.Breaker.Open():
		e.Reason, e.retryAfter = ErrOpen, cmp.Or(retryAfter, l.Breaker.untilProbe(), l.wait)
	case outOfTime(ctx, l.wait+needed):
		e.Reason, e.detail = context.DeadlineExceeded, fmt.Sprintf("no time to wait %v", l.wait.Round(time.Millisecond))
	case o.free:
		return nil
	case !l.Budget.spend(h == failed && o.status == 0):
		e.Reason = ErrBudget
	default:
		l.paid = true
		return nil
	}
	return l.giveUp(ctx, e)
}

// fitWait shortens the wait to half of the time that ctx can spare, and returns the
// time that the next attempt needs. took is the duration of the last one. With no
// time to spare the wait stays, because a quick retry would only waste work.
func (l *loop) fitWait(ctx context.Context, took time.Duration) (needed time.Duration) {
	var latency time.Duration
	if l.Breaker != nil {
		latency = cmp.Or(l.Breaker.usualLatency(), min(took, assumedLatency))
	}
	if deadline, ok := ctx.Deadline(); ok {
		if spare := time.Until(deadline) - latency; spare > 0 {
			l.wait = min(l.wait, spare/2)
		}
	}
	return min(latency, took)
}

// pause sleeps for the wait that fail chose, and asks for the next attempt.
func (l *loop) pause(ctx context.Context) error {
	if l.OnRetry != nil {
		l.OnRetry(ctx, Event{Attempt: l.attempts, Err: withoutSecrets(l.last), Wait: l.wait})
	}
	if err := l.sleep(ctx, l.wait); err != nil && ctx.Err() == nil {
		return l.abandon(ctx, err)
	}
	err := l.admit(ctx)
	if err != nil && l.paid {
		l.Budget.credit(true)
	}
	return err
}

// abandon cancels a retry that fail has allowed.
func (l *loop) abandon(ctx context.Context, reason error) error {
	if l.paid {
		l.Budget.credit(true)
	}
	return l.giveUp(ctx, &Error{Reason: reason, retryAfter: cmp.Or(retryAfterOf(l.last), l.wait)})
}

// giveUp completes e and reports it.
func (l *loop) giveUp(ctx context.Context, e *Error) error {
	e.Attempts, e.Last, e.timedOut = l.attempts, withoutSecrets(l.last), l.lastTimedOut
	if l.OnGiveUp != nil {
		l.OnGiveUp(ctx, e)
	}
	return e
}

// contextError returns nil while ctx is live, and then an error that matches its cause
// and either context.DeadlineExceeded or context.Canceled.
func contextError(ctx context.Context) error {
	reason := ending.Of(ctx)
	if reason == ending.None {
		return nil
	}
	err, cause := context.Canceled, context.Cause(ctx)
	if reason == ending.Deadline {
		err = context.DeadlineExceeded
	}
	switch {
	case errors.Is(cause, err):
		return cause
	case cause == nil || cause == context.Canceled: //nolint:errorlint // only the bare value adds nothing
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// outOfTime reports whether ctx has no more than d left. It reads the clock
// because a socket that was given the same deadline can fail an instant before
// ctx.Err does.
func outOfTime(ctx context.Context, d time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= d
}
