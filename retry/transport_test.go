package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/retry"
)

var unavailable = reply{status: 503}

func TestTransportResendsOnlyWhatIsSafe(t *testing.T) {
	key := func(values ...string) func(*http.Request) {
		return func(req *http.Request) { req.Header["Idempotency-Key"] = values }
	}
	noGetBody := func(req *http.Request) { req.GetBody = nil }
	tests := []struct {
		name, method string
		change       func(*http.Request)
		reply        reply
		sends        int
	}{
		{"", "", nil, unavailable, 4},
		{"", "GET", nil, unavailable, 4},
		{"", "HEAD", nil, unavailable, 4},
		{"", "OPTIONS", nil, unavailable, 4},
		{"", "TRACE", nil, unavailable, 4},
		{"", "PUT", nil, unavailable, 4},
		{"", "DELETE", nil, unavailable, 4},
		{"", "POST", nil, unavailable, 1},
		{"", "PATCH", nil, unavailable, 1},
		{"", "CONNECT", nil, unavailable, 1},
		{"", "get", nil, unavailable, 1},
		{"told to come back", "POST", nil, reply{status: 429, retryAfter: "1"}, 1},
		{"with a key", "POST", key("k1"), unavailable, 4},
		{"with a key", "PATCH", key("k1"), reply{err: errReset}, 4},
		{"with a blank key", "POST", key(" "), unavailable, 1},
		{"with a key that is not sent", "POST", key(), unavailable, 1},
		{"never dialed", "POST", nil, reply{err: wrap(errRefused)}, 4},
		{"never got to the proxy", "POST", nil, reply{err: &net.OpError{Op: "proxyconnect", Err: errReset}}, 4},
		{"to an unknown host", "POST", nil, reply{err: &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}}, 1},
		{"reset", "POST", nil, reply{err: errReset}, 1},
		{"dropped", "POST", nil, reply{err: io.EOF}, 1},
		{"marked Transient", "POST", nil, reply{err: retry.Transient(errReset)}, 1},
		{"dropped", "GET", nil, reply{err: io.EOF}, 4},
		{"marked Permanent", "GET", nil, reply{err: retry.Permanent(io.EOF)}, 1},
		{"failing otherwise", "GET", nil, reply{err: errNotFound}, 1},
		{"without GetBody", "PUT", noGetBody, unavailable, 1},
		{"without GetBody", "POST", noGetBody, reply{err: errRefused}, 1},
	}
	for _, tt := range tests {
		t.Run(tt.method+" "+tt.name, func(t *testing.T) {
			s := newStub(tt.reply)
			req := s.request(t.Context(), tt.method)
			if tt.change != nil {
				tt.change(req)
			}
			before, giveUps := *req, 0
			p := retry.Policy{Sleep: noSleep, OnGiveUp: func(context.Context, *retry.Error) { giveUps++ }}

			resp, err := (&retry.Transport{Base: s, Policy: p}).RoundTrip(req)
			switch {
			case tt.reply.err == nil:
				if err != nil || resp.StatusCode != tt.reply.status {
					t.Fatalf("RoundTrip() = %v, %v, want the last response", resp, err)
				}
			case tt.sends == 1:
				if !errors.Is(err, tt.reply.err) {
					t.Errorf("error = %#v, want %v", err, tt.reply.err)
				}
			default:
				if e := gaveUp(t, err, tt.sends, retry.ErrExhausted, tt.reply.err); strings.Contains(e.Error(), "hunter2") {
					t.Errorf("error %q holds the URL", err)
				}
			}
			if diff := cmp.Diff(slices.Repeat([]string{"abc"}, tt.sends), s.sent); diff != "" {
				t.Errorf("bodies sent (-want +got):\n%s", diff)
			}
			if want := min(tt.sends-1, 1); giveUps != want {
				t.Errorf("OnGiveUp ran %d times, want %d", giveUps, want)
			}
			if req.Body != before.Body || req.Context() != before.Context() {
				t.Error("the caller's request was changed")
			}
			s.finish(t, resp)
		})
	}
}

func TestTransportResendsARequestWithNoBodyAsItIs(t *testing.T) {
	for _, empty := range []io.ReadCloser{nil, http.NoBody} {
		t.Run(fmt.Sprintf("%T", empty), func(t *testing.T) {
			req, sends := newRequest(t.Context(), "PUT", nil), 0
			req.Body = empty
			base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if sends++; req.Body != empty {
					t.Errorf("Body = %#v, want %#v", req.Body, empty)
				}
				return &http.Response{StatusCode: http.StatusServiceUnavailable}, nil // stubs often leave Body nil
			})
			if _, err := (&retry.Transport{Base: base, Policy: retry.Policy{Sleep: noSleep}}).RoundTrip(req); err != nil || sends != 4 {
				t.Errorf("RoundTrip() = %v after %d sends, want nil after 4", err, sends)
			}
		})
	}
}

func TestTransportStatuses(t *testing.T) {
	for _, tt := range []struct {
		name      string
		statuses  []int
		retryable func(error) bool
		want      []int
	}{
		{"default", nil, nil, []int{408, 429, 502, 503, 504}},
		{"empty", []int{}, nil, nil},
		{"custom", []int{409, 500}, nil, []int{409, 500}},
		{"IsTransient agrees", []int{409, 500}, retry.IsTransient, []int{409, 500}},
		{"Retryable can veto", nil, never, nil},
		{"Retryable cannot add", []int{429}, always, []int{429}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var got []int
			for status := 100; status < 600; status++ {
				s := newStub(reply{status: status, retryAfter: "1"})
				tr := &retry.Transport{Base: s, Statuses: tt.statuses, Policy: retry.Policy{Sleep: noSleep, Retryable: tt.retryable}}
				resp, _ := tr.RoundTrip(newRequest(t.Context(), "GET", nil))
				if s.finish(t, resp); len(s.sent) > 1 {
					got = append(got, status)
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("statuses retried (-want +got):\n%s", diff)
			}
		})
	}
}

