package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/prumotest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

func putOrder(n int) *http.Request {
	return httptest.NewRequest(http.MethodPut, fmt.Sprint("http://orders/orders/", n), nil)
}

func TestRecoversFromAHungInventory(t *testing.T) {
	t.Setenv("INVENTORY_URL", "http://inventory")
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		w.Serve("inventory", nil).Inject(prumotest.Hang(), 5*time.Second, 25*time.Second)
		app := &prumo.Service{Timeout: time.Second}
		app.Handle("PUT /orders/{id}", newOrders(app.Client(w.Transport())).create)
		w.Serve("orders", app)

		calls := w.Load(prumotest.Load{Request: putOrder, Rate: 20, To: 40 * time.Second})
		if after := calls.Between(28*time.Second, prumotest.Forever); after.Success() < 0.99 {
			t.Errorf("after the hang: %v", after)
		}
	})
}
