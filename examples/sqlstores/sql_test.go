package sqlstores

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prumo/prumo/idempotency"
)

func TestTransactions(t *testing.T) {
	onEach(t, sqlDrivers, func(t *testing.T, empty func(testing.TB) *database) {
		for name, test := range map[string]func(*testing.T, *database){
			"a success after the context ended is rolled back": testLateSuccess,
			"requests delete expired keys in batches":          testSweep,
			"a handler that commits has its effect once":       testHandlerCommits,
			"a missing table is named":                         testMissingTable,
			"readers and writers do not fail each other":       testReadersAndWriters,
		} {
			t.Run(name, func(t *testing.T) { test(t, empty(t)) })
		}
	})
}

func testLateSuccess(t *testing.T, db *database) {
	for _, key := range []string{"k", ""} {
		ctx, cancel := context.WithCancel(t.Context())
		got := post(ctx, db.replica().Handler(then(func(http.ResponseWriter, *http.Request) error {
			cancel()
			return nil
		})), key, "x")
		if got.Code < 400 || !errors.Is(got.err, context.Canceled) {
			t.Errorf("response = %d (%v), want the cancellation", got.Code, got.err)
		}
	}
	db.wantEffects(0)
}

func testSweep(t *testing.T, db *database) {
	keys := db.replica()
	expired := make([]idempotency.Record, 300)
	for i := range expired {
		expired[i] = idempotency.Record{Key: fmt.Sprint("old", i), Status: 200, Expires: time.Now().Add(-time.Second)}
	}
	if err := keys.Import(t.Context(), expired...); err != nil {
		t.Fatal(err)
	}
	for i := range 100 {
		post(t.Context(), keys.Handler(create), fmt.Sprint(i), "x").want(t, 201)
		if got := db.count("idempotency_keys"); i == 0 && got != 300-128+1 || i == 99 && got != 100 {
			t.Errorf("%d keys after %d requests", got, i+1)
		}
	}
}

func testHandlerCommits(t *testing.T, db *database) {
	h := db.replica().Handler(then(func(_ http.ResponseWriter, r *http.Request) error { return idempotency.Tx(r.Context()).Commit() }))
	for range 2 {
		if got := post(t.Context(), h, "k", "x").want(t, 500); !strings.Contains(fmt.Sprint(got.err), "leave that to the middleware") {
			t.Errorf("error = %v, want one that names the mistake", got.err)
		}
	}
	db.wantEffects(1)
}

func testMissingTable(t *testing.T, db *database) {
	h := idempotency.New(newStore(db.driver, db.open()), userOf).Handler(create)
	if got := post(t.Context(), h, "k", "x").want(t, 500); !strings.Contains(fmt.Sprint(got.err), "CreateTable") {
		t.Errorf("error = %v, want one that names CreateTable", got.err)
	}
}

func testReadersAndWriters(t *testing.T, db *database) {
	readFirst := func(w http.ResponseWriter, r *http.Request) error {
		if err := idempotency.Tx(r.Context()).QueryRowContext(r.Context(), `SELECT count(*) FROM effects`).Scan(new(int)); err != nil {
			return err
		}
		return create(w, r)
	}
	replicas := []handler{db.replica().Handler(readFirst), db.replica().Handler(readFirst)}
	concurrently(16, func(client int) {
		for i := range 10 {
			key := fmt.Sprint(client, "-", i)
			if i%2 == 0 {
				key = ""
			}
			post(t.Context(), replicas[client%2], key, "x").want(t, 201)
			if err := db.admin.QueryRow(`SELECT count(*) FROM effects`).Scan(new(int)); err != nil {
				t.Errorf("a reader failed: %v", err)
			}
		}
	})
	db.wantEffects(160)
}

func TestLockedSQLiteIsNo500(t *testing.T) {
	onEach(t, sqliteDrivers, func(t *testing.T, empty func(testing.TB) *database) {
		db := empty(t)
		db.dsn += "?_busy_timeout=1" // mattn's default of 5s ignores the deadline
		h := db.replica().Handler(create)
		lock, err := db.admin.Begin()
		if err == nil {
			_, err = lock.Exec(`DELETE FROM effects`)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range []string{"k", ""} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			post(ctx, h, key, "x").want(t, 503)
			cancel()
		}
		time.AfterFunc(50*time.Millisecond, func() { _ = lock.Rollback() })
		post(t.Context(), h, "k", "x").want(t, 201)
	})
}

func TestPostgreSQL(t *testing.T) {
	onEach(t, postgresDrivers, func(t *testing.T, empty func(testing.TB) *database) {
		for name, test := range map[string]func(*testing.T, *database){
			"100 copies under REPEATABLE READ":           func(t *testing.T, db *database) { testCopies(t, db.isolated("repeatable read")) },
			"a serialization failure is run again":       testSerializationFailure,
			"a duplicate on another replica gets a 409":  testDuplicateTimesOut,
			"a cut connection is a 503":                  testCutConnection,
			"a commit in doubt is a 504":                 testCommitInDoubt,
			"a caller who leaves in the commit is a 499": testCallerLeavesDuringCommit,
			"a commit that is refused is no success":     testRefusedCommit,
		} {
			t.Run(name, func(t *testing.T) { test(t, empty(t)) })
		}
	})
}

