package shed

import "time"

// now returns the time as a duration, which is cheaper to read and to compare.
func (g *Gate) now() time.Duration { return time.Since(g.epoch) }

// arrivalTime is now, under g.mu. If time has gone back, as it does at the start of each
// testing/synctest bubble, the gate first forgets what it has measured.
func (g *Gate) arrivalTime() time.Duration {
	now := g.now()
	if now < g.lastArrival && g.running == 0 {
		g.epoch, now = time.Now(), 0
		g.queue, g.nextYield, g.refusals.nextLog, g.refusals.pacer = queue{}, 0, 0, pacer{}
		if g.measured != nil {
			g.measured = newMeter()
		}
	}
	g.lastArrival = now
	return now
}

// until is time.Until, up to maxBudget, for a caller that has just read the clock.
func (g *Gate) until(deadline time.Time, now time.Duration) time.Duration {
	if deadline == deadline.Round(0) { //nolint:staticcheck // == tells that it has no monotonic reading
		return min(time.Until(deadline), maxBudget)
	}
	return min(deadline.Sub(g.epoch)-now, maxBudget)
}
