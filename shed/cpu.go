package shed

import (
	"context"
	"net/http"
	"runtime"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

const (
	worthYielding   = 100 * time.Microsecond // a latency next to which a yield is free
	refusalsPerCore = 2000                   // each second, which take about a fifth of the core
	maxConns        = 1 << 16
)

// yield sends c, just admitted, to the back of the scheduler's run queue. When calls
// use up the CPU, new requests wait there, and a gate sees only one quick call for
// each core. With the yield they reach the gate, and add to the latency of c. With a
// free core, it takes no time. A busy gate's calls must all yield, or those that do
// would be overtaken, and look hung.
//
// The caller holds g.mu, which is released meanwhile. If ctx ends, so does c.
func (g *Gate) yield(ctx context.Context, c *call) error {
	if g.queue.latency < worthYielding || c.started < g.nextYield {
		return nil
	}
	cores := runtime.GOMAXPROCS(0)
	if g.running <= cores/2 {
		return nil
	}
	admitted, running := g.admitted, g.running
	g.mu.Unlock()
	runtime.Gosched()
	now, err := g.now(), ctx.Err()
	g.mu.Lock()
	if g.admitted == admitted && g.running == running && g.queue.len == 0 { // only other work ran
		g.nextYield = max(g.nextYield, now-time.Second) + 10*(now-c.started) // it may have a tenth of the time
	}
	if m := g.measured; m != nil {
		m.round.cpuWait += (now - c.started).Seconds()
		m.round.cpuRoom += c.budget.Seconds() / 5 * float64(c.began.level+cores)
	}
	if err != nil {
		g.finish(c, c.outcome(now, g.queue.latency, ending.Of(ctx), failure), now)
	}
	return err
}

// A pacer slows refusals to a quarter of refusalsPerCore, once they come faster. Clients that ignore
// Retry-After would otherwise come straight back, and take the CPU from admitted calls.
//
// That works on a fixed number of clients, each waiting for its answer. Others open more
// connections, which costs more. Then the pacer lets all go, and pauses, longer each time.
type pacer struct {
	next          time.Duration   // when a refusal is due
	conns         map[string]bool // those that were refused in this flood
	held, growth  int             // growth rises with new connections, and falls with known ones
	letGo         chan struct{}
	pause, resume time.Duration
}

// pace returns when the refusal of r is due, or its time is nearly gone.
func (g *Gate) pace(r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := &g.refusals.pacer
	hold := p.hold(r.RemoteAddr, g.now())
	if deadline, ok := r.Context().Deadline(); ok { // the caller needs time to try another replica
		hold = min(hold, max(time.Until(deadline)*3/4-2*g.queue.latency, time.Until(deadline)/3))
	}
	if letGo := p.letGo; hold > 0 {
		p.held++
		g.mu.Unlock()
		select {
		case <-time.After(hold):
		case <-letGo:
		case <-r.Context().Done():
		}
		g.mu.Lock()
		p.held--
	}
}

func (p *pacer) hold(conn string, now time.Duration) time.Duration {
	if p.conns == nil || p.next < now-retryAfter || len(p.conns) > maxConns { // a new flood
		*p = pacer{next: now - retryAfter, conns: map[string]bool{}, held: p.held, letGo: make(chan struct{})}
	}
	hold, known := min(p.next-now, 0), p.conns[conn]
	switch p.conns[conn] = true; {
	case now < p.resume:
	case p.growth > len(p.conns)/4+8 || p.held > len(p.conns): // the second is for streams of HTTP/2
		close(p.letGo)
		p.pause = max(4*p.pause, retryAfter)
		p.letGo, p.growth, p.resume = make(chan struct{}), 0, now+p.pause
	case known:
		hold, p.growth = p.next-now, max(p.growth-1, 0)
	case p.held > 0:
		p.growth += 4
		return 0
	}
	gap := time.Second / time.Duration(refusalsPerCore*runtime.GOMAXPROCS(0))
	if p.next > now {
		gap *= 4
	}
	p.next = now + min(hold+gap, retryAfter)
	return hold
}
