package shed

import (
	"cmp"
	"context"
	"time"
)

const (
	minWait       = time.Microsecond // a shorter wait is not worth a timer
	maxUnanswered = 4096             // calls that may run before the first one has ended
)

// enqueue puts c in the queue, and refuses the waiters that it has no room for.
// That may include c.
func (g *Gate) enqueue(c *call) *waiter {
	q, w := &g.queue, g.queue.push(c)
	refuse := func(oldest *waiter, why reason) {
		// In a flood, a call that never waits is far cheaper to refuse.
		if w.element != nil && oldest.flow == w.flow && oldest.rank == w.rank && !oldest.hasWaited(w.arrived) {
			oldest = w
		}
		g.evict(oldest, why, w.arrived)
	}
	for q.places > cmp.Or(g.MaxQueue, defaultMaxQueue) && q.len > 1 {
		refuse(q.lanes[q.first(Low, Normal, High)-Low].victim(c.flow), queueFull)
	}
	limit, known := g.Limit, true
	if m := g.measured; m != nil {
		limit, known = m.limit, m.hasBottleneck()
	}
	for l := c.flow.lane; known && l.len > 0; {
		victim := l.victim(c.flow)
		if excess := q.judge(victim, limit, c.arrived); !excess || g.MaxWait > 0 {
			break
		}
		refuse(victim, standingQueue)
	}
	return w
}

func (g *Gate) promote(w *waiter, now time.Duration) {
	g.admit(&w.call, now)
	close(w.decided)
}

func (g *Gate) evict(w *waiter, why reason, now time.Duration) {
	g.giveUp(w, now)
	w.refusal = g.refusals.add(why, now)
	close(w.decided)
}

// giveUp takes w out of the queue, without a slot.
func (g *Gate) giveUp(w *waiter, now time.Duration) {
	g.queue.remove(w.element)
	w.flow.lane.stand(now)
	w.flow.part()
}

// review admits or refuses w if its time has come, or returns when to ask again.
func (g *Gate) review(w *waiter, now time.Duration) (after time.Duration) {
	patience, waited := cmp.Or(g.MaxWait, g.queue.patience(&w.call)), now-w.arrived
	if waited >= patience {
		g.evict(w, queueTimeout, now)
		return 0
	}
	m := g.measured
	if m == nil {
		return patience - waited
	}

	// A limit with no bottleneck behind it is only a precaution. A call waits for it
	// to rise for a part of its time, since slow work needs the rest. A large body
	// must not pass it, or a hang would fill the memory.
	grace, most := patience/15, 0
	switch {
	case m.reason == unmeasured && m.slowest == 0:
		grace, most = patience/100, maxUnanswered
	case m.reason == unmeasured || m.reason == noBottleneck:
		most = int(min(m.target, 2*m.ceiling))
	case m.reason == noAnswers && g.queue.mayOutlast(&w.call):
		grace, most = 0, initialLimit
	}
	if waited < grace {
		return grace - waited
	}
	if m.level*w.places() < most {
		g.promote(g.queue.remove(w.element), now)
	}
	return patience - waited
}

// wait returns when w has a slot, or is refused, or ctx has ended. The caller
// holds g.mu, which is released meanwhile.
func (g *Gate) wait(ctx context.Context, w *waiter) error {
	timer := time.NewTimer(maxBudget)
	defer timer.Stop()
	for now := w.arrived; w.element != nil; now = g.now() {
		if err := ctx.Err(); err != nil {
			g.giveUp(w, now)
			return err
		}
		timer.Reset(g.review(w, now))
		g.mu.Unlock()
		select {
		case <-w.decided:
		case <-timer.C:
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	if err := ctx.Err(); err != nil && w.refusal == nil { // admitted just as ctx ended
		g.finish(&w.call, tooLate, g.now())
		return err
	}
	return w.refusal
}
