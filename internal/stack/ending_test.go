package stack_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/serve"
)

func (s *stack) wantStatus(resp *http.Response, want int) {
	s.t.Helper()
	if resp.StatusCode != want {
		s.t.Errorf("status = %d, want %d", resp.StatusCode, want)
	}
}

func untilCancelled(_ http.ResponseWriter, r *http.Request) error {
	<-r.Context().Done()
	return r.Context().Err()
}

// opaqueWriter is a wrapper without Unwrap, which hides the connection.
type opaqueWriter struct{ http.ResponseWriter }

func hideConnection(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(opaqueWriter{w}, r) })
}

func TestStackSlowUploadIs408(t *testing.T) {
	for name, limit := range map[string]func(*stack){
		"ReadTimeout":    func(s *stack) { s.Config.ReadHeaderTimeout, s.Config.ReadTimeout = time.Minute, 500*time.Millisecond },
		"serve.Deadline": func(s *stack) { s.outermost = serve.Deadline{Timeout: 50 * time.Millisecond}.Wrap },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachProtocol(t, func(t *testing.T, s *stack) {
				limit(s)
				s.start(func(_ http.ResponseWriter, r *http.Request) error {
					_, err := io.ReadAll(r.Body)
					return fmt.Errorf("reading the order: %w", err)
				})
				body, feed := io.Pipe()
				defer feed.Close()
				go fmt.Fprint(feed, "part")
				s.wantStatus(s.do(s.request(t.Context(), http.MethodPost, body)), 408)
				s.wantLog("INFO request failed 408", "INFO request 408")
			})
		})
	}
}

func TestStackEndOfBaseContextIs503(t *testing.T) {
	for name, outermost := range map[string]func(http.Handler) http.Handler{"plain": nil, "connection hidden": hideConnection} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, s *stack) {
				base, end := context.WithCancel(t.Context())
				s.Config.BaseContext = func(net.Listener) context.Context { return base }
				s.outermost = outermost
				s.start(func(w http.ResponseWriter, r *http.Request) error { end(); return untilCancelled(w, r) })
				s.wantStatus(s.get(), 503)
				if outermost == nil {
					s.wantLog("DEBUG detail", "ERROR request failed 503", "ERROR request 503")
				}
			})
		})
	}
}

func TestStackRuleCannotSend499(t *testing.T) {
	eachProtocol(t, func(_ *testing.T, s *stack) {
		s.rules = []errmap.Rule{errmap.Is(context.Canceled, errmap.Response{Status: 499})}
		s.start(func(http.ResponseWriter, *http.Request) error { return context.Canceled })
		s.wantStatus(s.get(), 503)
		s.wantLog("DEBUG detail", "ERROR request failed 503", "ERROR request 503")
	})
}

func TestStackHalfClosedClientNeverReads499(t *testing.T) {
	s := newStack(t, false)
	s.start(untilCancelled)
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET /x HTTP/1.1\r\nHost: x\r\nX-Request-Id: r1\r\n\r\n")
	_ = conn.(*net.TCPConn).CloseWrite()
	if got, _ := io.ReadAll(conn); len(got) > 0 {
		t.Errorf("the client read %q, want nothing", got)
	}
	s.wantLog("INFO request failed 499", "INFO request 499")
}

func TestStackHangUpDuringADownloadIsNoFailure(t *testing.T) {
	const size = 256 << 20
	path := filepath.Join(t.TempDir(), "file")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size)); err != nil {
		t.Fatal(err)
	}
	for name, sized := range map[string]bool{"with Content-Length": true, "chunked": false} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(_ *testing.T, s *stack) {
				s.start(func(w http.ResponseWriter, _ *http.Request) error {
					file, err := os.Open(path)
					if err != nil {
						return err
					}
					defer file.Close()
					if sized {
						w.Header().Set("Content-Length", fmt.Sprint(size))
					}
					_, err = io.Copy(w, file)
					return err
				})
				s.get().Body.Close()
				s.wantLog("INFO request failed 499 aborted", "INFO request 499 aborted")
			})
		})
	}
}

func panicUnderDeadline(http.ResponseWriter, *http.Request) { panic("boom") }

func TestStackPanicUnderDeadlineKeepsItsStack(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s *stack) {
		inner := serve.Deadline{Timeout: time.Minute}.Wrap(http.HandlerFunc(panicUnderDeadline))
		s.start(func(w http.ResponseWriter, r *http.Request) error { inner.ServeHTTP(w, r); return nil })
		s.wantBody(s.get(), 500, problem500)
		if s.wantLog(log500...); !strings.Contains(s.log.String(), "panicUnderDeadline") {
			t.Errorf("the stack does not show the handler:\n%s", &s.log)
		}
	})
}

// statusRecorder is the wrapper of a metrics middleware. It has no Unwrap.
type statusRecorder struct {
	http.ResponseWriter
	status chan<- int
}

func (w statusRecorder) WriteHeader(status int) {
	w.status <- status
	w.ResponseWriter.WriteHeader(status)
}

func TestMetricsSee499UnderServeRun(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	discard := slog.New(slog.DiscardHandler)
	mapper := &errmap.Mapper{Logger: discard}
	status := make(chan int, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hangUp()
		mapper.Write(statusRecorder{w, status}, r, untilCancelled(w, r))
	}))
	running, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		stopped <- serve.Run(running, server.Config, &serve.Options{Listener: server.Listener, Logger: discard})
	}()

	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+server.Listener.Addr().String(), nil)
	if resp, err := new(http.Transport).RoundTrip(req); err == nil {
		resp.Body.Close()
	}
	if got := <-status; got != 499 {
		t.Errorf("the middleware saw %d, want 499", got)
	}
	stop()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}
