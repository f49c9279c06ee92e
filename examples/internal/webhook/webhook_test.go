package webhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, timeout time.Duration, h http.HandlerFunc) (*Webhook, *httptest.Server) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	w := New(url.URL{
		Scheme: "http", Host: server.Listener.Addr().String(),
		User: url.UserPassword("u", "hunter2"), Path: "/hunter2", RawQuery: "token=hunter2",
	}, timeout)
	t.Cleanup(w.Close)
	return w, server
}

func TestSendPostsTheMessageWithItsKeyAndID(t *testing.T) {
	got := make(chan []string, 1)
	w, _ := serve(t, time.Minute, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, password, _ := r.BasicAuth()
		if r.Header.Get("X-Request-Timeout-Ms") == "" {
			t.Error("the request does not say how long the sender waits")
		}
		got <- []string{r.Method, r.RequestURI, password, r.Header.Get("Content-Type"), r.Header.Get("Idempotency-Key"), r.Header.Get("X-Request-Id"), string(body)}
	})
	if err := w.Send(logctx.WithID(t.Context(), "req-1"), "k1", `"ana"`, "olá"); err != nil {
		t.Fatal(err)
	}
	want := []string{"POST", "/hunter2?token=hunter2", "hunter2", "application/json", `"k1"`, "req-1", `{"destinatario":"\"ana\"","mensagem":"olá"}`}
	if diff := cmp.Diff(want, <-got); diff != "" {
		t.Errorf("request (-want +got):\n%s", diff)
	}
}

func TestFailuresKeepTheURLSecret(t *testing.T) {
	respond := func(status int, header, value string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header, value)
			w.WriteHeader(status)
		}
	}
	tests := []struct {
		name     string
		handler  http.HandlerFunc // nil refuses the connection
		timeout  time.Duration
		wantHint time.Duration
	}{
		{"refused", nil, time.Minute, 0},
		{"hung", func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}, 20 * time.Millisecond, 0},
		{"disconnected", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, time.Minute, 0},
		{"500", respond(500, "X", ""), time.Minute, 0},
		{"503", respond(503, "X", ""), time.Minute, 0},
		{"429 with a hint", respond(429, "Retry-After", "120"), time.Minute, 2 * time.Minute},
		{"redirect", respond(302, "Location", "/hunter2"), time.Minute, 0},
		{"malformed redirect", respond(307, "Location", "%hunter2"), time.Minute, 0},
		{"401", respond(401, "X", ""), time.Minute, 0},
		{"422", respond(422, "X", ""), time.Minute, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var calls atomic.Int32
			w, server := serve(t, tt.timeout, func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				tt.handler(w, r)
			})
			if tt.handler == nil {
				server.Close()
			}
			const sends = 3
			for range sends {
				err := w.Send(t.Context(), "k1", "ana", "olá")
				if err == nil || errors.Is(err, retry.ErrOpen) || strings.Contains(err.Error(), "hunter2") {
					t.Fatalf("Send() = %v, want the call's own error, without the URL", err)
				}
				var hint time.Duration
				if hinted := (interface{ RetryAfter() time.Duration })(nil); errors.As(err, &hinted) {
					hint = hinted.RetryAfter()
				}
				if hint != tt.wantHint {
					t.Errorf("hint = %v, want %v", hint, tt.wantHint)
				}
			}
			if calls.Load() > sends {
				t.Errorf("%d calls for %d sends", calls.Load(), sends)
			}
		})
	}
}
