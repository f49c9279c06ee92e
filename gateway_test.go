package prumo_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/prumo/prumo/serve"
)

// gatewayTo returns the handler of [Example_gateway], in front of backend.
func gatewayTo(t *testing.T, backend http.HandlerFunc) http.Handler {
	t.Helper()
	server := httptest.NewServer(backend)
	t.Cleanup(server.Close)
	u, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return newGateway(u, slog.New(slog.DiscardHandler))
}

func TestGatewayDoesNotForwardAClientsOwnValue(t *testing.T) {
	for name, value := range map[string]string{
		"X-Request-Id":         "forged",
		"X-Request-Timeout-Ms": "60000",
		"Traceparent":          "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
	} {
		t.Run(name, func(t *testing.T) {
			gateway := gatewayTo(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(w, r.Header.Get(name))
			})
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/p1", nil)
			r.Header.Set(name, value)
			if gateway.ServeHTTP(w, r); w.Code != http.StatusOK || w.Body.String() == value {
				t.Errorf("status %d, and the backend got %q; want 200 and another value", w.Code, w.Body)
			}
		})
	}
}

func TestGatewayAnswers413ForALargeUpload(t *testing.T) {
	gateway := gatewayTo(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	w := httptest.NewRecorder()
	gateway.ServeHTTP(w, httptest.NewRequest(http.MethodPut, "/files/f1", strings.NewReader(strings.Repeat("x", 2<<20))))
	if w.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("status = %d, want 413", w.Code)
	}
}

func TestProxiedStreamDoesNotUseUpGrace(t *testing.T) {
	gateway := gatewayTo(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		stopped <- serve.Run(ctx, &http.Server{Handler: gateway}, &serve.Options{Listener: listener, Logger: slog.New(slog.DiscardHandler)})
	}()

	resp, err := http.Get("http://" + listener.Addr().String() + "/events")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	stop()
	if err := <-stopped; err != nil {
		t.Errorf("Run() = %v, want nil", err)
	}
}
