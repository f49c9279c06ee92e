package shed

import (
	"cmp"
	"container/heap"
	"container/list"
	"slices"
	"time"
)

const (
	defaultMaxQueue = 4096
	placeSize       = 32 << 10 // bytes of body that count as one more waiter, about what a connection costs

	// A call with no deadline waits for the longer of these.
	defaultBudget    = 10 * time.Second
	defaultLatencies = 100

	minDepth = 4
	// At 1.2 times the capacity or more, a queue this deep hardly ever runs empty.
	deepEnough = 32

	// candidates bounds the search for the longest flow.
	candidates = 32
)

// A queue decides who waits, for how long, and who goes next. It knows
// deadlines, priorities and tenants.
type queue struct {
	lanes  [High - Low + 1]lane
	len    int
	places int // len, and more for large bodies

	latency         time.Duration // a moving average of the answers
	level, bestRate float64       // the like of the level that they found, and the best ratio of the two
	lastAnswer      time.Duration

	// The calls that went unanswered since then: when the first and the last of them
	// ended, and the most time that one had.
	firstMiss, lastMiss, longestMiss time.Duration
}

// A lane holds the calls of one priority.
//
// It serves them oldest first, so that a burst loses nobody, until one has waited
// in vain, or soon will. From then until it is empty, the lane is standing. The
// oldest have little time left, so the newest go first.
type lane struct {
	anonymous flow
	tenants   map[tenant]*flow // only those that have calls
	turns     turns
	ticket    int // the last one given to a flow
	len, peak int // the peak since it was last empty

	standing bool
	since    time.Duration
}

// A flow holds the calls of one tenant in a lane.
type flow struct {
	lane    *lane
	tenant  tenant
	calls   int // running or waiting
	running int
	waiters list.List // by calls served, and then by arrival
	index   int       // in lane.turns, if it has waiters
	ticket  int       // orders the flows that have equally many running
}

// A waiter is a call in the queue.
type waiter struct {
	call
	rank    int           // the calls that its request had had served
	element *list.Element // nil once it has left the queue
	decided chan struct{} // closed when another goroutine admits or refuses it
	refusal error
}

func (w *waiter) hasWaited(now time.Duration) bool { return now-w.arrived > w.budget/10 }

func (c *call) places() int { return 1 + int(min(max(c.bodySize, 0), 1<<30)/placeSize) }

// join gives c its flow, and a budget if it has no deadline.
func (q *queue) join(c *call) {
	l := &q.lanes[c.priority-Low]
	f := &l.anonymous
	if c.tenant != (tenant{}) {
		if f = l.tenants[c.tenant]; f == nil {
			f = &flow{tenant: c.tenant}
			if l.tenants == nil {
				l.tenants = map[tenant]*flow{}
			}
			l.tenants[c.tenant] = f
		}
	}
	f.lane, c.flow = l, f
	f.calls++
	if !c.hasDeadline {
		c.budget = min(max(defaultBudget, defaultLatencies*q.latency), maxBudget)
	}
}

// part undoes join.
func (f *flow) part() {
	if f.calls--; f.calls == 0 && f.tenant != (tenant{}) {
		delete(f.lane.tenants, f.tenant)
	}
}

// run changes the number of f's calls that hold a slot.
func (f *flow) run(change int) {
	if f.running += change; f.waiters.Len() > 0 {
		heap.Fix(&f.lane.turns, f.index)
	}
}

// ended learns from a call that ran.
func (q *queue) ended(c *call, o outcome, now time.Duration) {
	switch o {
	case answered:
		q.latency = cmp.Or(q.latency, c.latency(now))
		q.latency += (c.latency(now) - q.latency) / 16
		q.level += (float64(c.began.level) - q.level) / 16
		q.bestRate = max(0.9999*q.bestRate, q.level/float64(max(q.latency, 1)))
		if q.lastMiss > 0 && now-q.lastAnswer > c.budget/2 {
			c.flow.lane.standing = false // it was a hang, and not an overload
		}
		q.lastAnswer, q.firstMiss, q.lastMiss = now, 0, 0
	case unanswered:
		if q.lastMiss == 0 || now-q.lastMiss > 2*c.latency(now) {
			q.firstMiss, q.longestMiss = now, 0
		}
		q.lastMiss, q.longestMiss = now, max(q.longestMiss, now-c.arrived)
	case tooLate:
		c.flow.lane.stand(now)
	}
}

// patience returns how long c may wait, and still have time to run.
func (q *queue) patience(c *call) time.Duration {
	return c.budget - min(max(q.latency*5/4, c.budget/50), c.budget*9/10)
}

func (l *lane) stand(now time.Duration) {
	if !l.standing && l.len > 0 {
		l.standing, l.since = true, now
	}
}

