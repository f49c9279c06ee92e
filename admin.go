package prumo

import (
	"context"
	_ "embed"
	"encoding/json"
	"html/template"
	"net"
	"net/http"
	"time"

	"github.com/prumo/prumo/serve"
)

// startAdmin serves ln, if it is not nil, until stop is called. So the status page
// stays up while the service drains, which begins when ctx ends.
func (s *Service) startAdmin(ctx context.Context, ln net.Listener) (stop func() error) {
	if ln == nil {
		return func() error { return nil }
	}
	srv := &http.Server{Handler: s.adminHandler(ctx)}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() {
		result <- serve.Run(ctx, srv, &serve.Options{Listener: ln, Logger: s.logger.With("server", "admin")})
	}()
	return func() error {
		cancel()
		return <-result
	}
}

//go:embed status.html
var statusHTML string

func (s *Service) adminHandler(running context.Context) http.Handler {
	page := template.Must(template.New("status").Parse(statusHTML))
	began := time.Now()

	mux := http.NewServeMux()
	mux.HandleFunc("GET "+readyPath, func(w http.ResponseWriter, r *http.Request) {
		if running.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
			return
		}
		s.ready.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		_ = page.Execute(w, s.status(running, began)) // it fails only if the client left
	})
	mux.HandleFunc("GET /status.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.status(running, began))
	})
	mux.HandleFunc("GET /debug/pprof/{name}", serveProfile)
	return mux
}
