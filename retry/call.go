package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/outgoing"
	"github.com/prumo/prumo/internal/upstream"
)

// defaultAttemptTimeout limits an attempt that nothing else limits.
const defaultAttemptTimeout = 30 * time.Second

// A call is one request's progress through a Transport.
type call struct {
	loop
	sender
	hedged  bool      // its one hedge has been sent
	bounces int       // made so far
	began   time.Time // its first attempt

	// What an earlier attempt of a write may have done.
	maybeApplied bool // it got no answer from the server itself
	maybeRunning bool // that, or it got a 503, which some proxies send for a lost connection
}

// An exchange is one attempt at a request.
type exchange struct {
	outcome
	resp   *http.Response // nil if Base returned an error
	listed bool           // its status is one to retry
	upload *upload        // nil if there is no body to track
	trace  *connTrace     // nil for a read
}

// run makes the attempts. It returns the last one, and the error that ended the
// loop unless that attempt was final.
func (c *call) run(ctx context.Context) (x exchange, stop error) {
	for stop = c.start(ctx); stop == nil; stop = c.pause(ctx) {
		switch x = c.attempt(); {
		case x.err == nil:
			c.succeed(ctx, &x.outcome)
			return x, nil
		case x.resp != nil && !x.listed: // such as a 500
			c.record(ctx, &x.outcome)
			return x, nil
		}
		if stop = c.prepareRetry(ctx, &x); stop != nil {
			return x, stop
		}
		discard(x.resp)
	}
	closeBody(c.req.Body) // Base has closed the bodies of the attempts that were made
	return exchange{}, stop
}

// attempt makes one attempt, and its hedge if one is due.
func (c *call) attempt() (x exchange) {
	req := c.req
	switch {
	case c.probe:
		req = req.WithContext(c.Breaker.shareProbe(req.Context()))
	case c.transport.HedgeAfter > 0 && !c.hedged && canHedge(req):
		return c.sendHedged()
	}
	c.send(req, &x)
	c.classify(&x)
	return x
}

// classify completes the outcome of x. A response is a success unless it is a 5xx
// or has a status to retry.
func (c *call) classify(x *exchange) {
	c.began = cmp.Or(c.began, x.began)
	isWrite := c.effect != read
	c.maybeApplied = c.maybeApplied || isWrite && c.effect != unsafe && x.trace.conns.Load() > 1 // net/http sent it again
	if x.resp == nil {
		x.unanswered = true
		x.ignored = x.upload.failed() || errtree.Has(x.err, func(e *net.OpError) bool { return e.Op == "proxyconnect" })
		if isDropped(x.err) {
			x.err = droppedError{x.err}
		}
		c.maybeApplied = c.maybeApplied || isWrite && !x.ignored && x.trace.mayHaveSent(x.err)
		return
	}
	x.status = x.resp.StatusCode
	if x.status == http.StatusConflict && c.effect == keyed {
		x.inProgress = c.maybeApplied || c.maybeRunning && upstream.RetryAfter(x.resp.Header) > 0
	}
	statuses := c.transport.Statuses
	x.listed = x.inProgress || slices.Contains(statuses, x.status) || statuses == nil && upstream.Transient(x.status)
	if x.listed || x.status >= http.StatusInternalServerError {
		x.err = newStatusError(x.resp, x.listed)
		x.ignored = x.status == http.StatusRequestTimeout && x.upload.waiting()
	}
	switch x.status {
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		c.maybeApplied = isWrite
	case http.StatusServiceUnavailable:
		c.maybeRunning = c.maybeRunning || !isRefusal(x.resp)
	}
}

// prepareRetry records an attempt that failed. It sets the request to send after
// the pause, or returns the error that ends the loop.
func (c *call) prepareRetry(ctx context.Context, x *exchange) error {
	req := c.req
	x.final = !isEmpty(req.Body) && req.GetBody == nil ||
		c.effect == unsafe && (x.resp != nil || c.maybeApplied || !x.trace.neverSent(x.err))
	if x.inProgress && c.Attempts != 1 && retryAfterOf(x.err) > 0 {
		_, hasDeadline := ctx.Deadline()
		x.free = hasDeadline || time.Since(c.began) < c.maxWait()
	}
	x.bounce = c.bounce(ctx, x)
	if stop := c.fail(ctx, &x.outcome); stop != nil || isEmpty(req.Body) {
		return stop
	}
	if err := x.upload.stop(ctx); err != nil {
		return c.abandon(ctx, err)
	}
	body, err := req.GetBody()
	if err != nil {
		return c.abandon(ctx, fmt.Errorf("GetBody failed: %w", err))
	}
	again := *req
	again.Body = body
	c.req = &again
	return nil
}

