package retry_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/retry"
)

// A timedReply is a reply that takes a while, and ignores cancellation.
type timedReply struct {
	after  time.Duration
	status int
	err    error
}

// A timedStub gives its replies in turn, and then the last one forever. Each body
// holds the number of its attempt.
type timedStub struct {
	replies []timedReply

	mu       sync.Mutex
	contexts []context.Context
	bodies   []*body
}

func (s *timedStub) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.contexts = append(s.contexts, req.Context())
	n := len(s.contexts)
	s.mu.Unlock()

	r := s.replies[min(n, len(s.replies))-1]
	if time.Sleep(r.after); r.err != nil {
		return nil, r.err
	}
	b := newBody(fmt.Sprint(n))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodies = append(s.bodies, b)
	return &http.Response{StatusCode: cmp.Or(r.status, http.StatusOK), Body: b, Request: req}, nil
}

func TestHedgeTakesTheFirstSuccess(t *testing.T) {
	const delay = 100 * ms
	for _, tt := range []struct {
		name    string
		replies []timedReply
		winner  string
		took    time.Duration
		sends   int
		tokens  float64
	}{
		{"a quick answer needs none", []timedReply{{after: 99 * ms}}, "1", 99 * ms, 1, 100},
		{"the hedge wins", []timedReply{{after: sec}, {after: 10 * ms}}, "2", 110 * ms, 2, 99},
		{"the first wins", []timedReply{{after: 150 * ms}, {after: sec}}, "1", 150 * ms, 2, 99},
		{"a 404 wins", []timedReply{{after: sec}, {status: 404}}, "2", delay, 2, 99},
		{"a 503 does not win", []timedReply{{after: sec}, {status: 503}}, "1", sec, 2, 99},
		{"a 500 does not win", []timedReply{{after: 150 * ms, status: 500}, {after: 100 * ms}}, "2", 200 * ms, 2, 99},
		{"an error does not win", []timedReply{{after: sec}, {err: errReset}}, "1", sec, 2, 99},
		{"a response is better than an error", []timedReply{{after: sec, err: errReset}, {status: 500}}, "2", sec, 2, 99},
		{"both fail, and the retry is not hedged", []timedReply{{after: sec, status: 503}, {status: 503}, {after: sec}}, "3", 2 * sec, 3, 99},
		{"a quick failure, and the retry is hedged", []timedReply{{err: errReset}, {after: sec}, {}}, "3", delay, 3, 99},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, budget := &timedStub{replies: tt.replies}, retry.NewBudget(0, 100)
				tr := &retry.Transport{Base: s, HedgeAfter: delay, Policy: retry.Policy{Budget: budget, Sleep: noSleep}}
				start, req := time.Now(), newRequest(t.Context(), "GET", nil)
				resp, err := tr.RoundTrip(req)
				if err != nil {
					t.Fatal(err)
				}
				took := time.Since(start)
				got, _ := io.ReadAll(resp.Body)
				resp.Body.Close()
				if string(got) != tt.winner || took != tt.took || resp.StatusCode == http.StatusOK && resp.Request != req {
					t.Errorf("attempt %s won after %v, want %s after %v, with the caller's request", got, took, tt.winner, tt.took)
				}

				synctest.Wait()
				for i, ctx := range s.contexts {
					if ctx.Err() == nil {
						t.Errorf("the context of attempt %d is still live", i+1)
					}
				}

				time.Sleep(2 * sec) // for the loser
				s.mu.Lock()
				defer s.mu.Unlock()
				if len(s.contexts) != tt.sends || budget.Tokens() != tt.tokens {
					t.Errorf("%d sends left %v tokens, want %d and %v", len(s.contexts), budget.Tokens(), tt.sends, tt.tokens)
				}
				for _, b := range s.bodies {
					if n := b.closes.Load(); n != 1 {
						t.Errorf("a body was closed %d times, want once", n)
					}
				}
			})
		})
	}
}

