package retry_test

import (
	"context"
	"errors"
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

// A circuit makes single attempts through a Breaker.
type circuit struct {
	*retry.Breaker
	t *testing.T
}

func (c circuit) do(ctx context.Context, op func(context.Context) error) error {
	return retry.Do(ctx, retry.Policy{Attempts: 1, Breaker: c.Breaker}, op)
}

// call checks that calls are let through, and ends them with the given errors.
func (c circuit) call(errs ...error) {
	c.t.Helper()
	for _, want := range errs {
		if err := c.do(c.t.Context(), play(want).op); !errors.Is(err, want) {
			c.t.Fatalf("Do() = %v, want %v", err, want)
		}
	}
}

// begin starts a call, and returns the function that ends it.
func (c circuit) begin() (end func(error)) {
	result := make(chan error)
	go func() { _ = c.do(c.t.Context(), func(context.Context) error { return <-result }) }()
	synctest.Wait()
	return func(err error) {
		result <- err
		synctest.Wait()
	}
}

func (c circuit) wantRefusal(untilProbe time.Duration) {
	c.t.Helper()
	e := gaveUp(c.t, c.do(c.t.Context(), play(nil).op), 0, retry.ErrOpen)
	if e.RetryAfter() != untilProbe || e.Last != nil || !c.Open() {
		c.t.Fatalf("RetryAfter(), Last, Open() = %v, %v, %v, want %v, nil, true", e.RetryAfter(), e.Last, c.Open(), untilProbe)
	}
}

func (c circuit) wantClosed() {
	c.t.Helper()
	if c.Open() {
		c.t.Fatal("Open() = true, want false")
	}
}

func withOutageBreaker(t *testing.T, f func(circuit)) {
	synctest.Test(t, func(t *testing.T) { f(circuit{retry.NewOutageBreaker(sec), t}) })
}

// every starts op at each interval, with a timeout, and waits for the last call.
// It returns the number of calls that were let through.
func (c circuit) every(interval, length, timeout time.Duration, op func(context.Context) error) int64 {
	var wg sync.WaitGroup
	var admitted atomic.Int64
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(interval) {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(c.t.Context(), timeout)
			defer cancel()
			_ = c.do(ctx, func(ctx context.Context) error { admitted.Add(1); return op(ctx) })
		})
	}
	wg.Wait()
	return admitted.Load()
}

func (c circuit) open() {
	c.t.Helper()
	if c.every(10*ms, 1100*ms, sec, failWith(errRefused)); !c.Open() {
		c.t.Fatal("Open() = false after a second of refusals, want true")
	}
}

func failWith(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func answerAfter(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestWhatIsSilence(t *testing.T) {
	unavailableRPC := errors.New("rpc error: code = Unavailable")
	isUnavailable := func(err error) bool { return errors.Is(err, unavailableRPC) }
	for _, tt := range []struct {
		name   string
		policy retry.Policy
		err    error
		open   bool
	}{
		{"a refused connection", retry.Policy{}, errRefused, true},
		{"a reset under Permanent", retry.Policy{}, retry.Permanent(errReset), true},
		{"an unknown host", retry.Policy{}, &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}, true},
		{"an error that Retryable accepts", retry.Policy{Retryable: isUnavailable}, unavailableRPC, true},
		{"an error that Unhealthy accepts", retry.Policy{Unhealthy: isUnavailable}, unavailableRPC, true},
		{"an inner loop that was refused", retry.Policy{}, &retry.Error{Reason: retry.ErrExhausted, Last: errRefused}, true},
		{"an inner loop that got a 503", retry.Policy{}, &retry.Error{Reason: context.DeadlineExceeded, Last: &retry.StatusError{Status: 503}}, false},
		{"an inner loop that made no attempt", retry.Policy{}, &retry.Error{Reason: retry.ErrOpen}, false},
		{"an error that Unhealthy refuses", retry.Policy{Unhealthy: never}, errRefused, false},
		{"not found", retry.Policy{}, errNotFound, false},
		{"a 503", retry.Policy{}, &retry.StatusError{Status: 503}, false},
		{"a 504", retry.Policy{}, &retry.StatusError{Status: 504}, false},
		{"a request to wait", retry.Policy{}, retry.After(unavailableRPC, sec), false},
		{"a cancellation", retry.Policy{}, context.Canceled, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withOutageBreaker(t, func(c circuit) {
				tt.policy.Attempts, tt.policy.Breaker = 1, c.Breaker
				for range 30 {
					_ = retry.Do(c.t.Context(), tt.policy, failWith(tt.err))
					time.Sleep(50 * ms)
				}
				if c.Open() != tt.open {
					c.t.Errorf("Open() = %v, want %v", c.Open(), tt.open)
				}
			})
		})
	}
}

