package retry_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/retry"
)

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// anyDuration is spread over every order of magnitude.
func anyDuration(rng *rand.Rand) time.Duration {
	return pick(rng, 0, forever, time.Duration(rng.Int64()>>rng.IntN(63)), time.Duration(rng.Int64N(int64(time.Minute))))
}

// forAnyPolicy runs f many times under each of many random policies. It checks
// every wait and the budget itself, and gives f the most calls it may make.
func forAnyPolicy(t *testing.T, baseWait time.Duration, f func(context.Context, *testing.T, *rand.Rand, retry.Policy, int)) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 0))
				burst, backoff := 1+rng.IntN(30), pick(rng, anyDuration(rng), -anyDuration(rng))
				budget := retry.NewBudget(pick(rng, 0, 0.1, 1.0/3, 7), burst)
				p := retry.Policy{
					Attempts:       pick(rng, 0, 1, 2, 7, 70),
					BaseWait:       anyDuration(rng),
					MaxWait:        anyDuration(rng),
					AttemptTimeout: pick(rng, 0, time.Hour),
					Backoff:        pick(rng, nil, nil, func(int) time.Duration { return backoff }),
					Retryable:      pick(rng, nil, nil, always, never),
					Budget:         pick(rng, nil, budget),
					Breaker:        pick(rng, nil, retry.NewOutageBreaker(300*ms)),
					Jitter:         func() float64 { return pick(rng, rng.Float64(), 0, 1, -1, 2, math.NaN()) },
					Sleep: func(context.Context, time.Duration) error {
						return pick(rng, errShutdown, nil, nil, nil, nil, nil, nil, nil)
					},
				}
				checkBudget := func() {
					if got := budget.Tokens(); got < 0 || got > max(float64(burst), 70) { // ten successes earn 70 at most
						t.Errorf("Tokens() = %v, with a burst of %d", got, burst)
					}
				}
				for range 10 {
					ctx, cancel := context.WithTimeout(t.Context(), pick(rng, 0, 5*sec, 1e6*time.Hour, 1e6*time.Hour))
					p.OnRetry = func(ctx context.Context, e retry.Event) {
						checkWait(ctx, t, p, baseWait, e)
						checkBudget()
						if rng.IntN(20) == 0 {
							cancel()
						}
					}
					f(pick(rng, ctx, context.WithoutCancel(ctx)), t, rng, p, cmp.Or(p.Attempts, 4))
					cancel()
					checkBudget()
					time.Sleep(300 * ms)
				}
			})
		})
	}
}

// checkWait works out the bounds in floating point, which cannot overflow.
func checkWait(ctx context.Context, t *testing.T, p retry.Policy, baseWait time.Duration, e retry.Event) {
	backoff := math.Ldexp(float64(cmp.Or(p.BaseWait, baseWait)), e.Attempt-1)
	if p.Backoff != nil {
		backoff = max(float64(p.Backoff(e.Attempt)), 0)
	}
	limit := cmp.Or(p.MaxWait, 30*sec)
	backoff = min(backoff, float64(limit))

	var hint time.Duration
	var h interface{ RetryAfter() time.Duration }
	if errors.As(e.Err, &h) {
		hint = h.RetryAfter()
	}
	least, most := backoff/2-1, max(backoff, 1.2*float64(hint)+1)
	if deadline, ok := ctx.Deadline(); ok && p.BaseWait == 0 && p.Backoff == nil {
		least = min(least, float64(time.Until(deadline)/2-1))
	}
	if got := float64(e.Wait); got < least || got > most*(1+1e-15) || e.Wait < max(hint, 0) || e.Wait > limit {
		t.Errorf("wait %d = %v, want one to suit a backoff of %v, a hint of %v and a cap of %v", e.Attempt, e.Wait, time.Duration(backoff), hint, limit)
	}
	if deadline, ok := ctx.Deadline(); ok && e.Wait >= time.Until(deadline) {
		t.Errorf("wait %d = %v, with the deadline in %v", e.Attempt, e.Wait, time.Until(deadline))
	}
}

func TestRetryProperties(t *testing.T) {
	forAnyPolicy(t, 500*ms, func(ctx context.Context, t *testing.T, rng *rand.Rand, p retry.Policy, limit int) {
		var last error
		calls := 0
		err := retry.Do(ctx, p, func(context.Context) error {
			calls++
			last = pick[error](rng, errRefused, errReset, retry.Transient(io.EOF), retry.After(io.EOF, anyDuration(rng)))
			if rng.IntN(6) == 0 {
				last = pick(rng, nil, nil, errNotFound, retry.Permanent(errReset))
			}
			return last
		})
		if calls > limit || calls > 0 && !errors.Is(err, last) || calls == 0 && err == nil {
			t.Errorf("Do() = %v after %d calls, want %v after at most %d", err, calls, last, limit)
		}
		if e, ok := errors.AsType[*retry.Error](err); ok && (e.Attempts != calls || e.RetryAfter() < 0) {
			t.Errorf("Attempts, RetryAfter() = %d, %v after %d calls", e.Attempts, e.RetryAfter(), calls)
		}
	})
}

func TestTransportProperties(t *testing.T) {
	forAnyPolicy(t, 70*ms, func(ctx context.Context, t *testing.T, rng *rand.Rand, p retry.Policy, limit int) {
		s := newStub()
		for range 8 {
			s.replies = append(s.replies, pick(rng, unavailable, unavailable, reply{status: 429, retryAfter: fmt.Sprint(rng.IntN(40))},
				reply{status: 200}, reply{status: 500}, reply{err: errRefused}, reply{err: io.EOF}, reply{err: errNotFound}))
		}
		req := s.request(ctx, pick(rng, "PUT", "PUT", "POST"))
		req.GetBody = pick(rng, req.GetBody, req.GetBody, req.GetBody, nil, func() (io.ReadCloser, error) { return nil, errNotFound })

		resp, err := (&retry.Transport{Base: s, Policy: p}).RoundTrip(req)
		if (resp == nil) == (err == nil) || len(s.sent) > limit {
			t.Errorf("RoundTrip() = %v, %v after %d sends, want one of the two after at most %d", resp, err, len(s.sent), limit)
		}
		s.finish(t, resp)
		for i, sent := range s.sent {
			if sent != "abc" {
				t.Errorf("send %d had the body %q, want abc", i+1, sent)
			}
			if req.Method == http.MethodPost && i > 0 && !same(s.replies[min(i, len(s.replies))-1].err, errRefused) {
				t.Errorf("a POST was sent again after %v", s.replies[:i])
			}
			if attempt := s.contexts[i]; attempt.Done() != ctx.Done() && attempt.Err() == nil {
				t.Errorf("the context of send %d was not released", i+1)
			}
		}
	})
}
