package pedidos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
	"github.com/prumo/prumo/prumotest"
)

// newApp is the service under test. In a program, main would call it with real adapters.
func newApp(r pedidos.Repositorio, n pedidos.Notificador) *prumo.Service {
	app := &prumo.Service{Timeout: 2 * time.Second, Errors: errmap.Mapper{Rules: []errmap.Rule{
		errmap.Is(pedidos.ErrDuplicado, errmap.Response{Status: http.StatusConflict, Message: "pedido já registrado"}),
	}}}
	servico := pedidos.NovoServico(r, n)
	app.Handle("POST /pedidos", func(w http.ResponseWriter, r *http.Request) error {
		var p pedidos.Pedido
		if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
			return err
		}
		if err := servico.Registrar(r.Context(), p); err != nil {
			return err
		}
		w.WriteHeader(http.StatusCreated)
		return nil
	})
	return app
}

func postPedido(n int) *http.Request {
	body := fmt.Sprintf(`{"id": "p%d", "cliente": "ana", "total": 5000}`, n)
	return httptest.NewRequest(http.MethodPost, "http://pedidos/pedidos", strings.NewReader(body))
}

func TestOrdersWhileThePortsHangAndFail(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		const s = time.Second
		database, mail := w.Port("database"), w.Port("mail")
		notificador := &memoria.Notificador{Antes: mail.Call}
		app := newApp(&memoria.Repositorio{Antes: database.Call}, notificador)
		app.Logger = slog.New(slog.DiscardHandler)
		w.Serve("pedidos", app)

		database.SetCapacity(10, 20*time.Millisecond)
		database.Inject(prumotest.Hang(), 5*s, 15*s)
		mail.Inject(prumotest.Errors(503).Share(0.5), 25*s, 30*s)
		calls := w.Load(prumotest.Load{Request: postPedido, Rate: 50, To: 30 * s})

		if hung := calls.Between(5*s, 12*s); hung.Success() > 0 || hung.Percentile(100) > 3*s {
			t.Errorf("while the database hangs, every call must fail in time: %v", hung)
		}
		if after := calls.Between(18*s, 24*s); after.Success() < 0.99 {
			t.Errorf("no recovery: %v", after)
		}
		if sent, ok := len(notificador.Enviadas()), len(calls.Succeeded()); sent != ok {
			t.Errorf("%d notifications for %d accepted orders", sent, ok)
		}
	})
}

func TestOrdersPassTheReview(t *testing.T) {
	prumotest.Review(t, prumotest.Subject{
		Request: postPedido,
		Run: func(ctx context.Context, env *prumotest.Env, l net.Listener) error {
			notificador := &memoria.Notificador{Antes: env.Port("mail").Call}
			env.Effects = func() int { return len(notificador.Enviadas()) }

			app := newApp(&memoria.Repositorio{Antes: env.Port("database").Call}, notificador)
			app.Listener, app.Logger = l, env.Logger
			return app.Run(ctx)
		},
	})
}
