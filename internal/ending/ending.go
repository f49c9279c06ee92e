// Package ending tells why a call ended early: its caller left, its deadline
// passed, its upload failed, or the server is shutting down. All the
// packages use it, so that they agree.
package ending

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// A Reason is why a call ended early.
type Reason int32

// The reasons. The zero Reason means that the call has not ended.
const (
	None Reason = iota
	CallerLeft
	Deadline
	Shutdown // or any other cancellation by the server's side

	// Only the record of an HTTP request gives these.
	SlowUpload
	LargeUpload
	BadUpload
)

// StatusClientLeft is nginx's status for a client that disconnected. It is for
// logs and metrics, and is not sent.
const StatusClientLeft = 499

// Status returns the HTTP status for a call that ended for this reason.
func (r Reason) Status() int {
	return [...]int{
		CallerLeft:  StatusClientLeft,
		Deadline:    http.StatusGatewayTimeout,
		Shutdown:    http.StatusServiceUnavailable,
		SlowUpload:  http.StatusRequestTimeout,
		LargeUpload: http.StatusRequestEntityTooLarge,
		BadUpload:   http.StatusBadRequest,
	}[r]
}

// ErrShutdown is the cause with which a stopping server cancels its requests.
var ErrShutdown = errors.New("the server is shutting down")

// Of returns why ctx has ended.
//
// It reads the clock as well as ctx.Err, for two reasons. A socket with the
// same deadline can fail an instant before ctx does. And gRPC, among others,
// enforces a deadline by cancelling the context.
func Of(ctx context.Context) Reason {
	deadline, ok := ctx.Deadline()
	late := ok && time.Until(deadline) <= 0
	if ctx.Err() == nil && !late {
		return None
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, ErrShutdown):
		return Shutdown
	case late, errors.Is(ctx.Err(), context.DeadlineExceeded), errors.Is(cause, context.DeadlineExceeded):
		return Deadline
	default:
		return CallerLeft
	}
}

// OfCancellation is [Of] for a context that was cancelled, and None for any
// other. A cancellation explains whatever error follows it. A timeout does not:
// a bug that happens late is still a bug.
func OfCancellation(ctx context.Context) Reason {
	if !errors.Is(ctx.Err(), context.Canceled) {
		return None
	}
	return Of(ctx)
}