// judge makes the lane of w, its next to be refused, stand if it is overloaded. It
// reports whether w will never get a turn at a limit that is the bottleneck's.
func (q *queue) judge(w *waiter, limit int, now time.Duration) (excess bool) {
	l, turns := w.flow.lane, float64(limit)*float64(w.budget)/float64(q.latency)
	depth := max(turns, q.bestRate*float64(w.budget)) // a service that has slowed down may recover

	// A burst is at its longest early. A lane that grows later, and is nearly full, is overloaded.
	if l.len > l.peak && w.hasWaited(now) && float64(l.len) > 0.8*depth+minDepth {
		l.stand(now)
	}
	l.peak = max(l.peak, l.len)
	if now-l.since > 2*w.budget {
		depth = min(turns/8, float64(max(deepEnough, limit))) // the overload lasts
	}
	return l.standing && float64(l.len) > depth+minDepth
}

// isStalled reports whether only unanswered calls have ended, for longer than c
// could wait.
func (q *queue) isStalled(c *call) bool {
	return q.lastMiss-q.firstMiss > c.budget*3/2 && c.arrived-q.lastMiss < 2*c.budget && !q.mayOutlast(c)
}

// mayOutlast reports whether only unanswered calls have ended, and c has clearly
// more time than they had.
func (q *queue) mayOutlast(c *call) bool {
	return q.lastMiss > 0 && c.hasDeadline && c.budget > q.longestMiss+q.longestMiss/4
}

func (q *queue) push(c *call) *waiter {
	f, l, served := c.flow, c.flow.lane, c.served()
	w := &waiter{call: *c, rank: served, decided: make(chan struct{})}
	behind := f.waiters.Back()
	for behind != nil && behind.Value.(*waiter).rank > served {
		behind = behind.Prev()
	}
	if behind == nil {
		w.element = f.waiters.PushFront(w)
	} else {
		w.element = f.waiters.InsertAfter(w, behind)
	}
	if f.waiters.Len() == 1 {
		l.ticket++
		if f.ticket = l.ticket; l.standing {
			f.ticket = -l.ticket // among tenants too, the newest goes first
		}
		heap.Push(&l.turns, f)
	}
	q.len, l.len, q.places = q.len+1, l.len+1, q.places+c.places()
	return w
}

func (q *queue) remove(e *list.Element) *waiter {
	w := e.Value.(*waiter)
	f, l := w.flow, w.flow.lane
	f.waiters.Remove(e)
	if w.element = nil; f.waiters.Len() == 0 {
		heap.Remove(&l.turns, f.index)
	}
	q.len, l.len, q.places = q.len-1, l.len-1, q.places-w.places()
	if l.len == 0 {
		l.standing, l.peak = false, 0
	}
	return w
}

// pop removes the waiter whose turn it is, from a queue that is not empty: one of
// the highest priority, of the tenant with the fewest calls running, and of the
// request with the most calls served.
func (q *queue) pop() *waiter {
	l := &q.lanes[q.first(High, Normal, Low)-Low]
	f := l.turns[0]
	l.ticket++
	f.ticket = l.ticket
	heap.Fix(&l.turns, 0)
	if last := f.waiters.Back(); l.standing || q.lastMiss > 0 || last.Value.(*waiter).rank > f.waiters.Front().Value.(*waiter).rank {
		return q.remove(last)
	}
	return q.remove(f.waiters.Front())
}

// first returns the first of some priorities that has waiters. One of them must.
func (q *queue) first(priorities ...Priority) Priority {
	return priorities[slices.IndexFunc(priorities, func(p Priority) bool { return q.lanes[p-Low].len > 0 })]
}

// victim returns the oldest waiter of the longest flow. It compares the flow of
// the call that has just come with those that are furthest from their turn.
func (l *lane) victim(newcomer *flow) *waiter {
	longest := l.turns[len(l.turns)-1]
	for _, f := range l.turns[max(len(l.turns)-candidates, 0):] {
		if f.waiters.Len() > longest.waiters.Len() {
			longest = f
		}
	}
	if newcomer.lane == l && newcomer.waiters.Len() > longest.waiters.Len() {
		longest = newcomer
	}
	return longest.waiters.Front().Value.(*waiter)
}

// turns is a heap of the flows that have waiters. The first has the next turn.
type turns []*flow

func (t turns) Len() int { return len(t) }

func (t turns) Less(i, j int) bool {
	return cmp.Or(t[i].running-t[j].running, t[i].ticket-t[j].ticket) < 0
}

func (t turns) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].index, t[j].index = i, j
}

func (t *turns) Push(f any) {
	f.(*flow).index = len(*t)
	*t = append(*t, f.(*flow))
}

func (t *turns) Pop() any {
	last := len(*t) - 1
	f := (*t)[last]
	(*t)[last], *t = nil, (*t)[:last]
	return f
}
