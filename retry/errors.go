package retry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/upstream"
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

// ErrOutcomeUnknown is matched by the error of work that may have been applied,
// such as a POST whose answer was lost. Do not report that work as failed, and
// do not repeat it without an idempotency key. See [OutcomeUnknown].
var ErrOutcomeUnknown = errors.New("outcome unknown")

// An Error reports that a loop gave up. [errors.Is] and [errors.As] see both
// Reason and Last.
//
// An outer loop treats an *Error as [Permanent], because the operation has
// already been retried. Wrap it with [Transient] to retry it anyway.
//
// Its text, like that of the errors given to a Policy's hooks, has only the
// scheme and the host of a [*url.Error]'s URL.
type Error struct {
	// Attempts is the number of attempts that were made.
	Attempts int

	// Reason is [ErrExhausted], [ErrBudget], [ErrOpen], or an error that matches
	// the context's error and its cause. It is also [context.DeadlineExceeded] if
	// the deadline would have passed during the next wait, or if the context was
	// cancelled at or after its deadline. A failure of [Policy.Sleep], or to get a
	// request's body again, is reported here too.
	Reason error

	// Last is the error of the last attempt, or nil if there was none.
	Last error

	detail     string // explains Reason in the text
	retryAfter time.Duration
	timedOut   bool // the last attempt reached AttemptTimeout, whatever Last says
}

// Error gives the number of attempts, the reason for giving up, and the last error.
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

// RetryAfter suggests how long to wait before calling again. It is the wait that
// the last failure asked for, if any. Otherwise it is the time to the next probe
// of an open [Breaker], or else the next backoff. It is zero if the context had
// ended.
func (e *Error) RetryAfter() time.Duration { return e.retryAfter }

// Timeout reports whether the loop or its last attempt ran out of time, unless
// the caller cancelled. [net/url.Error.Timeout] relies on this method.
func (e *Error) Timeout() bool {
	if errors.Is(e.Reason, context.Canceled) {
		return errors.Is(e.Reason, context.DeadlineExceeded) // its cause may match both
	}
	return e.timedOut || errtree.Timeout(e.Reason) || errtree.Timeout(e.Last)
}

func (e *Error) transient() bool { return false }

// Transient marks err as one to retry, whatever [Policy.Retryable] says. It
// returns nil if err is nil.
//
// A mark does not change the error's text or what [errors.Is] and [errors.As]
// find, and it still applies when the error is wrapped. If one mark wraps another,
// the outer one counts. Among joined errors, one [Permanent] overrules the rest.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return &markedError{err: err, retry: true}
}

// Permanent marks err as one not to retry, whatever [Policy.Retryable] says. It
// returns nil if err is nil. See [Transient] for how marks combine.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &markedError{err: err}
}

// After is [Transient], and also makes the next attempt wait for at least d.
// Jitter adds up to a fifth of d, within [Policy.MaxWait], so that callers do not
// all retry at the same time. If d is not positive, After is the same as Transient.
//
// Any other error can ask for a wait with this method:
//
//	RetryAfter() time.Duration
func After(err error, d time.Duration) error {
	if err == nil || d <= 0 {
		return Transient(err)
	}
	return &retryAfterError{markedError{err: err, retry: true}, d}
}

// OutcomeUnknown is [Permanent] for work that may have been applied. The result
// says so in its text, and matches [ErrOutcomeUnknown].
func OutcomeUnknown(err error) error {
	if err == nil {
		return nil
	}
	return &unknownError{markedError{err: err}}
}

type unknownError struct{ markedError }

func (e *unknownError) Error() string        { return ErrOutcomeUnknown.Error() + ": " + e.err.Error() }
func (e *unknownError) Is(target error) bool { return target == ErrOutcomeUnknown }
func (e *unknownError) Timeout() bool        { return errtree.Timeout(e.err) } // for url.Error

// As tells errmap, which must not invite the caller to try again.
func (e *unknownError) As(target any) bool {
	return upstream.Answer{Status: statusOf(e.err), Unknown: true}.Fill(target)
}

// A mark is an error that decides whether its cause is retried.
type mark interface {
	error
	transient() bool
}

type markedError struct {
	err   error
	retry bool
}

func (e *markedError) Error() string   { return e.err.Error() }
func (e *markedError) Unwrap() error   { return e.err }
func (e *markedError) transient() bool { return e.retry }

// marksOf returns the marks in err that no other mark wraps.
func marksOf(err error) (marks []mark) {
	errtree.Walk(err, func(err error) errtree.Step {
		if m, ok := errtree.As[mark](err); ok {
			marks = append(marks, m)
			return errtree.Skip
		}
		return errtree.Continue
	})
	return marks
}

// markedAs reports whether err decides by itself about a retry, and how.
func markedAs(err error) (retry, decided bool) {
	if marks := marksOf(err); len(marks) > 0 {
		return !slices.ContainsFunc(marks, func(m mark) bool { return !m.transient() }), true
	}
	// When its Timeout passes, an http.Client keeps only the text of an error.
	wasUnknown := func(e net.Error) bool { return strings.HasPrefix(e.Error(), ErrOutcomeUnknown.Error()) }
	return false, errtree.Has(err, wasUnknown) || errtree.Has(err, func(a upstream.Answer) bool { return a.Final })
}

// A retryAfterer is an error that may ask for a wait.
type retryAfterer interface{ RetryAfter() time.Duration }

// retryAfterError is a type of its own so that errors.As can find a RetryAfter
// method behind a mark that asks for no wait.
type retryAfterError struct {
	markedError
	wait time.Duration
}

func (e *retryAfterError) RetryAfter() time.Duration { return e.wait }

// retryAfterOf returns the longest wait that err asks for, or zero. If one error
// that asks for a wait wraps another, only the outer one counts.
func retryAfterOf(err error) (longest time.Duration) {
	errtree.Walk(err, func(err error) errtree.Step {
		if e, ok := errtree.As[retryAfterer](err); ok && e.RetryAfter() > 0 {
			longest = max(longest, e.RetryAfter())
			return errtree.Skip
		}
		return errtree.Continue
	})
	return longest
}

// withoutSecrets returns err with a text that is safe to log. An http.Client puts
// the whole URL in its errors, and any part of that but the host may be a secret.
func withoutSecrets(err error) error {
	var pairs []string
	errtree.Has(err, func(e *url.Error) bool {
		host := "..."
		if u, err := url.Parse(e.URL); err == nil {
			host = u.Scheme + "://" + u.Host
		}
		if host != e.URL {
			pairs = append(pairs, strconv.Quote(e.URL), strconv.Quote(host))
		}
		return false // visit them all
	})
	if pairs == nil {
		return err
	}
	return &redactedError{err, strings.NewReplacer(pairs...).Replace(err.Error())}
}

type redactedError struct {
	err  error
	text string
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.err }
