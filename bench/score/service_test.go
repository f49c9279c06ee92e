package score

import (
	"container/heap"
	"math"
	"time"
)

type call struct {
	arrives, leaves time.Duration
	size            float64 // in mean call times
	gate            int
	hangs           bool

	stage stage
	ok    bool
}

type stage int

const (
	outside stage = iota // not admitted
	blocked              // it hangs, or waits for a worker
	working
	ended
)

// A protection stands between the callers and the service. It calls [run.start]
// for each call that it admits.
type protection interface {
	arrive(*call)
	abandon(*call) // the caller has left, and the call has not ended
	finish(*call)  // an admitted call has ended
}

// A run is one scenario under one protection, as a discrete-event simulation.
type run struct {
	*scenario
	protection protection
	now        time.Duration
	events     agenda[func()]
	succeeded  int

	busy    int
	waiting []*call // for a worker, oldest first

	// A database that thrashes runs all its calls at once, each at the same speed.
	sharing  agenda[*call] // by the progress at which they end
	progress time.Duration
	updated  time.Duration
	plan     int // counts the changes of speed
}

// begin schedules the arrivals.
func (r *run) begin(calls []call) {
	if len(calls) == 0 {
		return
	}
	c := &calls[0]
	r.events.add(c.arrives, func() {
		r.begin(calls[1:])
		r.events.add(c.leaves, func() { r.leave(c) })
		r.protection.arrive(c)
	})
}

// step handles the next event.
func (r *run) step() {
	e := r.events.next()
	r.now = e.at
	e.what()
}

func (r *run) start(c *call) {
	c.stage = blocked
	switch {
	case r.now >= c.leaves:
		r.events.add(r.now, func() { r.leave(c) })
	case r.hanging == 1 && r.during(r.now), r.hanging < 1 && c.hangs:
		if r.released {
			r.events.add(r.to, func() { r.submit(c) })
		}
	default:
		r.submit(c)
	}
}

func (r *run) submit(c *call) {
	if r.thrash > 0 {
		r.share(+1)
		c.stage = working
		r.sharing.add(r.progress+scale(r.work, c.size), c)
		r.replan()
		return
	}
	r.waiting = append(r.waiting, c)
	r.dispatch()
}

// dispatch gives waiting calls to free workers. Work that has begun runs to its end.
func (r *run) dispatch() {
	for len(r.waiting) > 0 && (r.busy < r.workers || r.unlimited) {
		c := r.waiting[0]
		if r.waiting = r.waiting[1:]; c.stage == ended {
			continue
		}
		took := scale(r.work, c.size)
		if r.during(r.now) {
			took = scale(took, r.slowdown)
		}
		r.busy++
		c.stage = working
		r.events.add(r.now+took, func() {
			r.busy--
			r.dispatch()
			r.finish(c)
		})
	}
}

func (r *run) speed() float64 {
	return math.Pow(min(float64(r.workers)/float64(r.busy), 1), 1+r.thrash)
}

// share changes the number of calls in the database.
func (r *run) share(change int) {
	r.progress += scale(r.now-r.updated, r.speed())
	r.busy, r.updated = r.busy+change, r.now
}

// replan schedules the end of the database's next call.
func (r *run) replan() {
	for len(r.sharing) > 0 && r.sharing[0].what.stage == ended {
		r.sharing.next()
	}
	if r.plan++; len(r.sharing) == 0 {
		return
	}
	plan, first := r.plan, r.sharing[0]
	at := r.now + scale(max(first.at-r.progress, 0), 1/r.speed())
	if at < r.now+r.timeout { // or else it leaves first
		r.events.add(at, func() {
			if plan == r.plan {
				r.unshare(first.what)
			}
		})
	}
}

func (r *run) unshare(c *call) {
	r.share(-1)
	r.finish(c)
	r.replan()
}

func (r *run) leave(c *call) {
	if c.stage == ended {
		return
	}
	r.protection.abandon(c)
	switch {
	case c.stage == working && r.thrash > 0:
		r.unshare(c)
	case c.stage == blocked && !r.deaf:
		r.finish(c)
	}
}

func (r *run) finish(c *call) {
	c.stage = ended
	if c.ok = r.now < c.leaves; c.ok {
		r.succeeded++
	}
	r.protection.finish(c)
}

// An agenda is a heap of things, earliest first.
type agenda[T any] []entry[T]

type entry[T any] struct {
	at   time.Duration
	what T
}

func (a *agenda[T]) add(at time.Duration, what T) {
	*a = append(*a, entry[T]{at, what})
	heap.Fix(a, len(*a)-1)
}

func (a *agenda[T]) next() entry[T] {
	first := (*a)[0]
	heap.Pop(a)
	return first
}

func (a *agenda[T]) Len() int           { return len(*a) }
func (a *agenda[T]) Less(i, j int) bool { return (*a)[i].at < (*a)[j].at }
func (a *agenda[T]) Swap(i, j int)      { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *agenda[T]) Push(e any)         { *a = append(*a, e.(entry[T])) }
func (a *agenda[T]) Pop() any           { *a = (*a)[:len(*a)-1]; return nil }
