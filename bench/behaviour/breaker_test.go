//go:build peers

package behaviour

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/prumo/prumo/retry"
)

const (
	breakerFailures = 5
	cooldown        = time.Minute
)

func prumoBreaker() loop {
	return prumoRetrier(retry.Policy{Attempts: 1, Breaker: retry.NewOutageBreaker(time.Second)})()
}

func sonyBreaker(s gobreaker.Settings) retrier {
	s.Timeout = cooldown
	if s.ReadyToTrip == nil {
		s.ReadyToTrip = func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= breakerFailures }
	}
	return func() loop {
		b := gobreaker.NewCircuitBreaker[any](s)
		return func(ctx context.Context, op operation) error {
			_, err := b.Execute(func() (any, error) { return nil, op(ctx) })
			return err
		}
	}
}

// failsafeBreaker sends one probe at a time, as the others do.
func failsafeBreaker() circuitbreaker.Builder[any] {
	return circuitbreaker.NewBuilder[any]().WithFailureThreshold(breakerFailures).WithSuccessThreshold(1).WithDelay(cooldown)
}

func built(b circuitbreaker.Builder[any]) retrier {
	return func() loop { return failsafeRetrier(b.Build())() }
}

func TestBreakers(t *testing.T) {
	type options = []option[retrier]
	failsafeHandlingOutages := built(failsafeBreaker().HandleErrors(errRefused))
	byFailureRate := options{
		{"gobreaker", "a ratio in `ReadyToTrip`", sonyBreaker(gobreaker.Settings{ReadyToTrip: func(c gobreaker.Counts) bool {
			return c.Requests >= 10 && 2*c.TotalFailures >= c.Requests
		}})},
		{"failsafe-go", "`WithFailureRateThreshold`", built(failsafeBreaker().WithFailureRateThreshold(0.5, 10, time.Minute))},
	}
	checkTable(t, "breakers", []column[retrier]{
		{"prumo", prumoBreaker},
		{"gobreaker", sonyBreaker(gobreaker.Settings{})},
		{"failsafe-go", built(failsafeBreaker())},
	}, simulated([]row[retrier]{
		{"Ten connections are refused, in two seconds", answering(errDown), nil},
		{"Ten callers cancel their own calls", callersCancel, options{
			{"gobreaker", "`IsExcluded`", sonyBreaker(gobreaker.Settings{IsExcluded: func(err error) bool { return errors.Is(err, context.Canceled) }})},
			{"failsafe-go", "`HandleErrors`", failsafeHandlingOutages},
		}},
		{`Ten answers of "no such order"`, answering(errInvalid), options{
			{"gobreaker", "`IsSuccessful`", sonyBreaker(gobreaker.Settings{IsSuccessful: func(err error) bool { return err == nil || errors.Is(err, errInvalid) }})},
			{"failsafe-go", "`HandleErrors`", failsafeHandlingOutages},
		}},
		{"A probe hangs, and the dependency is well again: ten cooldowns later", probeHangs, nil},
		{"At 200 calls a second, the dependency is gone for 100ms", shortOutage, byFailureRate},
		{"Three calls in every four fail", answering(nil, errDown, errDown, errDown), byFailureRate},
	}))
}

// state tells an open breaker by whether it holds back a call.
func state(t *testing.T, do loop) string {
	return either(attemptsMade(t.Context(), do, nil) == 0, "open", "closed")
}

// answering gives the answers in turn, ten times over, five a second.
func answering(answers ...error) func(*testing.T, retrier) string {
	return func(t *testing.T, r retrier) string {
		do := r()
		for range 10 {
			for _, err := range answers {
				time.Sleep(200 * time.Millisecond)
				_ = do(t.Context(), always(err))
			}
		}
		return state(t, do)
	}
}

// shortOutage comes after ten seconds of healthy calls.
func shortOutage(t *testing.T, r retrier) string {
	do := r()
	for _, err := range slices.Concat(make([]error, 2000), slices.Repeat([]error{errDown}, 20)) {
		_ = do(t.Context(), always(err))
		time.Sleep(5 * time.Millisecond)
	}
	return state(t, do)
}

func callersCancel(t *testing.T, r retrier) string {
	do := r()
	for range 10 {
		time.Sleep(200 * time.Millisecond)
		ctx, cancel := context.WithCancel(t.Context())
		_ = do(ctx, func(ctx context.Context) error {
			cancel()
			return ctx.Err()
		})
		cancel()
	}
	return state(t, do)
}

func probeHangs(t *testing.T, r retrier) string {
	do := r()
	for range 10 {
		time.Sleep(200 * time.Millisecond)
		_ = do(t.Context(), always(errDown))
	}
	time.Sleep(cooldown + time.Second)
	probing := make(chan struct{})
	go func() {
		_ = do(t.Context(), func(ctx context.Context) error {
			close(probing)
			<-ctx.Done()
			return ctx.Err()
		})
	}()
	<-probing
	time.Sleep(10 * cooldown)
	return either(attemptsMade(t.Context(), do, nil) == 0, "still refuses calls", "lets calls through")
}
