package response_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/internal/response"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bare has the methods of http.ResponseWriter, and no others.
type bare struct{ http.ResponseWriter }

// wrapper is another library's writer, which hides all but Unwrap.
type wrapper struct{ http.ResponseWriter }

func (w wrapper) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// over calls f with a Writer over under, and recovers its panic.
func over(under http.ResponseWriter, f func(*response.Writer)) {
	h := response.Wrap(func(w *response.Writer, _ *http.Request) { f(w) })
	panicOf(func() { h.ServeHTTP(under, httptest.NewRequest(http.MethodGet, "/", nil)) })
}

// behind gives f a Writer over another library's wrapper.
func behind(f func(*response.Writer, *http.Request)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { response.Wrap(f).ServeHTTP(wrapper{w}, r) })
}

type panicReader struct{}

func (panicReader) Read([]byte) (int, error) { panic("boom") }

func text(n int) io.Reader { return strings.NewReader(strings.Repeat("x", n)) }

func panicOf(f func()) (v any) {
	defer func() { v = recover() }()
	f()
	return nil
}

func TestWriterNotesWhatWasSent(t *testing.T) {
	type writer = *response.Writer
	tests := []struct {
		name   string
		do     func(writer)
		status int
		bytes  int64
	}{
		{"nothing", func(writer) {}, 0, 0},
		{"a status", func(w writer) { w.WriteHeader(http.StatusOK) }, 200, 0},
		{"the first status", func(w writer) { w.WriteHeader(http.StatusCreated); w.WriteHeader(http.StatusGone) }, 201, 0},
		{"a 1xx", func(w writer) { w.WriteHeader(http.StatusEarlyHints) }, 0, 0},
		{"101", func(w writer) { w.WriteHeader(http.StatusSwitchingProtocols) }, 101, 0},
		{"a status that panics", func(w writer) { w.WriteHeader(1000) }, 0, 0},
		{"Write", func(w writer) { _, _ = w.Write([]byte("ab")); _, _ = w.Write([]byte("c")) }, 200, 3},
		{"an empty Write", func(w writer) { _, _ = w.Write(nil) }, 200, 0},
		{"WriteString", func(w writer) { _, _ = w.WriteString("ab"); _, _ = w.WriteString("c") }, 200, 3},
		{"ReadFrom", func(w writer) { _, _ = w.ReadFrom(text(2000)) }, 200, 2000},
		{"an empty ReadFrom", func(w writer) { _, _ = w.ReadFrom(text(0)) }, 0, 0},
		{"a source that panics midway", func(w writer) { _, _ = w.ReadFrom(io.MultiReader(text(9), panicReader{})) }, 200, 9},
		{"Flush", func(w writer) { w.Flush() }, 200, 0},
		{"a Hijack that fails", func(w writer) { _, _, _ = w.Hijack() }, 0, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var w writer
			over(httptest.NewRecorder(), func(made writer) { w = made; tt.do(w) })
			if status, bytes := w.Sent(); status != tt.status || bytes != tt.bytes {
				t.Errorf("Sent() = %d, %d, want %d, %d", status, bytes, tt.status, tt.bytes)
			}
			if got, want := w.Started(), tt.status != 0; got != want {
				t.Errorf("Started = %v, want %v", got, want)
			}
		})
	}
}

func TestOverAWriterWithNoOptionalMethods(t *testing.T) {
	over(bare{httptest.NewRecorder()}, func(w *response.Writer) {
		_, _, hijackErr := w.Hijack()
		if flushErr := w.FlushError(); !errors.Is(flushErr, http.ErrNotSupported) || !errors.Is(hijackErr, http.ErrNotSupported) {
			t.Errorf("FlushError and Hijack gave %v and %v, want ErrNotSupported", flushErr, hijackErr)
		}
		if w.Started() || w.CloseNotify() != nil {
			t.Error("want no start, and no channel from CloseNotify")
		}
	})
}

func TestOptionalMethodsReachTheServerThroughWrappers(t *testing.T) {
	left := make(chan struct{})
	srv := httptest.NewServer(behind(func(w *response.Writer, _ *http.Request) {
		defer close(left)
		rc := http.NewResponseController(w)
		if err := errors.Join(rc.SetWriteDeadline(time.Now().Add(time.Hour)), rc.Flush()); err != nil {
			t.Error(err)
			return
		}
		<-w.CloseNotify()
	}))
	defer srv.Close()

	resp, err := srv.Client().Get(srv.URL)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	<-left
}

func TestAbortClosesAHijackedConnection(t *testing.T) {
	closed := make(chan error, 1)
	srv := httptest.NewServer(behind(func(w *response.Writer, _ *http.Request) {
		conn, _, err := w.Hijack()
		if status, _ := w.Sent(); err != nil || status != http.StatusSwitchingProtocols {
			t.Errorf("Hijack gave %v and status %d, want nil and 101", err, status)
		}
		if v := panicOf(w.Abort); v != any(http.ErrAbortHandler) {
			t.Errorf("Abort panicked with %v, want ErrAbortHandler", v)
		}
		closed <- conn.Close()
	}))
	defer srv.Close()

	if _, err := srv.Client().Get(srv.URL); err == nil {
		t.Error("the client got a response")
	}
	if <-closed == nil {
		t.Error("the connection was still open after Abort")
	}
}
