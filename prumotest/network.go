package prumotest

import (
	"context"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"
)

// latency is the time of a round trip. It is all spent on the way to the server,
// which takes one timer instead of two. With none, a loop that retries at once
// would keep the clock from moving.
const latency = 100 * time.Microsecond

// Client returns a new client with a new [World.Transport], and no timeout.
func (w *World) Client() *http.Client { return &http.Client{Transport: w.Transport()} }

// Transport returns a new HTTP/1.1 transport on the world's network. It keeps up
// to 1,024 idle connections to a host, for 90 s. An https URL works, without TLS.
//
// To test a transport's own settings, set its DialContext to [World.Dial] instead.
func (w *World) Transport() *http.Transport {
	return &http.Transport{
		DialContext:         w.Dial,
		DialTLSContext:      w.Dial,
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     90 * time.Second,
	}
}

// TransportHTTP2 is [World.Transport] for HTTP/2, with http URLs. A server that runs
// itself must allow that, with [http.Protocols.SetUnencryptedHTTP2].
func (w *World) TransportHTTP2() *http.Transport {
	t := w.Transport()
	t.Protocols = new(http.Protocols)
	t.Protocols.SetUnencryptedHTTP2(true)
	return t
}

// Dial connects to a host by its name, or to one replica by its listener's address.
// It has the signature of [net.Dialer.DialContext], and never reaches a real
// network. A round trip takes 100 µs.
//
// Connections behave as TCP's do. They have deadlines and CloseWrite, and a write
// waits once 256 KiB are unread. Their errors are a [*net.OpError] with the usual
// cause, such as [syscall.ECONNREFUSED] or, for an unknown name, a [*net.DNSError].
func (w *World) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := w.dial(ctx, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: hostAddr(address), Err: err}
	}
	return c, nil
}

func (w *World) dial(ctx context.Context, address string) (*conn, error) {
	name, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	time.Sleep(latency)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.byIP[name]; r != nil {
		if r.host.proxy != nil {
			return w.connect(r, &r.target) // the host has counted it at its balancer
		}
		return w.connect(r, &r.target, &r.host.target)
	}
	h := w.hosts[strings.ToLower(address)]
	if h == nil {
		h = w.hosts[strings.ToLower(name)]
	}
	switch {
	case h == nil:
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	case h.proxy != nil:
		return w.connect(h.proxy, &h.target)
	case len(h.replicas) == 1: // it needs no balancer
		return w.connect(h.replicas[0], &h.replicas[0].target, &h.target)
	}
	if r := h.pick(); r != nil {
		return w.connect(r, &r.target, &h.target)
	}
	return w.connect(nil, &h.target)
}

// connect opens a connection to r, if there is one. The targets count it, and
// their faults apply to it.
func (w *World) connect(r *Replica, targets ...*target) (*conn, error) {
	now := w.Now()
	refused := r == nil || r.listener.closed
	for _, t := range targets {
		refused = refused || t.active(down, now) != nil
	}
	for _, t := range targets {
		if refused {
			t.attempts = append(t.attempts, now)
		} else {
			t.connections = append(t.connections, now)
		}
	}
	if refused {
		return nil, errRefused
	}
	l := w.newLink(r, targets)
	r.listener.backlog = append(r.listener.backlog, l)
	r.listener.changed.Signal()
	return &l.client, nil
}

var (
	errRefused = os.NewSyscallError("connect", syscall.ECONNREFUSED)
	errReset   = os.NewSyscallError("read", syscall.ECONNRESET)
	errBroken  = os.NewSyscallError("write", syscall.EPIPE)
)

// A hostAddr is an address that has a name in place of an IP.
type hostAddr string

func (hostAddr) Network() string  { return "tcp" }
func (a hostAddr) String() string { return string(a) }
