package retry

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/prumo/prumo/internal/errtree"
)

const (
	defaultAttempts = 4
	defaultBaseWait = 500 * time.Millisecond
	defaultMaxWait  = 30 * time.Second

	// With transportWait, even the shortest first two waits last longer than a tenth
	// of a second together. Shorter ones would waste tokens on such an outage.
	transportWait = 70 * time.Millisecond

	// unlimited is the time allowed to an attempt with no timeout.
	unlimited time.Duration = math.MaxInt64
)

// A Policy says which failures to retry, how often and how soon. The zero
// Policy is ready to use. A negative number in any field makes the call fail
// with [ErrInvalidPolicy].
//
// A Policy may be copied and shared among goroutines. Its functions run on the
// goroutine of each caller, so they must then be safe for concurrent use.
type Policy struct {
	// Attempts is the maximum number of attempts, including the first, so 1 turns
	// retries off. Zero means 4, and a [Transport] may add free ones. There is no
	// setting for unlimited attempts.
	Attempts int

	// BaseWait is the backoff after the first failure. It doubles after each
	// further failure.
	//
	// Zero means 500ms, or 70ms in a [Transport], and shortens each wait to half
	// of the time that the deadline can spare. With a Breaker, which knows the usual
	// latency, that time leaves room for an answer. A wait from a BaseWait that you
	// set, from Backoff or from a Retry-After is never shortened.
	BaseWait time.Duration

	// MaxWait is the longest single wait. If an error asks for a longer one
	// (see [After]), the loop gives up with [ErrExhausted]. Zero means 30s.
	MaxWait time.Duration

	// AttemptTimeout limits each attempt. The attempt's context is cancelled as
	// soon as the operation returns, so do not return anything that still needs it,
	// such as open rows or an unread response body. Zero means that only the
	// caller's deadline applies. [Transport] has its own rules for this field.
	AttemptTimeout time.Duration

	// Backoff, if set, replaces the doubling of BaseWait. It is given the
	// number of failures so far, from 1. MaxWait and Jitter still apply, and a
	// negative result counts as zero.
	Backoff func(failures int) time.Duration

	// Retryable reports whether to retry an error that is not marked with
	// [Transient], [Permanent] or [After]. Nil means the errors that [IsTransient]
	// accepts, and any error after AttemptTimeout has passed. To add to that
	// default, call IsTransient from your function.
	Retryable func(error) bool

	// Budget, if set, limits the retries of all the callers that share it.
	Budget *Budget

	// Breaker, if set, is asked before each attempt, and is told the result.
	Breaker *Breaker

	// Unhealthy, if set, chooses the errors that count towards opening the
	// Breaker. It replaces the rule given at [NewOutageBreaker].
	// It is not called for an attempt that the caller cancelled.
	Unhealthy func(error) bool

	// OnRetry, if set, is called before each wait.
	OnRetry func(context.Context, Event)

	// OnGiveUp, if set, is called with the [*Error] that ends a loop, even when
	// [Transport] returns the last response in its place. It is not called for
	// an error that was never going to be retried.
	OnGiveUp func(context.Context, *Error)

	// OnAttempt, if set, is called after every attempt, successful or not.
	OnAttempt func(context.Context, Attempt)

	// OnBreaker, if set, is called when an attempt under this Policy opens or
	// closes the Breaker. Calls from different goroutines may arrive out of
	// order, so read [Breaker.Open] for the current state.
	OnBreaker func(context.Context, BreakerEvent)

	// Sleep waits between attempts. If it returns an error, the loop gives up with
	// that error as [Error.Reason]. Nil means a timer that the context can
	// interrupt.
	Sleep func(context.Context, time.Duration) error

	// Jitter places each wait between half of the backoff (0) and all of it
	// (1), so that callers who failed together do not retry together. Results
	// outside that range are clamped, and NaN is 0. Nil means random.
	Jitter func() float64
}

// An Event describes a retry whose wait is about to begin. See [Policy.OnRetry].
type Event struct {
	Attempt int           // which attempt failed, from 1
	Err     error         // how it failed
	Wait    time.Duration // how long until the next one
}

