package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/outgoing"
)

// An effect says what happens if a server receives a request twice.
type effect int

const (
	read       effect = iota // nothing
	repeatable               // the same result, but perhaps another answer
	keyed                    // the server detects the repeat, and gives the first answer
	unsafe                   // the work is done twice
)

func effectOf(req *http.Request) effect {
	// A forwarded key is a stranger's, and no promise that the backend honours it.
	hasKey := strings.TrimSpace(req.Header.Get("Idempotency-Key")) != "" && !isForwarded(req)
	switch m := req.Method; {
	case m == "", m == http.MethodGet, m == http.MethodHead, m == http.MethodOptions, m == http.MethodTrace:
		return read
	case hasKey:
		return keyed
	case m == http.MethodPut, m == http.MethodDelete:
		return repeatable
	}
	return unsafe
}

// isForwarded reports whether req comes from a reverse proxy. Only a server's request
// has a RequestURI, and an http.Client refuses one.
func isForwarded(req *http.Request) bool { return req.RequestURI != "" }

// followsSuccess reports whether status is what a PUT or a DELETE may get because
// an earlier attempt has succeeded.
func followsSuccess(method string, status int) bool {
	return status == http.StatusConflict || status == http.StatusPreconditionFailed ||
		method == http.MethodDelete && (status == http.StatusNotFound || status == http.StatusGone)
}

// A connTrace follows an attempt through net/http. Between asking for a connection
// and getting one come the wait for a free one, DNS, the dial, a proxy's CONNECT and
// the TLS handshake. A Base that does not call the trace proves nothing.
//
// "No header was written" is no proof that nothing was sent: HTTP/2 writes on
// another goroutine, which may do so after RoundTrip has returned.
type connTrace struct {
	httptrace.ClientTrace
	asked, wrote, answered atomic.Bool
	conns                  atomic.Int32 // that it got
	onConn                 func(net.Conn)
	watchdog               *watchdog // if not nil, it restarts when the headers have been written
}

func traceConn(ctx context.Context) (context.Context, *connTrace) {
	t := new(connTrace)
	t.GetConn = func(string) { t.asked.Store(true) }
	t.GotConn = func(info httptrace.GotConnInfo) {
		if t.conns.Add(1); t.onConn != nil {
			t.onConn(info.Conn)
		}
	}
	t.WroteHeaders = func() {
		t.wrote.Store(true)
		t.watchdog.restart(0)
	}
	t.GotFirstResponseByte = func() { t.answered.Store(true) }
	return httptrace.WithClientTrace(ctx, &t.ClientTrace), t
}

// neverSent reports whether an attempt that ended in err provably had no effect.
func (t *connTrace) neverSent(err error) bool {
	switch {
	case t.answered.Load():
		return false // Base went on to another request, such as a redirect, and err is about that one
	case t.asked.Load() && t.conns.Load() == 0:
		return true
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return t.conns.Load() == 0 && (op.Op == "dial" || op.Op == "proxyconnect")
	}
	return errtree.Has(err, func(e error) bool { return unprocessedText.MatchString(e.Error()) })
}

// mayHaveSent is the opposite of neverSent, but false too for an error that is no
// failure of the network, such as an invalid header.
func (t *connTrace) mayHaveSent(err error) bool {
	return !t.neverSent(err) && (t.conns.Load() > 0 || hasTransientCause(err))
}

// unprocessed matches the errors of a request that net/http did not write, or that
// an HTTP/2 server has declared it did not process (RFC 9113, section 8.7).
const unprocessed = `http: server closed idle connection$|http2: client conn could not be established$|` +
	cannotRetry + ` \[.*(graceful shutdown GOAWAY|REFUSED_STREAM; received from peer)\]`

const cannotRetry = "http2: Transport: cannot retry err"

var (
	unprocessedText = regexp.MustCompile(`^(?:` + unprocessed + `)`)
	errReplay       = errors.New("the server ended the HTTP/2 stream")
)

// forbidReplay keeps net/http from sending req again by itself, as it does:
//   - on HTTP/1, if a reused connection breaks and the request has one of two key
//     headers, whatever its value;
//   - on HTTP/2, after a PROTOCOL_ERROR, which a server may send after the work.
func (s sender) forbidReplay(req *http.Request, trace *connTrace, w *watchdog) {
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok && (isEmpty(req.Body) || req.GetBody != nil) {
			req.Header = outgoing.Copy(req.Context(), req).Header
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values // the same on the wire
		}
	}
	http1, hasBody := s.fleet.speaksHTTP1(), !isEmpty(req.Body)
	if http1 && req.URL.Scheme != "https" { // over TLS, another replica may choose HTTP/2
		return
	}
	if !http1 && hasBody {
		req.GetBody = nil // so net/http returns the cause, and the loop decides
		return
	}
	var last net.Conn
	mayReplay := func() bool { return trace.wrote.Load() && !trace.answered.Load() && (!http1 || choseHTTP2(last)) }
	if getBody := req.GetBody; getBody != nil && hasBody {
		req.GetBody = func() (io.ReadCloser, error) {
			if mayReplay() {
				return nil, errReplay
			}
			return getBody()
		}
	}
	// With no body there is only the connection to go by. A refused stream stays on
	// its own, but a PROTOCOL_ERROR and a GOAWAY look the same, so both are stopped.
	trace.onConn = func(conn net.Conn) {
		if !hasBody && mayReplay() && (!reflect.ValueOf(conn).Comparable() || conn != last) {
			w.download.cancel(errReplay)
		}
		last = conn
	}
}

func choseHTTP2(conn net.Conn) bool {
	secure, ok := conn.(interface{ ConnectionState() tls.ConnectionState })
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}
