// Package retry calls an operation again when it fails for a passing reason,
// and stops when calling again would make an outage worse.
//
// # Retrying a call
//
// [Retry] and [Do] take the operation and a [Policy]. The zero Policy makes up
// to four calls, with a growing, randomized wait between them:
//
//	user, err := retry.Retry(ctx, retry.Policy{AttemptTimeout: 2 * time.Second},
//		func(ctx context.Context) (User, error) { return store.User(ctx, id) })
//
// Retry only work that is safe to do twice: a call that timed out may well
// have taken effect.
//
// # What is retried
//
// By default, what [IsTransient] accepts: timeouts and broken connections.
// Every other error is returned as it came. An operation that knows better
// marks its error with [Transient], [Permanent] or [After], and
// [Policy.Retryable] replaces the default for errors without a mark.
//
// # Giving up
//
// When the attempts run out, the context ends, or its deadline leaves no room
// for the next wait, the result is an [*Error] that wraps both the reason and
// the last failure. An enclosing loop does not retry an *Error, so three
// layers of four attempts make four calls, not sixty-four.
//
// # Sparing a dependency that is down
//
// A [Budget] ties the number of retries to the number of recent successes. A
// [Breaker] stops first attempts too, until a probe gets through. Create one
// of each for every dependency, and share them among all its callers.
//
// # HTTP
//
// [Transport] applies a Policy inside a [net/http.Client]. It repeats only
// requests that are safe to repeat, and obeys Retry-After. [CheckResponse]
// turns a response into an error that this package can classify.
//
// # Testing
//
// Set [Policy.Sleep] and [Policy.Jitter] to see every wait without taking it,
// or run the test under [testing/synctest], which also moves deadlines and a
// Breaker's cooldown. The package leaves no goroutine running.
package retry