// result is what RoundTrip returns, given the results of run.
func (c *call) result(x *exchange, stop error) (*http.Response, error) {
	_, gaveUp := stop.(*Error) //nolint:errorlint // only this loop's
	if x.resp == nil {
		if dropped, ok := stop.(droppedError); ok { //nolint:errorlint // only the wrapper that classify added
			stop = dropped.error
		}
		if c.maybeApplied && (gaveUp || c.attempts > 1 || c.effect == unsafe) {
			return nil, OutcomeUnknown(stop)
		}
		return nil, stop
	}
	if x.inProgress || c.maybeApplied && c.effect == repeatable && followsSuccess(c.req.Method, x.status) {
		discard(x.resp)
		return nil, OutcomeUnknown(cmp.Or(stop, CheckResponse(x.resp)))
	}
	if x.err != nil { // a loop around the client must learn what this one knows
		answer := upstream.AnswerOf(x.resp)
		answer.Unknown = answer.Unknown || c.maybeApplied
		answer.Final = answer.Final || gaveUp && c.Attempts != 1 || c.effect == unsafe && x.status >= http.StatusInternalServerError
		answer.Attach(c.req, x.resp)
	}
	return x.resp, nil
}

// A sender has what the attempts of one call share. It does not change, so a hedge
// may use it on another goroutine.
type sender struct {
	transport      *Transport
	fleet          *fleet
	effect         effect
	attemptTimeout time.Duration
	latency        time.Duration // the host's usual one; 0 if unknown
}

// send makes one attempt, and puts its results in x. It does not change req.
func (s sender) send(req *http.Request, x *exchange) {
	t, ctx := s.transport, req.Context()
	x.began = time.Now()
	allowed := timeAllowed(ctx, x.began, s.attemptTimeout)
	leave, flush := s.fleet.begin(x.began, s.latency)
	if flush {
		t.CloseIdleConnections()
	}

	limit := s.attemptTimeout
	if allowed == unlimited {
		limit = cmp.Or(limit, defaultAttemptTimeout)
	}
	var w *watchdog
	if limit > 0 || s.effect == unsafe && isEmpty(req.Body) { // only a cancellation stops its replay
		ctx, w = newWatchdog(ctx, cmp.Or(limit, unlimited), s.effect == unsafe)
	}
	if s.effect != read {
		ctx, x.trace = traceConn(ctx)
	}

	sent := t.withTimeoutHeader(ctx, req, allowed)
	sent.Close = sent.Close || leave && req.Header.Get("Upgrade") == ""
	if x.trace != nil && copySmallBody(sent) {
		x.trace.watchdog = w // the body goes with the headers
	} else if !isEmpty(req.Body) {
		x.upload = trackUpload(sent, w)
	}
	if s.effect == unsafe {
		s.forbidReplay(sent, x.trace, w)
	}

	x.resp, x.err = w.roundTrip(t.base(), sent, x.upload) //nolint:bodyclose // x holds it
	x.took = time.Since(x.began)
	switch {
	case x.err != nil:
		closeResponse(x.resp)
		if x.resp = nil; errors.Is(context.Cause(ctx), errReplay) {
			x.err = errReplay
		}
	case x.resp != nil:
		if w == nil && s.effect == unsafe {
			(&download{cancel: func(error) {}, applied: true}).attach(x.resp)
		}
		if s.fleet.answered(x.resp, x.began); x.resp.Request == sent {
			x.resp.Request = req
		}
	}
}

// withTimeoutHeader returns a copy of req that has ctx, and the TimeoutHeader if it
// is due.
func (t *Transport) withTimeoutHeader(ctx context.Context, req *http.Request, allowed time.Duration) *http.Request {
	name, millis := cmp.Or(t.TimeoutHeader, outgoing.TimeoutHeader), max(allowed.Milliseconds(), 1)
	if name == "-" || allowed == unlimited || !isForwarded(req) && outgoing.Has(req, name) {
		return req.WithContext(ctx)
	}
	req = outgoing.Copy(ctx, req)
	if values := req.Header.Values(name); len(values) > 0 {
		if asked, _ := strconv.ParseInt(values[0], 10, 64); asked > 0 {
			millis = min(millis, asked)
		}
	}
	req.Header.Set(name, strconv.FormatInt(millis, 10))
	return req
}
