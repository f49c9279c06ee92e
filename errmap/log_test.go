package errmap_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/response"
)

func TestReport(t *testing.T) {
	here, left := t.Context(), cancelled(t)
	late, cancel := context.WithTimeout(here, 0)
	defer cancel()
	timeIsUp := errors.New("time is up")
	lateWithCause, cancel := context.WithTimeoutCause(here, 0, timeIsUp)
	defer cancel()
	stopped, stop := context.WithCancelCause(here)
	stop(ending.ErrShutdown)
	cancelledLate, cancel := context.WithTimeout(left, 0)
	defer cancel()
	tests := []struct {
		name   string
		ctx    context.Context
		err    error
		status int
		level  slog.Level
		code   any
	}{
		{"unknown", here, errSecret, 500, slog.LevelError, nil},
		{"known, with a cause", here, fmt.Errorf("%w: %w", errDuplicate, errSecret), 409, slog.LevelInfo, "duplicate"},
		{"cancelled while the caller is there", here, context.Canceled, 500, slog.LevelError, nil},
		{"cancelled after it left", left, context.Canceled, 499, slog.LevelInfo, nil},
		{"EOF after it left", left, io.ErrUnexpectedEOF, 499, slog.LevelInfo, nil},
		{"a hint after it left", left, hinted{wait: 1}, 499, slog.LevelInfo, nil},
		{"known after it left", left, errDuplicate, 409, slog.LevelInfo, "duplicate"},
		{"a deadline is no hang-up", late, context.DeadlineExceeded, 504, slog.LevelError, nil},
		{"cancelled at its deadline", cancelledLate, context.Canceled, 504, slog.LevelError, nil},
		{"a bug after the deadline", late, errSecret, 500, slog.LevelError, nil},
		{"a socket's timeout after the deadline", late, os.ErrDeadlineExceeded, 504, slog.LevelError, nil},
		{"a cancellation after the deadline", late, context.Canceled, 504, slog.LevelError, nil},
		{"the cause of the deadline", lateWithCause, &url.Error{Op: "Get", URL: "/", Err: timeIsUp}, 504, slog.LevelError, nil},
		{"the deadline as text", late, errors.New("query: " + context.DeadlineExceeded.Error()), 504, slog.LevelError, nil},
		{"a socket's timeout before the deadline", here, os.ErrDeadlineExceeded, 500, slog.LevelError, nil},
		{"cancelled by a shutdown", stopped, context.Canceled, 503, slog.LevelError, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper()
			if got := m.Report(tt.ctx, tt.err).Status; got != tt.status {
				t.Errorf("status = %d, want %d", got, tt.status)
			}
			line := log.only(t)
			logged := line["error"].(error)
			if line["ctx"] != tt.ctx || !errors.Is(logged, tt.err) {
				t.Errorf("the line does not carry the context and the error: %v", line)
			}
			want := []any{"request failed", tt.level, tt.err.Error(), int64(tt.status), tt.code, nil}
			got := []any{line["msg"], line["level"], logged.Error(), line["status"], line["code"], line["bug"]}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("msg, level, error, status, code, bug (-want +got):\n%s", diff)
			}
		})
	}
}

func TestReportLogsNothingForNilOrBelowTheLevel(t *testing.T) {
	m, log := newMapper()
	none := m.Report(cancelled(t), nil)
	log.level = slog.LevelWarn
	if known := m.Report(t.Context(), errDuplicate); none.Status != 0 || known.Status != 409 || len(log.lines) > 0 {
		t.Errorf("got %v and %v, and logged %v", none, known, log.lines)
	}
}

func TestZeroMapperLogsToTheDefault(t *testing.T) {
	var out strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&out) // where slog's built-in handler writes
	new(errmap.Mapper).Report(t.Context(), errSecret)
	if want := `ERROR request failed error="password=hunter2" status=500`; !strings.Contains(out.String(), want) {
		t.Errorf("logged %q, want %q", &out, want)
	}
}

type byField map[string]error

func (byField) Error() string { return "fields" }

type badIs struct{ error }

func (badIs) Is(error) bool { panic("boom") }