func TestOnlyGetAndHeadAreHedged(t *testing.T) {
	for _, tt := range []struct {
		name, method, header, body string
		sends                      int
	}{
		{name: "GET", method: "GET", sends: 2},
		{name: "HEAD", method: "HEAD", sends: 2},
		{name: "GET with a body", method: "GET", body: "query", sends: 1},
		{name: "GET with Upgrade", method: "GET", header: "Upgrade", sends: 1},
		{name: "POST", method: "POST", sends: 1},
		{name: "POST with a key", method: "POST", header: "Idempotency-Key", sends: 1},
		{name: "PUT", method: "PUT", sends: 1},
		{name: "DELETE", method: "DELETE", sends: 1},
		{name: "OPTIONS", method: "OPTIONS", sends: 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &timedStub{replies: []timedReply{{after: sec}}}
				tr := retry.NewTransport(s)
				tr.HedgeAfter = ms
				req := newRequest(t.Context(), tt.method, strings.NewReader(tt.body))
				if tt.header != "" {
					req.Header.Set(tt.header, "x")
				}
				_, _ = fetch(tr, req)
				if time.Sleep(sec); len(s.contexts) != tt.sends {
					t.Errorf("%d sends, want %d", len(s.contexts), tt.sends)
				}
			})
		})
	}
}

func TestHedgesLeaveTokensForRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, budget := &timedStub{replies: []timedReply{{after: 20 * ms}}}, retry.NewBudget(0.1, 20)
		offer(&retry.Transport{Base: s, HedgeAfter: 10 * ms, Policy: retry.Policy{Budget: budget}}, 100, 10*sec, sec)
		if time.Sleep(sec); len(s.contexts) < 1020 || len(s.contexts) > 1106 || budget.Tokens() < 14 {
			t.Errorf("1000 slow calls made %d attempts and left %v tokens, want up to 1100 and at least 14", len(s.contexts), budget.Tokens())
		}
	})
}

func TestPanicInAHedgedAttemptReachesTheCaller(t *testing.T) {
	tr := &retry.Transport{HedgeAfter: time.Hour, Base: roundTripFunc(func(*http.Request) (*http.Response, error) { panic("boom") })}
	if v := panicOf(func() { _, _ = fetch(tr, newRequest(t.Context(), "GET", nil)) }); v != "boom" {
		t.Errorf("panic = %v, want boom", v)
	}
}

// A countedConn lowers a count when it is closed.
type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error { c.closed(); return c.Conn.Close() }

// The bubble fails the test if a goroutine is left.
func TestLostHedgesLeaveNothingBehind(t *testing.T) {
	// How long the first attempt takes. The hedge answers 15ms after it began.
	for name, first := range map[string]time.Duration{"the first hangs": time.Hour, "a tie": 15 * ms, "the hedge loses": 12 * ms} {
		t.Run(name, func(t *testing.T) {
			var seen sync.Map
			var handlers atomic.Int64
			payload := strings.Repeat("x", 100<<10)
			overPipes(t, func(w http.ResponseWriter, r *http.Request) {
				handlers.Add(1)
				defer handlers.Add(-1)
				work := first
				if _, hedge := seen.LoadOrStore(r.Proto+r.URL.Path, true); hedge {
					work = 5 * ms
				}
				if answerAfter(work)(r.Context()) == nil {
					_, _ = io.WriteString(w, payload)
				}
			}, func(t *testing.T, tr *retry.Transport) {
				var conns atomic.Int64
				base := tr.Base.(*http.Transport)
				dial := base.DialContext
				base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
					conn, err := dial(ctx, network, addr)
					conns.Add(1)
					return countedConn{conn, sync.OnceFunc(func() { conns.Add(-1) })}, err
				}
				tr.HedgeAfter, tr.Policy.AttemptTimeout = 10*ms, 2*time.Hour

				for i := range 20 {
					resp, err := tr.RoundTrip(get(t.Context(), fmt.Sprint("http://a.test/", i)))
					if err != nil {
						t.Fatal(err)
					}
					time.Sleep(sec) // the winner has to outlive the loser
					if got, err := io.ReadAll(resp.Body); string(got) != payload {
						t.Fatalf("read %d bytes, %v, want the whole body", len(got), err)
					}
					resp.Body.Close()
				}
				synctest.Wait()
				tr.CloseIdleConnections() // not one that a lost stream or body still holds
				time.Sleep(sec)
				if conns.Load() != 0 || handlers.Load() != 0 {
					t.Errorf("%d connections and %d handlers are left, want none", conns.Load(), handlers.Load())
				}
			})
		})
	}
}
