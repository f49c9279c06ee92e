//go:build unix

package drills

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// What happens when a dependency is slow, or down?

const (
	shortTimeout = "APP_TIMEOUT=1"
	// soon is that timeout, and room for a loaded machine. It stays below the
	// default of 5s, so a service that ignored the setting would fail.
	soon = 4 * time.Second
)

// wantOutage sends more requests than the gate admits, and some probes.
func (s *service) wantOutage(prefix string) {
	s.t.Helper()
	concurrently(40, func(i int) answer {
		var a answer
		if i%10 == 0 {
			a = s.get("/readyz")
		} else {
			a = s.post(fmt.Sprint(prefix, i))
		}
		unavailable := a.status == http.StatusServiceUnavailable && a.header.Get("Retry-After") != ""
		if !unavailable && a.status != http.StatusGatewayTimeout || a.took > soon {
			s.t.Errorf("answer = %v after %v, want a 504, or a 503 with Retry-After, within %v", a, a.took, soon)
		}
		return a
	})
	s.want(http.StatusOK, s.get("/healthz"))
}

// accept posts an order until it is accepted, as a caller with a key would: a
// short timeout can also expire on a loaded machine.
func (s *service) accept(id string) {
	s.t.Helper()
	eventually(s.t, "order "+id+" to be accepted", func() bool {
		a := s.post(id, "Idempotency-Key", id)
		if a.status != http.StatusServiceUnavailable && a.status != http.StatusGatewayTimeout {
			s.want(http.StatusCreated, a)
		}
		return a.status == http.StatusCreated
	})
}

func (s *service) wantRecovery(hook *webhook, id string) {
	s.t.Helper()
	eventually(s.t, "readiness", func() bool { return s.get("/readyz").status == http.StatusOK })
	s.accept(id)
	// The outage may have caught a job in mid-flight, which is rescued later.
	hook.awaitOrders(90*time.Second, id)
}

func TestFrozenDatabase(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		s := start(t, environment(db, hook, shortTimeout))
		s.wantRecovery(hook, "before")

		thaw := db.freeze()
		s.wantOutage("frozen")
		thaw()
		s.wantRecovery(hook, "after")

		db.freeze()
		s.wantOutage("stopping")
		s.stop()
	})
}

func TestStoppedDatabase(t *testing.T) {
	drill(t)
	db, hook := newPostgres(t), newWebhook(t)
	s := start(t, environment(db, hook, shortTimeout))

	busy := s.underLoad("busy")
	db.cluster.Stop()
	s.wantOutage("stopped")
	s.want(http.StatusServiceUnavailable, s.get("/pedidos/busy-0-0"))
	answers := busy.stop()
	db.cluster.Resume()
	s.wantRecovery(hook, "after")

	for id, a := range answers {
		switch a.status {
		case http.StatusCreated:
			s.want(http.StatusOK, s.get("/pedidos/"+id))
		case http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		default:
			t.Errorf("order %s, caught by the outage: %v, want 201, 503 or 504", id, a)
		}
	}
}

func TestFaultyWebhook(t *testing.T) {
	faults := map[string]http.HandlerFunc{
		"hung":        hanging,
		"hanging up":  hangingUp,
		"failing":     answering(http.StatusInternalServerError),
		"redirecting": answering(http.StatusFound, "Location", "/"+webhookSecret),
	}
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		s := start(t, environment(db, hook, shortTimeout))
		for name, fault := range faults {
			hook.misbehave(fault)
			failures := len(s.log("notification failed; will retry"))
			var ids []string
			for i := range 10 {
				ids = append(ids, fmt.Sprint(name, " ", i))
				s.accept(ids[i])
			}
			eventually(t, "deliveries to a "+name+" webhook to fail", func() bool {
				return len(s.log("notification failed; will retry")) >= failures+5
			})
			hook.misbehave(nil)
			hook.awaitOrders(patience, ids...)
		}
	})
}
