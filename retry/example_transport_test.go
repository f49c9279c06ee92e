package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prumo/prumo/retry"
)

// Build one client, and share it.
func ExampleNewTransport() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()

	client := &http.Client{Transport: retry.NewTransport(nil)}
	defer client.CloseIdleConnections()

	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second) // for attempts, waits and the body
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("order p1"))
	if err != nil {
		fmt.Println(err)
		return
	}
	req.Header.Set("Idempotency-Key", `"p1"`) // without it, the POST is sent once

	resp, err := client.Do(req)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	if err := retry.CheckResponse(resp); err != nil {
		fmt.Println(err)
		return
	}
	body, err := io.ReadAll(resp.Body)
	fmt.Printf("%s after %d requests, error: %v\n", body, requests.Load(), err)
	// Output:
	// order p1 after 2 requests, error: <nil>
}

// An expensive route gets one attempt. OnAttempt sees every attempt.
func ExampleTransport_policyFor() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()

	transport := retry.NewTransport(nil)
	transport.PolicyFor = func(req *http.Request, p retry.Policy) retry.Policy {
		if strings.HasPrefix(req.URL.Path, "/reports/") {
			p.Attempts = 1
		}
		return p
	}
	transport.Policy.OnAttempt = func(_ context.Context, a retry.Attempt) {
		fmt.Println(a.Method, "attempt", a.Number, "status", a.Status)
	}
	defer transport.CloseIdleConnections()

	for _, path := range []string{"/reports/1", "/stock"} {
		fmt.Println(path)
		if resp, err := (&http.Client{Transport: transport}).Get(server.URL + path); err == nil {
			resp.Body.Close()
		}
	}
	// Output:
	// /reports/1
	// GET attempt 1 status 503
	// /stock
	// GET attempt 1 status 503
	// GET attempt 2 status 503
	// GET attempt 3 status 503
	// GET attempt 4 status 503
}

// The first request hangs, and its hedge answers.
func ExampleTransport_hedging() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			<-r.Context().Done()
		}
	}))
	defer server.Close()

	transport := retry.NewTransport(nil)
	transport.HedgeAfter = 50 * time.Millisecond // about the 95th percentile of the latency
	defer transport.CloseIdleConnections()

	resp, err := (&http.Client{Transport: transport}).Get(server.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", requests.Load(), "requests")
	// Output:
	// 200 OK after 2 requests
}

// Each host gets a Budget and no Breaker. All lists them, for metrics.
func ExampleNewHosts() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()

	transport := retry.NewTransport(nil)
	transport.Hosts = retry.NewHosts(func(string) (*retry.Budget, *retry.Breaker) {
		return retry.NewBudget(0.1, 500), nil
	})
	defer transport.CloseIdleConnections()

	if resp, err := (&http.Client{Transport: transport}).Get(server.URL); err == nil {
		resp.Body.Close()
	}
	for state := range transport.Hosts.All() {
		fmt.Println(state.Host == server.URL, state.Budget.Tokens())
	}
	// Output:
	// true 500
}

// The server charges, and its answer is lost. Nothing sends the POST again.
func ExampleTransport_outcomeUnknown() {
	var charges atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		charges.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	client := &http.Client{Transport: retry.NewTransport(nil)}

	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("charge 10"))
	if errors.Is(err, retry.ErrOutcomeUnknown) {
		fmt.Println("ask the server whether it charged")
	} else if err == nil {
		resp.Body.Close()
	}
	fmt.Println("charges:", charges.Load())
	// Output:
	// ask the server whether it charged
	// charges: 1
}

// Once the API has refused every call for a while, the Breaker stays open for its
// Retry-After.
func ExampleNewOutageBreaker_rateLimit() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()

	transport := retry.NewTransport(nil)
	transport.Policy.Unhealthy = retry.IsTransient // a 429 or a 503 counts as a failure too
	defer transport.CloseIdleConnections()

	for client := (&http.Client{Transport: transport}); ; time.Sleep(50 * time.Millisecond) {
		resp, err := client.Get(server.URL)
		if e, ok := errors.AsType[*retry.Error](err); ok {
			fmt.Println(e.Reason, "for", e.RetryAfter().Round(time.Minute))
			return
		} else if err == nil {
			resp.Body.Close()
		}
	}
	// Output:
	// circuit breaker is open for 10m0s
}