// isolated sets the isolation level of the pools that are opened from now on.
func (db *database) isolated(level string) *database {
	db.exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_isolation = %L', current_database(), '` + level + `'); END $$`)
	return db
}

func testSerializationFailure(t *testing.T, db *database) {
	db.exec(`INSERT INTO effects VALUES ('')`)
	keys := db.isolated("serializable").replica()
	for _, tt := range []struct {
		key                     string
		conflicts, runs, status int
	}{{"k", 2, 3, 201}, {"always", 99, 10, 503}, {"", 1, 1, 503}} {
		runs := 0
		post(t.Context(), keys.Handler(func(w http.ResponseWriter, r *http.Request) error {
			tx := idempotency.Tx(r.Context())
			if _, err := tx.Exec(`SELECT 1`); err != nil { // takes the snapshot
				return err
			}
			if runs++; runs <= tt.conflicts {
				db.exec(`UPDATE effects SET name = name`)
			}
			if _, err := tx.Exec(`UPDATE effects SET name = name`); err != nil {
				return err
			}
			return create(w, r)
		}), tt.key, "body").want(t, tt.status)
		if runs != tt.runs {
			t.Errorf("key %q: %d runs, want %d", tt.key, runs, tt.runs)
		}
	}
	if got := db.count(`effects WHERE name = 'body'`); got != 1 {
		t.Errorf("%d effects with the whole body, want 1", got)
	}
}

func testDuplicateTimesOut(t *testing.T, db *database) {
	first, other, stop := db.replica(), db.replica(), newHold(t)
	var wg sync.WaitGroup
	wg.Go(func() { post(t.Context(), first.Handler(then(stop.wait)), "k", "x").want(t, 201) })
	<-stop.reached
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	concurrently(20, func(int) {
		if got := post(ctx, other.Handler(create), "k", "x").want(t, 409); got.Header().Get("Retry-After") == "" {
			t.Error("the 409 has no Retry-After")
		}
	})
	stop.release()
	wg.Wait()
	db.wantEffects(1)
}

func testCutConnection(t *testing.T, db *database) {
	keys := db.replica()
	keys.Refuse = mapper.Write
	cut := func(r *http.Request) {
		var pid int
		if err := idempotency.Tx(r.Context()).QueryRow(`SELECT pg_backend_pid()`).Scan(&pid); err != nil {
			t.Error(err)
		}
		db.exec(`SELECT pg_terminate_backend($1, 60000)`, pid)
	}
	before := func(w http.ResponseWriter, r *http.Request) error { cut(r); return create(w, r) }
	after := keys.Handler(then(func(_ http.ResponseWriter, r *http.Request) error { cut(r); return nil }))
	post(t.Context(), after, "k", "x").want(t, 503)
	if got := post(t.Context(), after, "", "x").want(t, 500); got.Header().Get("X-Outcome-Unknown") == "" {
		t.Errorf("a lost commit with no key has the headers %v, which allow a repeat", got.Header())
	}
	for _, h := range []handler{
		keys.Handler(before),
		func(w http.ResponseWriter, r *http.Request) error { // a handler that answers its own errors
			keys.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if before(w, r) != nil {
					http.Error(w, "sorry", http.StatusInternalServerError)
				}
			})).ServeHTTP(w, r)
			return nil
		},
	} {
		post(t.Context(), h, "k", "x").want(t, 503)
		post(t.Context(), h, "", "x").want(t, 503)
	}
	db.wantEffects(0)
}

func testRefusedCommit(t *testing.T, db *database) {
	db.exec(`ALTER TABLE effects ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED`)
	h := db.replica().Handler(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Location", "/new")
		return create(w, r)
	})
	post(t.Context(), h, "k1", "x").want(t, 201)
	for range 2 {
		if got := post(t.Context(), h, "k2", "x").want(t, 500); got.Header().Get("Location") != "" {
			t.Error("a header of the success got out")
		}
	}
}

func testCallerLeavesDuringCommit(t *testing.T, db *database) {
	db.exec(`CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON effects INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION linger()`)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	post(ctx, db.replica().Handler(func(w http.ResponseWriter, r *http.Request) error {
		defer time.AfterFunc(200*time.Millisecond, leave)
		return create(w, r)
	}), "k", "x").want(t, 499)
}

func testCommitInDoubt(t *testing.T, db *database) {
	db.exec(`CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END';
		CREATE CONSTRAINT TRIGGER die AFTER INSERT ON effects INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION die()`)
	got := post(t.Context(), db.replica().Handler(create), "k", "x").want(t, 504)
	if !errors.Is(got.err, idempotency.ErrUnavailable) || got.Header().Get("X-Outcome-Unknown") != "" {
		t.Errorf("response = %v (%v), want one that allows a repeat", got.Header(), got.err)
	}
}
