package shed

import (
	"net/http"
	"runtime"
	"time"
)

const refusalsPerCore = 2000 // each second, which take about a fifth of the core

// A pacer slows refusals to a quarter of that, once they come faster. Clients that ignore
// Retry-After would otherwise come straight back, and take the CPU from admitted calls.
//
// That works on a fixed number of clients, each waiting for its answer. Others only
// open more connections. So the pacer first counts the clients, and when more
// requests than that are here at once, it pauses and counts again.
type pacer struct {
	next         time.Duration   // when a refusal is due
	held, peak   int             // the peak is the most clients that were seen
	conns        map[string]bool // those that were refused during the count
	counted      int             // refusals; the count ends at two for each connection
	since, pause time.Duration   // the start of the count, and the pause before it
}

// pace returns when the refusal of r is due, or its time is nearly gone.
func (g *Gate) pace(r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	hold := g.refusals.pacer.hold(r.RemoteAddr, g.running+g.queue.len, g.now())
	if deadline, ok := r.Context().Deadline(); ok {
		hold = min(hold, time.Until(deadline)*3/4-2*g.queue.latency)
	}
	if hold > 0 {
		g.refusals.pacer.held++
		g.mu.Unlock()
		select {
		case <-time.After(hold):
		case <-r.Context().Done():
		}
		g.mu.Lock()
		g.refusals.pacer.held--
	}
}

func (p *pacer) hold(conn string, calls int, now time.Duration) (hold time.Duration) {
	p.peak = max(p.peak, calls)
	switch due := p.next - now; {
	case due < -retryAfter: // the last flood is over
		*p, hold = pacer{held: p.held, peak: calls}, -retryAfter
	case due <= 0 || now < p.since:
		hold = min(due, 0)
	case p.counted <= 2*len(p.conns):
		if p.conns == nil || now-p.since > retryAfter {
			p.conns, p.counted, p.since = map[string]bool{}, 0, now
		}
		p.conns[conn], p.counted = true, p.counted+1
		p.peak = max(p.peak, len(p.conns)+calls)
	case p.held+calls <= p.peak+p.peak/8:
		hold = due
	default:
		p.pause = min(max(4*p.pause, retryAfter), 16*retryAfter)
		p.conns, p.counted, p.since = nil, 0, now+p.pause
	}
	gap := time.Second / time.Duration(refusalsPerCore*runtime.GOMAXPROCS(0))
	if p.next > now {
		gap *= 4
	}
	p.next = now + min(hold+gap, retryAfter)
	return hold
}
