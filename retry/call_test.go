package retry_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/retry"
)

func TestTimeoutHeader(t *testing.T) {
	for _, tt := range []struct {
		name              string
		deadline, timeout time.Duration
		own               string
		want              []string // in two attempts, 300ms apart
	}{
		{name: "the deadline", deadline: sec, want: []string{"1000", "700"}},
		{name: "AttemptTimeout", timeout: 2 * sec, want: []string{"2000", "2000"}},
		{name: "the sooner of the two", deadline: sec, timeout: 800 * ms, want: []string{"800", "700"}},
		{name: "rounded down, but not to zero", deadline: 300*ms + ms/2, want: []string{"300", "1"}},
		{name: "neither", want: nil},
		{name: "the caller's own", deadline: sec, own: "42", want: []string{"42", "42"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []string
				tr := &retry.Transport{
					TimeoutHeader: "x-time-left",
					Policy:        retry.Policy{Attempts: 2, AttemptTimeout: tt.timeout, BaseWait: 300 * ms, Jitter: jitter(1)},
					Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
						if got = append(got, req.Header.Values("X-Time-Left")...); req.Header.Get("Accept") == "" {
							t.Error("another header was lost")
						}
						return response(http.StatusServiceUnavailable), nil
					}),
				}
				ctx := t.Context()
				if tt.deadline > 0 {
					var cancel func()
					ctx, cancel = context.WithTimeout(ctx, tt.deadline)
					defer cancel()
				}
				req := newRequest(ctx, "GET", nil)
				if req.Header.Set("Accept", "text/plain"); tt.own != "" {
					req.Header.Set("X-Time-Left", tt.own)
				}
				if _, _ = fetch(tr, req); !slices.Equal(got, tt.want) || req.Header.Get("X-Time-Left") != tt.own {
					t.Errorf("sent %q and left the caller with %v, want %q and no change", got, req.Header, tt.want)
				}
			})
		})
	}
}

func TestTimeoutHeaderIsNotAddedBesideOneInAnotherCase(t *testing.T) {
	tr := retry.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if len(req.Header) != 1 {
			t.Errorf("sent %v, want only the caller's header", req.Header)
		}
		return alwaysOK(req)
	}))
	tr.Policy.AttemptTimeout = time.Minute
	req := newRequest(t.Context(), "GET", nil)
	req.Header["x-request-timeout-ms"] = []string{"42"}
	_, _ = fetch(tr, req)
}
