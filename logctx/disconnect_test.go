package logctx_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/logctx"
)

// logTo returns a middleware that sends its one Access to the channel.
func logTo() (logctx.Middleware, <-chan logctx.Access) {
	logged := make(chan logctx.Access, 1)
	return logctx.Middleware{Log: func(_ context.Context, a logctx.Access) { logged <- a }}, logged
}

func wantAccess(t *testing.T, got logctx.Access, status int, level slog.Level) {
	t.Helper()
	if got.Status != status || got.Level != level {
		t.Errorf("logged %d at %v, want %d at %v", got.Status, got.Level, status, level)
	}
}

func TestStatusAfterTheClientDisconnected(t *testing.T) {
	undelivered := func(w http.ResponseWriter, _ *http.Request) { // as errmap does in a download
		w.(*response.Writer).GiveUp()
		w.(*response.Writer).Abort()
	}
	tests := []struct {
		name          string
		before, after http.HandlerFunc
		status        int
		level         slog.Level
	}{
		{"nothing written", nothing, nothing, 499, slog.LevelInfo},
		{"only a 103 written", status(103), nothing, 499, slog.LevelInfo},
		{"an abort with nothing written", nothing, panics(http.ErrAbortHandler), 0, slog.LevelWarn},
		{"a second Middleware", nothing, silent.Wrap(status()).ServeHTTP, 499, slog.LevelInfo},
		{"a response that errmap gave up", status(200), undelivered, 499, slog.LevelInfo},
		{"a status written before", status(201), nothing, 201, slog.LevelInfo},
		{"a 5xx written after", nothing, status(500), 500, slog.LevelError},
		{"an abort after a status", status(200), panics(http.ErrAbortHandler), 200, slog.LevelWarn},
		{"a panic", nothing, panics("boom"), 500, slog.LevelError},
	}
	for _, tt := range tests {
		eachProtocol(t, tt.name, func(t *testing.T, p protocol) {
			ctx, disconnect := context.WithCancel(t.Context())
			defer disconnect()
			m, logged := logTo()
			s := p.start(t, m.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				tt.before(w, r)
				disconnect()
				<-r.Context().Done()
				tt.after(w, r)
			})))
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.URL, nil)
			if resp, err := s.Client().Do(req); err == nil {
				resp.Body.Close()
				t.Fatal("the client got a response, want it cancelled")
			}
			wantAccess(t, <-logged, tt.status, tt.level)
		})
	}
}

func TestQuietDoesNotSkipAResponseThatErrmapGaveUp(t *testing.T) {
	m, logged := logTo()
	m.Quiet = func(*http.Request) bool { return true }
	handler := m.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusOK)
		w.(*response.Writer).GiveUp()
		panic(http.ErrAbortHandler)
	}))
	func() {
		defer func() { _ = recover() }()
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	}()
	if len(logged) != 1 {
		t.Fatal("no access line, want one for every abort")
	}
	wantAccess(t, <-logged, 499, slog.LevelInfo)
}

func TestStatusIs499AfterADisconnectDuringTheUpload(t *testing.T) {
	eachProtocol(t, "half a body", func(t *testing.T, p protocol) {
		ctx, disconnect := context.WithCancel(t.Context())
		defer disconnect()
		m, logged := logTo()
		s := p.start(t, m.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			disconnect()
			_, _ = io.Copy(io.Discard, r.Body)
		})))
		if resp, err := s.Client().Do(stalledUpload(ctx, s)); err == nil {
			resp.Body.Close()
			t.Fatal("the client got a response, want it cancelled")
		}
		wantAccess(t, <-logged, 499, slog.LevelInfo)
	})
}

// stalledUpload returns a POST that sends one byte, and no more until ctx ends.
func stalledUpload(ctx context.Context, s *httptest.Server) *http.Request {
	body, upload := io.Pipe()
	go func() { _, _ = upload.Write([]byte("x")) }()
	context.AfterFunc(ctx, func() { upload.CloseWithError(ctx.Err()) })
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, body)
	return req
}

// In each case the context ends and the handler writes nothing, to a client that
// is still there.
func TestStatusIsNot499WhileTheClientIsConnected(t *testing.T) {
	timeout := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Millisecond)
			defer cancel()
			next.ServeHTTP(w, r.WithContext(ctx))
		})
	}
	unchanged := func(next http.Handler) http.Handler { return next }
	tests := []struct {
		name     string
		outer    func(http.Handler) http.Handler
		want     int
		shutdown error // the cause with which the BaseContext ends, if it does
	}{
		{"a deadline outside the middleware", timeout, 504, nil},
		{"the BaseContext is cancelled", unchanged, 503, context.Canceled},
		{"the grace period of a shutdown ends", unchanged, 503, ending.ErrShutdown},
	}
	for _, tt := range tests {
		eachProtocol(t, tt.name, func(t *testing.T, p protocol) {
			base, shutDown := context.WithCancelCause(t.Context())
			defer shutDown(nil)
			m, logged := logTo()
			s := p.start(t, tt.outer(m.Wrap((http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if tt.shutdown != nil {
					shutDown(tt.shutdown)
				}
				<-r.Context().Done()
			})))), func(s *http.Server) {
				s.BaseContext = func(net.Listener) context.Context { return base }
			})
			if sent := fetch(t, s, "/", nil).StatusCode; sent != tt.want {
				t.Errorf("the client got %d, want %d", sent, tt.want)
			}
			wantAccess(t, <-logged, tt.want, slog.LevelError)
		})
	}
}

func TestStatusIsNot499AfterASlowUpload(t *testing.T) {
	for name, expect := range map[string][]string{"a plain upload": nil, "an upload after 100 Continue": {"100-continue"}} {
		eachProtocol(t, name, func(t *testing.T, p protocol) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			m, logged := logTo()
			s := p.start(t, m.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				defer r.Body.Close()
				_, _ = io.Copy(io.Discard, r.Body)
			})), func(s *http.Server) {
				s.ReadTimeout, s.ReadHeaderTimeout, s.IdleTimeout = 50*time.Millisecond, time.Minute, time.Minute
			})
			req := stalledUpload(ctx, s)
			req.Header["Expect"] = expect
			resp, err := s.Client().Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			wantAccess(t, <-logged, 408, slog.LevelInfo)
			cancel()
		})
	}
}
