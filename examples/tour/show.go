package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prumo/prumo/retry"
)

func (t *tour) show(source, text string) {
	for l := range strings.Lines(text) {
		fmt.Fprintf(t.screen, "   %-7s %s\n", source, strings.TrimSuffix(l, "\n"))
	}
}

// A printer shows what is written to it.
type printer struct {
	tour   *tour
	source string
}

func (p printer) Write(text []byte) (int, error) {
	p.tour.show(p.source, string(text))
	return len(text), nil
}

func (t *tour) showExit(code, want int) error {
	t.show("exit", fmt.Sprint(code))
	if code != want {
		return fmt.Errorf("exit code %d, want %d", code, want)
	}
	return nil
}

func (t *tour) showRetry(_ context.Context, e retry.Event) {
	t.show("client", fmt.Sprintf("attempt %d failed (%v); again in %v", e.Attempt, e.Err, e.Wait.Round(time.Millisecond)))
}

// showLog waits for a request's lines to include the messages, and shows them all.
func (t *tour) showLog(id string, messages ...string) error {
	lines, err := t.log.take(t.ctx, id, messages...)
	for _, l := range lines {
		t.show(l.source, l.text)
	}
	return err
}

func (t *tour) postAndShowLog(id, body string, want int) error {
	if err := t.post(id, body, want); err != nil {
		return err
	}
	return t.showLog(id, "request")
}

func (t *tour) post(id, body string, want int) error {
	return t.exchange(http.DefaultClient, t.url.String(), http.Header{"X-Request-Id": {id}}, body, want)
}

func (t *tour) exchange(client *http.Client, base string, header http.Header, body string, want int) error {
	req, err := http.NewRequestWithContext(t.ctx, http.MethodPost, base+"/pedidos", strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	shown := []string{"POST /pedidos " + body}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		shown = append(shown, name+": "+header.Get(name))
	}
	t.show("request", strings.Join(shown, "  "))

	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	t.show("answer", fmt.Sprintf("%d %s", resp.StatusCode, answer))
	if resp.StatusCode != want {
		return fmt.Errorf("status %d, want %d", resp.StatusCode, want)
	}
	return nil
}
