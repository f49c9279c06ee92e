package webhook

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/retry"
)

// A receiver fails, with fault, the messages whose text contains "bad".
type receiver struct {
	fault          http.HandlerFunc
	calls, running atomic.Int32
}

func (h *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.calls.Add(1)
	h.running.Add(1)
	defer h.running.Add(-1)
	time.Sleep(5 * time.Millisecond)
	if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "bad") {
		h.fault(w, r)
	}
}

// underBacklog returns a Webhook to which 64 workers keep sending bad messages.
func underBacklog(t *testing.T, world *prumotest.World, h *receiver, timeout time.Duration, recipients int) (_ *Webhook, stop func()) {
	world.Serve("hook", h)
	w := New(url.URL{Scheme: "http", Host: "hook"}, timeout)
	w.transport.Base = world.Transport()
	var stopped atomic.Bool
	var n atomic.Int32
	var workers sync.WaitGroup
	for range 64 {
		workers.Go(func() {
			for !stopped.Load() {
				_ = w.Send(t.Context(), "k", fmt.Sprint(int(n.Add(1))%recipients), "bad")
				time.Sleep(500 * time.Millisecond)
			}
		})
		time.Sleep(7 * time.Millisecond)
	}
	return w, func() {
		stopped.Store(true)
		workers.Wait()
	}
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestCallsToADeadWebhookDoNotGrowWithTheBacklog(t *testing.T) {
	for _, tt := range []struct {
		name       string
		fault      http.HandlerFunc
		recipients int
		opens      bool
	}{
		{"500 for one recipient", answering(500), 1, true},
		{"500 for many", answering(500), 20_000, true},
		{"401", answering(401), 20, true},
		{"302", answering(302), 20_000, true},
		{"a hang", hanging, 20_000, true},
		{"422 is only about the message", answering(422), 1, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, world *prumotest.World) {
				h := &receiver{fault: tt.fault}
				_, stop := underBacklog(t, world, h, 2*time.Second, tt.recipients)
				defer stop()
				time.Sleep(10 * time.Second)
				h.calls.Store(0)
				time.Sleep(10 * time.Second)
				if calls := h.calls.Load(); calls == 0 || (calls <= 70) != tt.opens {
					t.Errorf("%d calls in 10s, want only probes = %t", calls, tt.opens)
				}
			})
		})
	}
}

func TestFailingRecipientDoesNotBlockAHealthyOne(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{"500": answering(500), "a hang": hanging} {
		t.Run(name, func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, world *prumotest.World) {
				const timeout = 30 * time.Second
				h := &receiver{fault: fault}
				w, stop := underBacklog(t, world, h, timeout, 1)
				defer stop()
				time.Sleep(2*timeout + 20*time.Second)
				if got := h.running.Load(); got > maxFailingCalls {
					t.Errorf("%d calls hang, want at most %d", got, maxFailingCalls)
				}
				began := time.Now()
				for errors.Is(w.Send(t.Context(), "k", "ana", "good"), retry.ErrOpen) && time.Since(began) < time.Minute {
					time.Sleep(50 * time.Millisecond)
				}
				if took := time.Since(began); took > 2*time.Second {
					t.Errorf("the healthy recipient waited %v", took)
				}
			})
		})
	}
}
