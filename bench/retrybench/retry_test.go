package retrybench

import (
	"context"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"
	"github.com/sony/gobreaker/v2"

	"github.com/prumo/prumo/retry"
)

const (
	attempts = 4
	baseWait = 500 * time.Millisecond
	maxWait  = 30 * time.Second
	answer   = 42
)

// The operation, in both shapes that libraries ask for, so that none pays for
// an adapter.
func op(context.Context) (int, error) { return answer, nil }
func bareOp() (int, error)            { return answer, nil }

func BenchmarkRetry(b *testing.B) {
	b.Run("lib=prumo", func(b *testing.B) {
		ctx := b.Context()
		p := retry.Policy{Attempts: attempts, BaseWait: baseWait, MaxWait: maxWait}
		serial(b, func() (int, error) { return retry.Retry(ctx, p, op) })
	})
	b.Run("lib=sethvargo", func(b *testing.B) {
		ctx := b.Context()
		p := sethvargo.WithMaxRetries(attempts-1, sethvargo.WithCappedDuration(maxWait, sethvargo.NewExponential(baseWait)))
		serial(b, func() (int, error) { return sethvargo.DoValue(ctx, p, op) })
	})
	b.Run("lib=cenkalti", func(b *testing.B) {
		ctx := b.Context()
		// A BackOff can be reused only by one goroutine, as it is here.
		p := backoff.NewExponentialBackOff()
		p.InitialInterval, p.MaxInterval = baseWait, maxWait
		opts := []backoff.RetryOption{backoff.WithBackOff(p), backoff.WithMaxTries(attempts)}
		serial(b, func() (int, error) { return backoff.Retry(ctx, bareOp, opts...) })
	})
	b.Run("lib=avast", func(b *testing.B) {
		r := avast.NewWithData[int](avast.Context(b.Context()), avast.Attempts(attempts), avast.Delay(baseWait), avast.MaxDelay(maxWait))
		serial(b, func() (int, error) { return r.Do(bareOp) })
	})
	b.Run("lib=failsafe", func(b *testing.B) {
		p := retrypolicy.NewBuilder[int]().WithMaxAttempts(attempts).WithBackoff(baseWait, maxWait).Build()
		e := failsafe.With(p).WithContext(b.Context())
		serial(b, func() (int, error) { return e.Get(bareOp) })
	})
	// The floor: the harness and the operation, with no library at all.
	b.Run("lib=none", func(b *testing.B) { serial(b, bareOp) })
}

func BenchmarkBreaker(b *testing.B)         { benchmarkBreaker(b, serial) }
func BenchmarkBreakerParallel(b *testing.B) { benchmarkBreaker(b, parallel) }

// benchmarkBreaker sets a retry loop with a budget and a breaker against a
// breaker alone.
func benchmarkBreaker(b *testing.B, run func(*testing.B, func() (int, error))) {
	const failures, cooldown = 5, 10 * time.Second
	b.Run("lib=prumo", func(b *testing.B) {
		ctx := b.Context()
		p := retry.Policy{Attempts: attempts, Budget: retry.NewBudget(0.1, 20), Breaker: retry.NewOutageBreaker(time.Second)}
		run(b, func() (int, error) { return retry.Retry(ctx, p, op) })
	})
	b.Run("lib=gobreaker", func(b *testing.B) {
		cb := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{
			Timeout:     cooldown,
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failures },
		})
		run(b, func() (int, error) { return cb.Execute(bareOp) })
	})
}

func serial(b *testing.B, call func() (int, error)) {
	b.ReportAllocs()
	for b.Loop() {
		if got, err := call(); got != answer || err != nil {
			b.Fatalf("call() = %v, %v, want %v, nil", got, err, answer)
		}
	}
}

func parallel(b *testing.B, call func() (int, error)) {
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if got, err := call(); got != answer || err != nil {
				b.Errorf("call() = %v, %v, want %v, nil", got, err, answer)
				return
			}
		}
	})
}
