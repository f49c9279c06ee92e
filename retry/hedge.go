package retry

import (
	"context"
	"net/http"
	"time"
)

// canHedge reports whether two copies of req may run at once. Being idempotent is
// not enough: a PUT that lost could reach the server after a later write.
func canHedge(req *http.Request) bool {
	isRead := req.Method == "" || req.Method == http.MethodGet || req.Method == http.MethodHead
	return isRead && isEmpty(req.Body) && req.Header.Get("Upgrade") == ""
}

// A racer is one copy of a hedged request. Its goroutine writes the results, and
// then sends the racer on a channel.
type racer struct {
	exchange
	panicked any

	req      *http.Request
	started  time.Time
	download download
	kept     bool          // its response goes to the caller
	over     chan struct{} // closed once kept is final
}

// sendHedged makes an attempt, and a second one beside it if the first is slow.
// It returns the first to succeed. If both fail, it prefers a response to an
// error. It records the attempt that it does not return.
func (c *call) sendHedged() exchange {
	ctx, finished := c.req.Context(), make(chan *racer, 2)
	first := c.race(c.req, false, finished)
	defer first.end()
	select {
	case r := <-finished:
		return c.keep(c.receive(r))
	case <-time.After(c.transport.HedgeAfter):
	}
	if contextError(ctx) != nil || c.Breaker.Open() || !c.Budget.spendOnHedge() {
		return c.keep(c.receive(<-finished))
	}
	c.hedged = true
	hedge := c.race(c.req, true, finished)
	defer hedge.end()

	winner, loser := c.receive(<-finished), hedge
	if winner == hedge {
		loser = first
	}
	lost := outcome{err: context.Canceled, took: time.Since(loser.started), hedge: loser == hedge, lost: true, ignored: true}
	if winner.err != nil {
		if c.receive(<-finished); loser.resp != nil || winner.resp == nil {
			winner, loser = loser, winner
		}
		lost = loser.outcome
	}
	c.record(ctx, &lost)
	return c.keep(winner)
}

// race sends a clone of req, because the caller may reuse req while a loser still runs.
func (s sender) race(req *http.Request, hedge bool, finished chan<- *racer) *racer {
	ctx, cancel := context.WithCancelCause(req.Context())
	r := &racer{req: req.Clone(ctx), started: time.Now(), download: download{cancel: cancel}, over: make(chan struct{})}
	r.hedge = hedge
	go func() {
		defer func() {
			r.panicked = recover()
			finished <- r
			if <-r.over; !r.kept {
				closeResponse(r.resp)
			}
		}()
		s.send(r.req, &r.exchange)
	}()
	return r
}

// receive takes over a racer that has finished. A panic in Base continues here,
// on the caller's goroutine, where a server can recover it.
func (c *call) receive(r *racer) *racer {
	if r.panicked != nil {
		panic(r.panicked)
	}
	c.classify(&r.exchange)
	return r
}

func (c *call) keep(r *racer) exchange {
	r.kept = true
	if r.download.attach(r.resp); r.resp != nil && r.resp.Request == r.req {
		r.resp.Request = c.req
	}
	return r.exchange
}

// end cancels r unless it was kept. It does not wait: r closes its own response.
func (r *racer) end() {
	if close(r.over); !r.kept {
		r.download.cancel(nil)
	}
}
