package errmap

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/public"
	"github.com/prumo/prumo/internal/redact"
	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/internal/upstream"
)

// A Line is the log line for one error, as [Mapper.Log] gets it. To log it
// unchanged:
//
//	logger.LogAttrs(ctx, line.Level, line.Message, line.Attrs...)
//
// An overload can cause thousands of errors each second. So the refusals of a
// shed.Gate give one "overloaded" line a second. Errors that say that another
// service is unavailable give five lines a second; only Log gets the rest, at
// Debug. If another failure is joined to either, the error is always logged.
type Line struct {
	// Level is Error for a 5xx status, and otherwise Info. It is Warn if the time
	// ran out for a caller who allowed less than half of the route's own timeout,
	// and for a failure that is joined to a refusal.
	Level slog.Level

	// Message is "request failed", "command failed" or "overloaded".
	Message string

	// Attrs has "error" and "status", and these where they apply:
	//
	//	code          the response's Code
	//	refused       how many calls a shed.Gate refused since its last line
	//	gate, reason  the gate's name, and why it refused
	//	route         the route of a refused request
	//	skipped       how many lines about unavailable services were left out before this one
	//	allowed       the time that a hurried caller allowed
	//	aborted       true if the HTTP response had already started
	//	bug           what is wrong with the error or with a rule
	//	stack         the stack of a panic
	Attrs []slog.Attr

	// Err has the text of the error, without the credentials and query values of any
	// URL in it. It wraps the original error, unless a bug forced the 500.
	Err error

	// Response is what the caller is told.
	Response Response

	// Request is the request that failed, or nil outside HTTP.
	Request *http.Request
}

func (o outcome) level() slog.Level {
	if o.resp.Status >= http.StatusInternalServerError {
		return slog.LevelError
	}
	return slog.LevelInfo
}

// logRequest chooses the line for a failed request, and the level of its access line.
func (m *Mapper) logRequest(c call, out outcome) {
	const failed = "request failed"
	if _, panicked := out.err.(*panicError); panicked || out.bug != nil { //nolint:errorlint // never wrapped
		m.log(c, out, out.level(), failed)
		return
	}
	switch allowed := c.record.Hurried(out.resp.Status); {
	case isRefusal(out.err):
		c.record.Mark(response.Shed)
		if attrs := describeRefusals(c, out.err); attrs != nil {
			m.log(c, out, slog.LevelError, "overloaded", attrs...)
		} else if m.joinsOtherFailure(out.err, isRefusal) {
			m.log(c, out, min(out.level(), slog.LevelWarn), failed)
		}
	case isQuiet(out.err):
		c.record.Mark(response.Expected)
	case allowed > 0:
		m.log(c, out, slog.LevelWarn, failed, slog.Duration("allowed", allowed))
	case out.level() == slog.LevelError && isUnavailable(out.err) && !m.joinsOtherFailure(out.err, isUnavailable):
		c.record.Mark(response.Expected)
		if skipped, ok := m.outage.allow(); skipped > 0 {
			m.log(c, out, slog.LevelError, failed, slog.Int64("skipped", int64(skipped)))
		} else if ok {
			m.log(c, out, slog.LevelError, failed)
		} else if m.Log != nil {
			m.log(c, out, slog.LevelDebug, failed)
		}
	default:
		m.log(c, out, out.level(), failed)
	}
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[response.Refusal](err)
	return ok
}

func isQuiet(err error) bool {
	e, ok := err.(*public.Error) //nolint:errorlint // wrapped, it is part of another failure
	return ok && e.Quiet
}

// isUnavailable reports whether err says that another service is overloaded or down.
func isUnavailable(err error) bool {
	return errtree.Has(err, func(a upstream.Answer) bool { return a.Transient }) || retryAfter(err, meansUnavailable) > 0
}

