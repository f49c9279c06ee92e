package prumogrpc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

// Client is the configuration of outgoing connections: pass its Options to
// [grpc.NewClient]. The zero value is ready to use. A Client is safe for concurrent
// use, and may serve many connections. After its first use, do not copy it or change
// its fields.
//
// Every call carries the context's request id as x-request-id, unless its
// metadata already has one, and the context's priority, tenant and calls served,
// as [shed.Inject] names them. A unary call that succeeds counts as served.
//
// # Retries
//
// A failure is transient if its code is Unavailable, if it is ResourceExhausted or
// Aborted with pushback, if the attempt timed out, or if the stream was reset with
// no status. A unary call is retried after a transient failure if all of these are
// true:
//   - Its method is in Idempotent, or the attempt ended before it had a connection.
//   - The server's pushback does not forbid a retry.
//   - gRPC does not retry that code itself, by the connection's service config. If
//     it does, only gRPC retries, so that the attempts do not multiply.
//
// A retry carries grpc-previous-rpc-attempts.
//
// # Errors
//
// status.Code and status.Convert give the status of the last attempt. But the code
// is Canceled or DeadlineExceeded if the context has ended, and Unavailable if an
// open breaker stopped the call. After a transient failure the error also wraps a
// [*retry.Error], so an outer retry loop does not repeat the call.
//
// [Server] and package errmap do not send that status to your own caller. If a
// handler returns the error, and no rule matches it, the caller gets:
//   - Unavailable (503) with pushback for a transient failure.
//   - DeadlineExceeded (504) for a timeout.
//   - Internal (500) for anything else.
//
// To pass on a status that blames the caller, return status.Convert(err).Err().
//
// The outcome is unknown if a method that is not in Idempotent was sent, and then
// timed out or failed transiently with no pushback, or if the upstream blamed itself
// and forbade a retry. The error then matches [retry.ErrOutcomeUnknown]. Your caller
// gets Internal (500) in place of Unavailable, and is told not to retry.
type Client struct {
	// Policy applies to unary calls. In its hooks, Host is the connection's target
	// and Method is the full method name. The default BaseWait is 70 ms, or less if
	// the deadline is near.
	//
	// Retryable, if set, decides which failures are transient. To add to the
	// default, call [retry.IsTransient] from your function.
	//
	// If Unhealthy is nil, the Breaker counts only the attempts that got no answer.
	// Any status that the server sent is an answer.
	Policy retry.Policy

	// Hosts supplies a Budget and a Breaker for each target, as
	// [grpc.ClientConn.CanonicalTarget] names it, unless Policy has one for all. Nil
	// means retry.NewHosts(nil). A call with [grpc.WaitForReady] has chosen to wait
	// for an outage to end, so it gets no Breaker from Hosts. Unless Policy.Unhealthy
	// is set, an open one stops only the methods that got no answer themselves.
	Hosts *retry.Hosts

	// Idempotent lists the methods that are safe to repeat, and whose repeat gets the
	// same answer, by their full names, such as "/shop.Orders/Get". Other methods are
	// not repeated, because Unavailable can come after the server has done the work.
	Idempotent []string

	hosts  retry.Hosts // used if Hosts is nil
	silent silentMethods
}

// NewClient returns a Client for the given idempotent methods, with Hosts filled
// in, so that metrics can read it.
func NewClient(idempotent ...string) *Client {
	return &Client{Hosts: retry.NewHosts(nil), Idempotent: idempotent}
}

// Options returns the options for [grpc.NewClient]: both interceptors, and a
// reconnection backoff of 20 ms to 1 s. With gRPC's own, of 1 s to 2 minutes, every
// call and every retry fails for that long after a server has come back.
func (c *Client) Options() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(c.Unary),
		grpc.WithChainStreamInterceptor(c.Stream),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second, // gRPC's default
		}),
	}
}

// Unary is a [grpc.UnaryClientInterceptor]. It reads the target and the service
// config from cc, which may be nil.
func (c *Client) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	called := targetMethod{targetOf(cc), method}
	policy := c.policyFor(ctx, called, waitsForReady(cc, method, opts))
	var (
		last     *attemptError
		attempts int
		pacer    pacer
	)
	pacer.pace(&policy)
	err := retry.Do(ctx, policy, func(ctx context.Context) error {
		var trace attemptTrace
		err := invoke(withOutgoingMetadata(ctx, attempts), method, req, reply, cc, trace.options(opts)...)
		if attempts++; err == nil {
			return nil
		}
		last = trace.failure(ctx, err, slices.Contains(c.Idempotent, method))
		if last.unanswered {
			c.silent.add(called)
		}
		pacer.observe(attempts, last.pushback)
		if policy.Retryable != nil {
			last.transient = policy.Retryable(last.marked())
		}
		if last.forbidden || last.transient && (!last.repeatable || hasBuiltInRetries(cc, method, last.status.Code())) {
			// Without the wait, this would count as a healthy answer and refill the budget.
			return retry.Permanent(retry.After(last, minRetryAfter))
		}
		return last.marked()
	})

	gaveUp, _ := err.(*retry.Error) //nolint:errorlint // only this loop's
	switch {
	case err == nil:
		shed.MarkServed(ctx)
		return nil
	case gaveUp != nil:
		return newCallError(ctx, gaveUp, last, gaveUp.RetryAfter())
	case last == nil: // the Policy is not valid
		return newCallError(ctx, err, nil, 0)
	case !last.transient:
		// No Permanent mark, so that an outer loop may retry a code such as Aborted.
		return newCallError(ctx, last, last, 0)
	}
	// The failure was transient, but a retry was not allowed.
	gaveUp = &retry.Error{Attempts: attempts, Reason: retry.ErrExhausted, Last: last}
	if policy.OnGiveUp != nil {
		policy.OnGiveUp(ctx, gaveUp)
	}
	return newCallError(ctx, gaveUp, last, max(last.wait, minRetryAfter))
}

// baseWait is that of [retry.Transport]. Three waits take up to seven times as long.
const baseWait = 70 * time.Millisecond

// policyFor completes the Policy for one call.
func (c *Client) policyFor(ctx context.Context, called targetMethod, waitsForReady bool) retry.Policy {
	p, host := c.Policy, cmp.Or(c.Hosts, &c.hosts).Get(called.target)
	p.Budget = cmp.Or(p.Budget, host.Budget)
	spared := p.Unhealthy == nil && host.Breaker != nil && host.Breaker.Open() && !c.silent.has(called)
	if !waitsForReady && !spared {
		p.Breaker = cmp.Or(p.Breaker, host.Breaker)
	}
	if p.BaseWait == 0 {
		p.BaseWait = baseWait
		if deadline, ok := ctx.Deadline(); ok {
			p.BaseWait = min(baseWait, max(time.Until(deadline)/8, 1))
		}
	}
	if p.Unhealthy == nil {
		p.Unhealthy = isUnanswered
	}
	if hook := p.OnAttempt; hook != nil {
		p.OnAttempt = func(ctx context.Context, a retry.Attempt) {
			a.Host, a.Method = called.target, called.method
			hook(ctx, a)
		}
	}
	if hook := p.OnBreaker; hook != nil {
		p.OnBreaker = func(ctx context.Context, e retry.BreakerEvent) {
			e.Host = called.target
			hook(ctx, e)
		}
	}
	return p
}

func isUnanswered(err error) bool {
	e, ok := errors.AsType[*attemptError](err)
	return ok && e.unanswered
}