func TestTransportObeysRetryAfter(t *testing.T) {
	for _, tt := range []struct {
		header string
		jitter float64
		waits  []time.Duration
		status int
	}{
		{"3", 0, []time.Duration{3 * sec}, 200},
		{"3", 1, []time.Duration{3600 * ms}, 200},
		{"soon", 1, []time.Duration{70 * ms}, 200},
		{"86400", 1, nil, 429},
		{"99999999999999999999", 1, nil, 429},
	} {
		t.Run(fmt.Sprintf("%s with jitter %v", tt.header, tt.jitter), func(t *testing.T) {
			s := newStub(reply{status: 429, retryAfter: tt.header}, reply{status: 200})
			tr := &retry.Transport{Base: s, Policy: retry.Policy{Jitter: jitter(tt.jitter)}}
			waits := recordWaits(&tr.Policy)
			resp, err := tr.RoundTrip(s.request(t.Context(), "PUT"))
			if err != nil || resp.StatusCode != tt.status || !slices.Equal(*waits, tt.waits) {
				t.Fatalf("RoundTrip() = %v, %v after waits of %v, want %d after %v", resp, err, *waits, tt.status, tt.waits)
			}
			s.finish(t, resp)
		})
	}
}

func TestTransportGivesUp(t *testing.T) {
	type setup struct {
		*retry.Transport
		req    *http.Request
		cancel func()
	}
	brokenGetBody := func(s setup) { s.req.GetBody = func() (io.ReadCloser, error) { return nil, errNotFound } }
	tests := []struct {
		name     string
		arrange  func(setup)
		reply    reply
		sends    int
		reason   error
		response bool // is returned in place of the error
	}{
		{"out of attempts", func(setup) {}, unavailable, 4, retry.ErrExhausted, true},
		{"out of budget", func(s setup) { s.Policy.Budget = retry.NewBudget(0, 1) }, unavailable, 2, retry.ErrBudget, true},
		{"out of time", func(s setup) { s.Policy.BaseWait, s.Policy.MaxWait = forever, forever }, unavailable, 1, context.DeadlineExceeded, true},
		{"GetBody fails after a response", brokenGetBody, unavailable, 1, errNotFound, true},
		{"GetBody fails after an error", brokenGetBody, reply{err: errReset}, 1, errNotFound, false},
		{"cancelled beforehand", func(s setup) { s.cancel() }, unavailable, 0, context.Canceled, false},
		{"cancelled in a wait", func(s setup) { s.Policy.OnRetry = func(context.Context, retry.Event) { s.cancel() } }, unavailable, 1, context.Canceled, false},
		{"the breaker is open", func(s setup) {
			s.Policy.Breaker = retry.NewOutageBreaker(sec)
			for !s.Policy.Breaker.Open() {
				time.Sleep(100 * ms)
				_ = retry.Do(context.Background(), retry.Policy{Attempts: 1, Breaker: s.Policy.Breaker}, failWith(errRefused))
			}
		}, unavailable, 0, retry.ErrOpen, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				var reported error
				s := newStub(tt.reply)
				tr := &retry.Transport{Base: s, Policy: retry.Policy{Sleep: noSleep, OnGiveUp: func(_ context.Context, e *retry.Error) { reported = e }}}
				req := s.request(ctx, "PUT")
				tt.arrange(setup{tr, req, cancel})

				resp, err := tr.RoundTrip(req)
				e := gaveUp(t, reported, tt.sends, tt.reason)
				if (resp != nil) != tt.response || (err != nil) == tt.response || err != nil && !errors.Is(err, reported) || len(s.sent) != tt.sends {
					t.Errorf("RoundTrip() = %v, %v after %d sends, want response = %v after %d", resp, err, len(s.sent), tt.response, tt.sends)
				}
				if status, ok := errors.AsType[*retry.StatusError](e.Last); tt.sends > 0 && tt.reply.err == nil && (!ok || status.Status != 503) {
					t.Errorf("Last = %v, want a *StatusError for 503", e.Last)
				}
				s.finish(t, resp)
			})
		})
	}
}

func TestTransportWithAnInvalidPolicyClosesTheBody(t *testing.T) {
	s := newStub(unavailable)
	resp, err := (&retry.Transport{Base: s, Policy: retry.Policy{Attempts: -1}}).RoundTrip(s.request(t.Context(), "PUT"))
	if !errors.Is(err, retry.ErrInvalidPolicy) || len(s.sent) != 0 {
		t.Errorf("RoundTrip() = %v after %d sends, want ErrInvalidPolicy and none", err, len(s.sent))
	}
	s.finish(t, resp)
}

type idleCloser struct {
	http.RoundTripper
	calls int
}

func (c *idleCloser) CloseIdleConnections() { c.calls++ }

func TestTransportPassesOnCloseIdleConnections(t *testing.T) {
	base := new(idleCloser)
	(&http.Client{Transport: &retry.Transport{Base: base}}).CloseIdleConnections()
	(&retry.Transport{Base: newStub()}).CloseIdleConnections() // has no such method
	if base.calls != 1 {
		t.Errorf("Base got %d calls, want 1", base.calls)
	}
}
