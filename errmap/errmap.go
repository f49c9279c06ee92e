package errmap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/internal/upstream"
)

// A Response is what a caller is told about an error, over HTTP, over gRPC or on
// the command line. All of it is public.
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
	// and [Mapper.Exit] use the status text, such as "Not Found".
	Message string

	// Fields lists the parts of the input that are wrong.
	Fields []FieldError

	// RetryAfter, if positive, is how long to wait before trying again.
	RetryAfter time.Duration

	// Header holds HTTP headers to send, such as WWW-Authenticate or Allow.
	// They replace headers of the same name, except that Set-Cookie and Vary
	// are added. Content-Type, Content-Length, Content-Encoding and
	// Transfer-Encoding are ignored. RetryAfter, if set, replaces Retry-After.
	Header http.Header

	// Extra holds extension members for the problem document. A member named
	// type, title, status, detail, code, request_id or errors, in any letter
	// case, is ignored. A value that cannot be encoded as JSON is left out, and
	// the log line names it under "bug".
	Extra map[string]any
}

func (r Response) isZero() bool {
	return r.Status == 0 && r.Code == "" && r.Type == "" && r.Message == "" && r.RetryAfter == 0 &&
		len(r.Fields) == 0 && len(r.Header) == 0 && len(r.Extra) == 0
}

func (r Response) title() string {
	switch {
	case r.Status == ending.StatusClientLeft:
		return "Client Closed Request"
	case r.Status < http.StatusInternalServerError:
		return cmp.Or(http.StatusText(r.Status), "Client Error")
	default:
		return cmp.Or(http.StatusText(r.Status), "Server Error")
	}
}

func (r Response) text() string { return cmp.Or(r.Message, r.title()) }

// A FieldError says what is wrong with one field of the input.
//
// Over HTTP, Field becomes a JSON pointer: "total" is sent as "#/total", with
// special characters escaped, and "" as "#", the whole document. For a nested
// field give the pointer itself, as in "#/items/0/price".
type FieldError struct{ Field, Message string }

// A Mapper turns errors into responses, and logs them. The zero value is ready
// to use, and has no rules. A Mapper is safe for concurrent use as long as its
// fields do not change.
type Mapper struct {
	// Rules are tried in order, and the first that matches wins.
	Rules []Rule

	// Internal is the message of the 500 for an unknown error or a panic.
	// The default is "internal error".
	Internal string

	// Logger gets each error. The default is [slog.Default].
	Logger *slog.Logger

	// RequestID, if not nil, returns the id to put in problem documents, so that
	// the caller can quote it. It is usually logctx.ID.
	RequestID func(context.Context) string

	// Encode, if not nil, writes the status and body of every HTTP error in
	// place of the problem document, for panics too. It should set Content-Type.
	// The other headers are already set, and the Response always has a Message.
	//
	// If Encode writes only a body, the status is the Response's. If it writes
	// nothing, the problem document is sent. If it panics, the panic is logged and
	// the client gets the 500 as a problem document.
	Encode func(http.ResponseWriter, *http.Request, Response)

	// Log, if not nil, is called with each log line, and Logger is not used. It
	// can log the line with another level, message or attributes, or drop it.
	Log func(context.Context, Line)

	outage lineLimit
}

// Translate returns the response for err, without logging. For nil it returns
// the zero Response. If no rule matches, it looks in err's tree for these, in
// this order:
//
//	a relayed Problem, an error of idempotency    its own response
//	*http.MaxBytesError                           413
//	a method RetryAfter() time.Duration, above 0  503, with that RetryAfter
//	context.DeadlineExceeded                      504
//	a Problem with status 408 or 504              504
//	a Problem with status 429, 502 or 503         503
//	anything else                                 500, with the Internal message
//
// An upstream's Retry-After header gives the 503 only if its status is transient.
// If a rule or [Relay] gives a 429 or 503 that has no RetryAfter, the error's
// RetryAfter method fills it in.
//
// If package retry reports that a call may have had its effect, and is not safe to
// repeat, the error gives no 503 and no wait. Its response has the header
// X-Outcome-Unknown, which stops the retries of a caller that uses package retry.
//
// A bug in an error or a rule gives the 500: a panic, a status out of range, a
// typed nil in the tree, or a tree that has a cycle or more than 100,000 errors.
func (m *Mapper) Translate(err error) Response {
	if err == nil {
		return Response{}
	}
	resp, _ := m.translate(call{ctx: context.Background()}, err)
	return resp
}

