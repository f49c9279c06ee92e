//go:build peers

package behaviour

import (
	"errors"
	"math"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/prumo/prumo/retry"
)

func TestRetry(t *testing.T) {
	type options = []option[retrier]
	checkTable(t, "retry", retriers, simulated([]row[retrier]{
		{"A connection is refused", failingWith(errRefused), options{
			{"sethvargo", "`RetryableError`", sethvargoRetrier(sethvargoBackoff).marking(sethvargo.RetryableError)},
		}},
		{`An error that no retry will cure: "no such order"`, failingWith(errInvalid), options{
			{"avast", "`Unrecoverable`", avastRetrier().marking(avast.Unrecoverable)},
			{"cenkalti", "`Permanent`", cenkaltiRetrier().marking(backoff.Permanent)},
			{"failsafe-go", "`AbortOnErrors`", failsafeRetrier(failsafeRetry[any]().AbortOnErrors(errInvalid).Build())},
		}},
		{`An error of your own that is worth a retry: "busy"`, failingWith(errors.New("busy")), options{
			{"prumo", "`Transient`", prumoRetrier(retry.Policy{}).marking(retry.Transient)},
			{"sethvargo", "`RetryableError`", sethvargoRetrier(sethvargoBackoff).marking(sethvargo.RetryableError)},
		}},
		{"The context is cancelled before the call", cancelledBefore, nil},
		{"It is cancelled during a wait: does the error keep the last failure?", cancelledDuringWait, nil},
		{"The deadline is in 500ms, and the next attempt in 1s", nearDeadline, options{
			{"cenkalti", "`WithMaxElapsedTime`", cenkaltiRetrier(backoff.WithMaxElapsedTime(wait / 2))},
		}},
		{"Three nested loops, and the dependency is down", nested, options{
			{"avast", "`RetryIf`", avastRetrier(avast.RetryIf(func(err error) bool { return !errors.As(err, new(avast.Error)) }))},
			{"cenkalti", "`Permanent`", cenkaltiRetrier().marking(func(err error) error {
				if backoff.AsRetryError(err) != nil {
					return backoff.Permanent(err)
				}
				return err
			})},
			{"failsafe-go", "`AbortOnErrors`", failsafeRetrier(failsafeRetry[any]().AbortOnErrors(retrypolicy.ErrExceeded).Build())},
		}},
		{"100 calls in turn, and the dependency is down", longOutage, options{
			{"prumo", "`NewBudget(0.1, 20)`", prumoRetrier(retry.Policy{Budget: retry.NewBudget(0.1, 20)})},
			{"avast", "`WithThrottle`", avastRetrier(avast.WithThrottle(avast.NewFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{})))},
			{"failsafe-go", "`WithBudget`", failsafeRetrier(failsafeRetry[any]().WithBudget(budget.New()).Build())},
			{"failsafe-go", "`circuitbreaker`", func() loop {
				return failsafeRetrier(failsafeRetry[any]().AbortOnErrors(circuitbreaker.ErrOpen).Build(), failsafeBreaker().Build())()
			}},
		}},
		{"The first attempt takes 60s, and a second would be instant", slowFirstAttempt, options{
			{"prumo", "a 2s `AttemptTimeout`", prumoRetrier(retry.Policy{AttemptTimeout: 2 * time.Second})},
			{"failsafe-go", "a 2s `timeout`", failsafeWith(func() failsafe.Policy[any] { return timeout.New[any](2 * time.Second) })},
			{"failsafe-go", "`hedgepolicy`", failsafeWith(func() failsafe.Policy[any] { return hedgepolicy.NewWithDelay[any](200 * time.Millisecond) })},
		}},
		{"50 callers at once: how many reach the dependency?", crowd, options{
			{"prumo", "a `shed.Gate`", prumoBulkhead},
			{"failsafe-go", "`bulkhead`", failsafeWith(func() failsafe.Policy[any] { return bulkhead.New[any](10) })},
		}},
		{"11 calls in a row, where 10 a second are allowed", hurry, options{
			{"failsafe-go", "`ratelimiter`", failsafeWith(func() failsafe.Policy[any] {
				return ratelimiter.NewSmoothBuilder[any](10, time.Second).WithMaxWaitTime(time.Second).Build()
			})},
		}},
		{"Only the 500th attempt would succeed", lateRecovery, options{
			{"prumo", "`Attempts: -1`", prumoRetrier(retry.Policy{Attempts: -1})},
			{"prumo", "`math.MaxInt`", prumoRetrier(retry.Policy{Attempts: math.MaxInt})},
			{"avast", "`UntilSucceeded`", avastRetrier(avast.UntilSucceeded())},
			{"cenkalti", "no limit", cenkaltiRetrier(backoff.WithMaxTries(0), backoff.WithMaxElapsedTime(0))},
			{"sethvargo", "no limit", sethvargoRetrier(sethvargo.NewConstant(wait))},
			{"failsafe-go", "`WithMaxAttempts(-1)`", failsafeRetrier(failsafeRetry[any]().WithMaxAttempts(-1).Build())},
		}},
		{"Does the final error keep the first attempt's too?", keepsFirstError, nil},
	}))
}
