package retry

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// canHedge reports whether two copies of req may run at once. Being idempotent is
// not enough: a PUT that lost could reach the server after a later write.
func canHedge(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead:
		return isEmpty(req.Body) && req.Header.Get("Upgrade") == ""
	}
	return false
}

// sendHedged makes an attempt, and a second one beside it if the first is slow.
// It returns the first to succeed. If both fail, it prefers a response to an
// error. It records the attempt that it does not return.
func (c *call) sendHedged() exchange {
	ctx := c.req.Context()
	r := &race{sender: c.sender, req: c.req, finished: make(chan *racer), over: make(chan struct{})}
	defer r.end()
	delay := time.NewTimer(c.transport.HedgeAfter)
	defer delay.Stop()

	first := r.start(false)
	select {
	case x := <-r.finished:
		return r.keep(c.receive(x))
	case <-delay.C:
	}
	if contextError(ctx) != nil || c.Breaker.Open() || !c.Budget.spendOnHedge() {
		return r.keep(c.receive(<-r.finished))
	}
	c.hedged = true
	hedge := r.start(true)

	winner, loser := c.receive(<-r.finished), hedge
	if winner == hedge {
		loser = first
	}
	lost := outcome{err: context.Canceled, took: time.Since(loser.started), hedge: loser == hedge, lost: true, ignored: true}
	if winner.err != nil {
		if c.receive(<-r.finished); loser.resp != nil || winner.resp == nil {
			winner, loser = loser, winner
		}
		lost = loser.outcome
	}
	c.record(ctx, &lost)
	return r.keep(winner)
}

// receive takes over a racer that has finished. A panic in Base continues here,
// on the caller's goroutine, where a server can recover it.
func (c *call) receive(x *racer) *racer {
	x.received = true
	if x.panicked != nil {
		panic(x.panicked)
	}
	c.classify(&x.exchange)
	return x
}

// A race runs copies of a request, each on a goroutine of its own.
type race struct {
	sender
	req *http.Request

	finished chan *racer
	over     chan struct{} // closed when nobody receives from finished any more
	racers   []*racer      // started, and not kept
}

// A racer is one copy of the request. Its goroutine writes the results, and then
// sends the racer to race.finished.
type racer struct {
	exchange
	req      *http.Request
	started  time.Time
	download download
	panicked any
	received bool // by the race, which then has to close the response
}

func (r *race) start(hedge bool) *racer {
	ctx, cancel := context.WithCancelCause(r.req.Context())
	// A clone, because the caller may reuse the request while a loser still runs.
	x := &racer{req: r.req.Clone(ctx), started: time.Now(), download: download{cancel: cancel}}
	x.hedge = hedge
	r.racers = append(r.racers, x)
	go r.run(x)
	return x
}

func (r *race) run(x *racer) {
	defer func() {
		x.panicked = recover()
		select {
		case r.finished <- x:
		case <-r.over:
			closeResponse(x.resp)
		}
	}()
	r.send(x.req, &x.exchange)
}

// keep takes x out of the race, so that its response stays readable.
func (r *race) keep(x *racer) exchange {
	r.racers = slices.DeleteFunc(r.racers, func(other *racer) bool { return other == x })
	x.download.attach(x.resp)
	if x.resp != nil && x.resp.Request == x.req {
		x.resp.Request = r.req
	}
	return x.exchange
}

// end cancels the racers that were not kept. It does not wait for them: one that
// is still running closes its own response.
func (r *race) end() {
	close(r.over)
	for _, x := range r.racers {
		x.download.cancel(nil)
		if x.received {
			closeResponse(x.resp)
		}
	}
}
