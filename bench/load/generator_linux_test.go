package load

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

// maxConns keeps the benchmark within the limit on open files when the service
// cannot even refuse as fast as requests arrive.
const maxConns = 16_000

// A generator posts orders over keep-alive connections, and opens another
// whenever all are busy.
//
// It shares the CPU with the service, and what it uses in a flood is lost to
// orders. So it is one loop over epoll, with one write and one read for each
// request: a goroutine for each costs twice as much.
type generator struct {
	counts
	b     *testing.B
	addr  *syscall.SockaddrInet4
	epoll int

	conns          map[int]*conn // by file descriptor
	idle           []*conn
	busy, mostOpen int
	unsent         int // requests that found maxConns connections busy

	events [1024]syscall.EpollEvent
	buffer [4096]byte
	parser bufio.Reader
}

type conn struct {
	fd                int
	request, response []byte // what is left to send, and what has been received
}

func newGenerator(b *testing.B, s service) *generator {
	addr := netip.MustParseAddrPort(s.addr)
	g := &generator{b: b, addr: &syscall.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}, conns: map[int]*conn{}}
	var err error
	g.epoll, err = syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	g.check(err)
	b.Cleanup(func() {
		for _, c := range g.conns {
			g.close(c)
		}
		g.check(syscall.Close(g.epoll))
	})
	return g
}

func (g *generator) closedLoop() {
	for end := time.Now().Add(*duration); time.Now().Before(end); g.tick() {
		for g.busy < baseClients {
			g.post()
		}
	}
}

// openLoop starts requests as a Poisson process. If it falls behind, it starts
// the late ones at once, so the total does not depend on the machine.
func (g *generator) openLoop(perSecond float64) {
	random := rand.New(rand.NewPCG(1, 2))
	next := time.Now()
	for end := next.Add(*duration); next.Before(end); g.tick() {
		for now := time.Now(); next.Before(now) && next.Before(end); {
			g.post()
			next = next.Add(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)))
		}
	}
}

// drain waits for the responses that are still to come.
func (g *generator) drain() {
	for began := time.Now(); g.busy > 0; g.tick() {
		if time.Since(began) > clientTimeout {
			g.b.Fatalf("%d requests have no response", g.busy)
		}
	}
}

// tick sleeps for a millisecond, and then reads what has come. To wake for each
// response would cost more CPU than the response.
func (g *generator) tick() {
	_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 1e6}, nil) // a signal only shortens it
	n, err := syscall.EpollWait(g.epoll, g.events[:], 0)
	g.check(err)
	for _, event := range g.events[:n] {
		if c := g.conns[int(event.Fd)]; len(c.request) > 0 {
			g.write(c) // it has connected
			g.watch(c, syscall.EPOLL_CTL_MOD)
		} else {
			g.read(c)
		}
	}
}

func (g *generator) post() {
	if g.busy == maxConns {
		g.unsent++
		return
	}
	g.busy++
	body := newOrder()
	request := fmt.Appendf(nil, "POST /pedidos HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	if last := len(g.idle) - 1; last >= 0 {
		c := g.idle[last]
		c.request, g.idle = request, g.idle[:last]
		g.write(c)
		return
	}

	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	g.check(err)
	if err := syscall.Connect(fd, g.addr); !errors.Is(err, syscall.EINPROGRESS) {
		g.check(err)
	}
	g.conns[fd] = &conn{fd: fd, request: request}
	g.mostOpen = max(g.mostOpen, len(g.conns))
	g.watch(g.conns[fd], syscall.EPOLL_CTL_ADD)
}

func (g *generator) watch(c *conn, op int) {
	event := syscall.EpollEvent{Fd: int32(c.fd), Events: syscall.EPOLLIN}
	if len(c.request) > 0 {
		event.Events = syscall.EPOLLOUT
	}
	g.check(syscall.EpollCtl(g.epoll, op, c.fd, &event))
}

// write sends the request, which always fits in the socket's buffer.
func (g *generator) write(c *conn) {
	_, err := syscall.Write(c.fd, c.request)
	g.check(err)
	c.request = nil
}

func (g *generator) read(c *conn) {
	n, err := syscall.Read(c.fd, g.buffer[:])
	if g.check(err); n == 0 {
		g.b.Fatal("the service closed a connection without notice")
	}
	c.response = append(c.response, g.buffer[:n]...)
	g.parser.Reset(bytes.NewReader(c.response))
	resp, err := http.ReadResponse(&g.parser, nil)
	if err == nil {
		_, err = g.count(resp)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return // the rest is on its way
	}
	g.check(err)
	g.busy--
	if c.response = c.response[:0]; resp.Close {
		g.close(c)
	} else {
		g.idle = append(g.idle, c)
	}
}

func (g *generator) close(c *conn) {
	delete(g.conns, c.fd)
	g.check(syscall.Close(c.fd))
}

func (g *generator) check(err error) {
	if err != nil {
		g.b.Helper()
		g.b.Fatal(err)
	}
}