func TestAnyStatusClosesAnOutageBreaker(t *testing.T) {
	for _, status := range []int{200, 404, 429, 500, 503, 504} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			withOutageBreaker(t, func(c circuit) {
				c.open()
				time.Sleep(250 * ms)
				tr := &retry.Transport{Base: newStub(reply{status: status}), Policy: retry.Policy{Breaker: c.Breaker}}
				for range 20 {
					if got, err := fetch(tr, newRequest(c.t.Context(), "GET", nil)); got != status || c.Open() {
						c.t.Fatalf("fetch() = %d, %v with Open() = %v, want %d and false", got, err, c.Open(), status)
					}
				}
			})
		})
	}
}

func TestWhenAnOutageBreakerOpens(t *testing.T) {
	refuse, hangs := failWith(errRefused), hang(context.DeadlineExceeded)
	for _, tt := range []struct {
		name    string
		traffic func(circuit)
		open    bool
	}{
		{"thousands of failures in under a second", func(c circuit) { c.every(200*time.Microsecond, 900*ms, sec, refuse) }, false},
		{"too few failures", func(c circuit) { c.every(500*ms, 4500*ms, sec, refuse) }, false},
		{"one failure a second", func(c circuit) { c.every(sec, 10*sec, sec, refuse) }, true},
		{"hangs with a timeout of 100ms", func(c circuit) { c.every(10*ms, sec, 100*ms, hangs) }, true},
		{"hangs with a timeout of 30s", func(c circuit) { c.every(sec, 10*sec, 30*sec, hangs) }, true},
		{"short bursts with idle time between", func(c circuit) {
			for range 10 {
				c.every(ms, 100*ms, sec, refuse)
				time.Sleep(2 * sec)
			}
		}, false},
		{"one answer in a hundred", func(c circuit) {
			for range 10 {
				c.every(5*ms, 495*ms, sec, refuse)
				c.call(nil)
			}
		}, false},
		{"hangs that began before the last answer", func(c circuit) {
			time.AfterFunc(4900*ms, func() { c.call(nil) })
			c.every(ms, 50*ms, 5*sec, hangs)
		}, false},
		{"tiny deadlines before any answer", func(c circuit) { c.every(10*ms, 3*sec, 5*ms, hangs) }, false},
		{"deadlines below the usual latency", func(c circuit) {
			c.every(sec, sec, time.Minute, answerAfter(2*sec))
			c.every(10*ms, 5*sec, sec, hangs)
		}, false},
		{"short deadlines above the usual latency", func(c circuit) {
			c.every(sec, sec, sec, answerAfter(ms))
			c.every(10*ms, 2*sec, 5*ms, hangs)
		}, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withOutageBreaker(t, func(c circuit) {
				if tt.traffic(c); c.Open() != tt.open {
					c.t.Errorf("Open() = %v, want %v", c.Open(), tt.open)
				}
			})
		})
	}
}

func TestOutageBreakerProbesSeveralTimesASecond(t *testing.T) {
	for name, op := range map[string]func(context.Context) error{
		"probes that fail": failWith(errRefused),
		"probes that hang": hang(io.EOF),
	} {
		t.Run(name, func(t *testing.T) {
			withOutageBreaker(t, func(c circuit) {
				c.open()
				if probes := c.every(10*ms, 5*sec, 30*sec, op); probes < 24 || probes > 26 {
					c.t.Errorf("%d probes in 5s, want about 25: 15 in two seconds, and 10 in three", probes)
				}
				c.every(10*ms, 310*ms, sec, answerAfter(40*ms))
				c.wantClosed()
			})
		})
	}
}

