package retry_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/retry"
)

const cooldown = 10 * sec

// A circuit makes single attempts through a Breaker.
type circuit struct {
	*retry.Breaker
	t *testing.T
}

func withCircuit(t *testing.T, failures int, f func(circuit)) {
	synctest.Test(t, func(t *testing.T) { f(circuit{retry.NewBreaker(failures, cooldown), t}) })
}

func (c circuit) do(ctx context.Context, op func(context.Context) error) error {
	return retry.Do(ctx, retry.Policy{Attempts: 1, Breaker: c.Breaker}, op)
}

// call checks that calls are let through, and ends them with the given errors.
func (c circuit) call(errs ...error) {
	c.t.Helper()
	for _, want := range errs {
		if err := c.do(c.t.Context(), play(want).op); !errors.Is(err, want) {
			c.t.Fatalf("Do() = %v, want %v", err, want)
		}
	}
}

// begin starts a call, and returns the function that ends it.
func (c circuit) begin() (end func(error)) {
	result := make(chan error)
	go func() { _ = c.do(c.t.Context(), func(context.Context) error { return <-result }) }()
	synctest.Wait()
	return func(err error) {
		result <- err
		synctest.Wait()
	}
}

func (c circuit) wantRefusal(untilProbe time.Duration) {
	c.t.Helper()
	e := gaveUp(c.t, c.do(c.t.Context(), play(nil).op), 0, retry.ErrOpen)
	if e.RetryAfter() != untilProbe || e.Last != nil || !c.Open() {
		c.t.Fatalf("RetryAfter(), Last, Open() = %v, %v, %v, want %v, nil, true", e.RetryAfter(), e.Last, c.Open(), untilProbe)
	}
}

func (c circuit) wantClosed() {
	c.t.Helper()
	if c.Open() {
		c.t.Fatal("Open() = true, want false")
	}
}

func TestBreakerOpensProbesAndCloses(t *testing.T) {
	withCircuit(t, 3, func(c circuit) {
		c.call(errRefused, errRefused, nil, errRefused, errRefused)
		c.wantClosed()
		c.call(errRefused)
		c.wantRefusal(cooldown)
		time.Sleep(cooldown - time.Nanosecond)
		c.wantRefusal(time.Nanosecond)

		time.Sleep(time.Nanosecond)
		c.call(errRefused)
		c.wantRefusal(cooldown)

		time.Sleep(cooldown)
		c.call(context.Canceled)
		c.wantRefusal(cooldown)

		time.Sleep(100 * cooldown)
		if !c.Open() {
			c.t.Error("time alone closed the Breaker")
		}
		c.call(nil, errRefused, errRefused)
		c.wantClosed()
		c.call(errRefused)
		c.wantRefusal(cooldown)
	})
}

func TestLostProbeDoesNotWedgeTheBreaker(t *testing.T) {
	withCircuit(t, 1, func(c circuit) {
		c.call(errRefused)
		time.Sleep(cooldown)
		endStuck := c.begin()
		c.wantRefusal(cooldown)

		time.Sleep(cooldown)
		panicOf(func() { _ = c.do(c.t.Context(), func(context.Context) error { panic("boom") }) })
		c.wantRefusal(cooldown)

		time.Sleep(cooldown)
		c.call(errNotFound)
		endStuck(errRefused)
		c.wantClosed()
	})
}

func TestSlowProbeStillClosesTheBreaker(t *testing.T) {
	withCircuit(t, 1, func(c circuit) {
		c.call(errRefused)
		time.Sleep(cooldown)
		endSlow := c.begin()
		time.Sleep(cooldown)
		c.call(errRefused)
		endSlow(nil)
		c.wantClosed()
	})
}

func TestBreakerIgnoresResultsFromBeforeItOpened(t *testing.T) {
	withCircuit(t, 1, func(c circuit) {
		first, second, third := c.begin(), c.begin(), c.begin()
		c.call(errRefused)
		time.Sleep(sec)
		first(nil)
		second(errRefused)
		c.wantRefusal(cooldown - sec)

		time.Sleep(cooldown)
		c.call(nil)
		third(errRefused)
		c.wantClosed()
	})
}

