// Package logtest captures what the recipes log, for their tests and examples.
package logtest

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/logctx"
)

// A Log keeps JSON lines. It is safe for concurrent use.
type Log struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

// A Line is a decoded log line, or the part of one that a test expects.
// Numbers are float64.
type Line map[string]any

// New returns a logger at Info, built on [logctx.NewHandler], and its output.
func New(opts *logctx.Options) (*slog.Logger, *Log) {
	log := new(Log)
	return slog.New(logctx.NewHandler(slog.NewJSONHandler(log, nil), opts)), log
}

// Stdout returns a text logger for examples, without the attributes that
// change from run to run.
func Stdout(opts *logctx.Options) *slog.Logger {
	steady := func(_ []string, a slog.Attr) slog.Attr {
		if slices.Contains([]string{slog.TimeKey, "duration", "span_id"}, a.Key) {
			return slog.Attr{}
		}
		return a
	}
	return slog.New(logctx.NewHandler(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: steady}), opts))
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

// Check fails the test unless the log has as many lines as want, each with at
// least the attributes of its counterpart. It returns the whole lines.
func (l *Log) Check(tb testing.TB, want ...Line) []Line {
	tb.Helper()
	var lines []Line
	for text := range strings.Lines(l.String()) {
		var line Line
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			tb.Fatalf("log line %q: %v", text, err)
		}
		lines = append(lines, line)
	}
	if len(lines) != len(want) {
		tb.Fatalf("the log has %d lines, want %d:\n%s", len(lines), len(want), l)
	}
	for i, line := range lines {
		got := Line{}
		for key := range want[i] {
			got[key] = line[key]
		}
		if diff := cmp.Diff(want[i], got); diff != "" {
			tb.Errorf("log line %d (-want +got):\n%s", i+1, diff)
		}
	}
	return lines
}
