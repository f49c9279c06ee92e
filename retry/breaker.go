package retry

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A Breaker stops the calls to a dependency that keeps failing. While it is
// open, loops give up with [ErrOpen] instead of calling or waiting. Once every
// cooldown it lets a single call through as a probe, whether or not an earlier
// probe has returned, and it closes when one succeeds.
//
// Every attempt counts in one of three ways:
//   - As a failure, if it ran into a deadline, got one of [Transport.Statuses],
//     or has a cause that is transient or that [Policy.Retryable] accepts. A
//     [Permanent] mark prevents a retry, but does not hide such a cause.
//     [Policy.Unhealthy] replaces this rule.
//   - Not at all, if it was cancelled, got some other 5xx, got no response
//     through [Transport], or began before the Breaker last opened or closed.
//   - As a success otherwise: "not found" is a healthy dependency's answer.
//
// Create a Breaker with [NewBreaker]. It is safe for concurrent use.
type Breaker struct {
	limit    int64
	cooldown time.Duration

	// The atomics are written under mu. Calls to a healthy dependency only read
	// them, and never take the lock.
	mu        sync.Mutex
	epoch     atomic.Uint64
	streak    atomic.Int64 // failures since the last success
	nextProbe time.Time
}

// An epoch counts how often a Breaker has opened or closed. A result counts
// only in the epoch in which its call began.
type epoch uint64

func (e epoch) open() bool { return e%2 == 1 }

// NewBreaker returns a closed Breaker that opens after the given number of
// failed attempts in a row, and then allows a probe every cooldown. It panics
// unless both are positive.
func NewBreaker(failures int, cooldown time.Duration) *Breaker {
	if failures < 1 {
		panic(fmt.Sprintf("retry: NewBreaker: failures is %d; want at least 1", failures))
	}
	if cooldown <= 0 {
		panic(fmt.Sprintf("retry: NewBreaker: cooldown is %v; want a positive duration, such as 5*time.Second", cooldown))
	}
	return &Breaker{limit: int64(failures), cooldown: cooldown}
}

// Open reports whether the Breaker is open, for use as a metric. Time alone
// never closes it, so do not hold calls back while Open is true: one of them
// has to be the probe.
func (b *Breaker) Open() bool { return b.now().open() }

// now returns the current epoch. A nil Breaker is forever closed.
func (b *Breaker) now() epoch {
	if b == nil {
		return 0
	}
	return epoch(b.epoch.Load())
}

// admit returns the epoch in which a call begins, or refuses the call by
// returning a positive time to the next probe.
func (b *Breaker) admit(ctx context.Context) (_ epoch, untilProbe time.Duration) {
	if e := b.now(); !e.open() {
		return e, 0
	}
	if taken, ok := ctx.Value(probeKey{b}).(*atomic.Bool); ok && !taken.Swap(true) {
		return b.now(), 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Open() {
		if left := time.Until(b.nextProbe); left > 0 {
			return 0, left
		}
		b.nextProbe = time.Now().Add(b.cooldown)
	}
	return b.now(), 0
}

type probeKey struct{ breaker *Breaker }

// lendProbe lets one call under the returned context share its caller's probe.
// Without it, an inner loop on the same Breaker would refuse every probe of the
// outer one, and the Breaker would never close.
func (b *Breaker) lendProbe(ctx context.Context) context.Context {
	return context.WithValue(ctx, probeKey{b}, new(atomic.Bool))
}

func (b *Breaker) untilProbe() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(time.Until(b.nextProbe), 0)
}

// succeed ends the streak of failures, which lasts while the Breaker is open.
func (b *Breaker) succeed(began epoch) {
	if b != nil && b.streak.Load() > 0 {
		b.reset(began)
	}
}

func (b *Breaker) reset(began epoch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if began != b.now() {
		return
	}
	b.streak.Store(0)
	if began.open() {
		b.epoch.Add(1)
	}
}

func (b *Breaker) fail(began epoch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if began != b.now() || began.open() {
		return
	}
	if b.streak.Add(1) >= b.limit {
		b.nextProbe = time.Now().Add(b.cooldown)
		b.epoch.Add(1)
	}
}