func TestOutageBreakerDoesNotWaitForASlowProbe(t *testing.T) {
	const latency = 800 * ms
	hangs := hang(context.DeadlineExceeded)
	for _, tt := range []struct {
		name         string
		outage, then func(context.Context) error
		least, most  int64 // of 500 calls in 5s
	}{
		{"refused, and then back", failWith(errRefused), answerAfter(latency), 470, 500},
		{"refused, and then hanging", failWith(errRefused), hangs, 0, 175},
		{"hanging all the time", hangs, hangs, 0, 25},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withOutageBreaker(t, func(c circuit) {
				c.every(sec, sec, time.Minute, answerAfter(latency))
				if c.every(10*ms, 3*sec, sec, tt.outage); !c.Open() {
					c.t.Fatal("Open() = false, want true")
				}
				if got := c.every(10*ms, 5*sec, time.Minute, tt.then); got < tt.least || got > tt.most {
					c.t.Errorf("%d calls went through, want from %d to %d", got, tt.least, tt.most)
				}
			})
		})
	}
}

func TestShortDeadlinesCannotKeepAnOutageBreakerOpen(t *testing.T) {
	withOutageBreaker(t, func(c circuit) {
		c.open()
		c.every(ms, 1100*ms, 5*ms, answerAfter(40*ms)) // they take every probe that is due
		if c.every(sec, sec, sec, answerAfter(40*ms)) != 1 {
			c.t.Error("a caller with enough time was refused")
		}
		c.wantClosed()
	})
}

func TestOutageBreakerThatWasIdleLetsABatchThrough(t *testing.T) {
	withOutageBreaker(t, func(c circuit) {
		c.open()
		time.Sleep(time.Minute)
		if n := c.every(ms, 20*ms, sec, failWith(errRefused)); n != 1 {
			c.t.Errorf("still down: %d calls went through, want 1", n)
		}
		time.Sleep(time.Minute)
		if n := c.every(ms, 20*ms, sec, answerAfter(40*ms)); n != 20 {
			c.t.Errorf("back: %d calls went through, want all 20", n)
		}
		c.wantClosed()
	})
}

func TestNestedLoopsCloseAnOutageBreaker(t *testing.T) {
	withOutageBreaker(t, func(c circuit) {
		c.open()
		c.every(10*ms, sec, sec, func(ctx context.Context) error { return c.do(ctx, failWith(errRefused)) })
		if !c.Open() {
			c.t.Fatal("it closed with no answer")
		}
		c.every(10*ms, 300*ms, sec, func(ctx context.Context) error { return c.do(ctx, answerAfter(ms)) })
		c.wantClosed()
	})
}

func TestLostProbeDoesNotWedgeTheBreaker(t *testing.T) {
	withOutageBreaker(t, func(c circuit) {
		c.Breaker = almostOpen(c.t)
		c.call(errRefused)
		c.wantRefusal(125 * ms)
		time.Sleep(125 * ms)
		endStuck := c.begin()
		c.wantRefusal(125 * ms)

		time.Sleep(125 * ms)
		panicOf(func() { _ = c.do(c.t.Context(), func(context.Context) error { panic("boom") }) })
		c.wantRefusal(125 * ms)

		time.Sleep(125 * ms)
		c.call(errNotFound)
		endStuck(errRefused)
		c.wantClosed()
	})
}

func TestNobodySleepsTowardsAnOpenBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Breaker: almostOpen(t)}
		waits := recordWaits(&p)
		if e := gaveUp(t, retry.Do(t.Context(), p, failWith(errRefused)), 1, retry.ErrOpen, errRefused); e.RetryAfter() != 125*ms || len(*waits) > 0 {
			t.Errorf("RetryAfter() = %v after the waits %v, want the time to the probe and no wait", e.RetryAfter(), *waits)
		}
	})
}

func TestBreakerThatOpensDuringAWaitStopsTheRetry(t *testing.T) {
	withOutageBreaker(t, func(c circuit) {
		p := retry.Policy{Breaker: c.Breaker, Budget: retry.NewBudget(0, 3), Sleep: func(context.Context, time.Duration) error { c.open(); return nil }}
		gaveUp(c.t, retry.Do(c.t.Context(), p, play(errRefused).op), 1, retry.ErrOpen, errRefused)
		if got := p.Budget.Tokens(); got != 3 {
			c.t.Errorf("Tokens() = %v, want 3", got)
		}
	})
}

