package retry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/prumo/prumo/internal/outgoing"
	"github.com/prumo/prumo/internal/upstream"
)

// Transport is an [http.RoundTripper] that retries, with a retry budget and a circuit
// breaker for each host. The zero Transport has the recommended settings. Make
// one, and share it: it is safe for concurrent use as long as its fields do not
// change.
//
// # What is sent again
//
// A request is sent again only if that cannot repeat its effect, that is, if:
//   - its method is GET, HEAD, OPTIONS, TRACE, PUT or DELETE; or
//   - it has a non-empty Idempotency-Key header, and is not being forwarded by an
//     [net/http/httputil.ReverseProxy]; or
//   - it never had an open connection, or an HTTP/2 server refused to process it.
//
// Any other request is sent once. Neither net/http nor a [Retry] around the client
// repeats it after it may have been applied. To ensure that, Base may get it with no
// GetBody. No response with the header X-Outcome-Unknown is retried.
//
// If it has a body it also needs [http.Request.GetBody], which [http.NewRequest]
// sets for bytes and strings. GetBody is not called while an earlier attempt is
// reading the body, so it may rewind a file.
//
// # When an answer is lost
//
// A write that got no response, a 502 or a 504 may have been applied. If it ends in
// an error, that error matches [ErrOutcomeUnknown], unless the write is safe to repeat
// and its only error was not one to retry here. An answer to its retry that may be
// about the earlier attempt is not returned as a response:
//   - With an Idempotency-Key, a 409 is retried. If it has a Retry-After, those
//     retries are free, and go on until the deadline (or for Policy.MaxWait).
//   - With no key, a 409, a 412, or a DELETE's 404 or 410 becomes that error.
//
// # Replicas behind a balancer
//
// If Policy.Attempts is zero, a request that is safe to repeat bounces: it is sent
// again at once, up to five times, after a refusal by a shed.Gate, or after a 502 or
// 503 that has no Retry-After and took under half of the usual latency. Those
// attempts are free. They stop when too many calls fail in spite of them.
//
// After a 502, 503 or 504, the next request is the last on its connection, for up to
// one request in twenty. When a host has been silent for half a second and for four
// times its usual latency, the next request closes Base's idle connections, once,
// and retires an HTTP/2 connection. Calls in progress are never cut off.
//
// # Timeouts
//
// Policy.AttemptTimeout limits the wait for the response headers. If it is zero
// and the request has no deadline, the limit is 30 seconds. Only the request's
// context limits reading the response body.
//
// During an upload, the limit on the wait for the headers starts again whenever
// more of the request body is sent. The server may still be reading that data from
// the socket buffers, so the limit is also extended. Each 64 KiB sent, up to 8
// MiB, adds half of the limit, but at most 2 seconds.
type Transport struct {
	// Base makes each attempt. Nil means a connection pool of the Transport's own,
	// as described at [NewTransport].
	Base http.RoundTripper

	// Policy controls the attempts. Its functions get a response with one of the
	// Statuses as a [*StatusError]. Unhealthy and OnAttempt also get every other 5xx.
	// So Retryable can prevent the retry of a status, but cannot add a status.
	Policy Policy

	// Statuses are the response codes to retry, obeying their Retry-After. An
	// empty slice means none. Nil means 408, 429, 502, 503 and 504.
	Statuses []int

	// Hosts supplies each host's Budget and Breaker, unless Policy has one for all
	// hosts. Nil means NewHosts(nil).
	Hosts *Hosts

	// PolicyFor, if set, returns the Policy for one request. It is given Policy,
	// with the host's Budget and Breaker. It must not change the request.
	PolicyFor func(*http.Request, Policy) Policy

	// HedgeAfter, if positive, turns hedging on. When a GET or HEAD has had no
	// response for this long, a second copy is sent. The first to succeed is
	// returned, and the other is cancelled and closed. A request is hedged at most
	// once, and never if it has a body or an Upgrade header, or is a Breaker's
	// probe.
	//
	// A hedge does not count towards Policy.Attempts. It costs one token, which is
	// never returned. It is sent only if the Budget is at least three quarters full.
	// With no Budget, every slow request is hedged.
	HedgeAfter time.Duration

	// TimeoutHeader names the request header that tells the server how long
	// the attempt may take: the time to the deadline or Policy.AttemptTimeout,
	// whichever is less, in whole milliseconds and at least 1. It is not added if
	// there is neither. A value that the request has is kept, unless a reverse proxy
	// is forwarding it and it is longer or invalid. Empty means
	// "X-Request-Timeout-Ms", and "-" means no header.
	//
	// A server may apply that time to the whole exchange. So use no AttemptTimeout
	// with this header for a long upload or download.
	TimeoutHeader string

	hosts    Hosts // used if Hosts is nil
	poolOnce sync.Once
	pool     http.RoundTripper // the Base that NewTransport set, or the one to use if Base is nil
}

