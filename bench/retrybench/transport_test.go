package retrybench

import (
	"context"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/prumo/prumo/retry"
)

// stub answers 200 without allocating, so that every allocation counted is the
// retrying transport's own.
type stub struct {
	resp http.Response
	body io.ReadCloser
}

func newStub() *stub { return &stub{body: io.NopCloser(strings.NewReader(""))} }

func (s *stub) RoundTrip(req *http.Request) (*http.Response, error) {
	s.resp = http.Response{StatusCode: http.StatusOK, Body: s.body, Request: req}
	return &s.resp, nil
}

// BenchmarkTransport sends a request that has a deadline, so that neither
// library runs a timer.
func BenchmarkTransport(b *testing.B) {
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	b.Run("lib=prumo", func(b *testing.B) { roundTrips(ctx, b, prumo(0)) })
	b.Run("lib=retryablehttp", func(b *testing.B) { roundTrips(ctx, b, retryable(0)) })
}

// BenchmarkTransportAttemptTimeout has each library limit every attempt.
func BenchmarkTransportAttemptTimeout(b *testing.B) {
	b.Run("lib=prumo", func(b *testing.B) { roundTrips(b.Context(), b, prumo(time.Minute)) })
	b.Run("lib=retryablehttp", func(b *testing.B) { roundTrips(b.Context(), b, retryable(time.Minute)) })
}

// BenchmarkTransportNoDeadline leaves both at their defaults: retry.Transport
// runs its fallback timer, and the peer would wait forever.
func BenchmarkTransportNoDeadline(b *testing.B) {
	b.Run("lib=prumo", func(b *testing.B) { roundTrips(b.Context(), b, prumo(0)) })
	b.Run("lib=retryablehttp", func(b *testing.B) { roundTrips(b.Context(), b, retryable(0)) })
}

// BenchmarkNewTransport compares the recommended client with failsafe-go's retry
// and budget. NewTransport does more: it also keeps a breaker for each host, and
// sends the timeout header.
func BenchmarkNewTransport(b *testing.B) {
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	b.Run("lib=prumo", func(b *testing.B) { roundTrips(ctx, b, retry.NewTransport(newStub())) })
	b.Run("lib=prumo_no_header", func(b *testing.B) { // the header needs a copy of the request
		t := retry.NewTransport(newStub())
		t.TimeoutHeader = "-"
		roundTrips(ctx, b, t)
	})
	b.Run("lib=header_by_hand", func(b *testing.B) { roundTrips(ctx, b, headerByHand{newStub()}) })
	b.Run("lib=failsafe", func(b *testing.B) { roundTrips(ctx, b, failsafeWithBudget()) })
}

// headerByHand only adds the timeout header, to a copy of the request. It shows
// what that costs with no library.
type headerByHand struct{ base http.RoundTripper }

func (h headerByHand) RoundTrip(req *http.Request) (*http.Response, error) {
	deadline, _ := req.Context().Deadline()
	out := *req
	out.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(out.Header, req.Header)
	out.Header["X-Request-Timeout-Ms"] = []string{strconv.FormatInt(time.Until(deadline).Milliseconds(), 10)}
	return h.base.RoundTrip(&out)
}

// BenchmarkNewTransportNoDeadline is the same for a request with no deadline, so
// only prumo runs a timer.
func BenchmarkNewTransportNoDeadline(b *testing.B) {
	b.Run("lib=prumo", func(b *testing.B) { roundTrips(b.Context(), b, retry.NewTransport(newStub())) })
	b.Run("lib=timeout_by_hand", func(b *testing.B) { roundTrips(b.Context(), b, timeoutByHand{newStub()}) })
	b.Run("lib=failsafe", func(b *testing.B) { roundTrips(b.Context(), b, failsafeWithBudget()) })
}

// timeoutByHand only gives the request a timeout. It shows what that costs with no
// library.
type timeoutByHand struct{ base http.RoundTripper }

func (t timeoutByHand) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), 30*time.Second)
	defer cancel()
	return t.base.RoundTrip(req.WithContext(ctx))
}

func failsafeWithBudget() http.RoundTripper {
	policy := failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(attempts).WithBudget(budget.New()).Build()
	return failsafehttp.NewRoundTripper(newStub(), policy)
}

func prumo(attemptTimeout time.Duration) http.RoundTripper {
	return &retry.Transport{Base: newStub(), Policy: retry.Policy{Attempts: attempts, AttemptTimeout: attemptTimeout}}
}

func retryable(attemptTimeout time.Duration) http.RoundTripper {
	c := retryablehttp.NewClient()
	c.HTTPClient = &http.Client{Transport: newStub(), Timeout: attemptTimeout}
	c.RetryMax = attempts - 1
	c.Logger = nil // the default writes a line for every request
	return &retryablehttp.RoundTripper{Client: c}
}

func roundTrips(ctx context.Context, b *testing.B, rt http.RoundTripper) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://stub.invalid/", nil)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		resp, err := rt.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusOK {
			b.Fatalf("RoundTrip() = %v, %v, want a 200", resp, err)
		}
		resp.Body.Close()
	}
}
