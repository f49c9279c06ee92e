package errmap

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/upstream"
)

var (
	publicErrors   finder[publicError]
	maxBytesErrors finder[*http.MaxBytesError]
	answers        finder[upstream.Answer]
)

// A publicError is an error of this package that carries its own response.
type publicError interface {
	error
	publicResponse() Response
}

// builtin returns the response for the errors that need no rule.
func builtin(c call, err error) (Response, bool) {
	if e, ok := publicErrors.find(err); ok {
		return complete(c, e.publicResponse(), err), true
	}

	reason := c.ending()
	if reason != ending.None && reason != ending.Deadline {
		return Response{Status: reason.Status()}, true
	}
	if _, ok := maxBytesErrors.find(err); ok {
		return Response{Status: http.StatusRequestEntityTooLarge}, true
	}
	if wait := retryAfter(err, meansUnavailable); wait > 0 {
		return Response{Status: http.StatusServiceUnavailable, RetryAfter: wait}, true
	}
	if reason == ending.Deadline || errors.Is(err, context.DeadlineExceeded) {
		return Response{Status: http.StatusGatewayTimeout}, true
	}
	if p := findProblem(err, upstream.Transient); p != nil {
		if p.timedOut() {
			return Response{Status: http.StatusGatewayTimeout}, true
		}
		return Response{Status: http.StatusServiceUnavailable}, true
	}
	return Response{}, false
}

// complete finishes the response of a rule or a publicError. It replaces a 499
// that a client would read, and fills in the wait of a 429 or 503 that has none.
func complete(c call, resp Response, err error) Response {
	if resp.Status == ending.StatusClientLeft && c.r != nil && c.ending() != ending.CallerLeft {
		resp.Status = http.StatusServiceUnavailable
	}
	if resp.RetryAfter <= 0 && (resp.Status == http.StatusTooManyRequests || resp.Status == http.StatusServiceUnavailable) {
		resp.RetryAfter = retryAfter(err, func(error) bool { return true })
	}
	return resp
}

// retryAfter returns the longest wait that the accepted errors in err's tree ask
// for, or 0. An error with a RetryAfter method overrides all that it wraps: a
// retry loop that ran out of time says 0, whatever its last attempt was told.
func retryAfter(err error, accept func(error) bool) (longest time.Duration) {
	errtree.Walk(err, func(err error) errtree.Step {
		e, ok := err.(interface{ RetryAfter() time.Duration })
		if !ok {
			return errtree.Continue
		}
		if wait := e.RetryAfter(); wait > longest && accept(err) {
			longest = wait
		}
		return errtree.Skip
	})
	return longest
}

// meansUnavailable reports whether the wait that err asks for is a reason to
// answer 503. An upstream may send Retry-After with any status.
func meansUnavailable(err error) bool {
	if p, ok := err.(*Problem); ok && p.timedOut() { //nolint:errorlint // the caller walks the tree
		return false
	}
	answer, ok := answers.convert(err)
	return !ok || answer.Transient
}