// An Attempt describes an attempt that has ended. See [Policy.OnAttempt].
type Attempt struct {
	// Number counts the attempts of one call, from 1.
	Number int

	// Hedge is true for the second copy of a hedged request. Both copies have the
	// same Number.
	Hedge bool

	// Lost is true for the copy of a hedged request that was cancelled because the
	// other had won. Its Err is [context.Canceled], but it is no failure.
	Lost bool

	// Host and Method are those of the request, and empty outside [Transport].
	// Host has the form "https://example.com:443".
	Host, Method string

	// Status is the HTTP status of the response, or 0 if there was none.
	Status int

	// Err is nil if the attempt succeeded. Under Transport it is a [*StatusError]
	// for a 5xx and for a status to retry, but nil for a status such as 404.
	Err error

	// Duration is how long the attempt took. Under Transport it ends with the
	// response headers.
	Duration time.Duration
}

// A BreakerEvent says that a [Breaker] has opened or closed. See
// [Policy.OnBreaker].
type BreakerEvent struct {
	Host string // as in [Attempt]
	Open bool   // the new state
}

// negativeField names the field that makes p invalid, if any.
func (p *Policy) negativeField() string {
	switch {
	case p.Attempts < 0:
		return "Attempts"
	case p.BaseWait < 0:
		return "BaseWait"
	case p.MaxWait < 0:
		return "MaxWait"
	case p.AttemptTimeout < 0:
		return "AttemptTimeout"
	}
	return ""
}

func (p *Policy) maxWait() time.Duration { return cmp.Or(p.MaxWait, defaultMaxWait) }

// retries reports whether o is a kind of failure to retry.
func (p *Policy) retries(o *outcome) bool {
	if o.final {
		return false
	}
	if retry, decided := markedAs(o.err); decided {
		return retry
	}
	if p.Retryable != nil {
		return p.Retryable(o.err)
	}
	return (o.timedOut || hasTransientCause(o.err)) && !errtree.Has(o.err, isCommitUnknown)
}

// waitAfter returns the wait that follows the given number of failures.
// retryAfter is a lower bound, to which jitter adds up to a fifth.
func (l *loop) waitAfter(failures int, retryAfter time.Duration) time.Duration {
	jitter, backoff := l.jitter(), l.backoff(failures)
	wait := scale(backoff, 0.5+jitter/2)
	spread := min(scale(retryAfter/5, jitter), l.maxWait()-retryAfter)
	return max(wait, retryAfter+spread)
}

// backoff returns the wait before jitter, from zero to MaxWait.
func (l *loop) backoff(failures int) time.Duration {
	limit := l.maxWait()
	if l.Backoff != nil {
		return min(max(l.Backoff(failures), 0), limit)
	}
	base, doublings := cmp.Or(l.BaseWait, defaultBaseWait), failures-1
	if l.req != nil {
		base = cmp.Or(l.BaseWait, transportWait)
	}
	if base > limit>>doublings { // shifting base instead could overflow
		return limit
	}
	return base << doublings
}

func (p *Policy) jitter() float64 {
	if p.Jitter == nil {
		return rand.Float64()
	}
	if j := p.Jitter(); j > 0 { // false for NaN
		return min(j, 1)
	}
	return 0
}

// scale returns d*f for f in [0, 1]. The longest durations round up as floats,
// and would overflow on the way back.
func scale(d time.Duration, f float64) time.Duration {
	if scaled := float64(d) * f; scaled < float64(d) {
		return time.Duration(scaled)
	}
	return d
}

func (p *Policy) sleep(ctx context.Context, d time.Duration) error {
	if p.Sleep != nil {
		return p.Sleep(ctx, d)
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// timeAllowed returns how long an attempt that begins now may take.
func timeAllowed(ctx context.Context, now time.Time, attemptTimeout time.Duration) time.Duration {
	allowed := cmp.Or(attemptTimeout, unlimited)
	if deadline, ok := ctx.Deadline(); ok {
		return min(allowed, deadline.Sub(now))
	}
	return allowed
}
