package serve

import (
	"bufio"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
)

// hijackedConns holds the connections that handlers have taken over. Such a
// connection can outlive its handler, and net/http does not say when it closes.
type hijackedConns struct {
	mu      sync.Mutex
	conns   []*conn
	pruneAt int
}

func (h *hijackedConns) add(c *conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.conns) >= h.pruneAt {
		h.conns = slices.DeleteFunc(h.conns, (*conn).isClosed)
		h.pruneAt = 2 * len(h.conns) // so the cost for each connection is constant
	}
	h.conns = append(h.conns, c)
}

func (h *hijackedConns) open() []*conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conns = slices.DeleteFunc(h.conns, (*conn).isClosed)
	return slices.Clone(h.conns)
}

// isClosed reports whether a hijacked connection has been closed. A socket can be
// checked directly, so its handler gets the real *net.TCPConn or *tls.Conn. Any
// other connection is handed over in a wrapper.
func (c *conn) isClosed() bool {
	if c.socket == nil {
		return c.closed.Load()
	}
	raw, err := c.socket.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// socketOf returns nil if c does not show its socket.
func socketOf(c net.Conn) syscall.Conn {
	socket, _ := beneathTLS(c).(syscall.Conn)
	return socket
}

func beneathTLS(c net.Conn) net.Conn {
	if secure, ok := c.(interface{ NetConn() net.Conn }); ok {
		return secure.NetConn()
	}
	return c
}

// A hijackWatcher is the writer of a connection that is not a socket.
type hijackWatcher struct {
	http.ResponseWriter
	conn *conn
}

func (w *hijackWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *hijackWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	nc, buf, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	return &closeWatcher{Conn: nc, conn: w.conn}, buf, nil
}

type closeWatcher struct {
	net.Conn
	conn *conn
}

func (c *closeWatcher) NetConn() net.Conn { return c.Conn }

func (c *closeWatcher) Close() error {
	defer c.conn.closed.Store(true)
	return c.Conn.Close()
}
