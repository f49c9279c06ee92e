package prumo_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
)

// A demo is the world around the service of [Example]: its dependencies, and a caller.
type demo struct {
	ctx          context.Context // ends when the caller has finished
	inventoryURL string
	logger       *slog.Logger // prints Warn and Error lines
	listener     net.Listener
	orders       *pedidos.Servico
}

func startDemo() *demo {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	inventory, notifier := httptest.NewServer(inventoryHandler()), new(memoria.Notificador)
	d := &demo{
		ctx:          ctx,
		inventoryURL: inventory.URL,
		logger:       slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: dropVaryingAttrs})),
		listener:     listener,
		orders:       pedidos.NovoServico(new(memoria.Repositorio), notifier),
	}

	go func() {
		defer stop()
		defer inventory.Close()
		d.order("req-1", "p1")
		d.order("req-2", "p1")
		d.order("req-3", "sold-out")
		notifier.Falhar(syscall.ECONNREFUSED)
		d.order("req-4", "p2")
	}()
	return d
}

// inventoryHandler fails its first call, and has no stock for the order "sold-out".
func inventoryHandler() http.Handler {
	var calls atomic.Int32
	mapper := &errmap.Mapper{Logger: slog.New(slog.DiscardHandler), Rules: []errmap.Rule{
		errmap.Is(os.ErrNotExist, errmap.Response{Status: 409, Message: "out of stock"}),
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case calls.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.FormValue("order") == "sold-out":
			mapper.Write(w, r, os.ErrNotExist)
		}
	})
}

func (d *demo) order(requestID, id string) {
	req, _ := http.NewRequest(http.MethodPost, "http://"+d.listener.Addr().String()+"/orders/"+id, nil)
	req.Header.Set("X-Request-Id", requestID)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Println(strings.TrimSpace(fmt.Sprintf("=> %d %s", resp.StatusCode, body)))
}

// dropVaryingAttrs drops what differs from run to run, and shortens the access line.
func dropVaryingAttrs(_ []string, a slog.Attr) slog.Attr {
	switch a.Key {
	case slog.TimeKey, "duration", "method", "path", "bytes":
		return slog.Attr{}
	}
	return a
}
