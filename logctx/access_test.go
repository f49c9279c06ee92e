package logctx_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/logctx"
)

func status(codes ...int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, code := range codes {
			w.WriteHeader(code)
		}
	}
}

func panics(v any, after ...int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status(after...)(w, r)
		panic(v)
	}
}

func panicOf(f func()) (v any) {
	defer func() { v = recover() }()
	f()
	return nil
}

func hello(w http.ResponseWriter, _ *http.Request) {
	time.Sleep(time.Second)
	_, _ = io.WriteString(w, "hello")
}

// refused answers as a shed.Gate does, and leaves the status to next.
func refused(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		response.From(r.Context()).Mark(response.Shed)
		next(w, r)
	}
}

func annotates(args ...any) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		logctx.Annotate(r.Context(), "user", "ana")
		logctx.Annotate(logctx.With(r.Context(), "deeper", true), args...)
	}
}

func TestAccessLine(t *testing.T) {
	const (
		info = "level=INFO method=GET path=/o/1 route=/o/{id} "
		warn = "level=WARN method=GET path=/o/1 route=/o/{id} "
		fail = "level=ERROR method=GET path=/o/1 route=/o/{id} "
	)
	wrappedAbort := fmt.Errorf("%w", http.ErrAbortHandler)
	tests := []struct {
		name, request string
		handler       http.HandlerFunc
		panic         any
		want          string
	}{
		{"nothing written", "GET /o/1?token=hunter2", nothing, nil, info + "status=200 bytes=0 duration=0s"},
		{"a body", "GET /o/1", hello, nil, info + "status=200 bytes=5 duration=1s"},
		{"HEAD", "HEAD /o/1", hello, nil, "level=INFO method=HEAD path=/o/1 route=/o/{id} status=200 bytes=0 duration=1s"},
		{"no route", "GET /x", nil, nil, `level=INFO method=GET path=/x route="" status=404 bytes=19 duration=0s`},
		{"499", "GET /o/1", status(499), nil, info + "status=499 bytes=0 duration=0s"},
		{"500", "GET /o/1", status(500), nil, fail + "status=500 bytes=0 duration=0s"},
		{"a panic", "GET /o/1", panics("boom"), "boom", fail + "status=500 bytes=0 duration=0s panic=boom"},
		{"a panic after 200", "GET /o/1", panics("boom", 200), "boom", fail + "status=500 bytes=0 duration=0s panic=boom"},
		{"an abort", "GET /o/1", panics(http.ErrAbortHandler), http.ErrAbortHandler, warn + "status=0 bytes=0 duration=0s aborted=true"},
		{"an abort after 200", "GET /o/1", panics(http.ErrAbortHandler, 200), http.ErrAbortHandler, warn + "status=200 bytes=0 duration=0s aborted=true"},
		{"an abort after 502", "GET /o/1", panics(http.ErrAbortHandler, 502), http.ErrAbortHandler, fail + "status=502 bytes=0 duration=0s aborted=true"},
		{"a wrapped abort", "GET /o/1", panics(wrappedAbort), wrappedAbort, fail + `status=500 bytes=0 duration=0s panic="net/http: abort Handler"`},
		{"a refusal", "GET /o/1", refused(status(503)), nil, warn + "status=503 bytes=0 duration=0s shed=true"},
		{"a refusal marked through the context", "GET /o/1", func(w http.ResponseWriter, r *http.Request) {
			response.From(logctx.With(r.Context(), "deeper", true)).Mark(response.Shed)
			w.WriteHeader(http.StatusServiceUnavailable)
		}, nil, warn + "status=503 bytes=0 duration=0s shed=true"},
		{"a refusal sent as 429", "GET /o/1", refused(status(429)), nil, info + "status=429 bytes=0 duration=0s shed=true"},
		{"a panic in a refusal", "GET /o/1", refused(panics("boom")), "boom", fail + "status=500 bytes=0 duration=0s panic=boom shed=true"},
		{"a changed request", "GET /o/1", func(_ http.ResponseWriter, r *http.Request) { r.Method, r.URL.Path = "PUT", "/x" }, nil,
			info + "status=200 bytes=0 duration=0s"},
		{"annotations", "GET /o/1", annotates("n", 1), nil, info + "status=200 bytes=0 duration=0s user=ana n=1"},
		{"an annotation again", "GET /o/1", annotates("user", "bia"), nil, info + "status=200 bytes=0 duration=0s user=bia"},
		{"reserved annotations", "GET /o/1", annotates("route", "/o/:id", "status", "paid", "request_id", "r2"), nil,
			"level=INFO method=GET path=/o/1 route=/o/:id status=200 bytes=0 duration=0s user=ana"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log logBuffer
				out := slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: without("time", "msg")})
				mux := http.NewServeMux()
				mux.HandleFunc("/o/{id}", func(w http.ResponseWriter, r *http.Request) { tt.handler(w, r) })
				h := logctx.Middleware{Logger: slog.New(logctx.NewHandler(out, nil))}.Wrap(mux)

				method, target, _ := strings.Cut(tt.request, " ")
				r := httptest.NewRequestWithContext(logctx.WithID(t.Context(), "r1"), method, target, nil)
				if got := panicOf(func() { h.ServeHTTP(httptest.NewRecorder(), r) }); got != tt.panic {
					t.Errorf("panic = %v, want %v", got, tt.panic)
				}
				log.want(t, tt.want+" request_id=r1")
			})
		})
	}
}