func TestBreakerForARateLimitStaysOpenForTheRetryAfter(t *testing.T) {
	for retryAfter, hold := range map[string]time.Duration{"20": 20 * sec, "600": 10 * time.Minute, "99999999": time.Hour} {
		t.Run(retryAfter, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStub(reply{status: 429, retryAfter: retryAfter})
				tr := &retry.Transport{Base: s, Policy: retry.Policy{Attempts: 1, Breaker: retry.NewOutageBreaker(sec), Unhealthy: retry.IsTransient}}
				c := circuit{tr.Policy.Breaker, t}
				endEarlier := c.begin()
				for !c.Open() {
					time.Sleep(100 * ms)
					_, _ = fetch(tr, newRequest(t.Context(), "GET", nil))
				}
				endEarlier(nil)
				c.wantRefusal(hold)
				time.Sleep(hold - ms)
				c.wantRefusal(ms)
				time.Sleep(ms)
				c.call(nil)
				c.wantClosed()
			})
		})
	}
}

func TestTimeoutsOpenTheBreakerOnlyForSimilarRequests(t *testing.T) {
	for _, tt := range []struct {
		name, failing, method, path string // failing may have a %d
		err                         error
		refused                     bool
	}{
		{"the same route", "/search", "GET", "/search?q=1", context.DeadlineExceeded, true},
		{"another route", "/search", "GET", "/health", context.DeadlineExceeded, false},
		{"another method", "/search", "PUT", "/search", context.DeadlineExceeded, false},
		{"another id", "/v1/orders/n%d", "GET", "/v1/orders/abc", context.DeadlineExceeded, true},
		{"another route with ids", "/v1/orders/%d", "GET", "/v1/users/1", context.DeadlineExceeded, false},
		{"another route below the id", "/users/%d/report", "GET", "/users/1/profile", context.DeadlineExceeded, false},
		{"a route above", "/users/%d/report", "GET", "/users/1", context.DeadlineExceeded, false},
		{"a failed connection", "/search", "GET", "/health", errRefused, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := retry.Policy{Attempts: 1, AttemptTimeout: 200 * ms, Breaker: retry.NewOutageBreaker(sec)}
				tr := &retry.Transport{Policy: p, Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
					time.Sleep(190 * ms)
					return nil, tt.err
				})}
				for i := 0; !p.Breaker.Open(); i++ {
					_, _ = fetch(tr, get(t.Context(), "http://a.test"+strings.ReplaceAll(tt.failing, "%d", fmt.Sprint(i))))
				}
				req := get(t.Context(), "http://a.test"+tt.path)
				req.Method, tr.Base = tt.method, roundTripFunc(alwaysOK)
				if _, err := fetch(tr, req); errors.Is(err, retry.ErrOpen) != tt.refused {
					t.Errorf("fetch() = %v, want refused = %v", err, tt.refused)
				}
			})
		})
	}
}

const failure, neutral, answered = "failure", "neutral", "answer"

// countsAs tells how a Breaker counts the one attempt that call makes under p. It
// needs the clock of synctest.
func countsAs(t *testing.T, p retry.Policy, call func(retry.Policy)) string {
	p.Attempts, p.Breaker = 1, almostOpen(t)
	if call(p); p.Breaker.Open() {
		return failure
	}
	if _ = retry.Do(t.Context(), retry.Policy{Attempts: 1, Breaker: p.Breaker}, failWith(errRefused)); p.Breaker.Open() {
		return neutral
	}
	return answered
}

