package retry_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/prumo/prumo/retry"
)

// With Sleep and Jitter replaced, a test sees each wait without sleeping.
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

// A transient error gets four attempts. Any other error gets one, and is returned
// unchanged.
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

// Do gives up at once if the deadline would pass during the next wait.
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

// A commit whose connection broke may have succeeded, so it must not be retried.
func ExampleOutcomeUnknown() {
	prepare := func(context.Context) error { fmt.Println("prepare"); return nil }
	commit := func(context.Context) error { fmt.Println("commit"); return syscall.ECONNRESET }

	err := retry.Do(context.Background(), retry.Policy{}, func(ctx context.Context) error {
		if err := prepare(ctx); err != nil {
			return err
		}
		return retry.OutcomeUnknown(commit(ctx))
	})
	fmt.Println(err)
	// Output:
	// prepare
	// commit
	// outcome unknown: connection reset by peer
}

// A wait above MaxWait ends the loop, and is passed on to the caller.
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

// Share one Policy among all the callers of a dependency.
func ExampleNewOutageBreaker() {
	policy := retry.Policy{
		Budget:  retry.NewBudget(0.1, 100),
		Breaker: retry.NewOutageBreaker(time.Second),
	}
	policy.Attempts = 1 // to keep the example short
	policy.OnBreaker = func(_ context.Context, e retry.BreakerEvent) { fmt.Println("open:", e.Open) }

	callUntil := func(open bool, result error) {
		for policy.Breaker.Open() != open {
			_ = retry.Do(context.Background(), policy, func(context.Context) error { return result })
			time.Sleep(10 * time.Millisecond)
		}
	}
	callUntil(true, syscall.ECONNREFUSED) // takes a second
	callUntil(false, nil)                 // the first probe closes it
	// Output:
	// open: true
	// open: false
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
