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
	inDoubt    bool
}

// newCallError describes a unary call. last is nil if there was no attempt.
func newCallError(ctx context.Context, err error, last *attemptError, retryAfter time.Duration) *callError {
	e := &callError{err: err, retryAfter: retryAfter, inDoubt: last != nil && last.inDoubt}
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
	return e.noteDoubt(ctx)
}

func (e *callError) Error() string              { return e.err.Error() }
func (e *callError) Unwrap() error              { return e.err }
func (e *callError) GRPCStatus() *status.Status { return e.status }
func (e *callError) RetryAfter() time.Duration  { return e.retryAfter }

// OutcomeUnknown tells packages retry and errmap that the call may have had its
// effect, and must not be repeated.
func (e *callError) OutcomeUnknown() bool { return e.inDoubt }

// noteDoubt tells the [Server] that is handling ctx's call, if any. It cannot rely
// on the error alone, which a handler may turn into a status of its own.
func (e *callError) noteDoubt(ctx context.Context) *callError {
	if r := recordOf(ctx); r != nil && e.inDoubt {
		r.doNotRetry.Store(true)
	}
	return e
}

// outcomeUnknown also knows the errors of retry's HTTP transport.
func outcomeUnknown(err error) bool {
	var e interface{ OutcomeUnknown() bool }
	return errors.As(err, &e) && e.OutcomeUnknown()
}
