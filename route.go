package prumo

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

// A Route has the settings of one pattern. The zero value is the default.
type Route struct {
	// Timeout, if not 0, is used in place of the Service's.
	Timeout time.Duration

	// Priority is for the requests that bring none.
	Priority shed.Priority

	// Gate is for routes that must share one, or for a fixed Limit. Its Name and
	// Refuse are filled in. By default each route has a gate of its own.
	Gate *shed.Gate

	// MaxBody is the most bytes in a request's body. Beyond it, the answer is 413.
	// The default is 8 MiB. Negative means no limit.
	MaxBody int64

	// Stream is for events, WebSockets and long transfers. It has no deadline and
	// no gate, except for a Timeout or Gate that is set here. When the service
	// stops, a stream is cancelled once the other requests have had their time. To
	// end sooner, watch [serve.Stopping].
	Stream bool
}

const defaultMaxBody = 8 << 20

// A route is a pattern of the mux.
type route struct {
	Route
	pattern            string
	handler, protected http.Handler
}

func (rt *route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m, ok := w.(*match); ok {
		m.route = rt
		return
	}
	rt.protected.ServeHTTP(w, r)
}

// A match is a writer that learns a request's route from the mux, and drops the
// mux's own answers. [http.ServeMux.Handler] would not set the path's values.
type match struct{ route *route }

func (*match) Header() http.Header         { return http.Header{} }
func (*match) Write(p []byte) (int, error) { return len(p), nil }
func (*match) WriteHeader(int)             {}

// Handle is [Service.HandleRoute] with the default settings.
func (s *Service) Handle(pattern string, h func(http.ResponseWriter, *http.Request) error) {
	s.HandleRoute(pattern, Route{}, h)
}

// HandleRoute serves a pattern of [http.ServeMux] with h. An error or a panic of h
// goes to s.Errors. It panics if the pattern is invalid or conflicts with
// another, or if the service has started.
func (s *Service) HandleRoute(pattern string, route Route, h func(http.ResponseWriter, *http.Request) error) {
	var handler http.Handler
	if h != nil {
		handler = s.Errors.Handler(h)
	}
	s.Mount(pattern, route, handler)
}

// Mount is [Service.HandleRoute] for an [http.Handler], such as a router or a
// reverse proxy. All of a router's paths are one route, with one gate. Mount it
// again under a longer pattern to give some of them their own.
func (s *Service) Mount(pattern string, settings Route, h http.Handler) {
	refuse := func(problem any) {
		panic(fmt.Sprintf("prumo: route %q: %v", pattern, problem))
	}
	switch {
	case h == nil:
		refuse("the handler is nil; want a function")
	case settings.Timeout < 0:
		refuse("Timeout is negative; for no deadline, set Stream")
	case mistypedMethod.MatchString(pattern):
		refuse(`no request would match; want a method in upper case and a space, as in "POST /orders"`)
	}
	s.beforeStart(fmt.Sprintf("route %q", pattern), func() {
		defer func() {
			if err := recover(); err != nil {
				refuse(fmt.Sprintf(`want a pattern like "GET /orders/{id}" that conflicts with no other: %v`, err))
			}
		}()
		rt := &route{Route: settings, pattern: pattern, handler: h}
		s.mux.Handle(pattern, rt)
		s.routes = append(s.routes, rt)
	})
}

// A ServeMux takes "post /a" for an unknown method, and "POST/a" for a host.
var mistypedMethod = regexp.MustCompile(`^(\w*[a-z]\w*\s|(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)/)`)

// protect fills in the route's defaults, and returns its handler inside the layers.
// The deadline must be outside the gate, which judges a wait by the time left.
func (s *Service) protect(rt *route) http.Handler {
	rt.MaxBody = cmp.Or(rt.MaxBody, defaultMaxBody)
	if !rt.Stream {
		rt.Timeout = cmp.Or(rt.Timeout, s.timeout())
		rt.Gate = cmp.Or(rt.Gate, new(shed.Gate))
	}

	h := removeUploads(rt.handler)
	if gate := rt.Gate; gate != nil {
		if gate.Name == "" {
			gate.Name = rt.pattern
		}
		if gate.Refuse == nil {
			gate.Refuse = s.Errors.Write
		}
		h = gate.Wrap(h)
	}
	h = s.admit(rt.Route, h)
	if rt.Timeout == 0 {
		return s.untilStopped(h)
	}
	return serve.Deadline{Timeout: rt.Timeout}.Wrap(h)
}

// admit has the layers that decide whether a request is served, and for whom.
func (s *Service) admit(rt Route, h http.Handler) http.Handler {
	h = shed.Middleware{Trust: s.Trust, Tenant: s.Tenant, Priority: rt.Priority}.Wrap(h)
	if s.Middleware != nil {
		h = removeUploads(s.Middleware(h))
	}
	if rt.MaxBody > 0 {
		h = s.limitBody(rt.MaxBody, h)
	}
	return h
}

func (s *Service) limitBody(limit int64, next http.Handler) http.Handler {
	limited := http.MaxBytesHandler(next, limit)
	return response.Wrap(func(w *response.Writer, r *http.Request) {
		switch {
		case r.ContentLength > limit:
			s.Errors.Write(w, r, &http.MaxBytesError{Limit: limit})
		case r.ContentLength < 0:
			w.Serve(limited, r)
		default: // the server reads no more than ContentLength
			w.Serve(next, r)
		}
	})
}

// removeUploads deletes the temporary files of a multipart form. The server does
// that only for its own request, and not for the copies that middleware makes.
func removeUploads(next http.Handler) http.Handler {
	return response.Wrap(func(w *response.Writer, r *http.Request) {
		defer func() {
			if r.MultipartForm != nil {
				_ = r.MultipartForm.RemoveAll() // the server ignores this error too
			}
		}()
		w.Serve(next, r)
	})
}

// untilStopped keeps an endless stream from holding up a stop until it fails.
func (s *Service) untilStopped(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer context.AfterFunc(s.streams, func() { cancel(context.Cause(s.streams)) })()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// Gates returns the gates of the routes, each once. It returns none until the
// service has started. It is for metrics.
func (s *Service) Gates() []*shed.Gate {
	s.mu.Lock()
	defer s.mu.Unlock()
	var gates []*shed.Gate
	for _, rt := range s.routes {
		if s.started && rt.Gate != nil && !slices.Contains(gates, rt.Gate) {
			gates = append(gates, rt.Gate)
		}
	}
	return gates
}
