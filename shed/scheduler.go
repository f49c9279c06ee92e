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
// free core, it takes no time. A busy gate's calls must all yield, or those that do
// would be overtaken, and look hung.
//
// The caller holds g.mu, which is released meanwhile. If ctx ends, so does c.
func (g *Gate) yield(ctx context.Context, c *call) error {
	if g.queue.latency < worthYielding || c.started < g.nextYield || g.running <= runtime.GOMAXPROCS(0)/2 {
		return nil
	}
	admitted := g.admitted
	g.mu.Unlock()
	runtime.Gosched()
	now, err := g.now(), ctx.Err()
	g.mu.Lock()
	if g.admitted == admitted && g.queue.len == 0 { // only other work ran, which may have a tenth of the time
		g.nextYield = max(g.nextYield, now-time.Second) + 10*(now-c.started)
	}
	if err != nil {
		g.finish(c, ignored, now)
	}
	return err
}
