package score

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/prumo/prumo/shed"
)

// A fixed is a fixed limit, whose waiters stay until their callers leave. All the
// gates of a scenario share it.
type fixed struct {
	*run
	free        int
	newestFirst bool
	queue       []*call
}

func (f *fixed) arrive(c *call) { f.queue = append(f.queue, c); f.admit() }
func (f *fixed) abandon(*call)  {}
func (f *fixed) finish(*call)   { f.free++; f.admit() }

func (f *fixed) admit() {
	for f.free > 0 && len(f.queue) > 0 {
		c := f.queue[0]
		if last := len(f.queue) - 1; f.newestFirst {
			c, f.queue = f.queue[last], f.queue[:last]
		} else {
			f.queue = f.queue[1:]
		}
		if f.now < c.leaves {
			f.free--
			f.start(c)
		}
	}
}

func withFixed(s *scenario, limit int, newestFirst bool) (succeeded int) {
	r := &run{scenario: s}
	r.protection = &fixed{run: r, free: limit, newestFirst: newestFirst}
	for r.begin(s.calls()); len(r.events) > 0; {
		r.step()
	}
	return r.succeeded
}

// baselines returns the successes with no protection, and the most that any
// baseline has.
func baselines(s *scenario) (none, best int) {
	none = withFixed(s, math.MaxInt, false)
	best = max(none, 1)
	for _, limit := range []int{s.workers, (3*s.workers + 1) / 2} {
		best = max(best, withFixed(s, limit, false), withFixed(s, limit, true))
	}
	return none, best
}

// A limiter runs op if it admits the call.
type limiter func(ctx context.Context, op func(context.Context) error) error

func newGate(*scenario) limiter { return new(shed.Gate).Do }

// newFailsafe has the settings that do best in the incidents.
func newFailsafe(s *scenario) limiter {
	executor := failsafe.With(adaptivelimiter.NewBuilder[any]().WithLimits(1, 2000, 20).
		WithQueueing(1, 3).WithMaxWaitTime(s.timeout / 10).Build())
	return func(ctx context.Context, op func(context.Context) error) error {
		// It adapts better if it measures the calls that time out too.
		return executor.WithContext(context.WithoutCancel(ctx)).Run(func() error { return op(ctx) })
	}
}

// A live protection makes each call on a goroutine, through a real limiter.
type live struct {
	*run
	epoch    time.Time
	limiters []limiter
	admitted chan *call
	callers  map[*call]caller
}

type caller struct {
	cancel context.CancelFunc
	result chan error
}

func (l *live) arrive(c *call) {
	var ctx context.Context
	who := caller{result: make(chan error, 1)}
	if l.silent {
		ctx, who.cancel = context.WithCancel(context.Background())
	} else {
		ctx, who.cancel = context.WithTimeout(context.Background(), l.timeout)
	}
	l.callers[c] = who
	go func() {
		defer who.cancel()
		_ = l.limiters[c.gate](ctx, func(context.Context) error {
			l.admitted <- c
			return <-who.result
		})
	}()
}

func (l *live) abandon(c *call) {
	if l.silent || c.leaves < c.arrives+l.timeout {
		l.callers[c].cancel()
	}
}

func (l *live) finish(c *call) {
	if c.ok {
		l.callers[c].result <- nil
	} else {
		l.callers[c].result <- context.Canceled
	}
	delete(l.callers, c)
}

func withLimiter(t *testing.T, s *scenario, build func(*scenario) limiter) (succeeded int) {
	r := &run{scenario: s}
	synctest.Test(t, func(*testing.T) {
		l := &live{run: r, epoch: time.Now(), admitted: make(chan *call), callers: map[*call]caller{}}
		for range s.gates {
			l.limiters = append(l.limiters, build(s))
		}
		r.protection = l
		r.begin(s.calls())
		timer := time.NewTimer(0)
		for {
			wait := s.timeout // with no event left, a call may still be admitted
			if len(r.events) > 0 {
				wait = r.events[0].at - time.Since(l.epoch)
			}
			timer.Reset(wait)
			select {
			case c := <-l.admitted:
				r.now = time.Since(l.epoch)
				r.start(c)
			case <-timer.C:
				if len(r.events) == 0 {
					return
				}
				r.step()
			}
		}
	})
	return r.succeeded
}