func TestAccessLineBoundsWhatCallersSend(t *testing.T) {
	long := strings.Repeat("a", 1023)
	tests := []struct{ name, target, want string }{
		{"1 KiB", "/" + long, "/" + long},
		{"longer", "/" + long + "b", "/" + long},
		{"cut inside a character", "/" + long[1:] + "%C3%A9", "/" + long[1:]},
		{"text", "/a%C3%A7%C3%A3o%0A", "/ação\n"},
		{"not text", "/%FF", "/%FF"},
		{"a whole URL", "http://ana:hunter2@example.com/x?token=hunter2", "/x"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, log := serve(logctx.Middleware{}, httptest.NewRequest(strings.Repeat("M", 2000), tt.target, nil), nothing)
			line := log.records(t)[0]
			if line["path"] != tt.want || len(line["method"].(string)) != 1024 {
				t.Errorf("path = %q, want %q, and a method of 1 KiB", line["path"], tt.want)
			}
		})
	}
}

func TestQuietHidesOnlyWhatDidNotFail(t *testing.T) {
	tests := []struct {
		name, path string
		handler    http.HandlerFunc
		lines      int
	}{
		{"quiet", "/healthz", nothing, 0},
		{"a 4xx", "/healthz", status(429), 0},
		{"a 5xx", "/healthz", status(503), 1},
		{"a panic", "/healthz", panics("boom"), 1},
		{"an abort", "/healthz", panics(http.ErrAbortHandler), 1},
		{"not quiet", "/other", nothing, 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var log logBuffer
			mux := http.NewServeMux()
			mux.Handle("GET /healthz", tt.handler)
			h := logctx.Middleware{Logger: log.jsonLogger(), Quiet: func(r *http.Request) bool { return r.Pattern == "GET /healthz" }}.Wrap(mux)
			panicOf(func() { h.ServeHTTP(httptest.NewRecorder(), get(tt.path)) })
			if got := len(log.records(t)); got != tt.lines {
				t.Errorf("%d lines, want %d", got, tt.lines)
			}
		})
	}
}

func TestAccessLineObeysTheLevel(t *testing.T) {
	var log logBuffer
	logger := log.logger(&logctx.Options{Level: slog.LevelWarn})
	logctx.Middleware{Logger: logger}.Wrap(status(200)).ServeHTTP(httptest.NewRecorder(), get("/"))
	log.want(t)
}

func TestAnnotateFromAnywhere(t *testing.T) {
	logctx.Annotate(t.Context(), "outside", true)
	var ctx context.Context
	_, log := serve(logctx.Middleware{}, get("/"), func(_ http.ResponseWriter, r *http.Request) {
		ctx = r.Context()
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() { logctx.Annotate(ctx, fmt.Sprint("note", i), i) })
		}
		wg.Wait()
	})
	logctx.Annotate(ctx, "note-late", true)
	if got := strings.Count(log.String(), `"note`); got != 20 {
		t.Errorf("%d annotations in %s, want 20", got, log)
	}
}

