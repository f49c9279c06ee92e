package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/examples/internal/pgtest"
	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/pedidostest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	discard = slog.New(slog.DiscardHandler)
	p1      = pedidos.Pedido{ID: "p1", Cliente: "ana", Total: 5000}
)

func open(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), Options{URL: url, Timeout: 30 * time.Second, Log: discard, QueueLog: discard})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	if err := s.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *Store) mustExec(t *testing.T, query string) {
	t.Helper()
	if _, err := s.db.write.Exec(query); err != nil {
		t.Fatal(err)
	}
}

type rows struct{ Orders, Keys, Jobs int }

func (s *Store) wantRows(t *testing.T, want rows) {
	t.Helper()
	var got rows
	err := s.db.read.QueryRow(`SELECT (SELECT count(*) FROM pedidos), (SELECT count(*) FROM idempotency_keys), (SELECT count(*) FROM river_job)`).
		Scan(&got.Orders, &got.Keys, &got.Jobs)
	if err != nil || got != want {
		t.Errorf("rows = %+v (%v), want %+v", got, err, want)
	}
}

func TestSQLite(t *testing.T) {
	testStore(t, func(t *testing.T) *Store { return open(t, "sqlite:"+filepath.Join(t.TempDir(), "pedidos.db")) })
}

func TestPostgreSQL(t *testing.T) {
	cluster := pgtest.Start(t)
	testStore(t, func(t *testing.T) *Store { return open(t, cluster.NewDatabase()) })

	t.Run("the outbox does not wait behind requests", func(t *testing.T) {
		s := open(t, cluster.NewDatabase())
		for range s.db.write.Stats().MaxOpenConnections {
			if _, err := s.db.write.BeginTx(t.Context(), nil); err != nil { // until the test ends
				t.Fatal(err)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if _, err := s.queue.JobList(ctx, nil); err != nil {
			t.Errorf("JobList() = %v, while requests have all their connections", err)
		}
	})
}

func testStore(t *testing.T, empty func(*testing.T) *Store) {
	t.Run("keeps the contract", func(t *testing.T) {
		pedidostest.TestarRepositorio(t, func(t *testing.T) pedidos.Repositorio { return repositorio{empty(t).db.write} })
	})
	t.Run("the live keys of format 1 are migrated", func(t *testing.T) { testOldKeys(t, empty(t)) })
	t.Run("an order is not kept without its notification", func(t *testing.T) { testAtomicity(t, empty(t)) })
	t.Run("only abandoned jobs are listed and requeued", func(t *testing.T) { testAbandoned(t, empty(t)) })
}

// register stores p as a POST with the key does.
func (s *Store) register(t *testing.T, key string, p pedidos.Pedido) error {
	h := idempotency.New(s.Keys(), func(*http.Request) string { return "" }).Handler(func(_ http.ResponseWriter, r *http.Request) error {
		return s.Registrar(r.Context(), p)
	})
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	r.Header.Set("Idempotency-Key", key)
	return s.Watch(func() (bool, error) { return true, h(httptest.NewRecorder(), r) })
}

func testOldKeys(t *testing.T, s *Store) {
	const stored = 2*oldKeysPage + 500
	if err := s.register(t, "k1", p1); err != nil {
		t.Fatal(err)
	}
	s.mustExec(t, fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO chaves SELECT 'old' || i, 'p1', CASE WHEN i %% 5 = 0 THEN 1 ELSE 32503680000 END FROM n`, stored))
	seen := map[OldKey]bool{}
	err := s.MigrateKeys(t.Context(), func(_ context.Context, page []OldKey) error {
		for _, k := range page {
			if seen[k] || k.Pedido != p1 || k.Expires.Unix() != 32503680000 {
				t.Errorf("key = %+v, want a new one with its order and its time", k)
			}
			seen[k] = true
		}
		return nil
	})
	var left int
	if err := errors.Join(err, s.db.read.QueryRow(`SELECT count(*) FROM chaves`).Scan(&left)); err != nil {
		t.Fatal(err)
	}
	if live := stored * 4 / 5; len(seen) != live || left != live {
		t.Errorf("%d keys were migrated and %d are left, want %d of each", len(seen), left, live)
	}
}

func testAtomicity(t *testing.T, s *Store) {
	s.mustExec(t, `ALTER TABLE river_job RENAME TO elsewhere`)
	if err := s.register(t, "k1", p1); !errors.Is(err, pedidos.ErrNotificacao) {
		t.Errorf("Registrar() = %v, want %v", err, pedidos.ErrNotificacao)
	}
	s.mustExec(t, `ALTER TABLE elsewhere RENAME TO river_job`)
	s.wantRows(t, rows{})
}

func testAbandoned(t *testing.T, s *Store) {
	const jobs = 503 // more than a page
	tx, err := s.db.write.Begin()
	for i := 0; i < jobs && err == nil; i++ {
		err = outbox{tx, s.queue}.Enviar(t.Context(), "ana", fmt.Sprint(i+1))
	}
	if err != nil || tx.Commit() != nil {
		t.Fatal("the jobs were not stored:", err)
	}
	s.mustExec(t, `UPDATE river_job SET state = 'discarded', finalized_at = created_at`)
	s.mustExec(t, `UPDATE river_job SET state = 'completed' WHERE id = 1`)

	for job, want := range map[int64]error{1: ErrNotAbandoned, 2: nil, jobs + 1: ErrNotAbandoned} {
		if err := s.Requeue(t.Context(), job); !errors.Is(err, want) {
			t.Errorf("Requeue(%d) = %v, want %v", job, err, want)
		}
	}
	var got, want []string
	for a, err := range s.Abandoned(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, a.Mensagem)
	}
	for job := 3; job <= jobs; job++ {
		want = append(want, fmt.Sprint(job))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Abandoned() (-want +got):\n%s", diff)
	}
}

func TestSQLitePathIsTakenLiterally(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"pedidos.db", "a b#c%41&é.db"} {
		t.Run(name, func(t *testing.T) {
			open(t, "sqlite:"+name)
			if _, err := os.Stat(name); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestFullSQLiteFileIsTransientAndFailsPing(t *testing.T) {
	s := open(t, "sqlite:"+filepath.Join(t.TempDir(), "pedidos.db"))
	s.policy.Attempts = 1
	s.mustExec(t, `PRAGMA max_page_count = 1`) // means the current size
	var err error
	for i := 0; err == nil; i++ {
		err = s.register(t, fmt.Sprint(i), pedidos.Pedido{ID: fmt.Sprint(i), Cliente: "ana", Total: 1})
	}
	if !errors.Is(err, idempotency.ErrUnavailable) {
		t.Errorf("register() = %v, want ErrUnavailable", err)
	}
	if err := s.Ping(t.Context()); err == nil {
		t.Error("Ping() = nil on a full database")
	}
	s.mustExec(t, `PRAGMA max_page_count = 100000`)
	if err := s.Ping(t.Context()); err != nil {
		t.Errorf("Ping() = %v, after the database got more room", err)
	}
}

func TestRiverLogsNothingForARequest(t *testing.T) {
	var log strings.Builder
	queueLog := slog.New(skipRequests{slog.NewTextHandler(&log, nil)}).WithGroup("g").With("k", "v")
	queueLog.ErrorContext(logctx.WithID(t.Context(), "req-1"), "for a request")
	queueLog.ErrorContext(t.Context(), "in the background")
	if got := log.String(); strings.Contains(got, "for a request") || !strings.Contains(got, "in the background") {
		t.Errorf("log = %q, want only the background line", got)
	}
}

// River's migrations may drop tables and indexes that the previous release uses.
func TestRiverSchemaIsTheDocumentedOne(t *testing.T) {
	s := open(t, "sqlite:"+filepath.Join(t.TempDir(), "pedidos.db"))
	var version int
	if err := s.db.read.QueryRow(`SELECT max(version) FROM river_migration`).Scan(&version); err != nil {
		t.Fatal(err)
	}
	doc, err := os.ReadFile("../../../docs/production.md")
	if err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintf("River's schema is at version %d", version); !strings.Contains(string(doc), want) {
		t.Errorf("docs/production.md does not say %q: read River's new migrations, and update the rollback steps", want)
	}
}

func TestJobIsRescuedOnlyWellAfterItsTimeout(t *testing.T) {
	for _, jobTimeout := range []time.Duration{time.Second, 29 * time.Second, 30 * time.Second, 11 * time.Minute} {
		if got := rescueAfter(jobTimeout); got < jobTimeout+10*time.Second {
			t.Errorf("rescueAfter(%v) = %v", jobTimeout, got)
		}
	}
}
