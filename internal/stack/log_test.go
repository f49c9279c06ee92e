package stack_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

func TestStackOverloadLogsOneErrorASecond(t *testing.T) {
	refusal := func(gate *shed.Gate, r *http.Request) error {
		return fmt.Errorf("reserving: %w", gate.Do(r.Context(), func(context.Context) error { return nil }))
	}
	returned := func(m *errmap.Mapper, gate *shed.Gate) http.Handler {
		return m.Handler(func(_ http.ResponseWriter, r *http.Request) error { return refusal(gate, r) })
	}
	for name, build := range map[string]func(*errmap.Mapper, *shed.Gate) http.Handler{
		"Wrap":                func(_ *errmap.Mapper, gate *shed.Gate) http.Handler { return gate.Wrap(http.NotFoundHandler()) },
		"Do inside a handler": returned,
		"matched by a rule": func(m *errmap.Mapper, gate *shed.Gate) http.Handler {
			m.Rules = []errmap.Rule{errmap.Is(shed.ErrOverloaded, errmap.Response{Status: 503, Code: "busy"})}
			return returned(m, gate)
		},
		"behind a wrapper without Unwrap": func(m *errmap.Mapper, gate *shed.Gate) http.Handler { return hideConnection(returned(m, gate)) },
		"Report": func(m *errmap.Mapper, gate *shed.Gate) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(m.Report(r.Context(), refusal(gate, r)).Status)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log strings.Builder
				logger := slog.New(slog.NewTextHandler(&log, nil))
				mapper := &errmap.Mapper{Logger: logger}
				gate := &shed.Gate{Limit: 1, MaxWait: time.Millisecond, Refuse: mapper.Write}
				handler := logctx.Middleware{Logger: logger}.Wrap(mapper.Recover(build(mapper, gate)))
				go func() { _ = gate.Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil }) }()

				const requests = 250 // in about 2.5 seconds
				for range requests {
					time.Sleep(10 * time.Millisecond)
					handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
				}
				count := func(s string) int { return strings.Count(log.String(), s) }
				if count("level=WARN msg=request ") != requests || count("level=ERROR msg=overloaded") != 3 || count(" refused=") != 3 || count("\n") != requests+3 {
					t.Errorf("want %d access lines at Warn and 3 Errors with a count, got:\n%.1000s", requests, &log)
				}
			})
		})
	}
}

// A logged has the usual middleware, and keeps its log.
type logged struct {
	mu  sync.Mutex
	log strings.Builder
}

func (l *logged) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(p)
}

func (l *logged) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.String()
}

func (l *logged) count(s string) int { return strings.Count(l.String(), s) }

func (l *logged) handler(inner middleware, h func(http.ResponseWriter, *http.Request) error) http.Handler {
	logger := slog.New(logctx.NewHandler(slog.NewTextHandler(l, nil), nil))
	mapper := &errmap.Mapper{Logger: logger}
	return chain(logctx.Middleware{Logger: logger, HoldDebug: true}.Wrap, mapper.Recover, serve.Deadline{Timeout: time.Second}.Wrap, inner)(mapper.Handler(h))
}

func TestOnlyAServiceThatHangsLogsErrorsForATimeout(t *testing.T) {
	abandon := func(_ http.ResponseWriter, r *http.Request) error { <-r.Context().Done(); return nil }
	bug := func(http.ResponseWriter, *http.Request) error { return errLeak }
	for _, tt := range []struct {
		name, allowed string
		handler       func(http.ResponseWriter, *http.Request) error
		errors        int
	}{
		{"a hurried caller", "1", untilCancelled, 0},
		{"a hurried caller, and no error", "300", abandon, 0},
		{"a bug before the caller's time is up", "300", bug, 2},
		{"a caller who allows most of the timeout", "800", untilCancelled, 2},
		{"a caller with no timeout", "", abandon, 2},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var l logged
				r := httptest.NewRequest(http.MethodGet, "/", nil)
				r.Header.Set("X-Request-Timeout-Ms", tt.allowed)
				l.handler(chain(), tt.handler).ServeHTTP(httptest.NewRecorder(), r)
				if l.count("level=ERROR") != tt.errors || l.count("level=WARN") != 2-tt.errors {
					t.Errorf("want two lines, %d of them at Error and the rest at Warn:\n%s", tt.errors, &l)
				}
			})
		})
	}
}

func TestClientThatLeavesAQueueIs499(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &shed.Gate{Limit: 1}
		go func() { _ = gate.Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil }) }()
		synctest.Wait()
		ctx, leave := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, leave)
		var l logged
		l.handler(gate.Wrap, untilCancelled).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		if l.count("\n") != 1 || l.count("level=INFO") != 1 || l.count("status=499") != 1 {
			t.Errorf("want one access line, with 499 at Info:\n%s", &l)
		}
	})
}

func TestCallersOfAFailingBackendLogAFewLinesAndNoSecret(t *testing.T) {
	for name, fault := range map[string]prumotest.Fault{"overloaded": prumotest.Errors(503), "down": prumotest.Down()} {
		t.Run(name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				w.Serve("stock", http.NotFoundHandler()).Inject(fault, 0, prumotest.Forever)
				client := &http.Client{Transport: retry.NewTransport(w.Transport())}
				var l logged
				w.Serve("api", l.handler(chain(), func(_ http.ResponseWriter, r *http.Request) error {
					req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://stock/reserve?api_key=hunter2", nil)
					resp, err := client.Do(req)
					if err != nil {
						return err
					}
					defer resp.Body.Close()
					return errmap.ReadProblem(resp)
				}))
				calls := w.Load(prumotest.Load{URL: "http://api/", Rate: 100, To: 4 * time.Second})
				if errors := l.count("level=ERROR"); errors < 4 || errors > 25 || l.count(" skipped=") == 0 ||
					l.count("level=WARN msg=request ") != len(calls) || l.count("hunter2") > 0 {
					t.Errorf("%d Errors for %d calls; want 5 a second with a count, each access line at Warn, and no key:\n%.3000s", errors, len(calls), &l)
				}
			})
		})
	}
}
