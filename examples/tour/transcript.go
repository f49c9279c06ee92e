package main

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"
)

// A line is one record of the service's log, or one call to the webhook.
type line struct {
	source, text string

	ID       string `json:"id_requisicao"`
	Message  string `json:"mensagem"`
	Endereco string `json:"endereco"`
}

// A transcript keeps lines until the tour is ready to show them.
type transcript struct {
	mu    sync.Mutex
	lines []line
}

var timeField = regexp.MustCompile(`^\{"time":"[^"]*",`)

// Write takes one log record, and drops its time to save width.
func (t *transcript) Write(record []byte) (int, error) {
	l := line{source: "log", text: timeField.ReplaceAllString(string(record), "{")}
	if err := json.Unmarshal(record, &l); err != nil {
		return 0, err
	}
	t.add(l)
	return len(record), nil
}

func (t *transcript) add(l line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, l)
}

// take removes and returns a request's lines, once they include the messages.
func (t *transcript) take(ctx context.Context, id string, messages ...string) ([]line, error) {
	var taken []line
	for missing := slices.Clone(messages); ; {
		t.mu.Lock()
		t.lines = slices.DeleteFunc(t.lines, func(l line) bool {
			if l.ID != id {
				return false
			}
			taken = append(taken, l)
			if i := slices.Index(missing, l.Message); i >= 0 {
				missing = slices.Delete(missing, i, i+1)
			}
			return true
		})
		t.mu.Unlock()
		if len(missing) == 0 {
			return taken, nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return taken, fmt.Errorf("waiting for the log to say %q: %w", missing, ctx.Err())
		}
	}
}
