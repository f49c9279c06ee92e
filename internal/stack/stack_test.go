package stack_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errLeak = errors.New("password=hunter2")

// A stack is a real server with logctx and errmap in their usual order.
// It serves one request.
type stack struct {
	*httptest.Server
	t         *testing.T
	log       bytes.Buffer // read it once served is closed
	served    chan struct{}
	outermost func(http.Handler) http.Handler
	rules     []errmap.Rule
}

// eachProtocol runs a test on HTTP/1.1 and on HTTP/2.
func eachProtocol(t *testing.T, test func(*testing.T, *stack)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, newStack(t, false)) })
	t.Run("HTTP2", func(t *testing.T) { test(t, newStack(t, true)) })
}

func newStack(t *testing.T, http2 bool) *stack {
	s := &stack{Server: httptest.NewUnstartedServer(nil), t: t, served: make(chan struct{})}
	s.EnableHTTP2 = http2
	s.Config.ErrorLog = log.New(serverLog{t}, "", 0)
	t.Cleanup(s.Close)
	return s
}

// serverLog fails a test when net/http logs, as it does about a superfluous
// WriteHeader or a panic that reached it.
type serverLog struct{ t *testing.T }

func (c serverLog) Write(p []byte) (int, error) {
	c.t.Errorf("the server logged: %s", p)
	return len(p), nil
}

func (s *stack) start(h func(http.ResponseWriter, *http.Request) error) {
	logger := slog.New(logctx.NewHandler(slog.NewJSONHandler(&s.log, nil), nil))
	mapper := &errmap.Mapper{Rules: s.rules, Logger: logger, RequestID: logctx.ID}
	mux := http.NewServeMux()
	mux.Handle("/x", mapper.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if s.EnableHTTP2 != (r.ProtoMajor == 2) {
			s.t.Errorf("the request came over %s", r.Proto)
		}
		logger.DebugContext(r.Context(), "detail")
		return h(w, r)
	}))

	handler := logctx.Middleware{Logger: logger, HoldDebug: true}.Wrap(mapper.Recover(mux))
	if s.outermost != nil {
		handler = s.outermost(handler)
	}
	s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(s.served)
		handler.ServeHTTP(w, r)
	})
	if s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
}

func (s *stack) request(ctx context.Context, method string, body io.Reader) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, method, s.URL+"/x", body)
	req.Header.Set("X-Request-Id", "r1")
	return req
}

func (s *stack) do(req *http.Request) *http.Response {
	s.t.Helper()
	resp, err := s.Client().Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func (s *stack) get() *http.Response { return s.do(s.request(s.t.Context(), http.MethodGet, nil)) }

func (s *stack) wantBody(resp *http.Response, status int, want string) {
	s.t.Helper()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != status || string(body) != want {
		s.t.Errorf("got %d %.200q, %v\nwant %d %.200q", resp.StatusCode, body, err, status, want)
	}
}

// wantLog waits for the request to end, checks the outline of each line, and
// returns the size on the access line.
func (s *stack) wantLog(want ...string) (size int) {
	s.t.Helper()
	<-s.served
	var got []string
	for text := range strings.Lines(s.log.String()) {
		var line struct {
			Level, Msg, Route string
			ID                string `json:"request_id"`
			Status, Bytes     int
			Aborted           bool
		}
		if err := json.Unmarshal([]byte(text), &line); err != nil || line.ID != "r1" || line.Msg == "request" && line.Route != "/x" {
			s.t.Errorf("line %s lacks its id or route (%v)", text, err)
		}
		outline := strings.TrimSuffix(fmt.Sprint(line.Level, " ", line.Msg, " ", line.Status), " 0")
		if line.Aborted {
			outline += " aborted"
		}
		got, size = append(got, outline), line.Bytes
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("log (-want +got):\n%s", diff)
	}
	return size
}

const problem500 = `{"type":"about:blank","title":"Internal Server Error","status":500,"detail":"internal error","request_id":"r1"}` + "\n"

var log500 = []string{"DEBUG detail", "ERROR request failed 500", "ERROR request 500"}

func TestStackFailuresBeforeTheResponseStarts(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter) error{
		"an error":         func(http.ResponseWriter) error { return errLeak },
		"a panic":          func(http.ResponseWriter) error { panic(errLeak) },
		"after 103":        func(w http.ResponseWriter) error { w.WriteHeader(http.StatusEarlyHints); return errLeak },
		"an empty io.Copy": func(w http.ResponseWriter) error { _, _ = io.Copy(w, io.LimitReader(nil, 0)); return errLeak },
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, s *stack) {
				s.start(func(w http.ResponseWriter, _ *http.Request) error {
					w.Header().Set("ETag", `"v1"`)
					w.Header().Set("Content-Length", "3")
					w.Header().Set("Cache-Control", "public")
					w.Header().Set("Trailer", "X-Sum")
					return fail(w)
				})
				resp := s.get()
				s.wantBody(resp, 500, problem500)
				if h := resp.Header; h.Get("ETag") != "" || h.Get("Cache-Control") != "no-store" || h.Get("X-Request-Id") != "r1" || len(resp.Trailer) > 0 {
					t.Errorf("headers = %v, trailers = %v", h, resp.Trailer)
				}
				if size := s.wantLog(log500...); size != len(problem500) || strings.Count(s.log.String(), "hunter2") != 1 {
					t.Errorf("want the body's size, and the error once:\n%s", &s.log)
				}
			})
		})
	}
}

