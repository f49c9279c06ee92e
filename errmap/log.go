package errmap

import (
	"cmp"
	"log/slog"
	"net/http"

	"github.com/prumo/prumo/internal/response"
)

// A Line is the log line for one error, as [Mapper.Log] gets it. To log it
// unchanged:
//
//	logger.LogAttrs(ctx, line.Level, line.Message, line.Attrs...)
type Line struct {
	// Level is Error for a 5xx status, and otherwise Info. [Mapper.Report] gives
	// the levels for an overload.
	Level slog.Level

	// Message is "request failed", "command failed" or "overloaded".
	Message string

	// Attrs has "error" and "status", and these where they apply:
	//
	//	code     the response's Code
	//	refused  how many calls a shed.Gate refused since its last line
	//	aborted  true if the HTTP response had already started
	//	bug      what is wrong with the error or with a rule
	//	stack    the stack of a panic
	Attrs []slog.Attr

	// Err has the whole text of the error. It wraps the original error, unless a
	// bug forced the 500.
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

// logRequest logs a failed request. A gate's refusal is logged only if it carries
// a count, and its access line is kept below Error.
func (m *Mapper) logRequest(c call, out outcome) {
	if out.bug != nil || !hasRefusal(out.err) {
		m.log(c, out, out.level(), "request failed")
		return
	}
	cmp.Or(c.record, response.From(c.ctx)).Mark(response.Shed)
	if refused := countRefused(out.err); refused > 0 {
		m.log(c, out, slog.LevelError, "overloaded", slog.Int64("refused", refused))
	} else if joinsOtherFailure(out.err) {
		m.log(c, out, min(out.level(), slog.LevelWarn), "request failed")
	}
}

func (m *Mapper) log(c call, out outcome, level slog.Level, msg string, more ...slog.Attr) {
	if m.Log != nil {
		err := out.loggedError()
		attrs := append(out.appendAttrs(nil, err), more...)
		m.Log(c.ctx, Line{Level: level, Message: msg, Attrs: attrs, Err: err, Response: out.resp, Request: c.r})
		return
	}
	logger := m.Logger
	if logger == nil {
		logger = slog.Default()
	}
	if logger.Enabled(c.ctx, level) {
		attrs := out.appendAttrs(make([]slog.Attr, 0, 5), out.loggedError())
		logger.LogAttrs(c.ctx, level, msg, append(attrs, more...)...)
	}
}

func (o outcome) appendAttrs(attrs []slog.Attr, err error) []slog.Attr {
	attrs = append(attrs, slog.Any("error", err), slog.Int("status", o.resp.Status))
	if o.resp.Code != "" {
		attrs = append(attrs, slog.String("code", o.resp.Code))
	}
	if o.aborted {
		attrs = append(attrs, slog.Bool("aborted", true))
	}
	if bug := cmp.Or(o.bug, o.extraErr); bug != nil {
		attrs = append(attrs, slog.String("bug", bug.Error()))
	}
	for _, err := range []error{o.err, o.bug} {
		if p, ok := err.(*panicError); ok { //nolint:errorlint // never wrapped
			attrs = append(attrs, slog.String("stack", p.stack))
		}
	}
	return attrs
}

func (o outcome) loggedError() *loggedError {
	logged := &loggedError{text: errorText(o.err)}
	if o.bug == nil {
		logged.err = o.err
	}
	return logged
}

// A loggedError always prints the whole text of an error. The error itself might
// print less, through a MarshalJSON or LogValue method. It is an error and not a
// string, for log handlers that report to an error tracker.
type loggedError struct {
	text string
	err  error // nil if it is unsafe to unwrap
}

func (e *loggedError) Error() string { return e.text }
func (e *loggedError) Unwrap() error { return e.err }