// NewTransport returns the zero Transport with Base, Hosts and TimeoutHeader filled
// in, so that you can read, change or wrap them before the first request.
//
// If base is nil, Base is a clone of [http.DefaultTransport] that keeps more idle
// connections. A DefaultTransport that is not an [*http.Transport] is used unchanged.
func NewTransport(base http.RoundTripper) *Transport {
	t := &Transport{Base: base, Hosts: NewHosts(nil), TimeoutHeader: outgoing.TimeoutHeader}
	t.Base = t.base()
	t.pool = t.Base
	return t
}

// RoundTrip implements [http.RoundTripper]. If it gives up on a response, it
// returns that response, unread, and no error: check the status as usual, or with
// [CheckResponse]. If it has no response, it returns the same errors as [Retry].
// It also returns an error if it gives up during a wait, because it closes the
// last response before it waits.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	host := cmp.Or(t.Hosts, &t.hosts).lookUp(hostOf(req.URL))
	var c call
	c.Policy, c.req = t.Policy, req
	c.Budget, c.Breaker = cmp.Or(c.Budget, host.Budget), cmp.Or(c.Breaker, host.Breaker)
	if t.PolicyFor != nil {
		c.Policy = t.PolicyFor(req, c.Policy)
	}
	c.sender = sender{
		transport: t, fleet: &host.fleet, effect: effectOf(req),
		attemptTimeout: c.AttemptTimeout, latency: c.Breaker.usualLatency(),
	}
	x, stop := c.run(req.Context())
	return c.result(&x, stop)
}

// CloseIdleConnections calls the method of that name on Base, if it has one, and on
// the Base that NewTransport set, which a layer without the method may wrap.
func (t *Transport) CloseIdleConnections() {
	base := t.base()
	for _, rt := range []http.RoundTripper{base, t.pool} {
		if pool, ok := rt.(interface{ CloseIdleConnections() }); ok {
			pool.CloseIdleConnections()
		}
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base != nil {
		return t.Base
	}
	t.poolOnce.Do(t.makePool)
	return t.pool
}

func (t *Transport) makePool() {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		t.pool = http.DefaultTransport
		return
	}
	pool := standard.Clone()
	pool.MaxIdleConnsPerHost = cmp.Or(pool.MaxIdleConnsPerHost, 256)
	if pool.MaxIdleConns > 0 { // 0 is no limit
		pool.MaxIdleConns = max(pool.MaxIdleConns, 1024)
	}
	if pool.OnProxyConnectResponse == nil {
		pool.OnProxyConnectResponse = checkConnect
	}
	pool.HTTP2 = cmp.Or(pool.HTTP2, new(http.HTTP2Config))
	// gRPC servers hang up on a client that pings more often than this.
	pool.HTTP2.SendPingTimeout = cmp.Or(pool.HTTP2.SendPingTimeout, 5*time.Minute)
	t.pool = pool
}

// checkConnect uses the status to classify a proxy's refusal of a CONNECT.
// net/http would report only the reason phrase, which may be any text.
func checkConnect(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if !upstream.Transient(resp.StatusCode) {
		return nil
	}
	return droppedError{fmt.Errorf("the proxy answered CONNECT with HTTP %d", resp.StatusCode)}
}
