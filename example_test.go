package prumo_test

import (
	"log"
	"net/http"
	"net/url"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/pedidos"
)

// An order service that calls an inventory service.
func Example() {
	demo := startDemo() // a program sets Addr, and calls app.Main
	app := &prumo.Service{Listener: demo.listener, Linger: -1, Logger: demo.logger}
	app.Errors.Rules = []errmap.Rule{
		errmap.Is(pedidos.ErrDuplicado, errmap.Response{Status: 409, Message: "pedido já registrado"}),
	}

	client := app.Client(nil)
	app.Handle("POST /orders/{id}", func(_ http.ResponseWriter, r *http.Request) error {
		id := r.PathValue("id")
		req, err := http.NewRequestWithContext(r.Context(), http.MethodPut, demo.inventoryURL+"/reserve?order="+url.QueryEscape(id), nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req) // a PUT is idempotent, so it is retried
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if err := errmap.ReadProblem(resp); err != nil {
			return errmap.Relay(err, 409, 422) // our caller may see these two
		}
		return demo.orders.Registrar(r.Context(), pedidos.Pedido{ID: id, Cliente: "ana", Total: 5000})
	})

	if err := app.Run(demo.ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// => 200
	// => 409 {"type":"about:blank","title":"Conflict","status":409,"detail":"pedido já registrado","request_id":"req-2"}
	// => 409 {"type":"about:blank","title":"Conflict","status":409,"detail":"out of stock","request_id":"req-3"}
	// level=ERROR msg="request failed" error="registrar \"p2\": falha ao notificar: connection refused" status=500 request_id=req-4
	// level=ERROR msg=request route="POST /orders/{id}" status=500 request_id=req-4
	// => 500 {"type":"about:blank","title":"Internal Server Error","status":500,"detail":"internal error","request_id":"req-4"}
}
