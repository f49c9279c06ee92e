package serve

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

const (
	firstRequestWait = 5 * time.Second        // for a client that has connected, but sent nothing yet
	nextRequestWait  = 500 * time.Millisecond // for a request that may be on its way over an open connection
	lastAnswerWait   = 250 * time.Millisecond // for cancelled handlers to answer 503
	pollInterval     = 10 * time.Millisecond
)

// drain ends the connections of a server whose listener is closed. grace counts
// from start.
//
// Server.Shutdown alone is not enough. It drops every request that is
// read after it was called, even on a connection that was accepted before. So
// it is called only once no such request is expected.
func (s *server) drain(start time.Time, grace time.Duration) error {
	end := start.Add(grace)

	waitUntil(end, func() bool {
		// A handler may be waiting for a shutdown hook. Leave it half of grace.
		return !s.expectsRequest(start) || (time.Since(start) >= grace/2 && !s.noWork())
	})
	s.shutdown()
	if waitUntil(end, s.isEmpty) {
		return nil
	}

	left := s.work()
	s.cancelRequests(ending.ErrShutdown)
	waitUntil(time.Now().Add(lastAnswerWait), s.noWork)
	for c := range s.eachConn {
		c.abort()
	}
	for _, c := range s.hijacked.open() {
		c.abort()
	}
	waitUntil(time.Now().Add(lastAnswerWait), s.isEmpty)
	if left == (work{}) {
		return nil // only idle connections were left
	}
	return &graceError{grace, left}
}

// expectsRequest reports whether a connection may be about to bring a request.
func (s *server) expectsRequest(drainStart time.Time) bool {
	draining := time.Since(drainStart)
	for c := range s.eachConn {
		switch state, lastUsed := c.getState(); {
		case state == http.StateNew:
			if draining < firstRequestWait {
				return true
			}
		case state == http.StateIdle, c.http2.Load():
			if draining < nextRequestWait || time.Since(lastUsed) < nextRequestWait {
				return true
			}
		}
	}
	return false
}

// shutdown closes the connections that have no request, has HTTP/2 send GOAWAY,
// and starts the server's shutdown hooks. It does not wait.
func (s *server) shutdown() {
	for c := range s.eachConn {
		if state, _ := c.getState(); state == http.StateNew {
			c.abort()
		}
	}
	if s.closedOutside {
		return // a second Shutdown would run the hooks again
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.http.Shutdown(ended) // it can only say that connections remain
}

func (s *server) isEmpty() bool {
	for range s.eachConn {
		return false
	}
	return s.noWork()
}

func (s *server) noWork() bool { return s.work() == work{} }

// work is what would be lost if the process ended.
type work struct {
	requests int // running handlers
	busy     int // connections with a request or an unsent response
	hijacked int
}

func (s *server) work() work {
	w := work{requests: int(s.requests.Load())}
	for c := range s.eachConn {
		if state, _ := c.getState(); state == http.StateActive {
			w.busy++
		}
	}
	w.hijacked = len(s.hijacked.open())
	return w
}

// waitUntil polls done, and reports whether it became true by the deadline.
// Nothing signals the close of a hijacked socket, so it cannot wait on a channel.
func waitUntil(deadline time.Time, done func() bool) bool {
	for !done() {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		time.Sleep(min(left, pollInterval))
	}
	return true
}

type graceError struct {
	grace time.Duration
	left  work
}

func (e *graceError) Error() string {
	return fmt.Sprintf("serve: Grace (%v) ran out: cancelled %s and closed %s (%d hijacked); raise Grace, or end long requests on serve.Stopping",
		e.grace, count(e.left.requests, "request"), count(e.left.busy+e.left.hijacked, "connection"), e.left.hijacked)
}

func (e *graceError) Unwrap() error { return context.DeadlineExceeded }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
