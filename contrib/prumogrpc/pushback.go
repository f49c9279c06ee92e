package prumogrpc

import (
	"context"
	"math"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/retry"
)

// gRFC A6 defines this trailer as a signed 32-bit number of milliseconds.
const (
	pushbackKey = "grpc-retry-pushback-ms"
	doNotRetry  = -1
)

func setPushback(ctx context.Context, ms int32) {
	_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, strconv.Itoa(int(ms)))) // fails only if the call has ended
}

// millis rounds a positive d up, so that the caller does not come back early.
func millis(d time.Duration) int32 { return int32(min((d-1)/time.Millisecond+1, math.MaxInt32)) }

// A pushback is what a server said about the next attempt.
type pushback struct {
	wait      time.Duration
	invited   bool // it gave a wait, which may be zero
	forbidden bool
}

// readPushback takes the longer wait, if the trailer and the status both have one.
func readPushback(trailer metadata.MD, st *status.Status) pushback {
	var p pushback
	if values := trailer.Get(pushbackKey); len(values) > 0 {
		ms, err := strconv.ParseInt(values[0], 10, 32)
		if err != nil || ms < 0 || len(values) > 1 {
			return pushback{forbidden: true}
		}
		p.wait, p.invited = time.Duration(ms)*time.Millisecond, true
	}
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			p.wait, p.invited = max(p.wait, info.GetRetryDelay().AsDuration()), true
		}
	}
	return p
}

// A pacer corrects the waits of one call's retry loop, for which a server's wait is
// only a lower bound. In gRFC A6 it replaces the backoff, which then starts again.
type pacer struct {
	doubling bool // the policy has no Backoff of its own
	latest   pushback
	resetAt  int // the number of the latest attempt that had pushback
}

// observe takes the pushback of the attempt with the given number.
func (p *pacer) observe(attempt int, latest pushback) {
	if p.latest = latest; latest.invited {
		p.resetAt = attempt
	}
}

// correct returns the wait to use in place of the one that the loop chose.
func (p *pacer) correct(wait time.Duration) time.Duration {
	switch asked := p.latest.wait; {
	case p.latest.invited && wait > asked+asked/5: // more than the loop's jitter
		return asked
	case !p.latest.invited && p.doubling:
		return wait >> p.resetAt
	}
	return wait
}

// pace makes policy use the corrected waits.
func (p *pacer) pace(policy *retry.Policy) {
	p.doubling = policy.Backoff == nil
	if hook := policy.OnRetry; hook != nil {
		policy.OnRetry = func(ctx context.Context, e retry.Event) {
			e.Wait = p.correct(e.Wait)
			hook(ctx, e)
		}
	}
	sleep := policy.Sleep
	policy.Sleep = func(ctx context.Context, wait time.Duration) error {
		if sleep != nil {
			return sleep(ctx, p.correct(wait))
		}
		select {
		case <-time.After(p.correct(wait)):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
