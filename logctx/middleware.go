package logctx

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prumo/prumo/internal/response"
)

// Middleware gives each HTTP request an id and logs one access line for it.
// The zero value is ready to use, and safe on a public port.
type Middleware struct {
	// Logger writes the access lines, which have the id whether or not its
	// handler comes from [NewHandler]. The default is [slog.Default].
	Logger *slog.Logger

	// Header names the request and response header that carries the id.
	// The default is "X-Request-Id".
	Header string

	// OmitResponseHeader leaves the id out of the response. It is still read
	// from the request, and logged.
	OmitResponseHeader bool

	// Distrust ignores the id and the trace headers that clients send, even valid
	// ones, so that every request starts with an id of its own.
	Distrust bool

	// HoldDebug runs each request under [Hold].
	HoldDebug bool

	// Quiet, if not nil, selects requests that need no access line, such as
	// health checks. It is called after the handler, so the request's Pattern
	// is set. A 5xx status, a panic and an abort are always logged.
	Quiet func(*http.Request) bool

	// Log, if not nil, is called in place of writing the access line, whatever the
	// logger's level. Its context has the request's id, and its hold.
	Log func(context.Context, Access)
}

// Wrap returns a handler that runs next with an id in the request's context,
// and then logs the access line.
//
// The id is the first of these to satisfy [ValidID]: the one already in the
// context, the request header if it was sent once, and [NewID]. If the request
// has a valid W3C traceparent header, its lines also get a trace_id.
//
// The response has the id in its header, once: a backend's id that a reverse proxy
// appends is removed.
//
// The access line has the message "request", the level [Access.Level], and these
// attributes, followed by any from [Annotate]. [Access] defines their values.
//
//	method, path, route, status, bytes, duration  always
//	panic, aborted, shed                          when they apply
//
// If the request ends early and next returns without writing, Wrap answers with an
// error status, such as 504.
func (m Middleware) Wrap(next http.Handler) http.Handler {
	m.Header = http.CanonicalHeaderKey(cmp.Or(m.Header, defaultHeader))
	return response.Wrap(func(w *response.Writer, outer *http.Request) {
		x := m.newExchange(outer)
		if !m.OmitResponseHeader {
			w.Pin(m.Header, x.scope.id)
		}
		var ctx context.Context = x
		if m.HoldDebug {
			var release func()
			ctx, release = Hold(ctx)
			defer release()
		}

		r := w.WithValues(ctx, outer)
		a := Access{Request: r, Method: truncate(r.Method), Path: pathOf(r), Panic: errGoexit}
		start := time.Now()
		defer func() {
			v := recover()
			if v != nil {
				a.Panic = v
			}
			a.Duration = time.Since(start)
			a.describe(w)
			route := cmp.Or(r.Pattern, w.Route())
			if recorded := x.annotations.route.Load(); recorded != nil {
				route = *recorded
			}
			if route != r.Pattern {
				r.Pattern = route
			}
			response.CopyBack(outer, r)
			m.log(ctx, &a, x.annotations.list(), start)
			if v != nil {
				panic(v)
			}
		}()
		w.Serve(next, r)
		a.Panic = nil
	})
}

// errGoexit stands for the panic value of a handler that neither returned nor
// panicked.
var errGoexit = errors.New("the handler called runtime.Goexit")

// An exchange is the context that the handler gets. It holds all that the
// middleware adds to a request, in one allocation.
type exchange struct {
	context.Context
	scope       scope
	annotations annotations
}

func (x *exchange) Value(key any) any {
	if key == (scopeKey{}) {
		return &x.scope
	}
	return x.Context.Value(key)
}

// newExchange returns the context for r, with its id and its trace.
func (m *Middleware) newExchange(r *http.Request) *exchange {
	x := &exchange{Context: r.Context(), scope: *scopeOf(r.Context())}
	s := &x.scope
	s.annotations = &x.annotations
	s.received = received{r.Header[m.Header], r.Header[traceparentHeader]}
	if !m.Distrust {
		if !ValidID(s.id) {
			s.id = onlyValue(s.received.id)
		}
		if s.trace.parent == "" {
			s.trace = readTrace(r.Header)
		}
	}
	if !ValidID(s.id) {
		s.id = NewID()
	}
	return x
}
