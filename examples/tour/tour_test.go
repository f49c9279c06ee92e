package main

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/prumotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTourShowsWhatItExplainsAndCleansUp(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	var screen strings.Builder
	if err := run(&screen); err != nil {
		t.Fatalf("run: %v\n%s", err, &screen)
	}

	for _, want := range []struct {
		source, text string
		times        int
	}{
		{"exit", "78", 1},
		{"answer", "pedido já registrado", 1},
		{"client", "attempt 1 failed", 1},
		{"webhook", "pedido p3 recebido", 1},
		{"webhook", "pedido p4 recebido", 2},
		{"answer", "erro interno", 1},
		{"answer", "no such table", 0},
		{"log", "no such table", 1},
		{"log", "transaction begun", 1},
		{"without", " 0 refused", 2},
		{"with", " 200 succeeded,    0 refused with 503,    0 failed", 1}, // the blip
		{"with", " succeeded, ", 2},                                       // the next test has the overload
	} {
		t.Run(want.source+" "+want.text, func(t *testing.T) {
			got := 0
			for l := range strings.Lines(screen.String()) {
				if strings.HasPrefix(l, "   "+want.source+" ") && strings.Contains(l, want.text) {
					got++
				}
			}
			if got != want.times {
				t.Errorf("%d %s lines hold %q, want %d\n%s", got, want.source, want.text, want.times, &screen)
			}
		})
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

// On real sockets, the result depends on the CPU to spare. In virtual time it does not.
func TestOverloadIsRefusedAndTheOtherCallsSucceed(t *testing.T) {
	prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
		w.Serve("with", overload.protected())
		calls := w.Load(prumotest.Load{URL: "http://with/", Rate: float64(overload.rate), To: overload.duration, Timeout: overload.timeout})
		refused := 0
		for _, c := range calls {
			if errors.Is(c.Err, prumotest.StatusError(http.StatusServiceUnavailable)) {
				refused++
			}
		}
		if calls.Success() < 0.45 || refused < len(calls)/3 {
			t.Errorf("got %v, want about half to succeed and most others to be refused", calls)
		}
	})
}
