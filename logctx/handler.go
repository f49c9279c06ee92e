package logctx

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"reflect"
	"slices"
)

// Options adjust the handler that [NewHandler] returns. The zero value is ready
// to use.
type Options struct {
	// IDKey is the key of the id. The default is "request_id".
	IDKey string

	// OmitMissingID leaves the id out of a line whose context has none. By
	// default such a line has the id "-", so that every line has the key.
	OmitMissingID bool

	// Level is the lowest level that is written immediately. By default the
	// wrapped handler decides. Set it if that handler checks the level again in
	// Handle, as [slog.MultiHandler] does: see [Hold].
	Level slog.Leveler

	// Extract, if not nil, is called for each line. It returns attributes that
	// other packages keep in the context, such as OpenTelemetry's span id.
	Extract func(context.Context) []slog.Attr
}

func (o *Options) idKey() string { return cmp.Or(o.IDKey, defaultIDKey) }

// NewHandler returns a handler that adds the context's id and attributes to
// each record and passes it to next. A nil opts means the zero [Options].
//
// The added attributes appear once and at the top level, even under
// [slog.Logger.WithGroup]. When keys collide, the first of these is kept:
//
//  1. a top-level attribute of the logging call or of [slog.Logger.With];
//  2. the id;
//  3. the latest value given to [With];
//  4. an attribute from [Options.Extract];
//  5. the trace_id that [Middleware] read from a traceparent header.
//
// The handler cannot see the groups and attributes that next already has. So
// call NewHandler first, and the logger's With and WithGroup afterwards.
//
// An attribute that is an error or a *url.URL loses the credentials and the query
// values of any URL in it.
//
// If next is a handler from this package, or wraps one, nothing is added twice.
// Options that are set here override the inner ones, and both Extract functions
// are used.
//
// If next is nil or slog's built-in default handler, lines go to standard error
// through a [slog.TextHandler]. Wrapping the built-in handler would deadlock: it
// writes through package log, which [slog.SetDefault] redirects to slog.
func NewHandler(next slog.Handler, opts *Options) slog.Handler {
	if next == nil || reflect.TypeOf(next).String() == "*slog.defaultHandler" {
		next = slog.NewTextHandler(os.Stderr, nil)
	}
	if h, ok := next.(*handler); ok && opts == nil {
		return h
	}
	h := &handler{next: next, wrapsLogctx: wrapsLogctxHandler(next)}
	if opts != nil {
		h.opts = *opts
	}
	return h
}

// handlerOf returns the handler of l, or of the default logger if l is nil.
// It wraps one that would not add the id, and removes the context of [Bind].
func handlerOf(l *slog.Logger) *handler {
	if l == nil {
		l = slog.Default()
	}
	switch h := l.Handler().(type) {
	case *handler:
		return h
	case *boundHandler:
		return h.next
	default:
		return &handler{next: h, wrapsLogctx: true}
	}
}

// A handler never opens a group on next, because it could then add nothing at
// the top level. It keeps the groups itself, and nests each record in them.
type handler struct {
	next        slog.Handler
	opts        Options
	wrapsLogctx bool        // next may be, or wrap, a logctx handler
	top         []slog.Attr // passed to next.WithAttrs, before the first group
	groups      []group     // outermost first
}

type group struct {
	name  string
	attrs []slog.Attr
}

func (h *handler) Enabled(ctx context.Context, level slog.Level) bool {
	markProbe(ctx)
	return h.levelEnabled(ctx, level) || scopeOf(ctx).hold.accepts(level)
}

// levelEnabled reports whether a record at level is written immediately.
func (h *handler) levelEnabled(ctx context.Context, level slog.Level) bool {
	if h.opts.Level != nil {
		return level >= h.opts.Level.Level()
	}
	return h.next.Enabled(ctx, level)
}

func (h *handler) Handle(ctx context.Context, r slog.Record) error {
	if ctx == nil {
		ctx = context.Background()
	}
	s := scopeOf(ctx)
	held := s.hold != nil && !h.levelEnabled(ctx, r.Level)
	if !held && r.Level >= slog.LevelError {
		s.hold.flush()
	}

	ctx = h.addContextAttrs(ctx, s, &r, held)
	if held {
		s.hold.add(&heldLine{ctx, scopeOf(ctx), h, r})
		return nil
	}
	return h.next.Handle(ctx, r)
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler { return h.withAttrs(attrs) }
func (h *handler) WithGroup(name string) slog.Handler       { return h.withGroup(name) }

func (h *handler) withAttrs(attrs []slog.Attr) *handler {
	attrs = snapshot(attrs)
	if len(attrs) == 0 {
		return h
	}
	c := *h
	if len(h.groups) == 0 {
		c.top = slices.Concat(h.top, attrs)
		c.next = h.next.WithAttrs(attrs)
		return &c
	}
	c.groups = slices.Clone(h.groups)
	last := &c.groups[len(c.groups)-1]
	last.attrs = slices.Concat(last.attrs, attrs)
	return &c
}

func (h *handler) withGroup(name string) *handler {
	if name == "" {
		return h
	}
	c := *h
	c.groups = append(slices.Clip(h.groups), group{name: name})
	return &c
}