func TestBugsAre500AndExplainedInTheLog(t *testing.T) {
	var (
		nilPointer *invalid
		nilList    list
	)
	tests := []struct {
		name       string
		rules      []errmap.Rule
		err        error
		text, bug  string
		stackShows string
	}{
		{name: "a typed nil", rules: []errmap.Rule{always(duplicate)}, err: nilPointer, text: "*errmap_test.invalid", bug: "nil *errmap_test.invalid"},
		{name: "a nil slice", rules: []errmap.Rule{always(duplicate)}, err: nilList, text: "errmap_test.list", bug: "nil errmap_test.list"},
		{name: "a nil map", rules: []errmap.Rule{always(duplicate)}, err: byField(nil), text: "fields", bug: "nil errmap_test.byField"},
		{name: "a joined typed nil", err: errors.Join(errDuplicate, nilPointer, errSecret), text: "hunter2", bug: "nil *errmap_test.invalid"},
		{name: "Unwrap panics", err: &scripted{says("hunter2"), boom[error]}, text: "hunter2", bug: "panic: boom", stackShows: "Unwrap"},
		{name: "Is panics", err: badIs{errSecret}, text: "hunter2", bug: "panic: boom", stackShows: "badIs"},
		{name: "a cycle", err: cycles()[0], text: "*errmap_test.scripted", bug: "wraps itself"},
		{name: "a branching cycle", err: cycles()[1], text: "errmap_test.list", bug: "wraps itself"},
		{name: "a rule panics", rules: []errmap.Rule{errmap.As(func(error) errmap.Response { return boom[errmap.Response]() })},
			err: errSecret, text: "hunter2", bug: "panic: boom", stackShows: "log_test.go"},
		{name: "a nil rule", rules: []errmap.Rule{nil}, err: errSecret, text: "hunter2", bug: "nil pointer", stackShows: "errmap"},
		{name: "no status", rules: []errmap.Rule{always(errmap.Response{Message: "x"})}, err: errSecret, text: "hunter2", bug: "index 0 gave status 0"},
		{name: "status 399", rules: []errmap.Rule{errmap.Is(errBusy, duplicate), always(errmap.Response{Status: 399})},
			err: errSecret, text: "hunter2", bug: "index 1 gave status 399"},
		{name: "status 600", rules: []errmap.Rule{always(errmap.Response{Status: 600})}, err: errSecret, text: "hunter2", bug: "status 600"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper(tt.rules...)
			want := []errmap.Response{internal, internal}
			if diff := cmp.Diff(want, []errmap.Response{m.Translate(tt.err), m.Report(cancelled(t), tt.err)}); diff != "" {
				t.Errorf("Translate and Report (-want +got):\n%s", diff)
			}
			line := log.only(t)
			for key, want := range map[string]string{"level": "ERROR", "error": tt.text, "bug": tt.bug, "stack": tt.stackShows} {
				if got := fmt.Sprint(line[key]); !strings.Contains(got, want) {
					t.Errorf("%s = %q, want it to contain %q", key, got, want)
				}
			}
			if errors.Unwrap(line["error"].(error)) != nil {
				t.Error("a log handler could unwrap the broken error")
			}
		})
	}
}

func TestTextSurvivesAnErrorMethodThatPanics(t *testing.T) {
	m, log := newMapper()
	m.Report(t.Context(), errors.Join(fmt.Errorf("a: %w", errBusy), &scripted{boom[string], func() error { return errSecret }}))
	const want = "*errors.joinError: Error method panicked\na: busy\n*errmap_test.scripted: Error method panicked\npassword=hunter2"
	if got := fmt.Sprint(log.only(t)["error"]); got != want {
		t.Errorf("error = %q, want %q", got, want)
	}
}

func TestLogHookReplacesTheLogger(t *testing.T) {
	tests := []struct {
		name    string
		fail    func(*errmap.Mapper)
		want    string
		request bool
	}{
		{"Report", func(m *errmap.Mapper) { m.Report(t.Context(), errDuplicate) }, "INFO request failed 409 duplicate [error status code]", false},
		{"Exit", func(m *errmap.Mapper) { m.Exit(t.Context(), io.Discard, errBusy) }, "ERROR command failed 500 busy [error status]", false},
		{"a panic", func(m *errmap.Mapper) {
			m.Handler(func(http.ResponseWriter, *http.Request) error { panic("boom") }).ServeHTTP(httptest.NewRecorder(), get())
		}, "ERROR request failed 500 panic: boom [error status stack]", true},
		{"an overload", func(m *errmap.Mapper) { m.Report(t.Context(), refusal(3)) }, "ERROR overloaded 503 refused [error status refused gate reason]", false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper()
			var got []string
			m.Log = func(_ context.Context, line errmap.Line) {
				var keys []string
				for _, a := range line.Attrs {
					keys = append(keys, a.Key)
				}
				got = append(got, fmt.Sprintf("%v %s %d %v %v", line.Level, line.Message, line.Response.Status, line.Err, keys))
				if (line.Request != nil) != tt.request {
					t.Errorf("Request = %v", line.Request)
				}
			}
			tt.fail(m)
			if len(got) != 1 || got[0] != tt.want || len(log.lines) > 0 {
				t.Errorf("the hook got %q and the logger %v, want only %q", got, log.lines, tt.want)
			}
		})
	}
}

// refusal is the error of a shed.Gate, with the count that it carries.
type refusal response.Refusals

func (refusal) Error() string                 { return "refused" }
func (refusal) RetryAfter() time.Duration     { return time.Second }
func (r refusal) Unlogged() response.Refusals { return response.Refusals(r) }

