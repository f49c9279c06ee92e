package shed

import (
	"context"
	"runtime"
	"time"
)

// When calls use up the CPU, new requests wait in the scheduler's run queue and
// in their sockets, where a gate cannot count them: it sees one call for each
// core, and each is quick. So an admitted call first yields, which sends it to
// the back of the run queue. The requests that were waiting then reach the gate,
// and the wait becomes a part of the call's latency.
//
// With a free core, or in the fake time of testing/synctest, a yield takes no
// time. A threshold on the runtime's scheduling latency would be simpler, but it
// would refuse calls whenever anything else kept the CPU busy.

const (
	worthYielding = 100 * time.Microsecond // a latency next to which a yield is free
	longestTurn   = 30 * time.Millisecond  // the scheduler preempts a goroutine by then
)

// yields decides which calls yield. On a CPU that other work keeps busy, a yield
// only delays the call, so they pause when they cannot help.
type yields struct {
	waiting     int // calls in a yield
	pausedUntil time.Duration
	lastFull    time.Duration // when a call last had to wait
}

// shouldYield reports whether c, just admitted, is to call yield. The caller
// holds g.mu.
func (g *Gate) shouldYield(c *call) bool {
	if g.queue.latency < worthYielding {
		return false
	}
	procs := runtime.GOMAXPROCS(0)
	g.checkOverlap(procs, c.started)
	// During a pause, calls yield only if the gate is full.
	wasFull := g.yields.lastFull > 0 && c.started-g.yields.lastFull < time.Second
	wanted := c.started >= g.yields.pausedUntil || wasFull
	if g.running <= procs/2 || !wanted {
		return false
	}
	g.yields.waiting++
	return true
}

// checkOverlap pauses yields if far more calls run than there are cores. They
// must be blocking, so the gate can count them as it is.
func (g *Gate) checkOverlap(procs int, now time.Duration) {
	if g.running-g.yields.waiting > 8*procs {
		g.yields.pausedUntil = now + time.Second
	}
}

// yield lets other goroutines run before c. If ctx ends meanwhile, it gives the
// slot back.
func (g *Gate) yield(ctx context.Context, c *call) error {
	runtime.Gosched()
	now, procs, err := g.clock.now(), runtime.GOMAXPROCS(0), ctx.Err()

	g.mu.Lock()
	defer g.mu.Unlock()
	g.yields.waiting--
	g.checkOverlap(procs, now)
	if now-c.started > longestTurn*time.Duration(1+g.running/procs) {
		g.yields.pausedUntil = now + time.Second // too long to be the gate's own calls
	}
	if err != nil {
		g.finish(c, ignored, now)
	}
	return err
}
