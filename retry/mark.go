package retry

import (
	"slices"
	"time"
)

// Transient marks err as one to retry, whatever [Policy.Retryable] says. It
// returns nil if err is nil.
//
// A mark leaves the error's text alone, lets [errors.Is] and [errors.As] through,
// and survives wrapping. A mark overrules any that it wraps. Where marks stand
// side by side, as in [errors.Join], one [Permanent] overrules the rest.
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

// After is [Transient] with a hint: the next attempt waits for at least d. So
// that callers given the same hint do not return at once, jitter adds up to a
// fifth of d, within [Policy.MaxWait]. If d is not positive there is no hint.
//
// The hint is a method, and any other error that has it is obeyed as well:
//
//	RetryAfter() time.Duration
func After(err error, d time.Duration) error {
	if err == nil || d <= 0 {
		return Transient(err)
	}
	return &hintedError{markedError{err: err, retry: true}, d}
}

// A mark is an error that settles whether its cause is retried.
type mark interface {
	error
	transient() bool
	cause() error
}

type markedError struct {
	err   error
	retry bool
}

func (e *markedError) Error() string   { return e.err.Error() }
func (e *markedError) Unwrap() error   { return e.err }
func (e *markedError) transient() bool { return e.retry }
func (e *markedError) cause() error    { return e.err }

// marksOf returns the marks in err that no other mark wraps.
func marksOf(err error) []mark {
	return outermost(err, func(mark) bool { return true })
}

func allTransient(marks []mark) bool {
	return !slices.ContainsFunc(marks, func(m mark) bool { return !m.transient() })
}

// A hinter is an error that may know when another attempt is worth making.
type hinter interface{ RetryAfter() time.Duration }

// hintedError is a type of its own so that a mark without a hint does not hide
// one further in from errors.As.
type hintedError struct {
	markedError
	hint time.Duration
}

func (e *hintedError) RetryAfter() time.Duration { return e.hint }

// hintOf returns the longest of err's outermost hints, or zero.
func hintOf(err error) time.Duration {
	var longest time.Duration
	for _, h := range outermost(err, func(h hinter) bool { return h.RetryAfter() > 0 }) {
		longest = max(longest, h.RetryAfter())
	}
	return longest
}
