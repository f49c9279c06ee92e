package shed

import (
	"context"
	"time"
)

const (
	maxWaiting = 10_000           // bounds the memory of a queue
	minWait    = time.Microsecond // a shorter wait is not worth a timer
	shortWaits = 15               // how many times shorter waits are in a standing queue
)

// wait queues c until it is admitted or refused, or ctx ends. The caller holds
// g.mu, which is released meanwhile.
func (g *Gate) wait(ctx context.Context, c *call) error {
	c.lane = g.queue.lane(PriorityOf(ctx))
	g.queue.lastArrival = c.arrived
	if l := g.measured; l != nil {
		l.fullUntil = max(l.fullUntil, c.arrived+c.horizon)
	}
	timeout := g.queueTimeout(c)
	if timeout < minWait || !g.makeRoom(c) {
		return g.refuse(c, c.arrived)
	}

	w := c.lane.push(c, timeout)
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for {
		g.mu.Unlock()
		select {
		case <-w.decided:
		case <-timer.C:
		case <-ctx.Done():
		}
		err := ctx.Err()
		g.mu.Lock()
		now := g.clock.now()

		switch {
		case w.refusal != nil:
			return w.refusal
		case w.element == nil && err != nil: // admitted just as ctx ended
			g.finish(&w.call, ignored, now)
			return err
		case w.element == nil: // admitted
			*c = w.call
			return nil
		case err != nil:
			g.giveUp(w, now-w.arrived, now)
			return err
		case !g.mayWaitLonger(w, now):
			g.giveUp(w, w.budget, now)
			return g.refusals.add(now)
		}
		timer.Reset(min(g.slack(c, now), max(timeout, now-c.arrived)/4))
	}
}

// queueTimeout returns how long c waits if the queue does not drain.
func (g *Gate) queueTimeout(c *call) time.Duration {
	long, short := c.budget/2, c.budget/2/shortWaits
	if g.MaxWait > 0 {
		long, short = g.MaxWait, min(max(short, g.MaxWait/shortWaits), g.MaxWait)
	}
	if c.lane.isStanding(c.arrived) || g.measured != nil && g.measured.stalled {
		return short
	}
	return max(min(long, g.slack(c, c.arrived)), short)
}

// slack returns how much longer c can wait and still have time to run.
func (g *Gate) slack(c *call, now time.Duration) time.Duration {
	waited := now - c.arrived
	if g.MaxWait > 0 {
		return g.MaxWait - waited
	}
	return c.budget - c.budget/50 - waited - g.history.latency
}

// mayWaitLonger reports whether w has a reason to wait beyond its timeout.
func (g *Gate) mayWaitLonger(w *waiter, now time.Duration) bool {
	// A caller with little time, such as one that retries, need not leave a
	// queue that is short for the others.
	early := !w.lane.isStanding(now) && now-w.arrived < g.history.budget*2/5
	return (early || w.inBurst && w.seesDraining(now)) && g.slack(&w.call, now) > 0
}

// isTooLate reports whether w, whose turn has come, has waited so long that the
// slot is better spent on the next waiter.
func (g *Gate) isTooLate(w *waiter, now time.Duration) bool {
	waitedLong := now-w.arrived > max(w.budget, g.history.budget)/4
	mayMiss := g.slack(&w.call, now) < g.history.latency/2
	return g.MaxWait == 0 && g.queue.len() > 0 && waitedLong && mayMiss && !w.seesDraining(now)
}

// makeRoom reports whether c can join the queue. If that is full, it refuses the
// oldest waiter of the lowest priority, unless c's priority is lower still.
func (g *Gate) makeRoom(c *call) bool {
	if g.queue.len() < maxWaiting {
		return true
	}
	w := g.queue.evict(c.lane)
	if w == nil {
		return false
	}
	w.refusal = g.refuse(&w.call, c.arrived)
	close(w.decided)
	return true
}

// giveUp takes w out of the queue. That is a sign of overload, unless the queue
// is draining, or the caller allowed very little time.
func (g *Gate) giveUp(w *waiter, allowed, now time.Duration) {
	w.lane.remove(w)
	if g.history.isPatient(allowed) && !w.seesDraining(now) {
		g.noteOverload(&w.call, now)
	}
}

func (g *Gate) refuse(c *call, now time.Duration) error {
	g.noteOverload(c, now)
	return g.refusals.add(now)
}

// noteOverload notes that c got no slot in time, which makes its lane standing
// and lets a measured limit fall. It ignores a call that allowed less time than
// the other callers do.
func (g *Gate) noteOverload(c *call, now time.Duration) {
	if c.hasDeadline && c.budget < min(g.history.budget, defaultBudget)*4/5 {
		return
	}
	c.lane.stand(now + c.horizon)
	if l := g.measured; l != nil {
		l.refusingUntil = max(l.refusingUntil, now+c.horizon)
	}
}