func TestLogReceivesTheRequestInPlaceOfTheLine(t *testing.T) {
	tests := []struct {
		name    string
		handler http.HandlerFunc
		panic   any
		want    logctx.Access
	}{
		{"a body", hello, nil, logctx.Access{Status: 200, Bytes: 5, Duration: time.Second}},
		{"a 5xx", status(502), nil, logctx.Access{Status: 502, Level: slog.LevelError}},
		{"a refusal", refused(status(503)), nil, logctx.Access{Status: 503, Level: slog.LevelWarn, Shed: true}},
		{"a panic", panics(42, 200), 42, logctx.Access{Status: 500, Level: slog.LevelError, Panic: 42}},
		{"an abort", panics(http.ErrAbortHandler, 206), http.ErrAbortHandler, logctx.Access{Status: 206, Level: slog.LevelWarn, Aborted: true}},
		{"annotations", annotates("route", "/o/:id", "status", "paid", "request_id", "r2"), nil, logctx.Access{
			Status: 200, Route: "/o/:id", Annotations: []slog.Attr{slog.String("user", "ana"), slog.String("status", "paid")},
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				want := tt.want
				want.Method, want.Path = "GET", "/o/1"
				if want.Route == "" {
					want.Route = "/o/{id}"
				}
				var (
					log logBuffer
					got []logctx.Access
				)
				mux := http.NewServeMux()
				mux.Handle("/o/{id}", tt.handler)
				h := logctx.Middleware{Logger: log.logger(&logctx.Options{Level: slog.LevelError}), Log: func(ctx context.Context, a logctx.Access) {
					if id, query := logctx.ID(ctx), a.Request.URL.RawQuery; id != "r1" || query != "q=1" {
						t.Errorf("Log got the id %q and the query %q, want r1 and q=1", id, query)
					}
					got = append(got, a)
				}}.Wrap(mux)

				r := get("/o/1?q=1").WithContext(logctx.WithID(t.Context(), "r1"))
				if got := panicOf(func() { h.ServeHTTP(httptest.NewRecorder(), r) }); got != tt.panic {
					t.Errorf("panic = %v, want %v", got, tt.panic)
				}
				if diff := cmp.Diff([]logctx.Access{want}, got, cmpopts.IgnoreFields(want, "Request"), cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("calls of Log (-want +got):\n%s", diff)
				}
				log.want(t)
			})
		})
	}
}

func TestLogSeesGoexitAsAPanic(t *testing.T) {
	var (
		got logctx.Access
		wg  sync.WaitGroup
	)
	m := logctx.Middleware{Log: func(_ context.Context, a logctx.Access) { got = a }}
	wg.Go(func() { serve(m, get("/"), func(http.ResponseWriter, *http.Request) { runtime.Goexit() }) })
	wg.Wait()
	if got.Status != 500 || !strings.Contains(fmt.Sprint(got.Panic), "Goexit") {
		t.Errorf("Status = %d and Panic = %v, want 500 and a value that names Goexit", got.Status, got.Panic)
	}
}

func TestLogDecidesWhetherHeldLinesAreWritten(t *testing.T) {
	var log logBuffer
	logger := log.logger(nil)
	h := logctx.Middleware{
		HoldDebug: true,
		Quiet:     func(r *http.Request) bool { return r.URL.Path == "/quiet" },
		Log: func(ctx context.Context, a logctx.Access) {
			if a.Path != "/skipped" {
				logger.Log(ctx, a.Level, "done")
			}
		},
	}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		logger.DebugContext(r.Context(), "held")
		if r.URL.Path != "/quiet" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	for _, path := range []string{"/quiet", "/skipped", "/logged"} {
		h.ServeHTTP(httptest.NewRecorder(), get(path).WithContext(logctx.WithID(t.Context(), path)))
	}
	log.want(t, "msg=held request_id=/logged", "msg=done request_id=/logged")
}
