package chirecipe_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"go.uber.org/goleak"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/examples/recipes/chirecipe"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
	"github.com/prumo/prumo/shed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type handler = func(http.ResponseWriter, *http.Request) error

// get serves one request to a router that has h at /shops/{shop}/orders/{id},
// in a subrouter and behind middleware that copies the request. The log is
// complete when it returns.
func get(t *testing.T, path string, h handler) (_ *http.Response, body string, _ *logtest.Log, readErr error) {
	t.Helper()
	logger, log := logtest.New(nil)
	app := &prumo.Service{Logger: logger}
	app.AccessLog.HoldDebug = true
	r := chirecipe.NewRouter(app)
	r.Use(middleware.Compress(5), middleware.WithValue("tenant", "a"))
	r.Route("/shops/{shop}", func(r chi.Router) {
		r.Method(http.MethodGet, "/orders/{id}", app.Errors.Handler(h))
		r.Get("/plain", func(_ http.ResponseWriter, r *http.Request) {
			logger.DebugContext(r.Context(), "about to fail")
			panic("hunter2")
		})
	})
	server := httptest.NewServer(app)
	defer server.Close()

	resp, err := server.Client().Get(server.URL + path)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	b, readErr := io.ReadAll(resp.Body)
	return resp, string(b), log, readErr
}

const path, route = "/shops/s1/orders/p1", "/shops/{shop}/orders/{id}"

func TestCompressesAndLogsTheRoute(t *testing.T) {
	want := strings.Repeat("order ", 1000)
	resp, body, log, err := get(t, path, func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", "text/plain")
		_, err := io.WriteString(w, want)
		return err
	})
	if err != nil || body != want || !resp.Uncompressed {
		t.Errorf("got %d bytes, gzip %t, error %v; want %d through gzip", len(body), resp.Uncompressed, err, len(want))
	}
	lines := log.Check(t, logtest.Line{"route": route, "status": 200.0, "request_id": resp.Header.Get("X-Request-Id")})
	if got, _ := lines[0]["bytes"].(float64); got <= 0 || int(got) >= len(want) {
		t.Errorf("bytes = %v, want the compressed size", got)
	}
}

func TestUnknownPathHasAnAccessLineWithoutARoute(t *testing.T) {
	_, _, log, _ := get(t, "/nowhere", nil)
	log.Check(t, logtest.Line{"status": 404.0}, logtest.Line{"path": "/nowhere", "route": "", "status": 404.0})
}

func TestErrorIsReadableWhateverTheHandlerMeantToSend(t *testing.T) {
	resp, body, log, err := get(t, path, func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		return errors.New("hunter2")
	})
	if err != nil || resp.StatusCode != http.StatusInternalServerError || !strings.Contains(body, `"internal error"`) {
		t.Errorf("got %s, %q, %v; want a 500 with the fixed text", resp.Status, body, err)
	}
	log.Check(t, logtest.Line{"error": "hunter2"}, logtest.Line{"route": route, "status": 500.0})
}

func TestPanicInAPlainHandlerIsAProblemDocument(t *testing.T) {
	resp, body, log, _ := get(t, "/shops/s1/plain", nil)
	if got := resp.Header.Get("Content-Type"); got != "application/problem+json" || strings.Contains(body, "hunter2") {
		t.Errorf("got %s %q, want a problem document without the panic's value", got, body)
	}
	log.Check(t,
		logtest.Line{"level": "DEBUG", "msg": "about to fail"},
		logtest.Line{"error": "panic: hunter2"},
		logtest.Line{"route": "/shops/{shop}/plain", "status": 500.0})
}

func TestRefusalByAGateIsLoggedAtWarn(t *testing.T) {
	_, _, log, _ := get(t, path, func(http.ResponseWriter, *http.Request) error { return shed.ErrOverloaded })
	log.Check(t, logtest.Line{"level": "WARN", "status": 503.0, "shed": true})
}

func TestUnknownPathIsAProblemDocument(t *testing.T) {
	logger, _ := logtest.New(nil)
	app := &prumo.Service{Logger: logger}
	chirecipe.NewRouter(app).Get("/orders", func(http.ResponseWriter, *http.Request) {})

	w := httptest.NewRecorder()
	app.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/nowhere", nil))
	if got := w.Header().Get("Content-Type"); w.Code != http.StatusNotFound || got != "application/problem+json" {
		t.Errorf("got %d with %s, want a 404 problem document", w.Code, got)
	}
}

// chi closes the gzip stream as the abort unwinds, which could make half a
// body look whole.
func TestErrorHalfwayThroughGzipFailsTheRead(t *testing.T) {
	resp, body, log, err := get(t, path, func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, "half")
		return errors.Join(http.NewResponseController(w).Flush(), errors.New("disk failed"))
	})
	if err == nil || !resp.Uncompressed {
		t.Errorf("read %q, gzip %t, error %v; want gzip and an error", body, resp.Uncompressed, err)
	}
	log.Check(t, logtest.Line{"error": "disk failed"}, logtest.Line{"route": route, "aborted": true})
}
