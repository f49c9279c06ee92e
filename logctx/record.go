package logctx

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"

	"github.com/prumo/prumo/internal/redact"
)

// addContextAttrs gives r the context's attributes and the handler's groups. It
// returns the context to pass on with r.
func (h *handler) addContextAttrs(ctx context.Context, s *scope, r *slog.Record, held bool) context.Context {
	opts := &h.opts
	if s.outer != nil {
		opts = s.outer.mergeOptions(h.opts)
	}
	var buf [4]slog.Attr // keeps the usual line off the heap
	added := deleteKeys(s.appendAttrs(ctx, buf[:0], opts), h.top)
	if held || s.outer != nil || len(h.groups) > 0 || !tryAppend(r, added) {
		added = h.rebuild(r, added, s.outer, held)
	}
	if h.wrapsLogctx {
		return withOuterHandler(ctx, opts, added)
	}
	return ctx
}

// onlyAppends reports whether h has nothing to do for a line but [scope.appendAttrs].
func (h *handler) onlyAppends(ctx context.Context, s *scope, level slog.Level) bool {
	return s.outer == nil && !h.wrapsLogctx && len(h.top) == 0 && len(h.groups) == 0 &&
		(s.hold == nil || level < slog.LevelError && h.levelEnabled(ctx, level))
}

// appendAttrs appends what the context gives to a line. Of two attributes with
// one key, the one that comes first here is kept.
func (s *scope) appendAttrs(ctx context.Context, attrs []slog.Attr, opts *Options) []slog.Attr {
	if s.id != "" {
		attrs = append(attrs, slog.String(opts.idKey(), s.id))
	}
	attrs = appendMissing(attrs, s.attrs.all()...)
	if opts.Extract != nil {
		for _, a := range snapshot(opts.Extract(ctx)) {
			attrs = appendMissing(attrs, a)
		}
	}
	if s.outer != nil {
		attrs = appendMissing(attrs, s.outer.withoutID()...)
	}
	if s.trace.parent != "" {
		attrs = appendMissing(attrs, slog.String("trace_id", s.trace.id()))
	}
	if s.id == "" && !opts.OmitMissingID {
		attrs = appendMissing(attrs, slog.String(opts.idKey(), missingID))
	}
	return attrs
}

// tryAppend appends added to r, unless r has to be rebuilt to take them. Compared
// with rebuild, it saves a third of the time of a line with ten attributes.
func tryAppend(r *slog.Record, added []slog.Attr) bool {
	ok := true
	r.Attrs(func(a slog.Attr) bool {
		ok = !mayCollide(a.Key, added) && !mayBeGroup(a.Value.Kind()) && !mayHaveURL(a.Value)
		return ok
	})
	if ok {
		*r = r.Clone()
		r.AddAttrs(added...)
	}
	return ok
}

// rebuild replaces r with a record that has the handler's groups around its
// attributes, and the attributes in added whose keys the caller did not log.
// It returns the attributes that it added.
func (h *handler) rebuild(r *slog.Record, added []slog.Attr, outer *outerHandler, held bool) []slog.Attr {
	var buf [8]slog.Attr
	logged := slices.Grow(buf[:0], r.NumAttrs())
	r.Attrs(func(a slog.Attr) bool {
		logged = append(logged, a)
		return true
	})
	if outer != nil {
		logged = deleteKeys(logged, outer.added)
	}
	if held {
		logged, r.Message = redactStrings(snapshot(logged)), redact.URLs(r.Message)
	} else if slices.ContainsFunc(logged, func(a slog.Attr) bool { return mayBeGroup(a.Value.Kind()) || mayHaveURL(a.Value) }) {
		logged = snapshot(logged)
	}
	if len(h.groups) > 0 {
		logged = append(logged[:0], h.nestInGroups(logged))
	}
	if slices.ContainsFunc(logged, func(a slog.Attr) bool { return mayCollide(a.Key, added) }) {
		logged = snapshot(logged)
		added = deleteKeys(added, logged)
	}

	// Insert before the first group: slog's handlers corrupt the attribute that
	// follows a group whose members were all dropped, as by ReplaceAttr.
	at := slices.IndexFunc(logged, func(a slog.Attr) bool { return mayBeGroup(a.Value.Kind()) })
	if at < 0 {
		at = len(logged)
	}
	*r = slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	r.AddAttrs(logged[:at]...)
	r.AddAttrs(added...)
	r.AddAttrs(logged[at:]...)
	return added
}

// mayCollide reports whether an attribute with this key could print one of the
// keys in others. An empty key may be an inline group. Only a snapshot gives the
// exact answer, and it allocates.
func mayCollide(key string, others []slog.Attr) bool { return key == "" || hasKey(others, key) }

func mayBeGroup(k slog.Kind) bool { return k == slog.KindGroup || k == slog.KindLogValuer }

// nestInGroups returns the outermost group, with attrs at the end of the
// innermost. All the groups share one allocation.
func (h *handler) nestInGroups(attrs []slog.Attr) slog.Attr {
	size := len(attrs) + len(h.groups) - 1
	for _, g := range h.groups {
		size += len(g.attrs)
	}
	buf := make([]slog.Attr, 0, size)

	var nested [1]slog.Attr
	for _, g := range slices.Backward(h.groups) {
		start := len(buf)
		buf = append(append(buf, g.attrs...), attrs...)
		nested[0] = slog.Attr{Key: g.name, Value: slog.GroupValue(buf[start:]...)}
		attrs = nested[:]
		if len(buf) == start {
			attrs = nil
		}
	}
	return nested[0]
}

// An outerHandler is what a logctx handler tells another one that it wraps.
//
// The outer handler cannot leave the work to the inner one, because a handler
// between them may also write to other outputs. So it adds its attributes as
// usual, and lists them here. The inner handler removes them from the record and
// adds them again with its own, outside its groups and with one id key.
type outerHandler struct {
	opts  Options
	added []slog.Attr
}

func withOuterHandler(ctx context.Context, opts *Options, added []slog.Attr) context.Context {
	s := *scopeOf(ctx)
	s.outer = &outerHandler{*opts, append([]slog.Attr(nil), added...)}
	if opts.Level != nil {
		s.hold = nil // what to hold is already decided
	}
	return s.attach(ctx)
}

// mergeOptions returns the inner handler's options, with the id options that the
// outer handler has set.
func (o *outerHandler) mergeOptions(inner Options) *Options {
	inner.IDKey = cmp.Or(o.opts.IDKey, inner.IDKey)
	inner.OmitMissingID = o.opts.OmitMissingID || inner.OmitMissingID
	return &inner
}

func (o *outerHandler) withoutID() []slog.Attr {
	return deleteKeys(slices.Clone(o.added), []slog.Attr{{Key: o.opts.idKey()}})
}

// A probe is a context that a logctx handler marks in its Enabled method.
type probe struct {
	context.Context
	found bool
}

func markProbe(ctx context.Context) {
	if p, ok := ctx.(*probe); ok {
		p.found = true
	}
}

// wrapsLogctxHandler reports whether h.Enabled reaches a logctx handler. If it
// does not, lines need no outerHandler, which would allocate.
//
// It cannot detect a wrapper that never calls the Enabled method of the handler
// inside it. The inner handler then treats the outer one's attributes as the
// caller's, so each key still appears once.
func wrapsLogctxHandler(h slog.Handler) bool {
	p := &probe{Context: context.Background()}
	h.Enabled(p, math.MinInt)     // a fan-out handler stops at the first output that is enabled
	h.Enabled(p, slog.LevelError) // a filter does not pass on a level that it refuses
	return p.found
}
