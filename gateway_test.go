package prumo_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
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
		"X-Request-Id":         "not valid",
		"X-Request-Priority":   "high",
		"X-Request-Timeout-Ms": "60000",
		"Traceparent":          "not valid",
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
