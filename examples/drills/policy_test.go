//go:build unix

package drills

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prumo/prumo/examples/internal/pgtest"
)

// Does every outside call have a timeout and a retry policy?

const retrying = "database call failed; retrying"

func TestStartGivesUpOnAFrozenDatabase(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		db.freeze()
		p := launch(t, environment(db, nil, "APP_TIMEOUT=0.3"), "pedidosd")
		p.wantExit(75)
		if got := len(p.log(retrying)); got != 3 {
			t.Errorf("%d retries, want 3", got)
		}
	})
}

func TestStartWaitsForADatabaseThatIsLate(t *testing.T) {
	drill(t)
	db := newPostgres(t)
	unfreeze := db.freeze()
	patient := launch(t, environment(db, nil, "APP_TIMEOUT=2"), "pedidosd")
	cancelled := launch(t, environment(db, nil, "APP_TIMEOUT=2"), "pedidosd")
	eventually(t, "a retry", func() bool { return len(patient.log(retrying)) > 0 && len(cancelled.log(retrying)) > 0 })

	cancelled.signal(syscall.SIGTERM)
	cancelled.wantExit(0)
	unfreeze()
	s := patient.listening()
	s.want(http.StatusOK, s.get("/readyz"))
}

func TestStartDoesNotRetryAWrongPassword(t *testing.T) {
	drill(t)
	db := newPostgres(t)
	db.url = strings.Replace(db.url, pgtest.Password, "hunter2", 1)
	p := launch(t, environment(db, nil), "pedidosd")
	p.wantExit(70)
	if stderr := p.stderr.String(); len(p.log(retrying)) > 0 || !strings.Contains(stderr, "password authentication failed") {
		t.Errorf("%d retries and the message %q, want none and the cause", len(p.log(retrying)), stderr)
	}
}

func TestCallsToADeadWebhookStayBounded(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		const orders, workers, probesPerSecond = 300, 64, 16
		hook := newWebhook(t)
		hook.misbehave(respondingWith(http.StatusInternalServerError))
		s := start(t, environment(db, hook))
		var ids []string
		for i := range orders {
			ids = append(ids, fmt.Sprint("p", i))
			s.want(http.StatusCreated, s.post(ids[i]))
			time.Sleep(8 * time.Millisecond) // failures must last for a second to be an outage
		}
		eventually(t, "the breaker to postpone jobs", func() bool {
			return db.count("river_job WHERE metadata ->> 'snoozes' IS NOT NULL") > 0
		})

		// Without the breaker, every job would call in these seconds.
		eventually(t, "calls that show an outage", func() bool { return afterOutageIsPlain(hook.received()) != nil })
		time.Sleep(5 * time.Second)
		calls := hook.received()
		late := afterOutageIsPlain(calls)
		if limit := workers + int(probesPerSecond*time.Since(late[0].at).Seconds()); len(late) > limit {
			t.Errorf("%d calls for %d orders once the outage was plain, want at most %d", len(late), orders, limit)
		}
		t.Logf("%d calls for %d orders, %d of them once the outage was plain", len(calls), orders, len(late))

		hook.misbehave(nil)
		back := time.Now()
		hook.awaitOrders(waitLimit, ids...)
		t.Logf("the backlog cleared in %v", time.Since(back).Round(100*time.Millisecond))
	})
}

// afterOutageIsPlain returns the calls that came after ten had failed over a second,
// by the rule of retry.NewOutageBreaker. A slow machine leaves gaps between calls.
func afterOutageIsPlain(calls []call) []call {
	first, silence := 0, time.Duration(0)
	for i := 1; i < len(calls); i++ {
		gap := calls[i].at.Sub(calls[i-1].at)
		if silence += min(gap, time.Second/4); gap > time.Second {
			first, silence = i, 0
		}
		if i-first >= 10 && silence > time.Second {
			return calls[i:]
		}
	}
	return nil
}

func TestWebhooksRetryAfterIsObeyedAndCostsNoAttempt(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		hook.misbehave(respondingWith(http.StatusTooManyRequests, "Retry-After", "3"))
		s := start(t, environment(db, hook))
		s.want(http.StatusCreated, s.post("p1"))
		eventually(t, "the first call", func() bool { return len(hook.received()) > 0 })
		hook.misbehave(nil)
		hook.awaitOrders(waitLimit, "p1")

		if calls := hook.received(); calls[1].at.Sub(calls[0].at) < 3*time.Second-10*time.Millisecond {
			t.Errorf("called again after %v, want 3s", calls[1].at.Sub(calls[0].at))
		}
		db.wantCount("river_job WHERE attempt = 1", 1)
	})
}

func TestAbandonedNotificationCanBeListedAndRequeued(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		hook.misbehave(respondingWith(http.StatusBadRequest))
		env := environment(db, hook)
		s := start(t, env)
		s.want(http.StatusCreated, s.post("p1", "X-Request-Id", "req-1"))
		eventually(t, "the job to be near its end", func() bool {
			db.exec("UPDATE river_job SET max_attempts = attempt + 1 WHERE state <> 'running'") // skips a day
			return db.count("river_job WHERE max_attempts < 10") == 1
		})
		eventually(t, "the job to be abandoned", func() bool {
			return db.count("river_job WHERE state = 'discarded'") == 1 && len(s.log("notification abandoned")) > 0
		})
		if got := s.log("notification abandoned")[0]; got.Level != "ERROR" || got.ID != "req-1" {
			t.Errorf("log record = %+v, want one at ERROR with the request's id", got)
		}

		list := launch(t, env, "pedidosd", "abandoned")
		list.wantExit(0)
		var listed struct {
			Job             json.Number
			Mensagem, Error string
		}
		if err := json.Unmarshal([]byte(list.stdout.String()), &listed); err != nil ||
			listed.Mensagem != "pedido p1 recebido" || !strings.Contains(listed.Error, "400") {
			t.Fatalf("listed %s (%v), want the notification and its error", &list.stdout, err)
		}

		hook.misbehave(nil)
		launch(t, env, "pedidosd", "requeue", listed.Job.String()).wantExit(0)
		hook.awaitOrders(waitLimit, "p1")
		launch(t, env, "pedidosd", "requeue", listed.Job.String()).wantExit(66)
	})
}