// describeRefusals returns nil unless a refusal in err's tree carries a count.
func describeRefusals(c call, err error) (attrs []slog.Attr) {
	var count response.Refusals
	var gate, reason string
	errtree.Walk(err, func(err error) errtree.Step {
		if r, ok := err.(response.Refusal); ok && r.Unlogged() > 0 { //nolint:errorlint // Walk unwraps
			count, gate, reason = count+r.Unlogged(), r.Gate(), r.Reason()
		}
		return errtree.Continue
	})
	if count == 0 {
		return nil
	}
	route := c.record.Route()
	if c.r != nil {
		route = cmp.Or(c.r.Pattern, route)
	}
	attrs = []slog.Attr{slog.Int64("refused", int64(count)), slog.String("gate", gate), slog.String("reason", reason), slog.String("route", route)}
	return slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })
}

// joinsOtherFailure reports whether err's tree has a branch that an overload does
// not explain. A cancellation is explained, and so is an error that is there for a
// rule, as in fmt.Errorf("%w: %w", ErrBusy, refusal).
func (m *Mapper) joinsOtherFailure(err error, isOverload func(error) bool) bool {
	unexplained := func(err error) bool {
		if err == nil || isOverload(err) || errors.Is(err, context.Canceled) {
			return false
		}
		status := m.Translate(err).Status
		return status >= http.StatusInternalServerError && status != http.StatusServiceUnavailable
	}
	return errtree.Walk(err, func(err error) errtree.Step {
		if _, ok := err.(retryAfterer); ok {
			return errtree.Skip // it speaks for all that it wraps
		}
		if joined, ok := err.(interface{ Unwrap() []error }); ok && slices.ContainsFunc(joined.Unwrap(), unexplained) {
			return errtree.Stop
		}
		return errtree.Continue
	})
}

// A lineLimit allows a few lines each second. Its fields are not of the atomic
// types, so that a Mapper can be copied before it is used.
type lineLimit struct{ second, lines, skipped uint32 }

const linesPerSecond = 5

// allow reports whether a line may be logged, and how many were not since the last.
func (l *lineLimit) allow() (skipped uint32, ok bool) {
	if now := uint32(time.Now().Unix()); atomic.SwapUint32(&l.second, now) != now { //nolint:gosec // only a change matters
		atomic.StoreUint32(&l.lines, 0)
	}
	if atomic.AddUint32(&l.lines, 1) > linesPerSecond {
		atomic.AddUint32(&l.skipped, 1)
		return 0, false
	}
	return atomic.SwapUint32(&l.skipped, 0), true
}

func (m *Mapper) log(c call, out outcome, level slog.Level, msg string, more ...slog.Attr) {
	logger := cmp.Or(m.Logger, slog.Default())
	if m.Log == nil && !logger.Enabled(c.ctx, level) {
		return
	}
	// The error itself might print less, through a MarshalJSON or LogValue method.
	logged := &redact.Error{Text: redact.URLs(errorText(out.err))}
	if out.bug == nil {
		logged.Err = out.err
	}
	attrs := append(make([]slog.Attr, 0, 5), slog.Any("error", logged), slog.Int("status", out.resp.Status))
	if out.resp.Code != "" {
		attrs = append(attrs, slog.String("code", out.resp.Code))
	}
	if out.aborted {
		attrs = append(attrs, slog.Bool("aborted", true))
	}
	if bug := cmp.Or(out.bug, out.extraErr); bug != nil {
		attrs = append(attrs, slog.String("bug", redact.URLs(bug.Error())))
	}
	for _, err := range []error{out.err, out.bug} {
		if p, ok := err.(*panicError); ok { //nolint:errorlint // never wrapped
			attrs = append(attrs, slog.String("stack", p.stack))
		}
	}
	if attrs = append(attrs, more...); m.Log != nil {
		m.Log(c.ctx, Line{Level: level, Message: msg, Attrs: attrs, Err: logged, Response: out.resp, Request: c.r})
		return
	}
	logger.LogAttrs(c.ctx, level, msg, attrs...)
}
