package incidents

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/priority"

	"github.com/prumo/prumo/shed"
)

type httpPolicy = failsafe.Policy[*http.Response]

var (
	failsafeBest      = plain("failsafe", "failsafe-go", failsafeClient(nil), queueingLimiter)
	failsafeBreaker   = plain("failsafe-breaker", "With a failure-rate breaker", failsafeClient(rateBreaker), queueingLimiter)
	failsafeThrottler = plain("failsafe-throttler", "With the adaptive throttler", failsafeClient(throttler), queueingLimiter)
)

// failsafeClient gives each host a retry policy and a hedge policy that share a
// budget. guard, if not nil, makes a policy to go inside them.
func failsafeClient(guard func() httpPolicy) func(service) http.RoundTripper {
	return func(svc service) http.RoundTripper {
		build := func() http.RoundTripper {
			shared := budget.NewBuilder().WithMinConcurrency(10).Build() // the default of 3 is too few for a blip
			policies := []httpPolicy{failsafehttp.NewRetryPolicyBuilder().
				WithMaxRetries(peerRetries).WithBackoff(peerWait, max(svc.timeout, 2*peerWait)).WithJitterFactor(0.25).
				AbortOnErrors(circuitbreaker.ErrOpen, adaptivethrottler.ErrExceeded).
				WithBudget(shared).ReturnLastFailure().Build()}
			if svc.hedgeAfter > 0 {
				policies = append(policies, hedgepolicy.NewBuilderWithDelay[*http.Response](svc.hedgeAfter).
					CancelIf(func(resp *http.Response, err error) bool { return !failed(resp, err) }).
					WithBudget(shared).Build())
			}
			if guard != nil {
				policies = append(policies, guard())
			}
			return failsafehttp.NewRoundTripper(svc.pool, policies...)
		}
		var (
			mu    sync.Mutex
			hosts = map[string]http.RoundTripper{}
		)
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPost { // the policies would send it twice
				return svc.pool.RoundTrip(r)
			}
			mu.Lock()
			if hosts[r.URL.Host] == nil {
				hosts[r.URL.Host] = build()
			}
			transport := hosts[r.URL.Host]
			mu.Unlock()
			return transport.RoundTrip(r)
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func failed(resp *http.Response, err error) bool {
	if err != nil {
		return !errors.Is(err, context.Canceled)
	}
	return resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests
}

// rateBreaker opens when half of at least 20 attempts in ten seconds failed.
// Its delay is short, which favours it.
func rateBreaker() httpPolicy {
	return circuitbreaker.NewBuilder[*http.Response]().HandleIf(failed).
		WithFailureRateThreshold(0.5, 20, 10*time.Second).WithDelay(time.Second).Build()
}

// throttler starts to refuse calls at the same failure rate as rateBreaker. The
// default, a tenth over a minute, refuses more.
func throttler() httpPolicy {
	return adaptivethrottler.NewBuilder[*http.Response]().HandleIf(failed).
		WithFailureRateThreshold(0.5, 20, 10*time.Second).Build()
}

// queueingLimiter has a queue for bursts, and a maximum that no incident reaches.
// Of about a dozen settings that were tried, these meet the most goals.
func queueingLimiter(svc service) limiter {
	builder := adaptivelimiter.NewBuilder[any]().WithLimits(1, 2000, 20).WithQueueing(1, 3)
	if !svc.priorities && !svc.tenants { // those need the queue to grow, so they have no maximum wait
		l := builder.WithMaxWaitTime(svc.timeout / 10).Build()
		return failsafeLimiter(svc, l, l)
	}
	prioritizer := adaptivelimiter.NewPrioritizer()
	if svc.tenants {
		prioritizer = adaptivelimiter.NewPrioritizerBuilder().WithUsageTracker(priority.NewUsageTracker(5*svc.timeout, 50)).Build()
	}
	prioritizer.ScheduleCalibrations(svc.lifetime, svc.timeout/100)
	l := builder.BuildPrioritized(prioritizer)
	return failsafeLimiter(svc, l, l)
}

var failsafePriorities = map[shed.Priority]priority.Priority{shed.Low: priority.Low, shed.Normal: priority.Medium, shed.High: priority.High}

func failsafeLimiter(svc service, policy failsafe.Policy[any], m adaptivelimiter.Metrics) limiter {
	svc.gauge(func() string { return fmt.Sprintf("%d/%d/%d", m.Limit(), m.Inflight(), m.Queued()) })
	executor := failsafe.With(policy)
	return func(ctx context.Context, c class, op func(context.Context) error) error {
		// The limiter learns nothing from a call whose context has ended. It adapts
		// better if it does not see the deadline, and so measures the timeouts too.
		p := failsafePriorities[c.priority]
		outer := priority.ContextWithLevel(context.WithoutCancel(ctx), p.RandomLevel())
		if svc.tenants {
			outer = priority.ContextWithUser(p.AddTo(outer), c.tenant)
		}
		return executor.WithContext(outer).Run(func() error { return op(ctx) })
	}
}
