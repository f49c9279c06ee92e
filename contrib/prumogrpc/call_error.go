package prumogrpc

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/retry"
)

// minRetryAfter is the wait suggested for a transient failure that was not
// retried. errmap answers 503 only for a positive wait.
const minRetryAfter = 100 * time.Millisecond

// A callError is the failure of a call that was made through a [Client]. Its type
// tells [Server] that the status is not the handler's own.
type callError struct {
	err        error
	status     *status.Status
	retryAfter time.Duration
}

// newCallError describes a unary call. last is nil if there was no attempt.
func newCallError(ctx context.Context, err error, last *attemptError, retryAfter time.Duration) *callError {
	e := &callError{err: err, retryAfter: retryAfter}
	switch {
	case timedOut(ctx):
		e.status = status.New(codes.DeadlineExceeded, err.Error())
	case ctx.Err() != nil:
		e.status = status.New(codes.Canceled, err.Error())
	case errors.Is(err, retry.ErrOpen):
		e.status = status.New(codes.Unavailable, err.Error())
	case last != nil:
		e.status = last.status
	default:
		e.status = status.New(codes.Internal, err.Error())
	}
	if last != nil && last.inDoubt {
		e.markInDoubt(ctx)
	}
	return e
}

func (e *callError) Error() string              { return e.err.Error() }
func (e *callError) Unwrap() error              { return e.err }
func (e *callError) GRPCStatus() *status.Status { return e.status }
func (e *callError) RetryAfter() time.Duration  { return e.retryAfter }

// markInDoubt tells packages retry and errmap that the call must not be repeated. It
// also tells the [Server] that is handling ctx's call, which cannot rely on the
// error alone: a handler may turn it into a status of its own.
func (e *callError) markInDoubt(ctx context.Context) {
	e.err, e.retryAfter = retry.OutcomeUnknown(e.err), 0
	if r := recordOf(ctx); r != nil {
		r.doNotRetry.Store(true)
	}
}
