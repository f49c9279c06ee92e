package shed

import (
	"cmp"
	"maps"
	"slices"
)

// Stats is a snapshot of a [Gate].
type Stats struct {
	Limit       int    // calls that may run at once
	LimitReason string // why the limit is what it is, in words for an operator
	Running     int    // calls that hold a slot; may exceed a measured limit
	Hung        int    // those of them that later calls overtook by far, which a measured limit does not count
	Waiting     int    // calls in the queue

	Admitted int64    // total of the calls that got a slot
	Refused  int64    // total of the calls that got ErrOverloaded
	Refusals Refusals // Refused, by reason
}

// Stats returns the current state of g.
func (g *Gate) Stats() Stats {
	g.once.Do(g.init)
	g.mu.Lock()
	defer g.mu.Unlock()
	n := g.refusals.counts
	s := Stats{
		Limit: g.Limit, LimitReason: "fixed", Running: g.running, Waiting: g.queue.len, Admitted: g.admitted,
		Refused:  n[queueFull] + n[queueTimeout] + n[standingQueue],
		Refusals: Refusals{QueueFull: n[queueFull], QueueTimeout: n[queueTimeout], StandingQueue: n[standingQueue]},
	}
	if m := g.measured; m != nil {
		s.Limit, s.LimitReason, s.Hung = m.limit, m.reason, m.hung
	}
	return s
}

// TenantStats describes the calls that one tenant has in a [Gate], at one priority.
type TenantStats struct {
	Name             string // "" for calls with no tenant; a hash if it came from another service
	Priority         Priority
	Running, Waiting int
}

// Tenants returns the tenants that have the most calls in g, busiest first. It
// returns at most ten.
func (g *Gate) Tenants() []TenantStats {
	var all []TenantStats
	g.mu.Lock()
	for p := High; p >= Low; p-- {
		l := &g.queue.lanes[p-Low]
		for _, f := range slices.AppendSeq([]*flow{&l.anonymous}, maps.Values(l.tenants)) {
			if f.calls > 0 {
				all = append(all, TenantStats{f.tenant.name, p, f.running, f.waiters.Len()})
			}
		}
	}
	g.mu.Unlock()
	slices.SortStableFunc(all, func(a, b TenantStats) int {
		return cmp.Or(b.Running+b.Waiting-a.Running-a.Waiting, cmp.Compare(a.Name, b.Name))
	})
	return all[:min(len(all), 10)]
}
