package logctx

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// Annotate adds attributes to the access line of the request that ctx belongs
// to, so that code deep in a handler can say, for example, who the user was.
// The arguments are as for [With]. It may be called from any goroutine, and has
// no effect outside [Middleware] and [CollectAnnotations].
//
// Annotating a key again replaces its value. Of the access line's own attributes,
// only "route" can be replaced, for a router that does not set the request's Pattern.
func Annotate(ctx context.Context, args ...any) {
	a := scopeOf(ctx).annotations
	if a == nil {
		return
	}
	attrs := redactStrings(argsToAttrs(args))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.attrs = a.attrs.with(attrs)
}

// CollectAnnotations makes [Annotate] work outside HTTP, as in a gRPC
// interceptor or a queue consumer that writes its own summary line.
//
// The function collected returns the attributes annotated so far with the new
// context, or one derived from it. They do not reach the access line of a
// request that ctx belongs to.
func CollectAnnotations(ctx context.Context) (_ context.Context, collected func() []slog.Attr) {
	s := *scopeOf(ctx)
	s.annotations = new(annotations)
	return s.attach(ctx), s.annotations.list
}

// annotations holds what Annotate and RecordRoute report about one request.
type annotations struct {
	route atomic.Pointer[string] // nil until RecordRoute has reported one

	mu    sync.Mutex
	attrs attrList
}

// list returns a copy of the attributes.
func (a *annotations) list() []slog.Attr {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.attrs.all())
}

// RecordRoute returns a handler that runs mux, and then reports the pattern that
// matched, or "", to [Middleware]. Put it directly around a mux that gets a copy of
// the request, as it does from [http.StripPrefix].
//
// If several calls are nested, the innermost wins. A route given to [Annotate] wins
// over all of them.
func RecordRoute(mux http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a := scopeOf(r.Context()).annotations; a != nil {
			defer func() { a.route.CompareAndSwap(nil, new(r.Pattern)) }() // the innermost returns first
		}
		mux.ServeHTTP(w, r)
	})
}
