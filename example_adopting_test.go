package prumo_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
)

func printingLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

// A service that already exists keeps its error body, its log levels and its
// access line.
func Example_adopting() {
	logger := printingLogger()
	errNoFeed := errors.New("no such feed")
	rules := []errmap.Rule{errmap.Is(errNoFeed, errmap.Response{Status: 404, Message: "feed not found"})}
	mux := http.NewServeMux()

	mapper := &errmap.Mapper{
		Rules: rules,
		Encode: func(w http.ResponseWriter, _ *http.Request, resp errmap.Response) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(resp.Status)
			_ = json.NewEncoder(w).Encode(map[string]string{"error_message": resp.Message})
		},
		Log: func(ctx context.Context, line errmap.Line) {
			logger.Log(ctx, max(line.Level, slog.LevelWarn), "API error", "error", line.Err)
		},
	}
	access := logctx.Middleware{Log: func(ctx context.Context, a logctx.Access) {
		logger.InfoContext(ctx, "Incoming request",
			slog.Group("request", "method", a.Method, "uri", a.Path),
			slog.Group("response", "status_code", a.Status))
	}}
	handler := access.Wrap(mapper.Recover(mapper.Mux(mux)))

	mux.Handle("GET /feeds/1", mapper.Handler(func(http.ResponseWriter, *http.Request) error { return errNoFeed }))
	mux.HandleFunc("GET /feeds/2", func(http.ResponseWriter, *http.Request) { panic("boom") })
	for _, path := range []string{"/feeds/1", "/feeds/2"} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// level=WARN msg="API error" error="no such feed"
	// level=INFO msg="Incoming request" request.method=GET request.uri=/feeds/1 response.status_code=404
	// 404 {"error_message":"feed not found"}
	// level=ERROR msg="API error" error="panic: boom"
	// level=INFO msg="Incoming request" request.method=GET request.uri=/feeds/2 response.status_code=500
	// 500 {"error_message":"internal error"}
}
