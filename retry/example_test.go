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
	"syscall"
	"time"

	"github.com/prumo/prumo/retry"
)

// With Sleep and Jitter replaced, a test sees each wait without taking it.
func ExampleRetry() {
	policy := retry.Policy{
		Jitter: func() float64 { return 1 },
		Sleep: func(_ context.Context, d time.Duration) error {
			fmt.Println("wait", d)
			return nil
		},
	}

	calls := 0
	answer, err := retry.Retry(context.Background(), policy, func(context.Context) (string, error) {
		if calls++; calls <= 2 {
			return "", syscall.ECONNREFUSED
		}
		return "ok", nil
	})
	fmt.Println(answer, err)
	// Output:
	// wait 500ms
	// wait 1s
	// ok <nil>
}

// A transient error gets four attempts. Any other gets one, and comes back as
// it was.
func ExampleDo() {
	policy := retry.Policy{BaseWait: time.Millisecond}
	for _, failure := range []error{syscall.ECONNREFUSED, errors.New("no such order")} {
		err := retry.Do(context.Background(), policy, func(context.Context) error { return failure })
		fmt.Println(err)
	}
	// Output:
	// retry: gave up after 4 attempts (retries exhausted): connection refused
	// no such order
}

// A wait that cannot end before the deadline is not begun.
func ExampleDo_deadline() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	policy := retry.Policy{BaseWait: 30 * time.Second}
	err := retry.Do(ctx, policy, func(context.Context) error { return syscall.ECONNRESET })

	fmt.Println("deadline:", errors.Is(err, context.DeadlineExceeded))
	fmt.Println("reset:", errors.Is(err, syscall.ECONNRESET))
	fmt.Println("time left to answer:", ctx.Err() == nil)
	// Output:
	// deadline: true
	// reset: true
	// time left to answer: true
}

// Only the innermost of several loops retries.
func ExampleDo_nested() {
	policy := retry.Policy{BaseWait: time.Millisecond}
	calls := 0
	query := func(context.Context) error { calls++; return syscall.ECONNREFUSED }
	store := func(ctx context.Context) error { return retry.Do(ctx, policy, query) }
	service := func(ctx context.Context) error { return retry.Do(ctx, policy, store) }

	err := retry.Do(context.Background(), policy, service)
	fmt.Println(calls, "calls:", err)
	// Output:
	// 4 calls: retry: gave up after 4 attempts (retries exhausted): connection refused
}

// A commit that broke off may have happened, so it must not be tried again.
func ExamplePermanent() {
	prepare := func(context.Context) error { fmt.Println("prepare"); return nil }
	commit := func(context.Context) error { fmt.Println("commit"); return syscall.ECONNRESET }

	err := retry.Do(context.Background(), retry.Policy{}, func(ctx context.Context) error {
		if err := prepare(ctx); err != nil {
			return err
		}
		return retry.Permanent(commit(ctx))
	})
	fmt.Println(err)
	// Output:
	// prepare
	// commit
	// connection reset by peer
}

// A hint too long to wait for ends the loop, and is passed on to its caller.
func ExampleAfter() {
	err := retry.Do(context.Background(), retry.Policy{}, func(context.Context) error {
		return retry.After(errors.New("quota used up"), time.Hour)
	})
	fmt.Println(err)
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		fmt.Println("come back in", gaveUp.RetryAfter())
	}
	// Output:
	// retry: gave up after 1 attempt (retries exhausted: asked to wait 1h0m0s, over MaxWait): quota used up
	// come back in 1h0m0s
}

// In an outage, retries add only the burst to the load.
func ExampleBudget() {
	policy := retry.Policy{Budget: retry.NewBudget(0.1, 20), BaseWait: time.Microsecond}

	attempts := 0
	for range 1000 {
		_ = retry.Do(context.Background(), policy, func(context.Context) error {
			attempts++
			return syscall.ECONNREFUSED
		})
	}
	fmt.Println("1000 calls made", attempts, "attempts")
	// Output:
	// 1000 calls made 1020 attempts
}

func ExampleBreaker() {
	policy := retry.Policy{Breaker: retry.NewBreaker(5, time.Minute), BaseWait: time.Millisecond}

	for range 3 {
		fmt.Println(retry.Do(context.Background(), policy, func(context.Context) error { return syscall.ECONNREFUSED }))
	}
	// Output:
	// retry: gave up after 4 attempts (retries exhausted): connection refused
	// retry: gave up after 1 attempt (circuit breaker is open): connection refused
	// retry: gave up before the first attempt (circuit breaker is open)
}

// A client for one dependency, to be built once and shared.
func ExampleTransport() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()

	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = 32 // the default of 2 is too few for a busy service
	client := &http.Client{
		Timeout: 15 * time.Second, // for everything: attempts, waits and the body
		Transport: &retry.Transport{
			Base: base,
			Policy: retry.Policy{
				Attempts:       3,
				AttemptTimeout: 4 * time.Second,
				BaseWait:       100 * time.Millisecond,
				Budget:         retry.NewBudget(0.1, 20),
				Breaker:        retry.NewBreaker(10, 5*time.Second),
				OnRetry: func(_ context.Context, e retry.Event) {
					fmt.Printf("attempt %d: %v\n", e.Attempt, e.Err)
				},
			},
		},
	}
	defer client.CloseIdleConnections()

	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, server.URL, strings.NewReader("order p1"))
	if err != nil {
		fmt.Println(err)
		return
	}
	req.Header.Set("Idempotency-Key", "p1") // without it, the POST is sent once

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
	fmt.Printf("%s %v\n", body, err)
	// Output:
	// attempt 1: HTTP 503 Service Unavailable
	// order p1 <nil>
}

func ExampleCheckResponse() {
	for _, status := range []int{http.StatusCreated, http.StatusNotFound, http.StatusTooManyRequests} {
		err := retry.CheckResponse(&http.Response{StatusCode: status})
		fmt.Printf("%v, transient: %v\n", err, retry.IsTransient(err))
	}
	// Output:
	// <nil>, transient: false
	// HTTP 404 Not Found, transient: false
	// HTTP 429 Too Many Requests, transient: true
}
