package prumo

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/serve"
)

// A Service is an HTTP server with its routes, its clients and its background
// tasks. The zero value is safe on a public port.
//
// A Service starts at [Service.Run], or at its first request. Until then, its
// fields, routes and tasks may be set in any order. It must not be copied.
type Service struct {
	// Addr is the TCP address to listen on. The default is ":8080".
	Addr string

	// Listener, if not nil, is used in place of Addr.
	Listener net.Listener

	// Timeout is the longest that a request may take. A caller can ask for less.
	// The default is 10 seconds.
	Timeout time.Duration

	// Linger is how long a stopping service still accepts connections, so that load
	// balancers can notice. The default is 5 seconds. Negative means none.
	Linger time.Duration

	// Logger may be any logger: request ids are added. The default is [slog.Default].
	Logger *slog.Logger

	// Errors turns the handlers' errors into responses. Its Logger and RequestID
	// are filled in.
	Errors errmap.Mapper

	// AccessLog gives requests their ids and their access lines. Its Logger is
	// filled in, and its Quiet defaults to the probes.
	AccessLog logctx.Middleware

	// Middleware, if not nil, wraps each route, and the answer to a request that
	// has no route. It runs under the deadline and before Tenant, so it is the
	// place for authentication. The built-in probes do not pass through it.
	Middleware func(http.Handler) http.Handler

	// Tenant, if not nil, says who is calling. Tenants share an overloaded route
	// equally, here and in the services that it calls.
	Tenant func(*http.Request) string

	// Trust says whose priority and tenant headers to believe. Nil means nobody's.
	Trust func(*http.Request) bool

	// Ready has the checks of GET /readyz, each of which may take Timeout. See
	// [serve.Ready]. That probe and GET /healthz, which always answers 200, are built
	// in unless the service has a route for their path.
	Ready []func(context.Context) error

	// Server, if not nil, has the settings of the HTTP server, such as TLSConfig.
	// Its Handler defaults to the Service. Set it to a wrapper of the Service for
	// middleware that must see a request before the router does.
	Server *http.Server

	// AdminAddr, if set, is the TCP address of the status page, the profiles and a
	// second readiness probe. It has no authentication: keep it private.
	AdminAddr string

	mu       sync.Mutex
	started  bool
	ran      bool
	mux      http.ServeMux
	routes   []*route
	tasks    []task
	shared   *retry.Transport   // has the pool and the hosts of the clients
	clients  []*retry.Transport // until the start, for EachClient
	onClient []func(*retry.Transport)

	once    sync.Once // sets the fields below
	logger  *slog.Logger
	handler http.Handler
	ready   http.Handler

	streams    context.Context // ends when streams must
	endStreams context.CancelCauseFunc
}

const (
	defaultAddr    = ":8080"
	defaultTimeout = 10 * time.Second
	defaultLinger  = 5 * time.Second
)

// ServeHTTP answers a request as a running service does. Use it in tests, or to
// put a Service inside an existing server.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.once.Do(s.start)
	s.handler.ServeHTTP(w, r)
}

// start puts the packages together. [Service.protect] has the layers of a route.
func (s *Service) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started, s.clients = true, nil
	s.streams, s.endStreams = context.WithCancelCause(context.Background())

	s.logger = slog.New(logctx.NewHandler(cmp.Or(s.Logger, slog.Default()).Handler(), nil))
	s.Errors.Logger = cmp.Or(s.Errors.Logger, s.logger)
	if s.Errors.RequestID == nil {
		s.Errors.RequestID = logctx.ID
	}
	access := s.AccessLog
	access.Logger = cmp.Or(access.Logger, s.logger)
	if access.Quiet == nil {
		access.Quiet = isProbe
	}

	for _, rt := range s.routes {
		rt.protected = s.protect(rt)
	}
	unrouted := serve.Deadline{Timeout: s.timeout()}.Wrap(s.admit(Route{MaxBody: defaultMaxBody}, s.Errors.Mux(&s.mux)))
	s.ready = serve.Deadline{Timeout: s.timeout(), Distrust: true}.Wrap(serve.Ready(s.Ready...))

	s.handler = access.Wrap(s.Errors.Recover(response.Wrap(func(w *response.Writer, r *http.Request) {
		var m match
		switch s.mux.ServeHTTP(&m, r); {
		case isProbe(r) && !strings.HasSuffix(r.Pattern, r.URL.Path):
			s.probe(w, r)
		case m.route != nil:
			w.Serve(m.route.protected, r)
		case r.Pattern == "":
			w.Serve(unrouted, r)
		default: // a redirect
			s.mux.ServeHTTP(w, r)
		}
	})))
}

const livePath, readyPath = "/healthz", "/readyz"

func isProbe(r *http.Request) bool {
	return (r.URL.Path == livePath || r.URL.Path == readyPath) && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

// probe has no gate: taking a busy replica out of service would overload the others.
func (s *Service) probe(w http.ResponseWriter, r *http.Request) {
	r.Pattern = "GET " + r.URL.Path
	if r.URL.Path == readyPath {
		s.ready.ServeHTTP(w, r)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s *Service) timeout() time.Duration { return cmp.Or(s.Timeout, defaultTimeout) }

// beforeStart runs f under the lock, and panics if it is too late for what.
func (s *Service) beforeStart(what string, f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		panic("prumo: " + what + " was added after the service started; add it before Run or the first request")
	}
	f()
}
