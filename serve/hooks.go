package serve

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prumo/prumo/internal/response"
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

// installHooks wraps the handler and the hooks of s.http.
func (s *server) installHooks(ln *listener) {
	srv := s.http
	handler, baseContext, connContext, connState := srv.Handler, srv.BaseContext, srv.ConnContext, srv.ConnState
	if handler == nil {
		handler = http.DefaultServeMux
	}
	base := context.Background()
	if baseContext != nil {
		base = baseContext(ln.Listener)
	}
	base, s.cancelRequests = context.WithCancelCause(base)

	srv.BaseContext = func(net.Listener) context.Context {
		ln.offerProtocols(srv)
		return base
	}
	srv.ConnContext = func(ctx context.Context, nc net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, nc)
		}
		c := &conn{Conn: nc, server: s, isSocket: socketOf(nc) != nil}
		s.conns.Store(nc, c)
		return context.WithValue(ctx, connKey{}, c)
	}
	srv.ConnState = func(nc net.Conn, state http.ConnState) {
		if connState != nil {
			connState(nc, state)
		}
		s.noteState(nc, state)
	}
	recorded := response.Wrap(func(w *response.Writer, r *http.Request) { w.Serve(handler, r) })
	srv.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		defer s.requests.Add(-1)
		if c := connOf(r.Context()); c != nil { // nil if the program calls srv.Handler itself
			w = c.beginRequest(w, r)
		}
		recorded.ServeHTTP(w, r)
	})
}

func (s *server) noteState(nc net.Conn, state http.ConnState) {
	if state == http.StateNew || state == http.StateActive {
		return
	}
	v, ok := s.conns.Load(nc)
	if !ok { // x/net's h2c reports on a connection that it has hijacked
		return
	}
	switch c := v.(*conn); state {
	case http.StateIdle:
		c.setState(state)
	case http.StateHijacked:
		c.setState(state)
		s.hijacked.add(c)
		s.conns.Delete(nc)
	default:
		s.conns.Delete(nc)
	}
}

// eachConn yields the connections that are neither closed nor hijacked.
func (s *server) eachConn(yield func(*conn) bool) {
	s.conns.Range(func(_, c any) bool { return yield(c.(*conn)) })
}
