package errmap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
)

// A panicError stands for a recovered panic. It does not wrap the value, so
// that no rule can match it.
type panicError struct{ text, stack string }

// newPanicError must be called by the deferred function that recovered v,
// while the stack still shows where the panic began.
func newPanicError(v any) *panicError {
	p := &panicError{text: fmt.Sprintf("panic: unprintable %T", v), stack: string(debug.Stack())}
	try(func() {
		if err, ok := v.(error); ok {
			v = describe(err)
		}
		p.text = fmt.Sprint("panic: ", v)
	})
	return p
}

func (p *panicError) Error() string { return p.text }

// report translates err and logs it.
func (m *Mapper) report(ctx context.Context, msg string, err error, more ...slog.Attr) Response {
	if err == nil {
		return Response{}
	}
	var bug error
	resp := m.internal()
	crash, crashed := err.(*panicError) //nolint:errorlint // never wrapped
	if !crashed {
		resp, bug = m.translate(err, errors.Is(ctx.Err(), context.Canceled))
	}

	level := slog.LevelInfo
	if resp.Status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	logger := m.Logger
	if logger == nil {
		logger = slog.Default()
	}
	if !logger.Enabled(ctx, level) {
		return resp
	}

	logged := &loggedError{text: describe(err)}
	attrs := []slog.Attr{slog.Any("error", logged), slog.Int("status", resp.Status)}
	if resp.Code != "" {
		attrs = append(attrs, slog.String("code", resp.Code))
	}
	attrs = append(attrs, more...)
	if bug == nil {
		logged.err = err
	} else {
		attrs = append(attrs, slog.String("bug", bug.Error()))
		crash, crashed = errors.AsType[*panicError](bug)
	}
	if crashed {
		attrs = append(attrs, slog.String("stack", crash.stack))
	}
	logger.LogAttrs(ctx, level, msg, attrs...)
	return resp
}

// A loggedError prints as the whole text of an error, where the error itself
// might print less through a MarshalJSON or LogValue method. It is still an
// error, for handlers that feed an error tracker.
type loggedError struct {
	text string
	err  error // nil if it is unfit to unwrap
}

func (e *loggedError) Error() string { return e.text }
func (e *loggedError) Unwrap() error { return e.err }

// describe returns err's text or, if err is broken, as much as can be had.
func describe(err error) (text string) {
	// Error methods call one another, and nothing recovers from the stack
	// overflow that a cycle among them would cause.
	count := 0
	try(func() { walk(err, func(error) bool { count++; return count <= maxTree }) })
	if count > maxTree {
		return fmt.Sprintf("%T: %v", err, errEndless)
	}
	if try(func() { text = err.Error() }) {
		return text
	}

	var parts []string
	try(func() {
		walk(err, func(err error) bool {
			part := fmt.Sprintf("%T: Error method panicked", err)
			try(func() { part = err.Error() })
			// A wrapper's text usually ends with that of its cause.
			if len(parts) == 0 || !strings.HasSuffix(parts[len(parts)-1], part) {
				parts = append(parts, part)
			}
			return true
		})
	})
	return strings.Join(parts, "\n")
}

// try calls f, and reports whether it returned instead of panicking.
func try(f func()) (ok bool) {
	defer func() { _ = recover() }()
	f()
	return true
}
