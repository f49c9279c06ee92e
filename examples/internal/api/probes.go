package api

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prumo/prumo/serve"
)

func isProbe(r *http.Request) bool { return r.URL.Path == "/healthz" || r.URL.Path == "/readyz" }

func alive(w http.ResponseWriter, _ *http.Request) error {
	_, err := w.Write([]byte("ok\n"))
	return err
}

// ready replaces the built-in probe, which answers in plain text and allows a check
// one second. A slow database that still stores orders would make every replica unready.
func (a *api) ready(w http.ResponseWriter, r *http.Request) error {
	select {
	case <-serve.Stopping(r.Context()):
		serve.Ready().ServeHTTP(discard{}, r) // tells the log that this 503 is not an error
		return unavailable("serviço em encerramento")
	default:
	}
	// Probes need no token, so concurrent ones share one write to the database.
	_, err, _ := a.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), a.Timeout)
		defer cancel()
		return nil, a.Orders.Ping(ctx)
	})
	if err != nil {
		return fmt.Errorf("%w: %w", unavailable("banco de dados indisponível"), err)
	}
	return alive(w, r)
}

func unavailable(message string) publicError {
	return publicError{Status: http.StatusServiceUnavailable, Code: "indisponivel", Message: message, RetryAfter: time.Second}
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }
