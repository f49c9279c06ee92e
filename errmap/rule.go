package errmap

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/public"
	"github.com/prumo/prumo/internal/upstream"
)

// A Rule returns the response for an error, or false if it does not match the
// error. Most rules come from [Is] and [As].
//
// A rule written by hand gets the error with all its wrappers. Their text may
// hold secrets, so the rule should not copy it into the response.
type Rule func(error) (Response, bool)

// Is returns a rule that gives r for any error that matches target by
// [errors.Is]. All its responses share r.Fields, r.Header and r.Extra, which
// must not change.
func Is(target error, r Response) Rule {
	return func(err error) (resp Response, ok bool) {
		if ok = errors.Is(err, target); ok {
			resp = r
		}
		return resp, ok
	}
}

// As returns a rule for errors of type E, found as by [errors.As]. It calls f
// with only the E, so the text of errors that wrap it, or are joined to it,
// cannot reach the response. The E's own text may include that of its cause.
//
// To skip an error, f returns the zero Response. The search then goes on to the
// next E in the tree, and after that to the next rule.
func As[E error](f func(E) Response) Rule {
	return func(err error) (resp Response, ok bool) {
		ok = errtree.Has(err, func(e E) bool {
			resp = f(e)
			return !resp.isZero()
		})
		return resp, ok
	}
}

// A publicError is an error of this package that carries its own response.
type publicError interface {
	error
	publicResponse() Response
}

// builtin returns the response for the errors that need no rule.
func builtin(c call, err error, unknown bool) (Response, bool) {
	if e, ok := errors.AsType[publicError](err); ok {
		return e.publicResponse(), true
	}
	if e, ok := errors.AsType[*public.Error](err); ok {
		return Response{Status: e.Status, Code: e.Code, Message: e.Message, RetryAfter: e.Wait}, true
	}
	reason := c.ending(err)
	if reason != ending.None && reason != ending.Deadline {
		return Response{Status: reason.Status()}, true
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Response{Status: http.StatusRequestEntityTooLarge}, true
	}
	if wait := retryAfter(err, meansUnavailable); wait > 0 && !unknown {
		return Response{Status: http.StatusServiceUnavailable, RetryAfter: wait}, true
	}
	p, transient := findProblem(err, upstream.Transient)
	if reason == ending.Deadline || timedOut(c.ctx, err) || transient && p.timedOut() {
		return Response{Status: http.StatusGatewayTimeout}, true
	}
	return Response{Status: http.StatusServiceUnavailable}, transient && !unknown
}

// timedOut reports whether err is that of a deadline. Once ctx's own has passed,
// libraries report it in many ways, but an unrelated error is still a bug.
func timedOut(ctx context.Context, err error) bool {
	if errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	if ending.Of(ctx) != ending.Deadline {
		return false
	}
	cause := context.Cause(ctx)
	return errtree.Timeout(err) || errors.Is(err, context.Canceled) || cause != nil && strings.Contains(err.Error(), cause.Error())
}

// outcomeUnknown reports whether err is that of a call which may have had its effect.
func outcomeUnknown(err error) bool {
	return errtree.Has(err, func(a upstream.Answer) bool { return a.Unknown })
}

type retryAfterer interface{ RetryAfter() time.Duration }

// retryAfter returns the longest wait that the accepted errors in err's tree ask
// for, or 0. An error with a RetryAfter method overrides all that it wraps: a
// retry loop that ran out of time says 0, whatever its last attempt was told.
func retryAfter(err error, accept func(error) bool) (longest time.Duration) {
	errtree.Walk(err, func(err error) errtree.Step {
		e, ok := err.(retryAfterer)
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
	answer, ok := errtree.As[upstream.Answer](err)
	return !ok || answer.Transient
}
