// Package api is the order service's HTTP interface.
package api

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/shed"
)

// maxWaiting bounds memory: each waiting request holds a connection, which costs
// about 50 KB.
const maxWaiting = 512

// Orders is what the API needs from storage.
type Orders interface {
	// Keys is the store whose middleware begins the transaction of Registrar.
	Keys() *idempotency.Store
	Registrar(ctx context.Context, p pedidos.Pedido) error
	Buscar(ctx context.Context, id string) (pedidos.Pedido, error)

	// Ping is the readiness check. Watch runs a transaction, whose outcome Ping heeds.
	Ping(ctx context.Context) error
	Watch(transaction func() (wrote bool, _ error)) error
}

// Options configures the service.
type Options struct {
	Orders  Orders
	Token   string        // if "", /pedidos serves only direct calls from this machine
	Timeout time.Duration // limit on a request
	Log     *slog.Logger
}

type api struct {
	Options
	once func(http.ResponseWriter, *http.Request) error // create, once for each key
}

// New returns the service with its routes.
func New(o Options) *prumo.Service {
	a := &api{Options: o}
	a.once = newKeys(o.Orders.Keys()).Handler(a.create)

	app := &prumo.Service{
		Timeout:   o.Timeout,
		Logger:    o.Log,
		Errors:    errmap.Mapper{Rules: rules(), Internal: "erro interno"},
		AccessLog: logctx.Middleware{HoldDebug: true},
		Ready:     []func(context.Context) error{o.Orders.Ping},
		Server:    &http.Server{MaxHeaderBytes: 32 << 10},
	}
	app.Middleware = authenticate(o.Token, &app.Errors)
	app.HandleRoute("POST /pedidos", prumo.Route{MaxBody: maxBodyBytes, Gate: &shed.Gate{MaxQueue: maxWaiting}}, a.register)
	app.HandleRoute("GET /pedidos/{id}", prumo.Route{Gate: &shed.Gate{MaxQueue: maxWaiting}}, a.fetch)
	return app
}

func (a *api) register(w http.ResponseWriter, r *http.Request) error {
	if r.Header["Idempotency-Key"] == nil {
		// With a key, the middleware can find out what became of a commit whose answer was lost.
		r.Header.Set("Idempotency-Key", rand.Text())
	}
	return a.Orders.Watch(func() (bool, error) {
		err := a.once(w, r)
		return w.Header().Get("Idempotent-Replayed") == "", err
	})
}

func (a *api) create(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	p, err := decodeOrder(body)
	if err != nil {
		return err
	}
	a.Log.DebugContext(r.Context(), "order read", "pedido", p.ID, "total_centavos", p.Total)
	if err := a.Orders.Registrar(r.Context(), p); err != nil {
		return err
	}
	w.Header().Set("Location", location(p))
	return writeOrder(w, http.StatusCreated, p)
}

func (a *api) fetch(w http.ResponseWriter, r *http.Request) error {
	p, err := a.Orders.Buscar(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeOrder(w, http.StatusOK, p)
}

func location(p pedidos.Pedido) string { return "/pedidos/" + url.PathEscape(p.ID) }