func TestStackFailedHEAD(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s *stack) {
		s.start(func(http.ResponseWriter, *http.Request) error { return errLeak })
		s.wantBody(s.do(s.request(t.Context(), http.MethodHead, nil)), 500, "")
		if size := s.wantLog(log500...); size != 0 {
			t.Errorf("bytes = %d, want 0", size)
		}
	})
}

func TestStackCutBodyNeverLooksWhole(t *testing.T) {
	for _, flush := range []bool{true, false} {
		t.Run(fmt.Sprint("flush=", flush), func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, s *stack) {
				s.start(func(w http.ResponseWriter, _ *http.Request) error {
					fmt.Fprint(w, "half")
					if flush {
						w.(http.Flusher).Flush()
					}
					return errLeak
				})
				resp, err := s.Client().Do(s.request(t.Context(), http.MethodGet, nil))
				if err == nil {
					defer resp.Body.Close()
					_, err = io.ReadAll(resp.Body)
				}
				if err == nil {
					t.Error("the client read the response without an error")
				}
				s.wantLog("DEBUG detail", "ERROR request failed 500 aborted", "WARN request 200 aborted")
			})
		})
	}
}

func TestStackStreamsEachEventAndTheTrailer(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s *stack) {
		read := make(chan struct{}, 3)
		s.start(func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Trailer", "X-Events")
			for i := range 3 {
				fmt.Fprintf(w, "data: %d\n", i)
				w.(http.Flusher).Flush()
				select {
				case <-read:
				case <-r.Context().Done():
				}
			}
			w.Header().Set("X-Events", "3")
			return nil
		})
		resp := s.get()
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			read <- struct{}{}
		}
		if size := s.wantLog("INFO request 200"); size != 24 || resp.Trailer.Get("X-Events") != "3" {
			t.Errorf("bytes = %d and trailers = %v, want 24 and X-Events: 3", size, resp.Trailer)
		}
	})
}

func TestStackServesAFile(t *testing.T) {
	content := strings.Repeat("0123456789", 10_000)
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	eachProtocol(t, func(t *testing.T, s *stack) {
		s.start(func(w http.ResponseWriter, r *http.Request) error { http.ServeFile(w, r, path); return nil })
		s.wantBody(s.get(), 200, content)
		if size := s.wantLog("INFO request 200"); size != len(content) {
			t.Errorf("bytes = %d, want %d", size, len(content))
		}
	})
}

func TestStackHangUpIsNoFailure(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s *stack) {
		ctx, hangUp := context.WithCancel(t.Context())
		s.start(func(w http.ResponseWriter, r *http.Request) error {
			gone := w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
			hangUp()
			<-gone
			<-r.Context().Done()
			return io.ErrUnexpectedEOF
		})
		if _, err := s.Client().Do(s.request(ctx, http.MethodGet, nil)); !errors.Is(err, context.Canceled) {
			t.Errorf("Do = %v, want context.Canceled", err)
		}
		s.wantLog("INFO request failed 499", "INFO request 499")
	})
}

func TestStackHijack(t *testing.T) {
	for name, failure := range map[string]error{"success": nil, "failure": errLeak} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, false)
			s.start(func(w http.ResponseWriter, _ *http.Request) error {
				conn, _, err := w.(http.Hijacker).Hijack()
				if err != nil {
					return err
				}
				fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: raw\r\n\r\nraw bytes")
				if failure != nil {
					return failure
				}
				return conn.Close()
			})
			s.wantBody(s.get(), 101, "raw bytes")
			if failure == nil {
				s.wantLog("INFO request 101")
			} else {
				s.wantLog("DEBUG detail", "ERROR request failed 500 aborted", "WARN request 101 aborted")
			}
		})
	}
	t.Run("HTTP2 cannot", func(t *testing.T) {
		s := newStack(t, true)
		s.start(func(w http.ResponseWriter, _ *http.Request) error {
			_, _, err := http.NewResponseController(w).Hijack()
			return err
		})
		s.wantBody(s.get(), 500, problem500)
		s.wantLog(log500...)
	})
}

// The client sends more than the limit and then stalls, so the answer comes only
// if the server does not wait for the rest.
func TestStackBodyLimit(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s *stack) {
		s.start(func(w http.ResponseWriter, r *http.Request) error {
			_, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4))
			return err
		})
		body, feed := io.Pipe()
		defer feed.Close()
		go fmt.Fprint(feed, "too long")
		if resp := s.do(s.request(t.Context(), http.MethodPost, body)); resp.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("status = %d, want 413", resp.StatusCode)
		}
		s.wantLog("INFO request failed 413", "INFO request 413")
	})
}

type gzipWriter struct {
	http.ResponseWriter
	zip *gzip.Writer
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.zip.Write(p) }

func TestStackUnderCompression(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s *stack) {
		s.outermost = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", "gzip")
				zip := gzip.NewWriter(w)
				defer zip.Close()
				next.ServeHTTP(gzipWriter{w, zip}, r)
				if r.Pattern != "/x" {
					t.Errorf("the outermost middleware sees the pattern %q, want /x", r.Pattern)
				}
			})
		}
		s.start(func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Content-Encoding", "br")
			return errLeak
		})
		resp := s.get()
		s.wantBody(resp, 500, problem500)
		if !resp.Uncompressed {
			t.Error("the response was not compressed")
		}
		s.wantLog(log500...)
	})
}
