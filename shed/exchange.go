package shed

import (
	"context"
	"sync"
	"time"
)

// slowClient is how long the reads and writes of a request may take, in all,
// before its slot is lent during them. Lending at the first read would let each
// request admit the next one.
const slowClient = 5 * time.Millisecond

// An exchange is the [response.Holder] of an admitted request. It lends the
// request's slot to other calls while the handler waits for the client.
type exchange struct {
	gate *Gate

	mu      sync.Mutex // a proxy reads the body on another goroutine
	call    call
	blocked int           // reads and writes in progress
	since   time.Duration // when blocked rose from 0
	waited  time.Duration // in reads and writes that have ended
	timer   *time.Timer   // calls lendIfBlocked
	lent    bool
	left    bool // the request holds no slot, not even a lent one
	done    bool // and never will again
}

// Pause notes the start of a read or a write.
func (x *exchange) Pause() {
	if x.gate.Limit > 0 {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.blocked++; x.blocked > 1 || x.left {
		return
	}
	x.since = x.gate.now()
	switch left := slowClient - x.waited; {
	case left <= 0:
		x.lend()
	case x.timer == nil:
		x.timer = time.AfterFunc(left, x.lendIfBlocked)
	default:
		x.timer.Reset(left)
	}
}

// Resume notes the end of a read or a write.
func (x *exchange) Resume() {
	if x.gate.Limit > 0 {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.blocked--; x.blocked == 0 && !x.left {
		x.resume()
	}
}

func (x *exchange) lendIfBlocked() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.blocked > 0 && !x.lent && !x.left {
		x.lend()
	}
}

func (x *exchange) lend() {
	x.lent = true
	g := x.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(&x.call, ignored, g.now())
}

// resume ends a wait for the client. It takes a lent slot back even over the
// limit. To queue for it could deadlock, as the handler may hold a lock that the
// running calls need.
func (x *exchange) resume() {
	g := x.gate
	if x.timer != nil {
		x.timer.Stop()
	}
	x.waited += g.now() - x.since
	if x.lent {
		x.lent, x.call.clientTime = false, x.waited
		g.mu.Lock()
		defer g.mu.Unlock()
		g.take(&x.call, g.now())
	}
}

// leave gives the slot back for good. Only the first call has an effect.
func (x *exchange) leave(ctx context.Context, r result) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.left {
		x.letGo()
		x.gate.leave(ctx, &x.call, r)
	}
	x.done = true
}

func (x *exchange) letGo() {
	if x.left = true; x.blocked > 0 {
		x.resume()
	}
}

// Hijacked implements [response.Holder].
func (x *exchange) Hijacked() { x.leave(context.Background(), rejection) }

// StandAside serves [response.StandAside]. Unlike Pause, it frees the slot at once,
// of a fixed limit too, and the request must queue to get one back.
func (x *exchange) StandAside() (back func(context.Context) error) {
	g := x.gate
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.left {
		return func(context.Context) error { return nil }
	}
	x.letGo()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.finish(&x.call, ignored, g.now())

	return func(ctx context.Context) error {
		c := call{bodySize: x.call.bodySize}
		if err := g.enter(ctx, &c); err != nil {
			return err
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.done {
			g.leave(ctx, &c, rejection)
		} else {
			x.call, x.left, x.since, x.waited = c, false, c.started, 0
		}
		return nil
	}
}