func TestNobodySleepsTowardsAnOpenBreaker(t *testing.T) {
	withCircuit(t, 2, func(c circuit) {
		p, start := retry.Policy{Breaker: c.Breaker, Jitter: jitter(1)}, time.Now()
		gaveUp(c.t, retry.Do(c.t.Context(), p, play(errRefused).op), 2, retry.ErrOpen, errRefused)
		if took := time.Since(start); took != 500*ms {
			c.t.Errorf("took %v, want only the first wait", took)
		}

		// A probe that outlasts the cooldown still leaves a time to come back.
		time.Sleep(cooldown)
		p.AttemptTimeout = 2 * cooldown
		if e := gaveUp(c.t, retry.Do(c.t.Context(), p, hang(errReset)), 1, retry.ErrOpen); e.RetryAfter() != 500*ms {
			c.t.Errorf("RetryAfter() = %v, want the next wait", e.RetryAfter())
		}
	})
}

func TestBreakerThatOpensDuringAWaitStopsTheRetry(t *testing.T) {
	withCircuit(t, 2, func(c circuit) {
		p := retry.Policy{Breaker: c.Breaker, Budget: retry.NewBudget(0, 3), OnRetry: func(context.Context, retry.Event) { c.call(errReset) }}
		gaveUp(c.t, retry.Do(c.t.Context(), p, play(errRefused).op), 1, retry.ErrOpen, errRefused)
		if got := p.Budget.Tokens(); got != 3 {
			c.t.Errorf("Tokens() = %v, want 3", got)
		}
	})
}

func TestNestedLoopsShareOneProbe(t *testing.T) {
	withCircuit(t, 1, func(c circuit) {
		other := circuit{retry.NewBreaker(1, time.Hour), c.t}
		other.call(errRefused)
		c.call(errRefused)

		time.Sleep(cooldown)
		_ = c.do(c.t.Context(), func(ctx context.Context) error {
			gaveUp(c.t, other.do(ctx, play(nil).op), 0, retry.ErrOpen)
			gaveUp(c.t, c.do(ctx, play(errRefused).op), 1, errRefused)
			gaveUp(c.t, c.do(ctx, play(nil).op), 0, retry.ErrOpen)
			return errRefused
		})

		time.Sleep(cooldown)
		p, s := retry.Policy{Breaker: c.Breaker}, newStub(reply{status: 200})
		tr := &retry.Transport{Policy: p, Base: &retry.Transport{Policy: p, Base: s}}
		_ = c.do(c.t.Context(), func(ctx context.Context) error {
			resp, err := tr.RoundTrip(s.request(ctx, "PUT"))
			s.finish(c.t, resp)
			return err
		})
		c.wantClosed()
	})
}

func TestBreakerAmongGoroutines(t *testing.T) {
	const goroutines, each = 32, 20
	withCircuit(t, 5, func(c circuit) {
		admitted := func(result error) int64 {
			var n atomic.Int64
			var wg sync.WaitGroup
			for range goroutines {
				wg.Go(func() {
					for range each {
						_ = c.do(c.t.Context(), func(context.Context) error { n.Add(1); return result })
					}
				})
			}
			wg.Wait()
			return n.Load()
		}
		for range 3 {
			if n := admitted(nil); n != goroutines*each {
				c.t.Fatalf("healthy: %d calls admitted, want all", n)
			}
			if n := admitted(errRefused); n < 5 || n >= 5+goroutines {
				c.t.Fatalf("failing: %d calls admitted, want 5 and at most those then under way", n)
			}
			time.Sleep(cooldown)
			if n := admitted(errRefused); n != 1 {
				c.t.Fatalf("after the cooldown: %d calls admitted, want 1", n)
			}
			time.Sleep(cooldown)
			admitted(nil)
			c.wantClosed()
		}
	})
}
