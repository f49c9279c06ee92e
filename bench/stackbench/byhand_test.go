package stackbench

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"time"
)

// The hand-written set-up does a Service's visible work with the standard library
// alone, in the cheapest way. It validates nothing, and its client's id is a constant.

var idValue, timeoutValue = []string{"0123456789abcdef0123456789abcdef"}, []string{"999"}

func addHeadersByHand(req *http.Request) {
	req.Header["X-Request-Id"], req.Header["X-Request-Timeout-Ms"] = idValue, timeoutValue
}

func wrapByHand(next http.Handler) http.Handler {
	log := slog.NewJSONHandler(io.Discard, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, id := time.Now(), r.Header["X-Request-Id"]
		if id == nil {
			id = []string{rand.Text()}
		}
		w.Header()["X-Request-Id"] = id
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		r = r.WithContext(ctx)
		next.ServeHTTP(w, r)
		line := slog.NewRecord(began, slog.LevelInfo, "request", 0)
		line.AddAttrs(slog.String("method", r.Method), slog.String("path", r.URL.Path), slog.String("route", r.Pattern),
			slog.Int("status", http.StatusOK), slog.Int("bytes", 0), slog.Duration("duration", time.Since(began)), slog.String("request_id", id[0]))
		_ = log.Handle(r.Context(), line)
	})
}