func TestWhatTheBreakerCounts(t *testing.T) {
	conflict := errors.New("conflict")
	onConflict := retry.Policy{Retryable: func(err error) bool { return same(err, conflict) }}
	status := func(code int) error { return &retry.StatusError{Status: code} }
	tests := []struct {
		name   string
		policy retry.Policy
		err    error
		want   string
	}{
		{"no error", retry.Policy{}, nil, answered},
		{"no error, with a timeout", retry.Policy{AttemptTimeout: time.Hour}, nil, answered},
		{"an answer", retry.Policy{}, errNotFound, answered},
		{"a Permanent answer", retry.Policy{}, retry.Permanent(errNotFound), answered},
		{"404", retry.Policy{}, status(404), answered},
		{"500", retry.Policy{}, wrap(status(500)), answered},
		{"a cancellation", retry.Policy{}, wrap(context.Canceled), neutral},
		{"503", retry.Policy{}, status(503), answered},
		{"a transient cause", retry.Policy{}, errReset, failure},
		{"a transient cause under Permanent", retry.Policy{}, retry.Permanent(errReset), failure},
		{"a transient cause under *Error", retry.Policy{}, &retry.Error{Reason: retry.ErrExhausted, Last: errReset}, failure},
		{"a transient cause that Retryable refuses", onConflict, errReset, failure},
		{"Transient", retry.Policy{}, retry.Transient(io.EOF), failure},
		{"Transient under Permanent", retry.Policy{}, retry.Permanent(wrap(retry.Transient(io.EOF))), failure},
		{"a Retryable cause", onConflict, conflict, failure},
		{"a Retryable cause under two marks", onConflict, wrap(retry.Permanent(&retry.Error{Reason: retry.ErrBudget, Last: conflict})), failure},
		{"no cause for Retryable to see", retry.Policy{Retryable: always}, &retry.Error{Reason: context.Canceled}, neutral},
		{"Unhealthy accepts", retry.Policy{Unhealthy: always}, errNotFound, failure},
		{"Unhealthy accepts a 500", retry.Policy{Unhealthy: always}, status(500), failure},
		{"Unhealthy refuses", retry.Policy{Unhealthy: never}, status(429), answered},
		{"Unhealthy refuses a 503", retry.Policy{Unhealthy: never}, status(503), answered},
		{"Unhealthy is not asked about success", retry.Policy{Unhealthy: always}, nil, answered},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := countsAs(t, tt.policy, func(p retry.Policy) { _ = retry.Do(t.Context(), p, play(tt.err).op) })
				if got != tt.want {
					t.Errorf("it counts as %s, want %s", got, tt.want)
				}
			})
		})
	}
}

func TestBreakerCountsTimeButNotCancellation(t *testing.T) {
	for _, tt := range []struct {
		name             string
		policy           retry.Policy
		deadline, cancel time.Duration
		err              error
		want             string
	}{
		{"the caller's deadline", retry.Policy{}, sec, time.Hour, errNotFound, failure},
		{"AttemptTimeout", retry.Policy{AttemptTimeout: sec, Retryable: never}, time.Hour, time.Hour, errNotFound, failure},
		{"a timeout that Unhealthy refuses", retry.Policy{Unhealthy: never}, sec, time.Hour, errNotFound, neutral},
		{"a cancellation that shows as a reset", retry.Policy{}, time.Hour, sec, errReset, neutral},
		{"a cancellation, whatever Unhealthy says", retry.Policy{Unhealthy: always}, time.Hour, sec, context.Canceled, neutral},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := countsAs(t, tt.policy, func(p retry.Policy) {
					ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
					defer cancel()
					time.AfterFunc(tt.cancel, cancel)
					_ = retry.Do(ctx, p, hang(tt.err))
				})
				if got != tt.want {
					t.Errorf("it counts as %s, want %s", got, tt.want)
				}
			})
		})
	}
}

func TestWhatTheBreakerCountsOfHTTP(t *testing.T) {
	for _, tt := range []struct {
		name, method string
		unhealthy    func(error) bool
		reply        reply
		want         string
	}{
		{"404", "GET", always, reply{status: 404}, answered},
		{"503", "GET", nil, unavailable, answered},
		{"500 that Unhealthy accepts", "GET", always, reply{status: 500}, failure},
		{"429 that Unhealthy accepts", "POST", always, reply{status: 429}, failure},
		{"a drop that cannot be resent", "POST", nil, reply{err: io.EOF}, failure},
		{"an error that is no answer", "GET", nil, reply{err: errors.New("bad certificate")}, neutral},
		{"a dead proxy", "GET", nil, reply{err: &net.OpError{Op: "proxyconnect", Err: errRefused}}, neutral},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := countsAs(t, retry.Policy{Unhealthy: tt.unhealthy}, func(p retry.Policy) {
					s := newStub(tt.reply)
					resp, _ := (&retry.Transport{Base: s, Policy: p}).RoundTrip(s.request(t.Context(), tt.method))
					s.finish(t, resp)
				})
				if got != tt.want {
					t.Errorf("it counts as %s, want %s", got, tt.want)
				}
			})
		})
	}
}

// http.Client enforces its Timeout with a cancellation as well as a deadline.
func TestClientTimeoutCountsAsAFailure(t *testing.T) {
	overPipes(t, func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) }, func(t *testing.T, tr *retry.Transport) {
		got := countsAs(t, retry.Policy{}, func(p retry.Policy) {
			tr.Policy = p
			_, _ = (&http.Client{Transport: tr, Timeout: sec}).Do(newRequest(t.Context(), "GET", nil))
		})
		if got != failure {
			t.Errorf("it counts as %s, want %s", got, failure)
		}
	})
}
