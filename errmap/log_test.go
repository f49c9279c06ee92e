package errmap_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
)

func TestReport(t *testing.T) {
	here, left := t.Context(), cancelled(t)
	late, cancel := context.WithTimeout(here, 0)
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
		{name: "Unwrap panics", err: &odd{says("hunter2"), boom[error]}, text: "hunter2", bug: "panic: boom", stackShows: "Unwrap"},
		{name: "Is panics", err: badIs{errSecret}, text: "hunter2", bug: "panic: boom", stackShows: "badIs"},
		{name: "a cycle", err: cycles()[0], text: "*errmap_test.odd", bug: "wraps itself"},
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
	m.Report(t.Context(), errors.Join(fmt.Errorf("a: %w", errBusy), &odd{boom[string], func() error { return errSecret }}))
	const want = "*errors.joinError: Error method panicked\na: busy\n*errmap_test.odd: Error method panicked\npassword=hunter2"
	if got := fmt.Sprint(log.only(t)["error"]); got != want {
		t.Errorf("error = %q, want %q", got, want)
	}
}
