package prumogrpc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A cancellation this close to the deadline counts as the deadline.
const (
	marginDivisor = 25 // 4% of the call's time
	maxMargin     = 10 * time.Millisecond
)

// withDeadlineCause returns a context that ends when parent does. If that is at
// the deadline or just before it, the cause is context.DeadlineExceeded.
//
// A gRPC client cancels the call when its deadline passes. That can reach the
// server a moment before the server's own copy of the deadline. The timeout
// would then look like a caller who left: no Error line, and no breaker opens.
//
// The cancellation is passed on by another goroutine. Call syncCancel to be sure
// that it has been, and stop when the call is over.
func withDeadlineCause(parent context.Context) (_ context.Context, syncCancel, stop func()) {
	deadline, ok := parent.Deadline()
	if !ok {
		return parent, func() {}, func() {}
	}
	margin := min(time.Until(deadline)/marginDivisor, maxMargin)
	timed, stopTimer := context.WithDeadline(context.WithoutCancel(parent), deadline)
	ctx, cancel := context.WithCancelCause(timed)

	syncCancel = func() {
		switch left := time.Until(deadline); {
		case left <= 0:
			<-ctx.Done() // its own timer is due
		case parent.Err() == nil:
		case left <= margin:
			cancel(context.DeadlineExceeded)
		default:
			cancel(context.Cause(parent))
		}
	}
	syncCancel()
	stopWatching := context.AfterFunc(parent, syncCancel)
	return ctx, syncCancel, func() {
		stopWatching()
		stopTimer()
	}
}

// timedOut reads the clock, because gRPC can fail a moment before ctx does.
func timedOut(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0 || errors.Is(context.Cause(ctx), context.DeadlineExceeded)
}

// asTimeout makes err match context.DeadlineExceeded if ctx has timed out and err
// wraps the status that gRPC gives for that, as from a stream's Recv.
func asTimeout(ctx context.Context, err error) error {
	if !timedOut(ctx) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if code := status.Code(err); code != codes.DeadlineExceeded && code != codes.Canceled {
		return err
	}
	return fmt.Errorf("%w (%w)", err, context.DeadlineExceeded)
}
