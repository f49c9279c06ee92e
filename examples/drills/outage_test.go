//go:build unix

package drills

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// What happens when a dependency is slow, or down?

const (
	shortTimeout = "APP_TIMEOUT=1"
	// outageLimit is that timeout, and room for a loaded machine. It stays below the
	// default of 5s, so a service that ignored the setting would fail.
	outageLimit = 4 * time.Second
)

// wantOutage sends more requests than the gate admits, and some probes.
func (s *service) wantOutage(prefix string) {
	s.t.Helper()
	concurrently(40, func(i int) response {
		var a response
		if i%10 == 0 {
			a = s.get("/readyz")
		} else {
			a = s.post(fmt.Sprint(prefix, i))
		}
		unavailable := a.status == http.StatusServiceUnavailable && a.header.Get("Retry-After") != ""
		if !unavailable && a.status != http.StatusGatewayTimeout || a.took > outageLimit {
			s.t.Errorf("response = %v after %v, want a 504, or a 503 with Retry-After, within %v", a, a.took, outageLimit)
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

		unfreeze := db.freeze()
		s.wantOutage("frozen")
		unfreeze()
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
	responses := busy.stop()
	db.cluster.Resume()
	s.wantRecovery(hook, "after")

	for id, a := range responses {
		switch a.status {
		case http.StatusCreated:
			s.want(http.StatusOK, s.get("/pedidos/"+id))
		case http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		default:
			t.Errorf("order %s, caught by the outage: %v, want 201, 503 or 504", id, a)
		}
	}
}

// A connection that is opened while the database is read-only stays so, like a
// connection to the old primary after a failover.
func TestReadOnlyDatabase(t *testing.T) {
	drill(t)
	db, hook := newPostgres(t), newWebhook(t)
	s := start(t, environment(db, hook, "APP_TIMEOUT=3"))
	s.wantRecovery(hook, "before")
	setReadOnly := func(value string) {
		db.exec(`BEGIN READ WRITE; DO $$ BEGIN
			EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = ` + value + `', current_database());
			END $$; COMMIT`)
	}

	setReadOnly("on")
	db.exec("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
	s.wantOutage("read-only")
	// Reads still work, and fill the pool with read-only connections.
	eventually(t, "reads to work", func() bool {
		return concurrently(30, func(int) response { return s.get("/pedidos/before") })[http.StatusOK] == 30
	})

	setReadOnly("off")
	s.want(http.StatusCreated, s.post("first"))
	s.wantRecovery(hook, "after")
}

// fullDiskTrigger fails as PostgreSQL does when one table cannot grow.
const fullDiskTrigger = `
	CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
	CREATE TRIGGER no_space BEFORE INSERT ON pedidos EXECUTE FUNCTION no_space()`

func TestFullDisk(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		s := start(t, environment(db, hook, "APP_TIMEOUT=3"))
		s.wantRecovery(hook, "before")

		makeRoom := func() { db.exec("DROP TRIGGER no_space ON pedidos") }
		if db.cluster != nil {
			db.exec(fullDiskTrigger)
		} else {
			makeRoom = s.forbidFileWrites()
		}
		if a := s.want(http.StatusServiceUnavailable, s.post("full")); a.header.Get("Retry-After") == "" {
			t.Errorf("response = %v, with no Retry-After", a)
		}
		s.want(http.StatusServiceUnavailable, s.get("/readyz"))
		s.want(http.StatusOK, s.get("/pedidos/before"))
		// A repeated POST writes nothing, so its success does not show that there is room.
		s.want(http.StatusCreated, s.post("before", "Idempotency-Key", "before"))
		s.want(http.StatusServiceUnavailable, s.get("/readyz"))

		makeRoom()
		s.wantRecovery(hook, "after")
		db.wantCount("pedidos", 2)
		db.wantCount("idempotency_keys", 2)
		db.wantCount("river_job", 2)
	})
}

func TestUndeliverableNotificationsDoNotDelayTheOthers(t *testing.T) {
	drill(t)
	oneRecipient := func(int) string { return "gone" }
	for _, tt := range []struct {
		name      string
		open      func(*testing.T) *database
		fault     http.HandlerFunc
		orders    int
		recipient func(i int) string
	}{
		{"404 for one recipient", newSQLite, respondingWith(404), 30, oneRecipient},
		{"500 for more orders than there are workers", newPostgres, respondingWith(500), 200, oneRecipient},
		{"500 for many recipients", newSQLite, respondingWith(500), 150, func(i int) string { return fmt.Sprint("gone", i) }},
		{"500 for some messages of a healthy recipient", newSQLite, respondingWith(500), 30, func(int) string { return "ana" }},
		{"no response for one recipient", newSQLite, hanging, 100, oneRecipient},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			hook := newWebhook(t)
			hook.misbehaveFor(func(c call) bool { return strings.Contains(c.Mensagem, "bad") }, tt.fault)
			s := start(t, environment(tt.open(t), hook, "APP_TIMEOUT=3"))
			for i := range tt.orders {
				s.want(http.StatusCreated, s.do("POST", "/pedidos", orderFor(tt.recipient(i), fmt.Sprint("bad", i))))
			}
			eventually(t, "deliveries to fail", func() bool { return len(s.log("notification failed; will retry")) >= 5 })

			healthy := []string{"p1", "p2", "p3", "p4", "p5"}
			for _, id := range healthy {
				s.want(http.StatusCreated, s.post(id))
			}
			began := time.Now()
			hook.awaitOrders(10*time.Second, healthy...) // room for a loaded machine
			t.Logf("delivered after %v", time.Since(began).Round(10*time.Millisecond))
		})
	}
}

func TestFaultyWebhook(t *testing.T) {
	faults := map[string]http.HandlerFunc{
		"hung":          hanging,
		"disconnecting": disconnecting,
		"failing":       respondingWith(http.StatusInternalServerError),
		"redirecting":   respondingWith(http.StatusFound, "Location", "/"+webhookSecret),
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
			hook.awaitOrders(waitLimit, ids...)
		}
	})
}
