package shed

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

// A Gate limits how many calls run at once. Calls over the limit wait in a
// queue, and are refused when they have waited too long.
//
// The zero Gate is ready to use. A Gate is safe for concurrent use, and starts
// no goroutine. After its first use, do not copy it or change its fields.
type Gate struct {
	// Name identifies the gate in its errors, and so in the log.
	Name string

	// Limit is the number of calls that may run at once. If it is 0, the gate
	// finds a limit by measuring the calls.
	Limit int

	// MaxWait is the longest wait in the queue. If it is 0, a call waits for as
	// long as it still has time to run before its deadline, unless the overload
	// lasts. A call with no deadline counts as having 10 seconds, or 100 times the
	// usual latency if that is longer. A MaxWait under a microsecond means no queue.
	MaxWait time.Duration

	// MaxQueue is the number of calls that may wait. The default is 4096. To bound
	// memory, a request counts once more for every 32 KiB of its Content-Length.
	// A full queue refuses a call of the lowest priority, from the tenant with the
	// most calls waiting.
	MaxQueue int

	// Refuse answers a request that [Gate.Wrap] did not admit, given one of the
	// errors that [Gate.Do] lists. If Refuse is nil, the answer is a plain 503
	// with a Retry-After header.
	Refuse func(http.ResponseWriter, *http.Request, error)

	once    sync.Once
	invalid error

	mu       sync.Mutex
	running  int // calls that hold a slot
	admitted int64
	refusals ledger
	queue    queue
	measured *meter // nil if Limit is set

	epoch       time.Time // see Gate.now; it changes only while no call runs
	lastArrival time.Duration
	nextYield   time.Duration // see Gate.yield
}

// Do waits for a slot, runs op on the calling goroutine, and returns op's
// error. The slot is given back even if op panics.
//
// If op did not run, the error is one of these:
//   - one that matches [ErrOverloaded], if the gate refused the call;
//   - the context's error, if ctx ended first;
//   - one that names the field, if Limit, MaxWait or MaxQueue is negative.
//
// Do does not allocate when there is a free slot.
func (g *Gate) Do(ctx context.Context, op func(context.Context) error) error {
	c, r := call{}, failure
	if err := g.enter(ctx, &c); err != nil {
		return err
	}
	defer func() { g.leave(ctx, &c, r) }()
	err := op(ctx)
	if err == nil {
		r = success
		c.markServed()
	}
	return err
}

func (g *Gate) init() {
	g.epoch = time.Now()
	for i, why := range reasons {
		g.refusals.errors[i] = refusal{gate: g.Name, reason: why}
	}
	switch {
	case g.Limit < 0:
		g.invalid = fmt.Errorf("shed: Gate.Limit is %d; use a positive number, or 0 to measure it", g.Limit)
	case g.MaxWait < 0:
		g.invalid = fmt.Errorf("shed: Gate.MaxWait is %v; use a positive duration, or 0 for a share of the deadline", g.MaxWait)
	case g.MaxQueue < 0:
		g.invalid = fmt.Errorf("shed: Gate.MaxQueue is %d; use a positive number, or 0 for the default", g.MaxQueue)
	case g.Limit == 0:
		g.measured = newMeter()
	}
}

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

// enter gets c a slot, or returns why not.
func (g *Gate) enter(ctx context.Context, c *call) error {
	g.once.Do(g.init)
	if g.invalid != nil {
		return g.invalid
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	deadline, ok := ctx.Deadline()
	c.class, c.hasDeadline = classOf(ctx), ok

	g.mu.Lock()
	defer g.mu.Unlock()
	if c.arrived = g.arrivalTime(); c.hasDeadline {
		if c.budget = min(time.Until(deadline), maxBudget); c.budget <= 0 {
			return context.DeadlineExceeded
		}
	}
	w, err := g.arrive(c)
	if w != nil {
		err = g.wait(ctx, w)
		*c = w.call
	}
	if err != nil {
		return err
	}
	return g.yield(ctx, c)
}

// arrive admits c, refuses it, or returns its waiter. The caller holds g.mu.
func (g *Gate) arrive(c *call) (*waiter, error) {
	g.queue.join(c)
	if g.hasRoom(c.priority) || g.measured != nil && g.measured.wantsProbe(c.arrived) {
		g.admit(c, c.arrived)
		return nil, nil
	}
	why := queueFull
	switch {
	case g.MaxWait == 0 && g.queue.isStalled(c):
		why = standingQueue
	case g.MaxWait == 0 || g.MaxWait >= minWait:
		return g.enqueue(c), nil
	}
	c.flow.part()
	return nil, g.refusals.add(why, c.arrived)
}

func (g *Gate) hasRoom(p Priority) bool {
	m := g.measured
	if m == nil {
		return g.running < g.Limit
	}
	counted := g.running - min(m.hung, maxHung)
	return counted < m.limit || p == High && counted < m.utmost()
}

func (g *Gate) admit(c *call, now time.Duration) {
	g.admitted++
	c.started = now
	g.take(c, now)
}

// take gives c a slot, even over the limit.
func (g *Gate) take(c *call, now time.Duration) {
	g.running++
	c.flow.run(+1)
	if g.measured != nil {
		c.began = g.measured.begin(now)
	}
}

// leave learns from how c ended, and gives its slot back.
func (g *Gate) leave(ctx context.Context, c *call, r result) {
	reason, now := ending.Of(ctx), g.now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.finish(c, c.outcome(now, g.queue.latency, reason, r), now)
}

func (g *Gate) finish(c *call, o outcome, now time.Duration) {
	g.queue.ended(c, o, now)
	g.release(c, o, now)
	c.flow.part()
}

// release frees the slot of c, and admits the waiters that there is room for.
func (g *Gate) release(c *call, o outcome, now time.Duration) {
	g.running--
	c.flow.run(-1)
	if g.measured != nil {
		g.measured.end(c.began, o, c.latency(now), now)
	}
	for g.queue.len > 0 && g.hasRoom(g.queue.first(High, Normal, Low)) {
		g.promote(g.queue.pop(), now)
	}
}
