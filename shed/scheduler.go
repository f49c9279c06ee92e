package shed

import (
	"context"
	"runtime"
	"time"
)

const worthYielding = 100 * time.Microsecond // a latency next to which a yield is free

// yield sends c, just admitted, to the back of the scheduler's run queue. When calls
// use up the CPU, new requests wait there, and a gate sees only one quick call for
// each core. With the yield they reach the gate, and add to the latency of c. With a
// free core, it takes no time.
//
// The caller holds g.mu, which is released meanwhile. If ctx ends, so does c.
func (g *Gate) yield(ctx context.Context, c *call) error {
	if g.queue.latency < worthYielding || c.started < g.nextYield {
		return nil
	}
	// Far more calls than cores must be blocking, so the gate can count them as it is.
	if procs := runtime.GOMAXPROCS(0); g.running <= procs/2 || g.running-g.yielding > 8*procs {
		return nil
	}
	admitted := g.admitted
	g.yielding++
	g.mu.Unlock()
	runtime.Gosched()
	now, err := g.clock.now(), ctx.Err()
	g.mu.Lock()
	g.yielding--
	if g.admitted == admitted && g.queue.len == 0 { // only other work ran, which may have a tenth of the time
		g.nextYield = now + 9*(now-c.started)
	}
	if err != nil {
		g.finish(c, ignored, now)
	}
	return err
}
