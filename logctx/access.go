package logctx

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/redact"
	"github.com/prumo/prumo/internal/response"
)

// Access describes a request whose handler has ended. [Middleware.Log] receives
// it. Do not use Request after Log returns; the other fields may be kept.
type Access struct {
	// Request is the request that the handler was given, with any changes that
	// the handler made. Its query and headers may hold secrets.
	Request *http.Request

	// Method and Path are as the client sent them, cut to 1 KiB. Path has no
	// query. It is decoded, unless the result would not be valid UTF-8.
	Method, Path string

	// Route is the [http.ServeMux] pattern that matched, or "". For other
	// routers see [Annotate], and for nested muxes [RecordRoute].
	Route string

	// Status is the status that was sent, except in these cases:
	//
	//	101  the connection was hijacked, and no status was written
	//	499  the response was given up, because the client left
	//	500  the handler panicked, whatever it had sent
	//	0    the handler aborted before it sent a status
	Status int

	// Bytes is the size of the response body that was written.
	Bytes int64

	// Duration is the time from when the request reached the middleware until
	// the handler ended.
	Duration time.Duration

	// Level is the level of the default access line:
	//
	//	Warn   an abort, unless the client left; or a 5xx that an overload, an
	//	       unavailable service, a stop or a hurried caller explains
	//	Error  a panic, or any other 5xx status
	//	Info   anything else
	Level slog.Level

	// Annotations are the attributes given to [Annotate], in order, without
	// the route and the id.
	Annotations []slog.Attr

	// Panic is the value that the handler panicked with, or nil. It is nil for
	// [http.ErrAbortHandler], which sets Aborted. Both panics continue up the
	// stack after the line is logged.
	Panic   any
	Aborted bool

	// Shed reports that a shed.Gate refused the request because of overload, or
	// that the handler gave such a refusal to errmap.
	Shed bool
}

// describe fills in how the request ended.
func (a *Access) describe(w *response.Writer) {
	a.Shed = w.Marked(response.Shed)
	a.Status, a.Bytes = w.Sent()
	if a.Method == http.MethodHead {
		a.Bytes = 0 // the server accepts a body, and discards it
	}
	if a.Panic == http.ErrAbortHandler { //nolint:errorlint // as net/http does: a wrapped one is a real panic
		a.Panic, a.Aborted = nil, true
	}
	switch {
	case a.Panic != nil:
		a.Status = http.StatusInternalServerError
	case w.Marked(response.Left):
		a.Status = ending.StatusClientLeft
	case a.Status == 0 && !a.Aborted:
		a.Status = http.StatusOK
	}

	failed := a.Status >= http.StatusInternalServerError
	switch {
	case a.Panic != nil, failed && !isExpected(w, a.Status):
		a.Level = slog.LevelError
	case failed, a.Aborted && a.Status != ending.StatusClientLeft:
		a.Level = slog.LevelWarn
	}
}

// isExpected reports whether a 5xx is one that an overload or a caller can cause
// thousands of times a second.
func isExpected(w *response.Writer, status int) bool {
	return w.Marked(response.Shed|response.Expected) || w.Hurried(status) > 0 ||
		status == http.StatusServiceUnavailable && w.Header().Get("Retry-After") != ""
}

// log writes the access line, or has the Log hook do it.
func (m *Middleware) log(ctx context.Context, a *Access, annotated []slog.Attr, start time.Time) {
	if a.Level == slog.LevelInfo && !a.Aborted && m.Quiet != nil && m.Quiet(a.Request) {
		return
	}
	h := handlerOf(m.Logger)
	if m.Log == nil && !h.Enabled(ctx, a.Level) {
		return
	}

	route := slog.String("route", a.Request.Pattern)
	if i := indexOfKey(annotated, route.Key); i >= 0 {
		route = annotated[i]
	}
	a.Annotations = deleteKeys(annotated, []slog.Attr{route, {Key: h.opts.idKey()}})
	if m.Log != nil {
		a.Route = route.Value.String()
		m.Log(ctx, *a)
		return
	}

	attrs := append(make([]slog.Attr, 0, 8),
		slog.String("method", a.Method),
		slog.String("path", a.Path),
		route,
		slog.Int("status", a.Status),
		slog.Int64("bytes", a.Bytes),
		slog.Duration("duration", a.Duration),
	)
	if a.Panic != nil {
		attrs = append(attrs, slog.String("panic", redact.URLs(fmt.Sprint(a.Panic))))
	}
	if a.Aborted {
		attrs = append(attrs, slog.Bool("aborted", true))
	}
	if a.Shed {
		attrs = append(attrs, slog.Bool("shed", true))
	}
	line, next := slog.NewRecord(start.Add(a.Duration), a.Level, "request", 0), slog.Handler(h)
	if s := scopeOf(ctx); len(annotated) == 0 && h.onlyAppends(ctx, s, a.Level) {
		// Doing h's work here saves a copy of the line, and a search for collisions.
		attrs, next = s.appendAttrs(ctx, attrs, &h.opts), h.next
	} else {
		attrs = appendMissing(attrs, a.Annotations...)
	}
	line.AddAttrs(attrs...)
	_ = next.Handle(ctx, line)
}

// pathOf returns the decoded path, unless that is not UTF-8.
func pathOf(r *http.Request) string {
	if utf8.ValidString(r.URL.Path) {
		return redact.URLs(truncate(r.URL.Path)) // it may be that of a proxy, with a URL in it
	}
	return redact.URLs(truncate(r.URL.EscapedPath()))
}

// truncate limits what a client can put in the log. It never splits a character.
func truncate(s string) string {
	const limit = 1024
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "")
}
