package retry

import (
	"net/http"
	"testing"
	"time"
)

func TestStoppedWatchdogIsInert(t *testing.T) {
	w := &watchdog{limit: time.Hour, cancel: func(err error) { t.Errorf("cancelled with %v after stop", err) }}
	w.start(new(http.Request))
	w.stop()
	w.restart()
	if w.timer.Stop() {
		t.Error("the timer is still running, and would hold the request in memory")
	}
	w.fire() // as when the timer expired just before stop
}
