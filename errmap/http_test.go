package errmap_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/internal/ending"
)

func panicOf(f func()) (v any) {
	defer func() { v = recover() }()
	f()
	return nil
}

func TestHandlerAnswersErrors(t *testing.T) {
	m, log := newMapper()
	w := httptest.NewRecorder()
	m.Recover(m.Handler(func(http.ResponseWriter, *http.Request) error { return errSecret })).ServeHTTP(w, get())
	if body := w.Body.String(); w.Code != 500 || !strings.Contains(body, `"detail":"internal error"`) || strings.Contains(body, "hunter2") {
		t.Errorf("got %d %s, want the fixed 500", w.Code, body)
	}
	if line := log.only(t); fmt.Sprint(line["error"]) != "password=hunter2" || line["stack"] != nil || line["aborted"] != nil {
		t.Errorf("logged %v, want the error and no more", line)
	}
}

func TestHandlerLeavesSuccessAlone(t *testing.T) {
	m, log := newMapper()
	w := httptest.NewRecorder()
	m.Handler(func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("ETag", `"1"`)
		_, err := io.WriteString(w, "ok")
		return err
	}).ServeHTTP(w, get())
	if w.Code != 200 || w.Body.String() != "ok" || w.Header().Get("ETag") == "" || len(log.lines) > 0 {
		t.Errorf("got %d %v %q, and logged %v", w.Code, w.Header(), w.Body, log.lines)
	}
}

type unprintable struct{}

func (unprintable) String() string { panic(unprintable{}) }

func TestAnyPanicIs500(t *testing.T) {
	tests := []struct {
		value any
		want  string
	}{
		{"hunter2", "panic: hunter2"},
		{errDuplicate, "panic: duplicate"},
		{[]int{1}, "panic: [1]"},
		{nil, "panic: panic called with nil argument"},
		{fmt.Errorf("x: %w", http.ErrAbortHandler), "panic: x: net/http: abort Handler"},
		{cycles()[0], "panic: *errmap_test.scripted: the error wraps itself"},
		{unprintable{}, "panic: unprintable errmap_test.unprintable"},
	}
	for _, tt := range tests {
		t.Run(tt.want, func(t *testing.T) {
			m, log := newMapper(always(duplicate))
			w := httptest.NewRecorder()
			m.Recover(m.Handler(func(http.ResponseWriter, *http.Request) error { panic(tt.value) })).ServeHTTP(w, get().WithContext(cancelled(t)))

			if w.Code != 500 || !strings.Contains(w.Body.String(), `"detail":"internal error"`) {
				t.Errorf("got %d %s, want the fixed 500", w.Code, w.Body)
			}
			line := log.only(t)
			if line["level"] != slog.LevelError || !strings.HasPrefix(fmt.Sprint(line["error"]), tt.want) {
				t.Errorf("logged %q at %v, want %q at Error", line["error"], line["level"], tt.want)
			}
			if stack := fmt.Sprint(line["stack"]); !strings.Contains(stack, "TestAnyPanicIs500.func1.1") {
				t.Errorf("the stack does not show the handler:\n%s", stack)
			}
		})
	}
}

func TestAbortPassesUnlogged(t *testing.T) {
	m, log := newMapper()
	w := httptest.NewRecorder()
	h := m.Handler(func(http.ResponseWriter, *http.Request) error { panic(http.ErrAbortHandler) })
	if v := panicOf(func() { h.ServeHTTP(w, get()) }); v != any(http.ErrAbortHandler) || len(log.lines) > 0 || w.Body.Len() > 0 {
		t.Errorf("panicked with %v, logged %v and wrote %q, want ErrAbortHandler alone", v, log.lines, w.Body)
	}
}

func TestFailureAfterTheStartAborts(t *testing.T) {
	endings := map[string]func(*errmap.Mapper, http.ResponseWriter, *http.Request) error{
		"returned": func(*errmap.Mapper, http.ResponseWriter, *http.Request) error { return errSecret },
		"panicked": func(*errmap.Mapper, http.ResponseWriter, *http.Request) error { panic(errSecret) },
		"written through a wrapper": func(m *errmap.Mapper, w http.ResponseWriter, r *http.Request) error {
			m.Write(wrapper{w}, r, errSecret)
			return nil
		},
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			m, log := newMapper()
			w := httptest.NewRecorder()
			h := m.Recover(m.Handler(func(w http.ResponseWriter, r *http.Request) error {
				_, _ = io.WriteString(w, "half")
				return end(m, w, r)
			}))
			if v := panicOf(func() { h.ServeHTTP(w, get()) }); v != any(http.ErrAbortHandler) || w.Body.String() != "half" {
				t.Errorf("panicked with %v after %q, want ErrAbortHandler after half", v, w.Body)
			}
			if line := log.only(t); line["aborted"] != true || !strings.Contains(fmt.Sprint(line["error"]), "hunter2") {
				t.Errorf("logged %v, want the error, and aborted", line)
			}
		})
	}
}

