//go:build unix

package drills

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Can you deploy and roll back without losing requests or data?

func TestKillUnderLoadLosesNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		env := environment(db, hook)
		var accepted []string
		for round := range 10 {
			if round == 9 {
				hook.misbehave(hanging) // so that some jobs are killed while running
			}
			calls := len(hook.received())
			s := start(t, env)
			busy := s.underLoad(fmt.Sprint("round", round))
			eventually(t, "a delivery", func() bool { return len(hook.received()) > calls })
			s.signal(syscall.SIGKILL)
			s.wantExit(-1)
			for id, a := range busy.stop() {
				if a.status == http.StatusCreated {
					accepted = append(accepted, id)
				}
			}
		}
		stuck := db.count("river_job WHERE state = 'running'")
		if stuck == 0 {
			t.Fatal("no job was killed while running, so the drill proves less than it says")
		}

		hook.misbehave(nil)
		restarted := time.Now()
		s := start(t, env)
		for _, id := range accepted {
			s.want(http.StatusOK, s.get("/pedidos/"+id))
		}
		db.wantCount("river_job", db.count("pedidos"))
		hook.awaitOrders(90*time.Second-time.Since(restarted), accepted...)
		t.Logf("%d orders, %d jobs killed while running, all notified %v after the restart",
			len(accepted), stuck, time.Since(restarted).Round(time.Second))
	})
}

func TestSIGTERMUnderLoadDropsNoAcceptedRequest(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		env := environment(db, hook, "APP_TIMEOUT=20")
		s := start(t, env)

		// Two callers are caught early: one has only connected, one is in mid-body.
		sentBefore := map[string]int{"connected": 0, "uploading": len(rawPost("uploading")) - 5}
		conns := map[string]net.Conn{}
		for id, n := range sentBefore {
			conns[id] = s.dial(rawPost(id)[:n])
		}
		busy := s.underLoad("busy")
		s.signal(syscall.SIGTERM)
		eventually(t, "the stop to begin", func() bool { return len(s.log("stopping")) > 0 })

		var accepted []string
		for id, conn := range conns {
			fmt.Fprint(conn, rawPost(id)[sentBefore[id]:])
			s.want(http.StatusCreated, readResponse(conn))
			accepted = append(accepted, id)
		}
		s.wantExit(0)
		for id, a := range busy.stop() {
			if a.status != 0 { // 0 is a connection that came too late, and stored nothing
				s.want(http.StatusCreated, a)
				accepted = append(accepted, id)
			}
		}
		db.wantCount("pedidos", len(accepted))

		next := start(t, env)
		hook.awaitOrders(90*time.Second, accepted...)
		next.stop()
		if got := len(hook.received()); got != len(accepted) {
			t.Errorf("%d notifications for %d orders: the stop cut some short", got, len(accepted))
		}
	})
}

func TestStopWaitsForADeliveryThatHangs(t *testing.T) {
	drill(t)
	hook := newWebhook(t)
	hook.misbehave(hanging)
	s := start(t, environment(newSQLite(t), hook, "APP_TIMEOUT=11"))
	s.want(http.StatusCreated, s.post("p1"))
	eventually(t, "the delivery", func() bool { return len(hook.received()) > 0 })
	s.stop()
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	drill(t)
	for _, tt := range []struct {
		name, linger string
		wantFailures bool
	}{
		{"lingering", "APP_LINGER=3", false},
		{"without lingering some fail", "APP_LINGER=0", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			db, hook, front := newPostgres(t), newWebhook(t), newBalancer(t)
			env := environment(db, hook, "APP_TIMEOUT=20", tt.linger)
			old := []*service{start(t, env), start(t, env), start(t, env)}
			for _, s := range old {
				front.add(s)
			}

			busy := front.underPacedLoad("p", 50*time.Millisecond)
			for _, s := range old {
				s.stop()
				front.add(start(t, env))
				before := busy.accepted.Load()
				eventually(t, "more orders", func() bool { return busy.accepted.Load() > before+20 })
			}

			var accepted []string
			var failures []response
			for id, a := range busy.stop() {
				if a.status == http.StatusCreated {
					accepted = append(accepted, id)
				} else {
					failures = append(failures, a)
				}
			}
			t.Logf("%d orders accepted, %d failed", len(accepted), len(failures))
			if (len(failures) > 0) != tt.wantFailures {
				t.Errorf("failures = %v, want some = %t", failures, tt.wantFailures)
			}
			db.wantCount("pedidos", len(accepted))
			hook.awaitOrders(90*time.Second, accepted...)
		})
	}
}

