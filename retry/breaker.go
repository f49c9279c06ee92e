package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/upstream"
)

const (
	outageAttempts = 10              // unanswered attempts that an outage needs, at least
	staleAfter     = 5 * time.Second // without a call, while the Breaker is open
	maxHold        = time.Hour       // for a Retry-After

	// Most outages are short, such as a restart, so the first probes are closer together.
	earlyProbesFor     = 2 * time.Second
	earlyProbeInterval = 125 * time.Millisecond
	lateProbeInterval  = 300 * time.Millisecond

	// assumedLatency stands for the usual latency until there is an answer.
	assumedLatency = 50 * time.Millisecond
	noise          = time.Millisecond // of the scheduler, in a measured time
)

// A Breaker is a circuit breaker: it stops the calls to a dependency that has
// stopped answering. While it is open, calls fail at once with [ErrOpen], apart
// from a few that it lets through as probes. The first answer closes it.
//
// It does not look at the rate of failures. A breaker that does so refuses the
// calls that would still have succeeded, and makes a partial outage total.
//
// Create a Breaker with [NewOutageBreaker]. It is safe for concurrent use.
type Breaker struct {
	silence time.Duration
	open    atomic.Bool // written under mu

	mu         sync.Mutex
	lastAnswer time.Time
	latency    time.Duration // moving average over healthy answers; 0 before the first

	// The unanswered attempts since lastAnswer.
	attempts int
	scope    scope
	length   time.Duration // the time that they cover
	end      time.Time     // of the latest; it stays as it is while the Breaker is open
	waited   time.Duration // the longest that one waited; while open, how long the latest probe may wait
	failedIn time.Duration // how long the latest took; 0 if it timed out

	nextProbe  time.Time
	probeBegan time.Time // of the first probe since the latest failure; zero if none
	heldUntil  time.Time // by a Retry-After
	stale      bool      // it has been open and idle for long
}

// NewOutageBreaker returns a closed Breaker. It opens when there has been no
// answer for the duration silence, and at least ten attempts were made in that
// time. One second suits most services. It panics unless silence is positive.
//
// Each attempt counts in one of three ways:
//   - As an answer, if it succeeded, got any HTTP status (503 and 504 too), or
//     failed with an error that asks for a wait or is not transient.
//   - As silence, if it timed out or its connection failed. So does any other
//     error that is marked [Transient] or that [Policy.Retryable] accepts.
//     [Policy.Unhealthy] replaces this rule. If an error that Unhealthy accepts
//     asks for a wait, the open Breaker refuses every call for that long, up to
//     an hour.
//   - Not at all, if it was cancelled, timed out in less time than answers usually
//     take, had a request body that stalled or failed, or could not reach its proxy.
//
// Idle time is not silence. A gap between two attempts counts as a quarter of
// silence at most, and a gap longer than silence starts the count again.
//
// The open Breaker allows eight probes a second for two seconds, and then about
// three. It also lets a call through in these cases:
//   - Only timeouts opened it, and the request's method or a segment of its path
//     differs from all of theirs. A segment with many values is taken for an id.
//   - The call's timeout is more than twice that of the last probe. So callers with
//     short deadlines cannot keep the Breaker open for the others.
//   - Connections were failing quickly, but a probe has now run for twice as long
//     without failing. The dependency is probably back, so calls go through while
//     the probe runs, for up to twice the usual latency.
//   - There was no call for five seconds (or for silence, if that is longer). The
//     outage may be over, so calls go through until one of them ends.
func NewOutageBreaker(silence time.Duration) *Breaker {
	if silence <= 0 {
		panic(fmt.Sprintf("retry: NewOutageBreaker: silence is %v; want a positive duration, such as time.Second", silence))
	}
	return &Breaker{silence: silence}
}

// Open reports whether the Breaker is open, for use as a metric. Time alone
// never closes it, so do not hold calls back while Open is true: one of them
// has to be the probe. A nil Breaker is closed.
func (b *Breaker) Open() bool { return b != nil && b.open.Load() }