func TestOnlyRefusalsWithACountAreLogged(t *testing.T) {
	tests := []struct {
		name    string
		err     error
		status  int
		refused int64
	}{
		{"no count", refusal(0), 503, 0},
		{"a count", fmt.Errorf("x: %w", refusal(7)), 503, 7},
		{"matched by a rule", fmt.Errorf("%w: %w", errDuplicate, refusal(0)), 409, 0},
		{"joined to the calls that it cancelled", errors.Join(fmt.Errorf("x: %w", context.Canceled), refusal(0)), 503, 0},
		{"the counts of several gates", errors.Join(refusal(0), refusal(2), refusal(3)), 503, 5},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper()
			response.Wrap(func(w *response.Writer, r *http.Request) {
				m.Write(w, r, tt.err)
				if status, _ := w.Sent(); status != tt.status || !w.Marked(response.Shed) {
					t.Errorf("status = %d and Shed = %v, want %d and true", status, w.Marked(response.Shed), tt.status)
				}
			}).ServeHTTP(httptest.NewRecorder(), get())
			if tt.refused == 0 {
				if len(log.lines) > 0 {
					t.Errorf("logged %v, want nothing", log.lines)
				}
			} else if line := log.only(t); line["level"] != slog.LevelError || line["msg"] != "overloaded" || line["refused"] != tt.refused {
				t.Errorf("logged %v, want an Error with refused=%d", line, tt.refused)
			}
		})
	}
}

func (refusal) Gate() string   { return "orders" }
func (refusal) Reason() string { return "queue-full" }

func TestOverloadedLineSaysWhere(t *testing.T) {
	m, log := newMapper()
	mux := http.NewServeMux()
	mux.Handle("GET /", m.Handler(func(http.ResponseWriter, *http.Request) error { return refusal(1) }))
	mux.ServeHTTP(httptest.NewRecorder(), get())
	if line := log.only(t); line["gate"] != "orders" || line["reason"] != "queue-full" || line["route"] != "GET /" {
		t.Errorf("logged %v, want the gate, the reason and the route", line)
	}
}

func TestFailureJoinedToAnOverloadIsAlwaysLogged(t *testing.T) {
	unavailable := &errmap.Problem{Upstream: errmap.Response{Status: 503}}
	for name, tt := range map[string]struct {
		err   error
		level slog.Level
	}{
		"Join":                     {fmt.Errorf("x: %w", errors.Join(refusal(0), errSecret)), slog.LevelWarn},
		"Errorf":                   {fmt.Errorf("%w; rollback failed: %w", refusal(0), errSecret), slog.LevelWarn},
		"another library's list":   {list{errSecret, nil, refusal(0)}, slog.LevelWarn},
		"an unavailable upstream":  {fmt.Errorf("%w; rollback failed: %w", unavailable, errSecret), slog.LevelError},
		"a loop that gave up, too": {errors.Join(hinted{time.Second, errBusy}, errSecret), slog.LevelError},
	} {
		t.Run(name, func(t *testing.T) {
			m, log := newMapper()
			for range 100 {
				m.Report(t.Context(), tt.err)
			}
			if len(log.lines) != 100 || log.lines[99]["level"] != tt.level || fmt.Sprint(log.lines[99]["error"]) != tt.err.Error() {
				t.Errorf("logged %d lines, want 100 with the whole error at %v", len(log.lines), tt.level)
			}
		})
	}
}

func TestOutageOfAnotherServiceLogsAFewLinesWithACount(t *testing.T) {
	for name, err := range map[string]error{
		"its 503":             &errmap.Problem{Upstream: errmap.Response{Status: 503}},
		"its 504":             &errmap.Problem{Upstream: errmap.Response{Status: 504}},
		"a loop that gave up": fmt.Errorf("x: %w", hinted{time.Second, list{errBusy, errSecret}}),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, log := newMapper()
				levels := map[slog.Level]int{}
				hooked := &errmap.Mapper{Log: func(_ context.Context, line errmap.Line) { levels[line.Level]++ }}
				const failures = 301 // the last begins the fourth second
				for range failures {
					m.Report(t.Context(), err)
					hooked.Report(t.Context(), err)
					time.Sleep(10 * time.Millisecond)
				}
				total := int64(len(log.lines))
				for _, line := range log.lines {
					skipped, _ := line["skipped"].(int64)
					total += skipped
				}
				if len(log.lines) != 16 || total != failures || levels[slog.LevelError] != 16 || levels[slog.LevelDebug] != failures-16 {
					t.Errorf("%d lines count %d failures, and Log got %v; want 16 and %d", len(log.lines), total, levels, failures)
				}
			})
		})
	}
}

func TestRun(t *testing.T) {
	tests := []struct {
		name  string
		op    func(context.Context) error
		want  errmap.Response
		stack bool
	}{
		{"success", func(context.Context) error { return nil }, errmap.Response{}, false},
		{"an error", func(context.Context) error { return errDuplicate }, duplicate, false},
		{"a panic", func(context.Context) error { panic(errDuplicate) }, internal, true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper()
			if diff := cmp.Diff(tt.want, m.Run(t.Context(), tt.op)); diff != "" {
				t.Errorf("Run (-want +got):\n%s", diff)
			}
			if tt.want.Status == 0 {
				if len(log.lines) > 0 {
					t.Errorf("logged %v, want nothing", log.lines)
				}
			} else if stack := fmt.Sprint(log.only(t)["stack"]); strings.Contains(stack, "TestRun.func3") != tt.stack {
				t.Errorf("stack = %s", stack)
			}
		})
	}
}
