package retry_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/retry"
)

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