// admit decides about a call that found the Breaker open. To refuse it, it returns
// the time to the next probe. req is nil outside Transport.
func (b *Breaker) admit(ctx context.Context, attemptTimeout time.Duration, req *http.Request) (untilProbe time.Duration) {
	if taken, ok := ctx.Value(probeKey{b}).(*atomic.Bool); ok && !taken.Swap(true) {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	switch {
	case !b.Open(), !b.scope.covers(req):
		return 0
	case now.Before(b.heldUntil):
		return b.heldUntil.Sub(now)
	}
	untilProbe, allowed := b.nextProbe.Sub(now), timeAllowed(ctx, now, attemptTimeout)
	if -untilProbe > max(staleAfter, b.silence) {
		b.stale = true
	}
	if untilProbe > 0 && allowed/2 <= b.waited && !b.stale && !b.probeLooksHealthy(now) {
		return untilProbe
	}
	b.waited, b.probeBegan = allowed, cmp.Or(b.probeBegan, now)
	if b.nextProbe = now.Add(lateProbeInterval); now.Sub(b.end) < earlyProbesFor {
		b.nextProbe = now.Add(earlyProbeInterval)
	}
	return 0
}

// probeLooksHealthy reports whether a probe has run for too long to be one more
// failed connection, but not for too long to be a normal answer. Without this rule,
// a dependency that is back would be refused for as long as one answer takes.
func (b *Breaker) probeLooksHealthy(now time.Time) bool {
	running := now.Sub(b.probeBegan)
	return b.failedIn > 0 && !b.probeBegan.IsZero() && 2*b.failedIn < running && running < 2*b.latency
}

type probeKey struct{ breaker *Breaker }

// shareProbe lets one call under the returned context share its caller's probe.
// Without it, an inner loop on the same Breaker would refuse every probe of the
// outer one, and the Breaker would never close.
func (b *Breaker) shareProbe(ctx context.Context) context.Context {
	return context.WithValue(ctx, probeKey{b}, new(atomic.Bool))
}

func (b *Breaker) untilProbe() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(time.Until(b.nextProbe), time.Until(b.heldUntil), 0)
}

// usualLatency returns how long a healthy answer takes, or 0 if b does not know.
func (b *Breaker) usualLatency() time.Duration {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latency
}

