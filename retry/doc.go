// Package retry retries transient errors, and stops when more attempts would make
// an outage worse.
//
// # HTTP
//
// A [Transport] retries the requests of a [net/http.Client] that are safe to repeat.
// It keeps a retry budget and a circuit breaker for each host, and needs no settings:
//
//	client := &http.Client{Transport: retry.NewTransport(nil)}
//
// # Any other operation
//
// [Retry] and [Do] take the operation and a [Policy]. The zero Policy makes up
// to four attempts, with exponential backoff and jitter:
//
//	user, err := retry.Retry(ctx, retry.Policy{AttemptTimeout: 2 * time.Second},
//		func(ctx context.Context) (User, error) { return store.User(ctx, id) })
//
// Retry only idempotent work: an attempt that timed out may still have taken
// effect. Create one [Budget] and one [Breaker] for each dependency, and share them
// among all its callers.
//
// # What is retried
//
// The first rule that applies to an error decides:
//  1. After the caller's context has ended, nothing is retried.
//  2. An error marked with [Transient] or [After] is retried. One marked with
//     [Permanent] or [OutcomeUnknown] is not. Neither is the [*Error] of an inner
//     loop, or a response that a Transport gave up on or must not repeat.
//  3. If [Policy.Retryable] is set, it decides.
//  4. An attempt that took longer than [Policy.AttemptTimeout] is retried.
//  5. [IsTransient] decides. It accepts timeouts and broken connections.
//
// An error that is not retried is returned unchanged. A loop that gives up returns
// an *Error, which wraps both the reason and the last failure.
//
// # Testing
//
// Set [Policy.Sleep] and [Policy.Jitter] to see every wait without sleeping. Or
// run the test under [testing/synctest], whose clock also drives deadlines and
// breakers. The package starts no background goroutine.
package retry
