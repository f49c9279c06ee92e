package prumotest

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

// socketBuffer is how much a connection holds in each direction.
const socketBuffer = 256 << 10

// A link is a connection, with both its ends. Every wait on it is on a [sync.Cond]
// or a timer, which lets the clock move.
type link struct {
	world          *World
	number         int
	replica        *Replica
	targets        []*target
	client, server conn
	requests       requestCounter
	awaited        bool // the client wrote last
	silent         bool
}

// A conn is one end of a link.
type conn struct {
	link *link
	peer *conn
	addr *net.TCPAddr

	inbox   bytes.Buffer
	arrives time.Duration // when inbox can be read
	readErr error         // for reads, once inbox is empty
	sendErr error         // for writes
	closed  bool

	reads, writes waiters
}

// waiters are the goroutines that wait to read from a conn, or those that wait to write.
type waiters struct {
	sync.Cond
	deadline time.Time
	timer    *time.Timer
}

func (w *World) newLink(r *Replica, targets []*target) *link {
	l := &link{world: w, replica: r, targets: targets}
	w.lastLink++
	l.number = w.lastLink
	l.client.init(l, &l.server, &net.TCPAddr{IP: net.IPv4(198, 18, 0, 1), Port: 1024 + l.number%64000})
	l.server.init(l, &l.client, r.listener.addr)
	w.links[l] = struct{}{}
	return l
}

func (c *conn) init(l *link, peer *conn, addr *net.TCPAddr) {
	c.link, c.peer, c.addr = l, peer, addr
	c.reads.L, c.writes.L = &l.world.mu, &l.world.mu
}

// held reports whether the link delivers nothing at present, in either direction.
func (l *link) held(now time.Duration) bool {
	return (l.silent || l.frozen(now)) && l.world.ctx.Err() == nil
}

func (l *link) frozen(now time.Duration) bool {
	return slices.ContainsFunc(l.targets, func(t *target) bool { return t.active(freeze, now) != nil })
}

// reset breaks the link. What was sent before can still be read.
func (l *link) reset() {
	for _, c := range []*conn{&l.client, &l.server} {
		c.endReads(errReset)
		c.sendErr = errBroken
	}
	l.wake()
}

func (l *link) wake() {
	for _, c := range []*conn{&l.client, &l.server} {
		c.reads.Broadcast()
		c.writes.Broadcast()
	}
}

func (c *conn) Read(b []byte) (int, error) {
	w := c.link.world
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		switch now := w.Now(); {
		case c.closed:
			return 0, c.fail("read", net.ErrClosed)
		case c.reads.expired():
			return 0, c.fail("read", os.ErrDeadlineExceeded)
		case len(b) == 0:
			return 0, nil
		case c.inbox.Len() == 0 && c.readErr == nil, c.link.held(now):
			c.reads.wait()
		case c.inbox.Len() == 0:
			return 0, c.fail("read", c.readErr)
		case now < c.arrives:
			rest := c.arrives - now
			w.mu.Unlock()
			time.Sleep(rest)
			w.mu.Lock()
		default:
			c.peer.writes.Broadcast()
			return c.inbox.Read(b)
		}
	}
}

func (c *conn) Write(b []byte) (n int, err error) {
	l, peer := c.link, c.peer
	l.world.mu.Lock()
	defer l.world.mu.Unlock()
	for {
		room := socketBuffer - peer.inbox.Len()
		if l.requests.http2 {
			// HTTP/2 limits itself. And net/http writes it under a mutex, so a write
			// that waited would stop the clock.
			room = len(b)
		}
		switch now := l.world.Now(); {
		case c.closed:
			return n, c.fail("write", net.ErrClosed)
		case c.writes.expired():
			return n, c.fail("write", os.ErrDeadlineExceeded)
		case c.sendErr != nil:
			return n, c.fail("write", c.sendErr)
		case n == len(b):
			return n, nil
		case room <= 0:
			c.writes.wait()
		default:
			part := b[n:min(len(b), n+room)]
			c.send(part, now)
			if n += len(part); n == len(b) {
				return n, nil
			}
		}
	}
}

