package response

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A Timeout is a context with a deadline, as from [context.WithTimeout].
//
// Its timer and its link to its parent cost a twentieth of a small request, so it
// makes them only for a caller that waits. It also notes when a handler asks
// whether it has ended: one that does not ask cannot have stopped early.
type Timeout struct {
	parent   context.Context
	deadline time.Time
	soonest  time.Time // that, or the parent's
	record   *Record
	polls    atomic.Int32 // calls of Err before the start

	mu      sync.Mutex
	stopped bool
	started atomic.Bool // the fields below are set
	timed   context.Context
	cancel  context.CancelFunc
}

// maxPolls is how many readings of the clock cost as much as a timer.
const maxPolls = 16

// WithTimeout returns a context that ends after the shorter of the route's own
// timeout and the time that the caller allows. One of them may be 0, for none. The
// caller must call Stop.
func (rec *Record) WithTimeout(parent context.Context, own, allowed time.Duration) *Timeout {
	now := time.Now()
	c := &Timeout{parent: parent, deadline: now.Add(cmp.Or(min(own, allowed), own, allowed)), record: rec}
	if outer, ok := parent.Deadline(); ok && outer.Before(c.deadline) {
		c.soonest = outer
	} else {
		c.soonest = c.deadline
	}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.own = own
	if allowed > 0 && rec.allowed == 0 {
		rec.allowed, rec.deadline = allowed, now.Add(allowed)
	}
	return c
}

// Deadline implements [context.Context].
func (c *Timeout) Deadline() (time.Time, bool) { return c.soonest, true }

// Done implements [context.Context].
func (c *Timeout) Done() <-chan struct{} {
	c.record.asked.Store(true)
	return c.start().Done()
}

// Err implements [context.Context].
func (c *Timeout) Err() error {
	if !c.started.Load() && c.polls.Add(1) < maxPolls && c.parent.Err() == nil && time.Until(c.deadline) > 0 {
		return nil
	}
	err := c.start().Err()
	if err != nil {
		c.record.asked.Store(true)
	}
	return err
}

// Value implements [context.Context].
func (c *Timeout) Value(key any) any {
	if c.started.Load() {
		return c.timed.Value(key) // package context finds the cause this way
	}
	return c.parent.Value(key)
}

// String keeps package fmt from reading fields that may be changing.
func (c *Timeout) String() string { return "a context that ends at " + c.soonest.String() }

// Stop cancels the context.
func (c *Timeout) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.polls.Store(maxPolls)
	if c.cancel != nil {
		c.cancel()
	}
}

func (c *Timeout) start() context.Context {
	if c.started.Load() {
		return c.timed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.timed != nil:
	case c.stopped:
		c.timed, c.cancel = context.WithCancel(context.WithoutCancel(c.parent))
		c.cancel()
	case c.parent.Err() == context.Canceled && time.Until(c.deadline) <= 0:
		// Nobody saw which came first, but callers leave when their time is up.
		c.timed, c.cancel = context.WithDeadline(context.WithoutCancel(c.parent), c.deadline)
	default:
		c.timed, c.cancel = context.WithDeadline(c.parent, c.deadline)
	}
	c.started.Store(true)
	return c.timed
}

// assumedTimeout stands for the timeout of a route that has none.
const assumedTimeout = time.Second

// Hurried returns the time that the caller allowed, if that explains a failure
// with this status: it was under half of the route's own timeout, and it ran out,
// here or in a service that was called. Otherwise it returns 0. rec may be nil.
func (rec *Record) Hurried(status int) time.Duration {
	if rec == nil || status < http.StatusInternalServerError {
		return 0
	}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	own := rec.own
	if own == 0 {
		own = assumedTimeout
	}
	if rec.allowed < own/2 && (status == http.StatusGatewayTimeout || time.Until(rec.deadline) <= 0) {
		return rec.allowed
	}
	return 0
}