func TestTooLargeClosesOnlyAnHTTP1Connection(t *testing.T) {
	for major, want := range map[int]string{1: "close", 2: ""} {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			m, _ := newMapper()
			w, r := httptest.NewRecorder(), get()
			r.ProtoMajor = major
			m.Write(w, r, &http.MaxBytesError{})
			if got := w.Result().Header.Get("Connection"); got != want {
				t.Errorf("HTTP/%d: Connection = %q, want %q", major, got, want)
			}
		})
	}
}

func TestEncode(t *testing.T) {
	type writer = http.ResponseWriter
	const problem500 = `{"type":"about:blank","title":"Internal Server Error","status":500,"detail":"internal error"}` + "\n"
	const problem503 = `{"type":"about:blank","title":"Service Unavailable","status":503,"detail":"Service Unavailable"}` + "\n"
	message := func(w writer, r errmap.Response) { fmt.Fprint(w, r.Message) }
	tests := []struct {
		name   string
		encode func(writer, errmap.Response)
		panics bool // the handler
		status int
		body   string
		lines  int
		abort  bool
	}{
		{name: "its own status", encode: func(w writer, r errmap.Response) { w.WriteHeader(http.StatusTeapot); message(w, r) }, status: 418, body: "Service Unavailable", lines: 1},
		{name: "only a body", encode: message, status: 503, body: "Service Unavailable", lines: 1},
		{name: "nothing", encode: func(writer, errmap.Response) {}, status: 503, body: problem503, lines: 1},
		{name: "a handler's panic", encode: message, panics: true, status: 500, body: "internal error", lines: 1},
		{name: "it panics", encode: func(writer, errmap.Response) { panic("boom") }, status: 500, body: problem500, lines: 2},
		{name: "it panics midway", encode: func(w writer, _ errmap.Response) { fmt.Fprint(w, "half"); panic("boom") }, status: 503, body: "half", lines: 2, abort: true},
		{name: "it aborts", encode: func(writer, errmap.Response) { panic(http.ErrAbortHandler) }, status: 200, lines: 1, abort: true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper()
			m.Encode = func(w writer, _ *http.Request, r errmap.Response) { tt.encode(w, r) }
			w := httptest.NewRecorder()
			h := m.Handler(func(w writer, _ *http.Request) error {
				w.Header().Set("ETag", `"1"`)
				if tt.panics {
					panic(errSecret)
				}
				return hinted{wait: 1}
			})
			aborted := panicOf(func() { h.ServeHTTP(w, get()) }) != nil
			if w.Code != tt.status || w.Body.String() != tt.body || len(log.lines) != tt.lines || aborted != tt.abort {
				t.Errorf("got %d %q, %d lines, aborted %v; want %d %q, %d, %v", w.Code, w.Body, len(log.lines), aborted, tt.status, tt.body, tt.lines, tt.abort)
			}
			if h := w.Header(); h.Get("ETag") != "" || (h.Get("Retry-After") == "1") != (tt.status != 500) {
				t.Errorf("headers = %v, want no ETag, and Retry-After except in a 500", h)
			}
		})
	}
}

func TestEncodeThatPanicsLeavesNoHeaders(t *testing.T) {
	m, _ := newMapper(always(errmap.Response{Status: 401, RetryAfter: time.Second, Header: http.Header{"Www-Authenticate": {"Bearer"}}}))
	m.Encode = func(w http.ResponseWriter, _ *http.Request, _ errmap.Response) {
		w.Header().Set("Content-Encoding", "gzip")
		panic("boom")
	}
	w := httptest.NewRecorder()
	w.Header().Set("Vary", "Origin")
	m.Write(w, get(), errSecret)
	want := http.Header{"Vary": {"Origin"}, "Content-Type": {"application/problem+json"}, "Cache-Control": {"no-store"}, "X-Content-Type-Options": {"nosniff"}}
	if diff := cmp.Diff(want, w.Result().Header); diff != "" || w.Code != 500 {
		t.Errorf("status = %d, want 500; headers (-want +got):\n%s", w.Code, diff)
	}
}

func TestEncodeThatFlushesFirstSendsTheStatus(t *testing.T) {
	m, _ := newMapper()
	m.Encode = func(w http.ResponseWriter, _ *http.Request, _ errmap.Response) {
		_ = http.NewResponseController(w).Flush()
	}
	w := httptest.NewRecorder()
	if m.Write(w, get(), errDuplicate); w.Code != 409 || !w.Flushed {
		t.Errorf("status = %d and Flushed = %v, want 409 and true", w.Code, w.Flushed)
	}
}

// An HTTP/1 server would wait for the rest of an upload before it sends the 503.
func TestShutdownClosesAnHTTP1Connection(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	stop(ending.ErrShutdown)
	m, _ := newMapper()
	w := httptest.NewRecorder()
	if m.Write(w, get().WithContext(ctx), ctx.Err()); w.Code != 503 || w.Header().Get("Connection") != "close" {
		t.Errorf("got %d with %v, want 503 with Connection: close", w.Code, w.Header())
	}
}