// Report logs err as a [Line] with ctx, and returns the response for it. For nil
// it logs nothing, and returns the zero Response.
//
// The response is that of [Mapper.Translate], unless ctx has ended and no rule
// matches. A cancellation explains any error, and gives 499, or 503 if serve.Run
// is stopping. A deadline that has passed gives 504 for a timeout, a cancellation,
// or an error that quotes the context's cause.
func (m *Mapper) Report(ctx context.Context, err error) Response {
	if err == nil {
		return Response{}
	}
	c := call{ctx: ctx, record: response.From(ctx)}
	out := m.outcomeOf(c, err)
	m.logRequest(c, out)
	return out.resp
}

// Run calls op, and passes its error to [Mapper.Report]. It recovers a panic in
// op, logs it with its stack, and returns the internal 500. If op succeeds, Run
// returns the zero Response, whose Status is 0.
func (m *Mapper) Run(ctx context.Context, op func(context.Context) error) Response {
	return m.Report(ctx, catch(func() error { return op(ctx) }))
}

// A call is the work that failed.
type call struct {
	ctx    context.Context
	record *response.Record // nil outside HTTP
	r      *http.Request    // nil except in Write

	unwatched bool // the record was made after the handler had read the body
}

func (c call) ending(err error) ending.Reason {
	if c.r == nil {
		return ending.OfCancellation(c.ctx)
	}
	reason := c.record.Ending(c.ctx)
	if reason == ending.CallerLeft && c.unwatched && c.r.ContentLength != 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		return ending.SlowUpload
	}
	return reason
}

// An outcome is an error and how it was handled.
type outcome struct {
	err      error
	resp     Response
	bug      error // what forced the 500, if anything
	extraErr error // from encodeExtra
	aborted  bool  // the HTTP response had already started
}

func (m *Mapper) outcomeOf(c call, err error) outcome {
	out := outcome{err: err, resp: m.internal()}
	if _, panicked := err.(*panicError); !panicked { //nolint:errorlint // never wrapped
		out.resp, out.bug = m.translate(c, err)
	}
	return out
}

// translate also returns the bug, if any, that forced a 500.
func (m *Mapper) translate(c call, err error) (resp Response, bug error) {
	defer func() {
		if v := recover(); v != nil {
			resp, bug = m.internal(), newPanicError(v)
		}
	}()
	if bug := validate(err); bug != nil {
		return m.internal(), bug
	}

	unknown, matched := outcomeUnknown(err), false
	for i, rule := range m.Rules {
		if resp, matched = rule(err); matched {
			if !isErrorStatus(resp.Status) {
				return m.internal(), fmt.Errorf("the rule at index %d gave status %d, want 400 to 599", i, resp.Status)
			}
			break
		}
	}
	if !matched {
		if resp, matched = builtin(c, err, unknown); !matched {
			resp = m.internal()
		}
	}

	if resp.Status == ending.StatusClientLeft && c.r != nil && c.ending(err) != ending.CallerLeft {
		resp.Status = http.StatusServiceUnavailable // the client would read it
	}
	if unknown {
		header := http.Header{upstream.UnknownHeader: {"true"}}
		maps.Copy(header, resp.Header)
		resp.Header = header
	} else if resp.RetryAfter <= 0 && (resp.Status == http.StatusTooManyRequests || resp.Status == http.StatusServiceUnavailable) {
		resp.RetryAfter = retryAfter(err, func(error) bool { return true })
	}
	return resp, nil
}

func (m *Mapper) internal() Response {
	return Response{Status: http.StatusInternalServerError, Message: cmp.Or(m.Internal, "internal error")}
}

func isErrorStatus(status int) bool { return status >= 400 && status <= 599 }
