package serve

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prumo/prumo/internal/response"
)

// A balancer of connections never moves one, so new replicas would stay idle.
// A connection is therefore retired at a random age, once enough requests have
// shared the cost of its handshake. One that got a 503 need not wait for those: an
// overloaded replica answers too slowly to reach the count. No timer closes a
// connection, since a request may be on its way.
const (
	minAge, maxAge = 5 * time.Second, 15 * time.Second
	minRequests    = 50
)

// A server tracks the connections and requests of an http.Server, through its hooks.
type server struct {
	http           *http.Server
	logger         *slog.Logger
	stopping       context.Context // ends when the stop begins
	draining       atomic.Bool     // Linger is over
	cancelRequests context.CancelCauseFunc
	closedOutside  bool // someone else has called Shutdown or Close

	requests atomic.Int64 // handlers that are running
	conns    sync.Map     // net.Conn to *conn, until it is closed or hijacked
	hijacked hijackedConns
}

// installHooks wraps the handler and the hooks of s.http. ctx is Run's.
func (s *server) installHooks(ctx context.Context, ln *listener) {
	srv := s.http
	handler, connContext, connState := srv.Handler, srv.ConnContext, srv.ConnState
	if handler == nil {
		handler = http.DefaultServeMux
	}
	base := context.Background()
	if srv.BaseContext != nil {
		base = srv.BaseContext(ln.Listener)
	}
	if base.Done() == ctx.Done() { // it would cancel every request as the stop begins
		base = context.WithoutCancel(base)
	}
	base, s.cancelRequests = context.WithCancelCause(base)

	srv.BaseContext = func(net.Listener) context.Context { // Serve has set up HTTP/2 by now
		ln.offerProtocols(srv)
		s.interceptHTTP2()
		return base
	}
	srv.ConnContext = func(ctx context.Context, nc net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, nc)
		}
		c := &conn{Conn: nc, server: s, socket: socketOf(nc), retireAt: time.Now().Add(minAge + rand.N(maxAge-minAge))} //nolint:gosec // only to spread the handshakes
		s.conns.Store(nc, c)
		return context.WithValue(ctx, connKey{}, c)
	}
	srv.ConnState = func(nc net.Conn, state http.ConnState) {
		frames, http2 := nc.(interface{ accepted() net.Conn })
		if http2 {
			nc = frames.accepted()
		}
		if connState != nil {
			connState(nc, state)
		}
		if state != http.StateActive || http2 {
			s.noteState(nc, state)
		}
	}
	srv.Handler = s.wrap(handler)
}

func (s *server) wrap(handler http.Handler) http.Handler {
	recorded := response.Wrap(func(w *response.Writer, r *http.Request) {
		if c := connOf(r.Context()); c != nil { // nil if the program calls srv.Handler itself
			c.beginRequest(w, r)
			defer c.endRequest(w)
		}
		w.Serve(handler, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		defer s.requests.Add(-1)
		if c := connOf(r.Context()); c != nil && c.socket == nil && r.ProtoMajor == 1 {
			w = &hijackWatcher{ResponseWriter: w, conn: c}
		}
		recorded.ServeHTTP(w, r)
	})
}

func (s *server) noteState(nc net.Conn, state http.ConnState) {
	c := s.conn(nc)
	if c == nil { // x/net's h2c reports on a connection that it has hijacked
		return
	}
	c.setState(state)
	if state == http.StateHijacked {
		s.hijacked.add(c)
	}
	if state == http.StateHijacked || state == http.StateClosed {
		s.conns.Delete(nc)
	}
}

func (s *server) conn(nc net.Conn) *conn {
	v, _ := s.conns.Load(nc)
	c, _ := v.(*conn)
	return c
}

// eachConn yields the connections that are neither closed nor hijacked.
func (s *server) eachConn(yield func(*conn) bool) {
	s.conns.Range(func(_, c any) bool { return yield(c.(*conn)) })
}

// A conn is an accepted connection.
type conn struct {
	net.Conn
	server   *server
	socket   syscall.Conn // nil if the connection does not show one
	retireAt time.Time
	retired  atomic.Bool
	http2    atomic.Bool // a frameWriter carries its responses
	closed   atomic.Bool // set only for a hijacked connection that is not a socket

	mu sync.Mutex
	// On HTTP/1, state becomes StateActive when a handler starts. net/http reports
	// that earlier, at a point where Server.Shutdown would still drop the request.
	state            http.ConnState
	lastUsed         time.Time   // kept only while draining
	served, handlers int         // requests in all, and those whose handler is running
	sendBy           time.Time   // for the end of the latest response; zero if it has a deadline of its own
	watch            *time.Timer // calls checkSent; nil if it is not running
}

type connKey struct{}

// connOf returns nil unless ctx belongs to a request under Run.
func connOf(ctx context.Context) *conn {
	c, _ := ctx.Value(connKey{}).(*conn)
	return c
}

func (c *conn) beginRequest(w *response.Writer, r *http.Request) {
	w.LimitStalls(c.server.http.WriteTimeout > 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handlers++
	if c.served++; c.served >= minRequests && time.Until(c.retireAt) <= 0 {
		c.retired.Store(true)
	}
	if !c.http2.Load() {
		c.state = http.StateActive
	}
	c.noteUse()

	last := r.ProtoMajor == 1 && (c.retired.Load() || c.server.stopping.Err() != nil)
	if last && r.Method != http.MethodConnect && r.Header.Get("Upgrade") == "" {
		w.Header().Set("Connection", "close")
	}
}

// endRequest limits the time in which net/http sends what is left in its buffer.
// A write deadline would cost more, and on HTTP/2 it may be set after the stream's
// end, and then reset a stream that is closed.
func (c *conn) endRequest(w *response.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handlers--
	if status, _ := w.Sent(); status == http.StatusServiceUnavailable {
		c.served = minRequests
	}
	if c.sendBy = (time.Time{}); w.LimitsStalls() && c.state == http.StateActive {
		c.sendBy = time.Now().Add(response.StallTimeout)
		if c.watch == nil {
			c.watch = time.AfterFunc(response.StallTimeout, c.checkSent)
		}
	}
}

func (c *conn) checkSent() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch left := time.Until(c.sendBy); {
	case c.handlers > 0 || c.sendBy.IsZero():
		c.watch = nil
	case left > 0:
		c.watch.Reset(left)
	default:
		c.abort()
	}
}

func (c *conn) setState(state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state, c.sendBy = state, time.Time{}
	if state == http.StateClosed && c.watch != nil {
		c.watch.Stop()
	}
	c.noteUse()
}

// noteUse needs c.mu.
func (c *conn) noteUse() {
	if c.server.draining.Load() {
		c.lastUsed = time.Now()
	}
}

func (c *conn) getState() (state http.ConnState, lastUsed time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state, c.lastUsed
}

// abort closes the connection beneath TLS. A tls.Conn's Close would wait for a
// client that does not read.
func (c *conn) abort() { beneathTLS(c.Conn).Close() }
