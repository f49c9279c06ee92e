package prumo_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/prumo/prumo/config"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
	"github.com/prumo/prumo/retry"
)

func Example() {
	cfg, err := config.Load[struct {
		Timeout time.Duration `env:"APP_TIMEOUT" envDefault:"5s"`
	}](config.WithEnv(nil)) // drop the option to read the real environment
	if err != nil {
		log.Fatal(err)
	}
	logger := slog.New(logctx.NewHandler(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTimes}), nil))
	mapper := &errmap.Mapper{Logger: logger, RequestID: logctx.ID, Rules: []errmap.Rule{
		errmap.Is(pedidos.ErrDuplicado, errmap.Response{Status: 409, Message: "pedido já registrado"}),
		errmap.As(func(e *pedidos.ErroDeValidacao) errmap.Response {
			return errmap.Response{Status: 422, Message: e.Error()}
		}),
	}}
	var repositorio memoria.Repositorio
	servico := pedidos.NovoServico(&repositorio, new(memoria.Notificador))

	mux := http.NewServeMux()
	mux.Handle("POST /pedidos/{id}", mapper.Handler(func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), cfg.Timeout)
		defer cancel()
		p := pedidos.Pedido{ID: r.PathValue("id"), Cliente: "ana", Total: 5000}
		logger.DebugContext(ctx, "registering", "pedido", p.ID)
		// Safe to repeat: the id is the caller's, so there is never a second order.
		err := retry.Do(ctx, retry.Policy{}, func(ctx context.Context) error { return servico.Registrar(ctx, p) })
		if err == nil {
			w.WriteHeader(http.StatusCreated)
		}
		return err
	}))
	server := logctx.Middleware{Logger: logger, HoldDebug: true}.Wrap(mapper.Recover(mux))

	post(server, "req-1", "/pedidos/p1")
	post(server, "req-2", "/pedidos/p1")
	repositorio.Falhar(errors.New("disk full"))
	post(server, "req-3", "/pedidos/p2")
	// Output:
	// level=INFO msg=request method=POST path=/pedidos/p1 route="POST /pedidos/{id}" status=201 bytes=0 request_id=req-1
	// => 201
	// level=INFO msg="request failed" error="registrar \"p1\": pedido já registrado" status=409 request_id=req-2
	// level=INFO msg=request method=POST path=/pedidos/p1 route="POST /pedidos/{id}" status=409 bytes=109 request_id=req-2
	// => 409 {"type":"about:blank","title":"Conflict","status":409,"detail":"pedido já registrado","request_id":"req-2"}
	// level=DEBUG msg=registering pedido=p2 request_id=req-3
	// level=ERROR msg="request failed" error="registrar \"p2\": disk full" status=500 request_id=req-3
	// level=ERROR msg=request method=POST path=/pedidos/p2 route="POST /pedidos/{id}" status=500 bytes=115 request_id=req-3
	// => 500 {"type":"about:blank","title":"Internal Server Error","status":500,"detail":"internal error","request_id":"req-3"}
}

func post(server http.Handler, id, path string) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, nil)
	r.Header.Set("X-Request-Id", id)
	server.ServeHTTP(w, r)
	fmt.Println(strings.TrimSpace(fmt.Sprint("=> ", w.Code, " ", w.Body)))
}

// withoutTimes drops what differs from run to run.
func withoutTimes(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey || a.Key == "duration" {
		return slog.Attr{}
	}
	return a
}
