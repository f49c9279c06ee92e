package load

import (
	"bufio"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"
)

// BenchmarkOpenLoop finds the service's best rate of orders, and then offers 3
// and 10 times that rate. Each case starts a new process, with default settings,
// and is measured from its first request.
//
// The search starts at the rate of a closed loop, and rises while the service
// keeps up. Memory is compared with the closed loop, whose queue is short.
func BenchmarkOpenLoop(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, binary, database string) {
		// run compares the result with normal, unless that is zero.
		run := func(name string, offer func(*connPool, *testing.B), normal result) (r result) {
			b.Run("load="+name, func(b *testing.B) { r = measure(b, binary, database, offer, normal) })
			return r
		}
		at := func(perSecond float64) func(*connPool, *testing.B) {
			return func(p *connPool, b *testing.B) { p.openLoop(b, perSecond) }
		}

		closed := run("closed", (*connPool).closedLoop, result{})
		if closed.rate == 0 {
			b.Skip("the open loops need the result of load=closed")
		}
		best := closed
		for _, factor := range []float64{1, 1.2, 1.4, 1.6} {
			r := run(fmt.Sprint("closed*", factor), at(factor*closed.rate), result{})
			best.rate = max(best.rate, r.rate)
			if r.rate < 0.95*factor*closed.rate {
				break
			}
		}
		run("3x", at(3*best.rate), best)
		run("10x", at(10*best.rate), best)
	})
}

type result struct{ rate, peakMiB float64 }

func measure(b *testing.B, binary, database string, offer func(*connPool, *testing.B), normal result) (r result) {
	hook := newWebhook(b)
	s := start(b, binary, database, hook.variable)
	pool := newConnPool(b, s)
	offer(pool, b)
	r.rate = float64(pool.accepted.Load()) / duration.Seconds()
	b.ReportMetric(s.cpuTime(b).Seconds()/duration.Seconds(), "cores")
	pool.requests.Wait()
	r.peakMiB = s.peakMiB(b)

	pool.report(b, r.rate, r.peakMiB)
	b.ReportMetric(float64(pool.total())/duration.Seconds(), "sent/s")
	b.ReportMetric(float64(pool.unsent), "unsent")
	b.ReportMetric(float64(pool.mostOpen), "conns")
	if normal.peakMiB > 0 {
		b.ReportMetric(r.rate/normal.rate, "of-best")
		b.ReportMetric(r.peakMiB/normal.peakMiB, "memory-ratio")
	}
	hook.await(b, pool.accepted.Load())
	return r
}

// maxConns keeps the benchmark within the limit on open files when the service
// cannot even refuse as fast as requests arrive.
const maxConns = 16_000

var errNoConn = errors.New("all connections are busy")

// A connPool posts orders over keep-alive connections, and opens another
// whenever all are busy. It shares the CPU with the service, so it does less
// work for each request than an http.Client.
type connPool struct {
	counts
	addr     string
	requests sync.WaitGroup

	mu             sync.Mutex
	idle           []*conn
	open, mostOpen int
	unsent         int // requests that found maxConns connections busy
}

type conn struct {
	net.Conn
	reader  *bufio.Reader
	retired bool // the service has said that it closes the connection
}

func newConnPool(b *testing.B, s service) *connPool {
	p := &connPool{addr: s.addr}
	b.Cleanup(func() {
		for _, c := range p.idle {
			c.Close()
		}
	})
	return p
}

func (p *connPool) closedLoop(b *testing.B) {
	end := time.Now().Add(*duration)
	for range baseClients {
		p.requests.Go(func() {
			for time.Now().Before(end) && !b.Failed() {
				p.post(b)
			}
		})
	}
	time.Sleep(time.Until(end))
}

// openLoop starts requests as a Poisson process. If it falls behind, it starts
// the late ones at once, so the total does not depend on the machine.
func (p *connPool) openLoop(b *testing.B, perSecond float64) {
	random := mathrand.New(mathrand.NewPCG(1, 2))
	next := time.Now()
	for end := next.Add(*duration); next.Before(end) && !b.Failed(); {
		p.requests.Go(func() { p.post(b) })
		next = next.Add(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)))
		if wait := time.Until(next); wait > 0 {
			time.Sleep(max(wait, time.Millisecond)) // shorter sleeps cost more CPU than the requests
		}
	}
}

func (p *connPool) post(b *testing.B) {
	c, err := p.take()
	if err == nil {
		err = p.exchange(c)
		p.put(c)
	}
	if err != nil && !errors.Is(err, errNoConn) && !b.Failed() {
		b.Error(err)
	}
}

func (p *connPool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.retired {
		c.Close()
		p.open--
	} else {
		p.idle = append(p.idle, c)
	}
}

func (p *connPool) take() (*conn, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	if p.open == maxConns {
		defer p.mu.Unlock()
		p.unsent++
		return nil, errNoConn
	}
	p.open++
	p.mostOpen = max(p.mostOpen, p.open)
	p.mu.Unlock()
	c, err := net.Dial("tcp", p.addr)
	return &conn{Conn: c, reader: bufio.NewReaderSize(c, 1024)}, err
}

func (p *connPool) exchange(c *conn) error {
	if err := c.SetDeadline(time.Now().Add(clientTimeout)); err != nil {
		return err
	}
	body := newOrder()
	_, err := fmt.Fprintf(c, "POST /pedidos HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	if err != nil {
		return err
	}
	resp, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	c.retired = resp.Close
	_, err = p.count(resp)
	return err
}
