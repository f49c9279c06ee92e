package errmap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// A Response is what a caller may know about an error, in a form that suits
// HTTP, gRPC and the command line alike. All of it is public.
type Response struct {
	// Status is an HTTP status from 400 to 599. [Response.ExitCode] and
	// [Response.GRPCCode] are derived from it.
	Status int

	// Code names the problem for programs, such as "duplicate_order".
	// It is optional, and should stay the same when Message is reworded.
	Code string

	// Type is an optional URI that identifies the problem, as in RFC 9457.
	Type string

	// Message explains the problem to people. If it is empty, [Mapper.Write]
	// and [Mapper.Exit] use the phrase of the status, such as "Not Found".
	Message string

	// Fields lists the parts of the input that are wrong.
	Fields []FieldError

	// RetryAfter, if positive, is how long to wait before trying again.
	RetryAfter time.Duration
}

// A FieldError says what is wrong with one field of the input.
//
// Over HTTP, Field becomes a JSON pointer: "total" is sent as "#/total", with
// any odd characters escaped, and "" as "#", the whole document. For a nested
// field give the pointer itself, as in "#/items/0/price".
type FieldError struct{ Field, Message string }

// A Mapper decides what callers are told about errors, and logs what they are
// not. The zero value is ready to use, and has no rules. A Mapper is safe for
// concurrent use as long as its fields do not change.
type Mapper struct {
	// Rules are tried in order, and the first that matches wins.
	Rules []Rule

	// Internal is the message for errors that nothing else accounts for.
	// The default is "internal error".
	Internal string

	// Logger gets each error in full. The default is whatever [slog.Default]
	// returns at the time.
	Logger *slog.Logger

	// RequestID, if not nil, gives the id to put in HTTP error responses, for
	// the caller to quote. logctx.ID fits.
	RequestID func(context.Context) string
}

// Translate returns the response for err, without logging. For nil it returns
// the zero Response. If no rule matches, it looks in err's tree for these, in
// this order:
//
//	*http.MaxBytesError                           413
//	a method RetryAfter() time.Duration, above 0  503, with that RetryAfter
//	context.DeadlineExceeded                      504
//	anything else                                 500, with the Internal message
//
// Such a RetryAfter method also completes a rule's 429 or 503 that has no
// RetryAfter of its own.
//
// A bug in an error or a rule gives the 500 as well: a panic, a status out of
// range, a typed nil in the tree, or a tree that has a cycle or more than
// 100,000 errors.
func (m *Mapper) Translate(err error) Response {
	resp, _ := m.translate(err, false)
	return resp
}

// Report logs err and returns the response for it. It is the one call that a
// gRPC interceptor or a queue consumer needs. For nil it logs nothing, and
// returns the zero Response.
//
// The line is logged with ctx, at Error for a 5xx status and otherwise at Info.
// It has the whole of err under "error", and the response's "status" and
// "code". If a bug forced the 500, "bug" says which.
//
// The response is that of [Mapper.Translate], except when ctx has been
// cancelled and no rule matches. The caller has then left, the error is most
// likely an effect of that, and the status is 499, "Client Closed Request".
func (m *Mapper) Report(ctx context.Context, err error) Response {
	return m.report(ctx, "request failed", err)
}

// translate also returns the bug, if any, that forced a 500.
func (m *Mapper) translate(err error, callerLeft bool) (resp Response, bug error) {
	if err == nil {
		return Response{}, nil
	}
	defer func() {
		if v := recover(); v != nil {
			resp, bug = m.internal(), newPanicError(v)
		}
	}()
	if bug := inspect(err); bug != nil {
		return m.internal(), bug
	}

	if resp, i := match(m.Rules, err); i >= 0 {
		if resp.Status < 400 || resp.Status > 599 {
			return m.internal(), fmt.Errorf("the rule at index %d gave status %d, want 400 to 599", i, resp.Status)
		}
		if resp.RetryAfter <= 0 && (resp.Status == http.StatusTooManyRequests || resp.Status == http.StatusServiceUnavailable) {
			resp.RetryAfter = retryAfter(err)
		}
		return resp, nil
	}

	if callerLeft {
		return Response{Status: statusClientClosedRequest}, nil
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Response{Status: http.StatusRequestEntityTooLarge}, nil
	}
	if wait := retryAfter(err); wait > 0 {
		return Response{Status: http.StatusServiceUnavailable, RetryAfter: wait}, nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Response{Status: http.StatusGatewayTimeout}, nil
	}
	return m.internal(), nil
}

func (m *Mapper) internal() Response {
	return Response{Status: http.StatusInternalServerError, Message: cmp.Or(m.Internal, "internal error")}
}
