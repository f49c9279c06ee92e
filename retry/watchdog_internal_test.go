package retry

import (
	"net/http"
	"testing"
	"time"
)

type respond struct{}

func (respond) RoundTrip(*http.Request) (*http.Response, error) { return new(http.Response), nil }

func TestStoppedWatchdogIsInert(t *testing.T) {
	_, w := newWatchdog(t.Context(), time.Hour, false)
	if _, err := w.roundTrip(respond{}, new(http.Request), nil); err != nil {
		t.Fatal(err)
	}
	w.download.cancel = func(err error) { t.Errorf("cancelled with %v after stop", err) }
	w.restart(0)
	if w.timer.Stop() {
		t.Error("the timer is still running, and would hold the request in memory")
	}
	w.fire() // as a timer does that stop came too late for
}