func (c *conn) send(b []byte, now time.Duration) {
	l, peer := c.link, c.peer
	l.awaited = c == &l.client
	if c == &l.client {
		for range l.requests.count(b) {
			for _, t := range l.targets {
				t.attempts = append(t.attempts, now)
			}
		}
		if peer.inbox.Len() == 0 {
			peer.arrives = now + latency
		}
	}
	if peer.closed && !l.held(now) {
		c.sendErr = errBroken // as in TCP, only the next write learns of it
		return
	}
	peer.inbox.Write(b)
	peer.reads.Broadcast()
}

// CloseWrite ends what the peer reads, and leaves the other direction open.
func (c *conn) CloseWrite() error {
	return c.change("close", func() {
		c.sendErr = errBroken
		c.peer.endReads(io.EOF)
		c.link.wake()
	})
}

func (c *conn) Close() error { return c.change("close", c.close) }

func (c *conn) close() {
	if c.closed {
		return
	}
	c.closed = true
	if c.inbox.Len() > 0 && !c.link.silent {
		c.link.reset() // as TCP does when data is left unread
	}
	c.inbox = bytes.Buffer{}
	c.peer.endReads(io.EOF)
	c.reads.stop()
	c.writes.stop()
	c.link.wake()
	if c.peer.closed {
		delete(c.link.world.links, c.link)
	}
}

func (c *conn) endReads(err error) {
	if c.readErr == nil {
		c.readErr = err
	}
}

// reusable reports whether an idle connection looks open to its client.
func (c *conn) reusable() bool {
	w := c.link.world
	w.mu.Lock()
	defer w.mu.Unlock()
	return c.readErr == nil && c.inbox.Len() == 0 || c.link.held(w.Now())
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.change("set", func() { c.reads.set(t); c.writes.set(t) })
}

func (c *conn) SetReadDeadline(t time.Time) error {
	return c.change("set", func() { c.reads.set(t) })
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	return c.change("set", func() { c.writes.set(t) })
}

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.peer.addr }

// change calls f under the lock, unless the conn is closed.
func (c *conn) change(op string, f func()) error {
	c.link.world.mu.Lock()
	defer c.link.world.mu.Unlock()
	if c.closed {
		return c.fail(op, net.ErrClosed)
	}
	f()
	return nil
}

func (c *conn) fail(op string, err error) error {
	if err == io.EOF { //nolint:errorlint // readers compare with io.EOF itself
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.addr, Addr: c.peer.addr, Err: err}
}

func (ws *waiters) set(deadline time.Time) {
	ws.deadline = deadline
	ws.Broadcast()
}

func (ws *waiters) expired() bool { return !ws.deadline.IsZero() && !time.Now().Before(ws.deadline) }

// wait starts the timer only now, as most deadlines are replaced before anyone waits.
func (ws *waiters) wait() {
	switch {
	case ws.deadline.IsZero():
	case ws.timer != nil:
		ws.timer.Reset(time.Until(ws.deadline))
	default:
		ws.timer = time.AfterFunc(time.Until(ws.deadline), func() {
			ws.L.Lock()
			defer ws.L.Unlock()
			ws.Broadcast()
		})
	}
	ws.Wait()
}

func (ws *waiters) stop() {
	if ws.timer != nil {
		ws.timer.Stop()
	}
}

// A listener is a replica's listening socket.
type listener struct {
	replica *Replica
	addr    *net.TCPAddr
	changed sync.Cond
	backlog []*link
	closed  bool
}

func newListener(r *Replica, addr *net.TCPAddr) *listener {
	return &listener{replica: r, addr: addr, changed: sync.Cond{L: &r.world.mu}}
}

func (l *listener) Accept() (net.Conn, error) {
	w := l.replica.world
	w.mu.Lock()
	defer w.mu.Unlock()
	for !l.closed {
		if len(l.backlog) > 0 && !l.backlog[0].frozen(w.Now()) {
			next := l.backlog[0]
			l.backlog[0], l.backlog = nil, l.backlog[1:]
			return &next.server, nil
		}
		l.changed.Wait()
	}
	return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: l.addr, Err: net.ErrClosed}
}

func (l *listener) Close() error {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.close()
	return nil
}

func (l *listener) close() {
	l.closed = true
	l.replica.left = min(l.replica.left, l.replica.world.Now())
	for _, waiting := range l.backlog {
		waiting.reset()
		waiting.server.close()
	}
	l.backlog = nil
	l.changed.Broadcast()
}

func (l *listener) Addr() net.Addr { return l.addr }
