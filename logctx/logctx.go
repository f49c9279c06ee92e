package logctx

import (
	"context"
	"crypto/rand"
)

const (
	defaultIDKey  = "request_id"
	defaultHeader = "X-Request-Id"
	missingID     = "-"
	maxIDLen      = 128
)

// NewID returns a random id that cannot be guessed and satisfies [ValidID].
func NewID() string { return rand.Text() }

// ValidID reports whether an id from an untrusted source is safe to log and to
// forward. A valid id has 1 to 128 bytes, each an ASCII letter, a digit or one
// of "._:/+=-". UUIDs, ULIDs and base64 are all valid.
// A single "-" is not, because in a log it means that there was no id.
func ValidID(id string) bool {
	if id == "" || id == missingID || len(id) > maxIDLen {
		return false
	}
	for _, c := range []byte(id) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		case c == '.', c == '_', c == ':', c == '/', c == '+', c == '=', c == '-':
		default:
			return false
		}
	}
	return true
}

// WithID returns a copy of ctx whose log lines carry id. It does not validate
// id: check one that comes from outside with [ValidID] first.
func WithID(ctx context.Context, id string) context.Context {
	s := *scopeOf(ctx)
	s.id = id
	return s.attach(ctx)
}

// ID returns the id that [WithID] or [Middleware] put in ctx, or "".
func ID(ctx context.Context) string { return scopeOf(ctx).id }

// With returns a copy of ctx whose log lines carry the given attributes. The
// arguments are key-value pairs or Attr values, as for [log/slog.Logger.With].
// A key that ctx already has takes the new value. Lines logged with ctx itself
// do not change.
//
// The values are read during the call: a [log/slog.LogValuer] is resolved, and a
// map or slice is copied one level deep.
func With(ctx context.Context, args ...any) context.Context {
	if len(args) == 0 {
		return ctx
	}
	s := *scopeOf(ctx)
	s.attrs = s.attrs.with(argsToAttrs(args))
	return s.attach(ctx)
}

// A scope is all that this package keeps in a context. It is one value, so that
// a log call searches the context once. It never changes after attach.
type scope struct {
	id          string
	attrs       attrList // from With
	trace       trace
	received    received
	hold        *holdBuffer   // nil without Hold
	annotations *annotations  // nil outside Middleware and CollectAnnotations
	outer       *outerHandler // nil except between two nested logctx handlers
}

type scopeKey struct{}

// noScope is the scope of a context that has none. It is read-only.
var noScope scope

func scopeOf(ctx context.Context) *scope {
	if ctx != nil { // slog's own handlers accept a nil context
		if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
			return s
		}
	}
	return &noScope
}

func (s *scope) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}
