//go:build !race

// The race detector makes the pools in slog's handlers drop buffers at random.

package prumo_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/shed"
)

// A nowhere is a ResponseWriter that allocates nothing.
type nowhere struct {
	header http.Header
	status int
}

func (w *nowhere) Header() http.Header       { return w.header }
func (w *nowhere) WriteHeader(status int)    { w.status = status }
func (*nowhere) Write(p []byte) (int, error) { return len(p), nil }

func TestAllocationsOfARequest(t *testing.T) {
	app := &prumo.Service{Logger: slog.New(slog.NewJSONHandler(io.Discard, nil))}
	greeting := []byte("hello")
	app.Handle("/orders", func(w http.ResponseWriter, r *http.Request) error {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusOK)
		_, err := w.Write(greeting)
		return err
	})
	app.Handle("/full", func(http.ResponseWriter, *http.Request) error { return shed.ErrOverloaded })
	answer(app, get("/orders")) // starts the service

	body := new(strings.Reader)
	post := httptest.NewRequest(http.MethodPost, "/orders", body)
	post.ContentLength = 2
	withID := get("/orders")
	withID.Header.Set("X-Request-Id", "r1")
	for _, tt := range []struct {
		name   string
		r      *http.Request
		status int
		most   float64
	}{
		{"with an id", withID, 200, 11},
		{"with none", get("/orders"), 200, 12},
		{"with a body", post, 200, 15},
		{"refused", get("/full"), 503, 17},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := &nowhere{header: http.Header{}}
			got := testing.AllocsPerRun(100, func() {
				clear(w.header)
				body.Reset("{}")
				app.ServeHTTP(w, tt.r)
			})
			if w.status != tt.status || got > tt.most {
				t.Errorf("%d with %v allocations, want %d with at most %v", w.status, got, tt.status, tt.most)
			}
		})
	}
}