func TestLingeringServiceIsNotReadyButTakesOrders(t *testing.T) {
	drill(t)
	s := start(t, environment(newSQLite(t), nil, "APP_LINGER=10m"))
	s.signal(syscall.SIGTERM)
	eventually(t, "the stop to begin", func() bool { return len(s.log("stopping")) > 0 })

	if a := s.want(http.StatusServiceUnavailable, s.get("/readyz")); !strings.Contains(a.body, `"indisponivel"`) {
		t.Errorf("body = %s, want the code indisponivel", a.body)
	}
	s.want(http.StatusOK, s.get("/healthz"))
	s.want(http.StatusCreated, s.post("p1"))
	eventually(t, "the access lines", func() bool { return len(s.log("request")) == 2 })
	if got := s.log("request")[0]; got.Level != "WARN" {
		t.Errorf("the probe's access line = %+v, want it at WARN: a stop is not an error", got)
	}
	s.signal(syscall.SIGTERM) // a second signal ends it at once
	s.wantExit(-1)
}

func TestStartsOnTheNextReleasesSchema(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		s := start(t, environment(db, hook))
		s.want(http.StatusCreated, s.post("old"))
		s.stop()

		db.exec("ALTER TABLE pedidos ADD COLUMN moeda TEXT NOT NULL DEFAULT 'BRL'")
		db.exec("INSERT INTO goose_db_version (version_id, is_applied) SELECT max(version_id) + 1, true FROM goose_db_version")
		db.exec("INSERT INTO river_migration (line, version) SELECT 'main', max(version) + 1 FROM river_migration")

		s = start(t, environment(db, hook))
		s.want(http.StatusOK, s.get("/pedidos/old"))
		s.want(http.StatusCreated, s.post("new"))
		hook.awaitOrders(waitLimit, "old", "new")
	})
}

// The fixtures are what a release of each format stored, with two times changed so
// that the keys never expire and the pending job is due. Never regenerate them: add
// a pair for each release that changes the schema.
func TestFirstSchemaOpensWhole(t *testing.T)  { testFixture(t, "testdata/v1") }
func TestSecondSchemaOpensWhole(t *testing.T) { testFixture(t, "testdata/v2") }

func testFixture(t *testing.T, fixture string) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		if db.cluster != nil {
			db.exec(string(readFile(t, fixture+".postgres.sql")))
		} else if err := os.WriteFile(db.path, readFile(t, fixture+".sqlite"), 0o600); err != nil {
			t.Fatal(err)
		}
		hook := newWebhook(t)
		env := environment(db, hook)
		s := start(t, env)

		for _, stored := range []struct{ key, path, order string }{
			{"k-entregue", "/pedidos/entregue", `{"id":"entregue","cliente":"ana","total":50.00}`},
			{"k-abandonado", "/pedidos/abandonado", `{"id":"abandonado","cliente":"bia","total":0.01}`},
			{`"k-pendente"`, "/pedidos/pendente%2F%C3%A7", `{"id":"pendente/ç","cliente":"José 🧱","total":92233720368547758.07}`},
		} {
			fetched := s.want(http.StatusOK, s.get(stored.path))
			replay := s.want(http.StatusCreated, s.do("POST", "/pedidos", " "+stored.order, "Idempotency-Key", stored.key))
			want := []string{stored.order + "\n", stored.order + "\n", stored.path, "application/json"}
			if diff := cmp.Diff(want, []string{fetched.body, replay.body, replay.header.Get("Location"), replay.header.Get("Content-Type")}); diff != "" {
				t.Errorf("the order, and its key's replay (-want +got):\n%s", diff)
			}
			s.want(http.StatusUnprocessableEntity, s.post("another", "Idempotency-Key", stored.key))
		}
		s.want(http.StatusConflict, s.post("entregue"))

		hook.awaitOrders(waitLimit, "pendente/ç")
		launch(t, env, "pedidosd", "requeue", "all").wantExit(0)
		hook.awaitOrders(waitLimit, "abandonado")
		calls := hook.received()
		if len(calls) != 2 || calls[0].requestID != "req-pendente" || calls[0].Destinatario != "José 🧱" {
			t.Errorf("calls = %+v, want the pending notification as it was stored, then the abandoned one", calls)
		}
	})
}

// During a deploy, and after a rollback, replicas of format 1 store more keys.
func TestKeysOfFormat1AreMigratedAtEveryStart(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		start(t, environment(db, nil)).stop()
		db.exec("INSERT INTO pedidos VALUES ('p1', 'ana', 5000)")
		db.exec(fmt.Sprintf(`INSERT INTO chaves VALUES ('a "b"', 'p1', %d), ('expired', 'p1', 1)`, time.Now().Add(time.Hour).Unix()))
		s := start(t, environment(db, nil))
		s.want(http.StatusCreated, s.post("p1", "Idempotency-Key", `"a \"b\""`))
		s.want(http.StatusConflict, s.post("p1", "Idempotency-Key", "expired"))
	})
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
