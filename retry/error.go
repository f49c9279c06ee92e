package retry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Reasons for giving up, to be matched with [errors.Is].
var (
	// ErrExhausted means that the last of [Policy.Attempts] failed, or that a
	// failure asked for a wait above [Policy.MaxWait].
	ErrExhausted = errors.New("retries exhausted")

	// ErrBudget means that the [Budget] could not pay for a retry.
	ErrBudget = errors.New("retry budget is spent")

	// ErrOpen means that the [Breaker] is open.
	ErrOpen = errors.New("circuit breaker is open")
)

// ErrInvalidPolicy is matched by the error for a [Policy] with a negative field.
var ErrInvalidPolicy = errors.New("retry: invalid policy")

// An Error reports that a loop gave up. [errors.Is] and [errors.As] see both
// Reason and Last.
//
// To an enclosing loop an *Error is marked [Permanent], as the retrying has
// been done. Wrap it with [Transient] to have it done again.
type Error struct {
	// Attempts is the number of calls that were made.
	Attempts int

	// Reason is [ErrExhausted], [ErrBudget], [ErrOpen], or an error that matches
	// the context's error and its cause. It is [context.DeadlineExceeded] also
	// ahead of the deadline, if the next wait would not have fitted. A failure
	// of [Policy.Sleep] or of a request's GetBody is reported here too.
	Reason error

	// Last is the error of the last call, or nil if there was none.
	Last error

	detail     string // what Reason alone would leave puzzling in a log
	retryAfter time.Duration
	timedOut   bool // the last call outlasted AttemptTimeout, whatever Last says
}

// Error says how many calls were made, why no more, and how the last failed.
func (e *Error) Error() string {
	when := fmt.Sprintf("after %d attempts", e.Attempts)
	switch e.Attempts {
	case 0:
		when = "before the first attempt"
	case 1:
		when = "after 1 attempt"
	}
	why := fmt.Sprint(e.Reason)
	if e.detail != "" {
		why += ": " + e.detail
	}
	if e.Last == nil {
		return fmt.Sprintf("retry: gave up %s (%s)", when, why)
	}
	return fmt.Sprintf("retry: gave up %s (%s): %v", when, why, e.Last)
}

// Unwrap returns Reason and Last, leaving out a nil one.
func (e *Error) Unwrap() []error {
	return slices.DeleteFunc([]error{e.Reason, e.Last}, func(err error) bool { return err == nil })
}

// RetryAfter suggests when to come back: after the last failure's hint if it
// had one, or else after the wait that would have come next, which for an open
// [Breaker] is the time to its next probe. It is zero if the context had ended.
func (e *Error) RetryAfter() time.Duration { return e.retryAfter }

// Timeout reports whether the loop or its last call ran out of time, unless
// the caller cancelled. [net/url.Error.Timeout] relies on this method.
func (e *Error) Timeout() bool {
	return !errors.Is(e.Reason, context.Canceled) && (e.timedOut || isTimeout(e.Reason) || isTimeout(e.Last))
}

func (e *Error) transient() bool { return false }
func (e *Error) cause() error    { return e.Last }
