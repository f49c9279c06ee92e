// Package api is the order service's HTTP interface.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/pedidos"
)

// Orders is what the API needs from storage.
type Orders interface {
	// Registrar succeeds again for a key and order that it has seen together.
	// The key is "" if the caller sent none.
	Registrar(ctx context.Context, key string, p pedidos.Pedido) error
	Buscar(ctx context.Context, id string) (pedidos.Pedido, error)
	Ping(ctx context.Context) error
}

// Options configures the handler.
type Options struct {
	Orders  Orders
	Rules   []errmap.Rule // for the errors that are particular to Orders
	Token   string        // "" leaves /pedidos open
	Timeout time.Duration // limit on a request
	Log     *slog.Logger
}

type api struct {
	Options
	gate gate
}

type handler = func(http.ResponseWriter, *http.Request) error

// New returns the handler for all routes.
func New(o Options) http.Handler {
	a := &api{Options: o, gate: newGate(o.Timeout / 4)}
	mapper := &errmap.Mapper{
		Rules:     append(rules(), o.Rules...),
		Internal:  "erro interno",
		Logger:    o.Log,
		RequestID: logctx.ID,
	}

	mux := http.NewServeMux()
	route := func(method, path string, h handler) {
		mux.Handle(method+" "+path, mapper.Handler(a.limited(h)))
		// ServeMux's own 405 and 404 are plain text.
		mux.Handle(path, mapper.Handler(onlyMethod(method)))
	}
	route("POST", "/pedidos", a.authorized(a.register))
	route("GET", "/pedidos/{id}", a.authorized(a.fetch))
	route("GET", "/healthz", alive)
	route("GET", "/readyz", a.ready)
	mux.Handle("/", mapper.Handler(noRoute))

	return logctx.Middleware{
		Logger:    o.Log,
		HoldDebug: true,
		Quiet:     func(r *http.Request) bool { return r.URL.Path == "/healthz" || r.URL.Path == "/readyz" },
	}.Wrap(mapper.Recover(mux))
}

func (a *api) register(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	key, err := idempotencyKey(r.Header)
	if err != nil {
		return err
	}
	p, err := readOrder(w, r)
	if err != nil {
		return err
	}
	logctx.Annotate(ctx, "pedido", p.ID)
	a.Log.DebugContext(ctx, "order read", "pedido", p.ID, "total_centavos", p.Total, "has_key", key != "")

	if err := a.gate.do(ctx, func() error { return a.Orders.Registrar(ctx, key, p) }); err != nil {
		return err
	}
	w.Header().Set("Location", "/pedidos/"+url.PathEscape(p.ID))
	return writeOrder(w, http.StatusCreated, p)
}

func (a *api) fetch(w http.ResponseWriter, r *http.Request) error {
	var p pedidos.Pedido
	err := a.gate.do(r.Context(), func() (err error) {
		p, err = a.Orders.Buscar(r.Context(), r.PathValue("id"))
		return err
	})
	if err != nil {
		return err
	}
	return writeOrder(w, http.StatusOK, p)
}

func alive(w http.ResponseWriter, _ *http.Request) error {
	_, err := w.Write([]byte("ok\n"))
	return err
}

// ready does not go through the gate: taking a busy replica out of rotation
// would only overload the others.
func (a *api) ready(w http.ResponseWriter, r *http.Request) error {
	if err := a.Orders.Ping(r.Context()); err != nil {
		return refuse(http.StatusServiceUnavailable, "indisponivel", "banco de dados indisponível").because(err)
	}
	return alive(w, r)
}

// limited gives h the request's deadline. It sits inside the mux, where
// copying the request does not hide the route from the access line.
func (a *api) limited(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), a.Timeout)
		defer cancel()
		return h(w, r.WithContext(ctx))
	}
}

func onlyMethod(method string) handler {
	if method == http.MethodGet {
		method += ", HEAD"
	}
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", method)
		return refuse(http.StatusMethodNotAllowed, "metodo_invalido", "método não permitido; use "+method)
	}
}

func noRoute(http.ResponseWriter, *http.Request) error {
	return refuse(http.StatusNotFound, "rota_inexistente", "rota inexistente")
}
