package response_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/internal/response"
)

func TestARequestHasOneRecord(t *testing.T) {
	type middleware = func(http.Handler) http.Handler
	through := func(change func(http.ResponseWriter, *http.Request) (http.ResponseWriter, *http.Request)) middleware {
		return func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(change(w, r)) })
		}
	}
	for _, tt := range []struct {
		name                   string
		between                middleware
		sameRecord, sameWriter bool
	}{
		{"nothing", func(h http.Handler) http.Handler { return h }, true, true},
		{"a copy of the request", func(h http.Handler) http.Handler { return http.StripPrefix("/", h) }, true, true},
		{"TimeoutHandler", func(h http.Handler) http.Handler { return http.TimeoutHandler(h, time.Hour, "") }, true, false},
		{"a wrapper without Unwrap, and a clone", through(func(w http.ResponseWriter, r *http.Request) (http.ResponseWriter, *http.Request) {
			return bare{w}, r.Clone(r.Context())
		}), true, false},
		{"another request with its context", through(func(_ http.ResponseWriter, r *http.Request) (http.ResponseWriter, *http.Request) {
			return httptest.NewRecorder(), r.Clone(r.Context())
		}), false, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var outer, inner *response.Writer
			next := tt.between(response.Wrap(func(w *response.Writer, r *http.Request) {
				if inner = w; response.From(r.Context()) != w.Record || response.Of(bare{w}, r) != w {
					t.Error("the context does not lead to the writer")
				}
			}))
			response.Wrap(func(w *response.Writer, r *http.Request) { outer = w; w.Serve(next, r) }).
				ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
			if record, writer := outer.Record == inner.Record, outer == inner; record != tt.sameRecord || writer != tt.sameWriter {
				t.Errorf("the same record: %v, the same writer: %v; want %v, %v", record, writer, tt.sameRecord, tt.sameWriter)
			}
		})
	}
}

func TestLayersShareOneAllocation(t *testing.T) {
	var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(nil); r.Body.Close() })
	holder := new(stopwatch)
	for i := range 4 {
		next := h
		h = response.Wrap(func(w *response.Writer, r *http.Request) {
			if i == 0 {
				w.AddHolder(holder)
			}
			w.Serve(next, r)
		})
	}
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", text(1))
	if got := testing.AllocsPerRun(100, func() { h.ServeHTTP(w, r) }); got != 1 {
		t.Errorf("%v allocations, want 1", got)
	}
}

// A stopwatch adds up the time of the waits.
type stopwatch struct {
	since  time.Time
	waited time.Duration
}

func (s *stopwatch) Pause()    { s.since = time.Now() }
func (s *stopwatch) Resume()   { s.waited += time.Since(s.since) }
func (s *stopwatch) Hijacked() {}

// slow takes a second for each read, write and flush.
type slow struct{ http.ResponseWriter }

func (s slow) Flush()                      { time.Sleep(time.Second) }
func (s slow) Read([]byte) (int, error)    { s.Flush(); return 1, io.EOF }
func (s slow) Write(p []byte) (int, error) { s.Flush(); return len(p), nil }

func TestHoldersArePausedOnlyForWaits(t *testing.T) {
	for name, step := range map[string]http.HandlerFunc{
		"a read":                        func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) },
		"a write":                       func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "x") },
		"a flush":                       func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() },
		"a copy whose source does work": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, slow{}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var outer, inner stopwatch
				next := behind(func(w *response.Writer, r *http.Request) { w.AddHolder(&inner); step(w, r) })
				response.Wrap(func(w *response.Writer, r *http.Request) { w.AddHolder(&outer); w.Serve(next, r) }).
					ServeHTTP(slow{httptest.NewRecorder()}, httptest.NewRequest(http.MethodPost, "/", slow{}))
				if outer.waited != time.Second || inner.waited != time.Second {
					t.Errorf("paused for %v and %v, want 1s", outer.waited, inner.waited)
				}
			})
		})
	}
}

func TestBodyLimitStillAllowsALargeForm(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("a="+strings.Repeat("x", 10<<20)))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	http.MaxBytesHandler(response.Wrap(func(_ *response.Writer, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			t.Errorf("ParseForm() = %v, want nil", err)
		}
	}), 20<<20).ServeHTTP(httptest.NewRecorder(), r)
}

func TestARequestThatAHandlerHasSeenNeverChanges(t *testing.T) {
	type key struct{}
	addValue := func(next http.Handler) http.Handler {
		return response.Wrap(func(w *response.Writer, r *http.Request) {
			w.Serve(next, w.WithValues(context.WithValue(r.Context(), key{}, true), r))
		})
	}
	inner := addValue(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Context().Value(key{}) == nil {
			t.Error("the value did not arrive")
		}
	}))
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if inner.ServeHTTP(w, r); r.Context().Value(key{}) != nil {
			t.Error("an inner layer changed the request")
		}
	})
	for name, h := range map[string]http.Handler{
		"the server's own": handler,
		"through Serve":    response.Wrap(func(w *response.Writer, r *http.Request) { w.Serve(handler, r) }),
		"called directly":  response.Wrap(func(w *response.Writer, r *http.Request) { handler(w, r) }),
	} {
		t.Run(name, func(*testing.T) { h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)) })
	}
}
