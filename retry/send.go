package retry

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/prumo/prumo/internal/outgoing"
)

// defaultAttemptTimeout limits an attempt that nothing else limits.
const defaultAttemptTimeout = 30 * time.Second

// An exchange is one attempt at a request.
type exchange struct {
	outcome
	resp      *http.Response // nil if Base returned an error
	neverSent bool           // no part of the request can have reached the server
	upload    *upload        // nil if the body was not tracked
}

// send makes one attempt, and puts its results in x. It never changes req, and
// copies it only if the attempt needs something added. The TimeoutHeader is
// measured from x.began.
func (t *Transport) send(req *http.Request, attemptTimeout time.Duration, hasBreaker bool, x *exchange) {
	ctx := req.Context()
	deadline, hasDeadline := ctx.Deadline()

	var w *watchdog
	if attemptTimeout > 0 {
		ctx, w = newWatchdog(ctx, attemptTimeout)
	} else if !hasDeadline {
		ctx, w = newWatchdog(ctx, defaultAttemptTimeout)
	}
	var trace *connTrace
	if !isIdempotent(req) && canResendBody(req) {
		ctx, trace = traceConn(ctx)
	}
	// The watchdog needs the body's progress. GetBody must wait for its reader, and a
	// Breaker must not blame the server if it stalls. Tracking costs net/http its
	// shortcuts, such as sendfile, so it is done only for those three.
	trackBody := !isEmpty(req.Body) && (w != nil || (req.GetBody != nil || hasBreaker) && !hasInMemoryBody(req))

	sent := req
	switch {
	case t.TimeoutHeader != "" && (hasDeadline || attemptTimeout > 0) && !outgoing.Has(req, t.TimeoutHeader):
		sent = t.withTimeoutHeader(ctx, req, timeAllowed(x.began, deadline, attemptTimeout))
	case w != nil || trace != nil || trackBody:
		sent = req.WithContext(ctx)
	}
	if trackBody {
		x.upload = trackUpload(sent, w)
	}
	if w != nil {
		x.resp, x.err = w.roundTrip(t.base(), sent, x.upload) //nolint:bodyclose // x holds it
	} else {
		x.resp, x.err = roundTrip(t.base(), sent) //nolint:bodyclose // x holds it
	}

	if x.resp == nil {
		x.neverSent = neverSent(x.err, trace)
	} else if sent != req && x.resp.Request == sent {
		x.resp.Request = req
	}
}

// withTimeoutHeader returns a copy of req that has ctx and the TimeoutHeader.
func (t *Transport) withTimeoutHeader(ctx context.Context, req *http.Request, timeout time.Duration) *http.Request {
	out := outgoing.Copy(ctx, req)
	out.Header.Set(t.TimeoutHeader, strconv.FormatInt(max(timeout.Milliseconds(), 1), 10))
	return out
}

// roundTrip returns a response or an error, even if base gives both or neither.
func roundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case resp == nil && err == nil:
		return nil, fmt.Errorf("retry: %T returned neither a response nor an error", base)
	case resp != nil && err != nil:
		closeBody(resp.Body)
		return nil, err
	}
	return resp, err
}
