package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// A loop is one call's progress through its Policy. Retry and Transport drive
// it alike: start, then after each attempt either succeed, or fail and pause.
// A step that returns an error has ended the loop.
type loop struct {
	Policy
	attempts int           // begun so far
	epoch    epoch         // the Breaker's, when the latest attempt began
	last     failure       // the latest failure
	wait     time.Duration // the pause that follows it
}

// A failure is an attempt's error, with what the error itself cannot tell.
type failure struct {
	err        error
	timedOut   bool // the attempt ran out of time
	unanswered bool // the dependency is known not to have replied
	final      bool // another attempt would be unsafe, whatever err is
}

// start asks for the first attempt.
func (l *loop) start(ctx context.Context) error {
	if !l.valid() {
		return fmt.Errorf("%w: %s is negative; use 0 for the default", ErrInvalidPolicy, l.negativeField())
	}
	return l.admit(ctx)
}

// admit counts an attempt, unless the context or the Breaker forbids it.
func (l *loop) admit(ctx context.Context) error {
	if ctx.Err() != nil {
		return l.giveUp(ctx, &Error{Reason: ended(ctx)})
	}
	var untilProbe time.Duration
	if l.epoch, untilProbe = l.Breaker.admit(ctx); untilProbe > 0 {
		return l.giveUp(ctx, &Error{Reason: ErrOpen, retryAfter: untilProbe})
	}
	l.attempts++
	return nil
}

// succeed records that the latest attempt worked.
func (l *loop) succeed() {
	l.Breaker.succeed(l.epoch)
	if l.attempts == 1 {
		l.Budget.earn()
	} else {
		l.Budget.refund()
	}
}

// fail records that the latest attempt did not work. It returns nil if a retry
// is due, having paid the Budget for it.
func (l *loop) fail(ctx context.Context, f failure) error {
	l.last = f
	l.tellBreaker(ctx, f)
	if reason := ended(ctx); reason != nil {
		return l.giveUp(ctx, &Error{Reason: reason})
	}
	if !l.retries(f) {
		return f.err
	}

	hint := hintOf(f.err)
	l.wait = l.waitAfter(l.attempts, hint)
	e := &Error{retryAfter: cmp.Or(hint, l.wait)}
	switch {
	case l.attempts >= l.maxAttempts():
		e.Reason = ErrExhausted
	case hint > l.maxWait():
		e.Reason, e.detail = ErrExhausted, fmt.Sprintf("asked to wait %v, over MaxWait", hint)
	case l.Breaker.Open():
		e.Reason, e.retryAfter = ErrOpen, cmp.Or(hint, l.Breaker.untilProbe(), l.wait)
	case outOfTime(ctx, l.wait):
		e.Reason, e.detail = context.DeadlineExceeded, fmt.Sprintf("no time to wait %v", l.wait.Round(time.Millisecond))
	case !l.Budget.spend():
		e.Reason = ErrBudget
	default:
		return nil
	}
	return l.giveUp(ctx, e)
}

// pause takes the wait that fail chose, and asks for the next attempt.
func (l *loop) pause(ctx context.Context) error {
	if l.OnRetry != nil {
		l.OnRetry(ctx, Event{Attempt: l.attempts, Err: l.last.err, Wait: l.wait})
	}
	if err := l.sleep(ctx, l.wait); err != nil && ctx.Err() == nil {
		return l.abandon(ctx, err)
	}
	err := l.admit(ctx)
	if err != nil {
		l.Budget.refund()
	}
	return err
}

func (l *loop) failAndPause(ctx context.Context, f failure) error {
	if err := l.fail(ctx, f); err != nil {
		return err
	}
	return l.pause(ctx)
}

// abandon calls off a retry that fail has paid for.
func (l *loop) abandon(ctx context.Context, reason error) error {
	l.Budget.refund()
	return l.giveUp(ctx, &Error{Reason: reason, retryAfter: cmp.Or(hintOf(l.last.err), l.wait)})
}

// giveUp completes e and reports it.
func (l *loop) giveUp(ctx context.Context, e *Error) error {
	e.Attempts, e.Last, e.timedOut = l.attempts, l.last.err, l.last.timedOut
	if l.OnGiveUp != nil {
		l.OnGiveUp(ctx, e)
	}
	return e
}

// ended returns nil while ctx is live, and then an error that matches both its
// Err and its cause.
func ended(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		if outOfTime(ctx, 0) {
			return context.DeadlineExceeded
		}
		return nil
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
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
