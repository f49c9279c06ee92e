package errmap

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
)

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
