package retry

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
)

// defaultAttemptTimeout limits an attempt that nothing else limits.
const defaultAttemptTimeout = 30 * time.Second

// Transport is an [http.RoundTripper] that retries. The zero Transport is ready
// to use, and safe for concurrent use as long as its fields do not change.
//
// A request is sent again only if that cannot repeat its effect: its method is
// GET, HEAD, OPTIONS, TRACE, PUT or DELETE, it has a non-empty Idempotency-Key
// header, or the failure was in dialing. If it has a body it also needs
// [http.Request.GetBody], which [http.NewRequest] sets for bytes and strings.
//
// Policy.AttemptTimeout limits the wait for the response headers, and starts
// over whenever more of the request body is sent. If it is zero and the request
// has no deadline, it is taken to be 30 seconds. Reading the response body is
// limited only by the request's context.
type Transport struct {
	// Base makes each attempt. Nil means [http.DefaultTransport].
	Base http.RoundTripper

	// Policy governs the attempts. Its functions see a response as a
	// [*StatusError]: Unhealthy sees every 5xx and the Statuses, and the others
	// the Statuses alone. Retryable may thus veto a status, but not add one.
	Policy Policy

	// Statuses are the response codes to retry, obeying their Retry-After. Nil
	// means 408, 429, 502, 503 and 504, and an empty slice means none.
	Statuses []int
}

// RoundTrip implements [http.RoundTripper]. If it gives up on a response, it
// returns that response, unread, and no error: check the status as usual, or
// with [CheckResponse]. With no response in hand, it fails as [Retry] does.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	l := loop{Policy: t.Policy}
	stop := l.start(ctx)
	for stop == nil {
		resp, err := t.send(&l, req)
		if err == nil && !t.lists(resp.StatusCode) {
			accept(&l, resp)
			return resp, nil
		}
		if req, stop = reject(&l, req, resp, err); stop != nil {
			if resp != nil {
				return resp, nil
			}
			return nil, stop
		}
		discard(resp)
		stop = l.pause(ctx)
	}
	closeBody(req.Body) // Base has closed the bodies of the attempts that were made
	return nil, stop
}

// CloseIdleConnections calls the method of that name on Base, if it has one.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) lists(status int) bool {
	if t.Statuses == nil {
		return slices.Contains(defaultStatuses, status)
	}
	return slices.Contains(t.Statuses, status)
}

// send makes one attempt.
func (t *Transport) send(l *loop, req *http.Request) (*http.Response, error) {
	if l.epoch.open() {
		req = req.WithContext(l.Breaker.lendProbe(req.Context()))
	}
	if l.AttemptTimeout > 0 {
		return roundTripWithin(l.AttemptTimeout, t.base(), req)
	}
	if _, ok := req.Context().Deadline(); !ok {
		return roundTripWithin(defaultAttemptTimeout, t.base(), req)
	}
	return roundTrip(t.base(), req)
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

// accept records a response whose status is not one to retry. A 5xx is no
// success, and only Unhealthy can make it a failure.
func accept(l *loop, resp *http.Response) {
	switch {
	case resp.StatusCode < http.StatusInternalServerError:
		l.succeed()
	case l.Breaker != nil && l.Unhealthy != nil && l.Unhealthy(newStatusError(resp)):
		l.Breaker.fail(l.epoch)
	}
}

// reject records an attempt that failed, with resp or with err. It returns the
// request to send after the pause, or the error that ends the loop.
func reject(l *loop, req *http.Request, resp *http.Response, err error) (*http.Request, error) {
	ctx := req.Context()
	f := failure{err: err, unanswered: resp == nil, final: !repeatable(req, err)}
	if resp != nil {
		status := newStatusError(resp)
		status.listed = true
		f.err = status
	} else if isDropped(err) {
		f.err = droppedError{err}
	}
	if stop := l.fail(ctx, f); stop != nil {
		if dropped, ok := stop.(droppedError); ok { //nolint:errorlint // only the wrapper added above
			return nil, dropped.error
		}
		return nil, stop
	}
	if isEmpty(req.Body) {
		return req, nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, l.abandon(ctx, fmt.Errorf("GetBody failed: %w", err))
	}
	again := *req
	again.Body = body
	return &again, nil
}

// repeatable reports whether req can be sent again, and safely, after an
// attempt that ended in err.
func repeatable(req *http.Request, err error) bool {
	if !isEmpty(req.Body) && req.GetBody == nil {
		return false
	}
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	if strings.TrimSpace(req.Header.Get("Idempotency-Key")) != "" {
		return true
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}
