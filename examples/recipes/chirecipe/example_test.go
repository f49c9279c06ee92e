package chirecipe_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/go-chi/chi/v5"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/recipes/chirecipe"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
	"github.com/prumo/prumo/pedidos"
)

func ExampleNewRouter() {
	app := &prumo.Service{Logger: logtest.Stdout(nil), Errors: errmap.Mapper{Rules: []errmap.Rule{
		errmap.Is(pedidos.ErrNaoEncontrado, errmap.Response{Status: 404, Message: "no such order"}),
	}}}

	r := chirecipe.NewRouter(app)
	r.Method("GET", "/orders/{id}", app.Errors.Handler(func(_ http.ResponseWriter, r *http.Request) error {
		return fmt.Errorf("order %s: %w", chi.URLParam(r, "id"), pedidos.ErrNaoEncontrado)
	}))

	req, w := httptest.NewRequest(http.MethodGet, "/orders/p1", nil), httptest.NewRecorder()
	req.Header.Set("X-Request-Id", "r1")
	app.ServeHTTP(w, req)
	fmt.Print(w.Body)
	// Output:
	// level=INFO msg="request failed" error="order p1: pedido não encontrado" status=404 request_id=r1
	// level=INFO msg=request method=GET path=/orders/p1 route=/orders/{id} status=404 bytes=99 request_id=r1
	// {"type":"about:blank","title":"Not Found","status":404,"detail":"no such order","request_id":"r1"}
}
