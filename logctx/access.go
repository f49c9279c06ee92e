package logctx

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/prumo/prumo/internal/response"
)

// Annotate adds attributes to the access line of the request that ctx belongs
// to. The arguments are as for [With], but they travel outwards: code deep in
// a handler can say who the user was. It may be called from any goroutine, and
// does nothing outside [Middleware] or once the line is written.
//
// Annotating a key again replaces its value. Of the line's own attributes only
// "route" can be replaced, which is how routers other than [http.ServeMux]
// report theirs; annotations with the other keys are ignored.
func Annotate(ctx context.Context, args ...any) {
	n := scopeOf(ctx).notes
	if n == nil {
		return
	}
	attrs := parse(args)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.attrs = override(n.attrs, attrs)
}

// notes are the annotations of one request.
type notes struct {
	mu    sync.Mutex
	attrs []slog.Attr
}

func (n *notes) take() []slog.Attr {
	n.mu.Lock()
	defer n.mu.Unlock()
	attrs := n.attrs
	n.attrs = nil
	return attrs
}

// A visit is what the middleware learns about one request.
type visit struct {
	writer       response.Writer
	notes        notes
	start        time.Time
	method, path string // as they came: the handler may change the request
	returned     bool
	panicked     any
}

// outcome returns the level and status for the access line, and an attribute
// that says how the handler ended if it did not return.
func (v *visit) outcome() (level slog.Level, status int, ending []slog.Attr) {
	status, _ = v.writer.Sent()
	switch {
	case v.returned && status == 0:
		status = http.StatusOK
	case v.returned:
	case v.panicked == http.ErrAbortHandler: //nolint:errorlint // as net/http does: a wrapped one is a real panic
		level, ending = slog.LevelWarn, []slog.Attr{slog.Bool("aborted", true)}
	default:
		status, ending = http.StatusInternalServerError, []slog.Attr{slog.String("panic", fmt.Sprint(v.panicked))}
	}
	if status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	return level, status, ending
}

// log writes the access line.
func (m *Middleware) log(ctx context.Context, r *http.Request, v *visit) {
	end := time.Now()
	level, status, ending := v.outcome()
	if level == slog.LevelInfo && m.Quiet != nil && m.Quiet(r) {
		return
	}
	h := m.handler()
	if !h.Enabled(ctx, level) {
		return
	}

	_, bytes := v.writer.Sent()
	if v.method == http.MethodHead {
		bytes = 0 // the server accepts a body, and discards it
	}
	notes := subtract(v.notes.take(), []slog.Attr{{Key: h.opts.idKey()}})
	route := slog.String("route", r.Pattern)
	if i := index(notes, route.Key); i >= 0 {
		route = notes[i]
	}
	attrs := append([]slog.Attr{
		slog.String("method", clip(v.method)),
		slog.String("path", clip(v.path)),
		route,
		slog.Int("status", status),
		slog.Int64("bytes", bytes),
		slog.Duration("duration", end.Sub(v.start)),
	}, ending...)

	line := slog.NewRecord(end, level, "request", 0)
	line.AddAttrs(fill(attrs, notes...)...)
	_ = h.Handle(ctx, line)
}

// handler returns the logger's handler, wrapped if need be to add the id.
func (m *Middleware) handler() *handler {
	logger := m.Logger
	if logger == nil {
		logger = slog.Default()
	}
	if h, ok := logger.Handler().(*handler); ok {
		return h
	}
	return &handler{next: logger.Handler(), relays: true}
}

// pathOf returns the decoded path, unless that is not text.
func pathOf(r *http.Request) string {
	if utf8.ValidString(r.URL.Path) {
		return r.URL.Path
	}
	return r.URL.EscapedPath()
}

// clip keeps a caller from filling the log. It cuts between characters.
func clip(s string) string {
	const limit = 1024
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "")
}