// record counts an attempt, and reports whether that opened or closed the Breaker.
func (b *Breaker) record(h health, o *outcome, req *http.Request) (changed bool) {
	if b == nil || h == unknown {
		return false
	}
	var hold time.Duration
	if h.failed() {
		hold = min(retryAfterOf(lastFailure(o.err)), maxHold)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := o.began.Add(o.took)
	b.stale = false
	if !h.failed() {
		return b.answered(h, now, o.took)
	}
	b.failedIn, b.probeBegan = 0, time.Time{}
	if h == failed {
		b.failedIn, req = max(o.took, noise), nil
	}
	b.scope.add(req)
	if until := now.Add(hold); until.After(b.heldUntil) {
		b.heldUntil = until
	}
	if b.Open() || !b.unanswered(h, o.began, o.took) {
		return false
	}
	b.nextProbe = now.Add(earlyProbeInterval)
	b.open.Store(true)
	return true
}

// answered counts an answer, and reports whether it closed the Breaker.
func (b *Breaker) answered(h health, now time.Time, took time.Duration) bool {
	if b.Open() && now.Before(b.heldUntil) {
		return false // the call began before the dependency asked for a wait
	}
	b.lastAnswer, b.attempts, b.scope, b.heldUntil = now, 0, scope{}, time.Time{}
	if h == healthy { // a quick 503 says nothing about how long the work takes
		b.latency = cmp.Or(b.latency, took)
		b.latency = max(b.latency+(took-b.latency)/16, 1)
	}
	return b.open.Swap(false)
}

// unanswered counts a failure, and reports whether there is an outage.
func (b *Breaker) unanswered(h health, began time.Time, took time.Duration) bool {
	if began.Before(b.lastAnswer) || h == tooSlow && took < cmp.Or(b.latency, assumedLatency) {
		return false
	}
	if gap := began.Sub(b.end); b.attempts == 0 || gap > b.silence {
		b.attempts, b.length, b.waited = 0, took, 0
	} else {
		b.length = max(b.length+min(gap, b.silence/4)+took, took) // gap is negative if they overlap
	}
	b.attempts++
	b.end = began.Add(took)
	if b.waited = max(b.waited, took); h != tooSlow {
		b.waited = unlimited // waiting longer would not have helped
	}
	return b.attempts >= outageAttempts && b.length >= b.silence
}

const (
	scopeParts = 8 // the method, and the first segments of the path
	manyValues = 8 // of one part, which is then taken for an id
)

// A scope is the set of requests that an outage is known to affect. One route of a
// host can hang while the others work, and a client does not know the routes. So it
// lists the values that each part of the failed requests had.
type scope struct {
	all    bool
	values *[scopeParts][]string
}

// add widens s to cover req. Nil stands for every request.
func (s *scope) add(req *http.Request) {
	if s.all = s.all || req == nil; s.all {
		return
	}
	s.values = cmp.Or(s.values, new([scopeParts][]string))
	for i, part := range partsOf(req) {
		if !s.has(i, part) {
			s.values[i] = append(s.values[i], part)
		}
	}
}

func (s *scope) covers(req *http.Request) bool {
	if s.all || req == nil {
		return true
	}
	for i, part := range partsOf(req) {
		if !s.has(i, part) {
			return false
		}
	}
	return true
}

func (s *scope) has(i int, part string) bool {
	return len(s.values[i]) == manyValues || slices.Contains(s.values[i], part)
}

func partsOf(req *http.Request) (parts [scopeParts]string) {
	copy(parts[:], strings.SplitN(req.URL.Path, "/", scopeParts))
	parts[0] = req.Method // in place of the empty text before the first slash
	return parts
}

// health is what an attempt says about the dependency.
type health int

const (
	unknown  health = iota // nothing
	healthy                // it gave a normal answer, which may be an error such as "not found"
	degraded               // it answered with an error of its own, which earns no token
	failed                 // the Breaker counts a failure
	tooSlow                // the Breaker counts a failure, and it was a timeout
)

func (h health) failed() bool { return h == failed || h == tooSlow }

// healthOf judges an attempt that failed.
func (p *Policy) healthOf(ctx context.Context, o *outcome) health {
	reason := ending.Of(ctx)
	if p.Breaker == nil && p.Budget == nil || o.ignored || reason == ending.CallerLeft || reason == ending.Shutdown {
		return unknown
	}
	err := lastFailure(o.err)
	status, timedOut := statusOf(err), o.timedOut || reason == ending.Deadline
	answered := status != 0 || retryAfterOf(err) > 0
	var isFailure bool
	switch {
	case o.inProgress:
		return degraded
	case p.Breaker != nil && p.Unhealthy != nil:
		isFailure = p.Unhealthy(o.err)
	case err != nil && !answered:
		isFailure = timedOut || hasTransientCause(err) || p.retriesUnmarked(err) ||
			errtree.Has(err, func(e *net.OpError) bool { return e.Op == "dial" })
	}
	switch {
	case isFailure && (timedOut || errtree.Timeout(err)):
		return tooSlow
	case isFailure:
		return failed
	case status >= http.StatusInternalServerError, upstream.Transient(status), hasTransientAnswer(err):
		return degraded
	case timedOut, o.unanswered, errors.Is(o.err, context.Canceled), err == nil:
		return unknown
	}
	return healthy
}

// lastFailure returns err, or if an inner loop gave up, the error of its last
// attempt. That is nil if it made none.
func lastFailure(err error) error {
	for {
		inner, ok := errors.AsType[*Error](err)
		if !ok {
			return err
		}
		err = inner.Last
	}
}

// retriesUnmarked reports whether a Transient mark or Retryable asks for a retry
// of err, when the Permanent marks around them are ignored.
func (p *Policy) retriesUnmarked(err error) bool {
	if marks := marksOf(err); len(marks) > 0 {
		return slices.ContainsFunc(marks, func(m mark) bool { return m.transient() || p.retriesUnmarked(errors.Unwrap(m)) })
	}
	return err != nil && p.Retryable != nil && p.Retryable(err)
}
