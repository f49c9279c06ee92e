package sqlstores

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/lib/pq" // registers the "postgres" driver
	"go.uber.org/goleak"
	_ "modernc.org/sqlite" // registers the "sqlite" driver

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/internal/pgtest"
	"github.com/prumo/prumo/idempotency"
)

func TestMain(m *testing.M) {
	if dsn := os.Getenv(replicaDSN); dsn != "" {
		runReplica(dsn)
	}
	goleak.VerifyTestMain(m)
}

type handler = func(http.ResponseWriter, *http.Request) error

// A database is empty but for the table effects. The zero driver is the memory store.
type database struct {
	tb          testing.TB
	driver, dsn string
	memory      *idempotency.Store
	cluster     *pgtest.Cluster
	admin       *sql.DB
}

var (
	sqliteDrivers   = []string{"sqlite", "sqlite3"}
	postgresDrivers = []string{"pgx", "postgres"}
	sqlDrivers      = slices.Concat(sqliteDrivers, postgresDrivers)
)

// onEach runs f for each driver, and gives it a way to make databases. The SQLite
// ones are opened with no options.
func onEach(t *testing.T, drivers []string, f func(t *testing.T, empty func(testing.TB) *database)) {
	t.Parallel()
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			if driver != "memory" && !slices.Contains(sql.Drivers(), driver) {
				t.Skip("this driver needs cgo")
			}
			t.Parallel()
			f(t, databases(t, driver))
		})
	}
}

func databases(tb testing.TB, driver string) func(testing.TB) *database {
	var cluster *pgtest.Cluster
	if slices.Contains(postgresDrivers, driver) {
		cluster = pgtest.Start(tb)
	}
	return func(tb testing.TB) *database {
		db := &database{tb: tb, driver: driver, cluster: cluster}
		switch {
		case driver == "memory":
			db.memory = idempotency.NewMemory()
			return db
		case cluster != nil:
			db.dsn = cluster.NewDatabase()
		default:
			db.dsn = filepath.Join(tb.TempDir(), "test.db")
		}
		db.admin = db.open()
		db.exec(`CREATE TABLE effects (name TEXT NOT NULL)`)
		return db
	}
}

func (db *database) open() *sql.DB {
	pool, err := sql.Open(db.driver, db.dsn)
	if err != nil {
		db.tb.Fatal(err)
	}
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	db.tb.Cleanup(func() { pool.Close() })
	return pool
}

func (db *database) exec(query string, args ...any) {
	db.tb.Helper()
	if _, err := db.admin.Exec(query, args...); err != nil {
		db.tb.Fatalf("%s: %v", query, err)
	}
}

// count runs SELECT count(*) FROM rows.
func (db *database) count(rows string) (n int) {
	db.tb.Helper()
	if err := db.admin.QueryRow(`SELECT count(*) FROM ` + rows).Scan(&n); err != nil {
		db.tb.Fatalf("counting %s: %v", rows, err)
	}
	return n
}

// wantEffects checks how many runs were committed. The memory store has no commit.
func (db *database) wantEffects(want int) {
	db.tb.Helper()
	if db.memory == nil && db.count("effects") != want {
		db.tb.Errorf("%d effects, want %d", db.count("effects"), want)
	}
}

// replica returns the middleware of one more process, with a pool of its own.
func (db *database) replica() *idempotency.Keys {
	if db.memory != nil {
		return idempotency.New(db.memory, userOf)
	}
	store := newStore(db.driver, db.open())
	if err := store.CreateTable(db.tb.Context()); err != nil {
		db.tb.Error(err)
	}
	return idempotency.New(store, userOf)
}

func newStore(driver string, pool *sql.DB) *idempotency.Store {
	if slices.Contains(postgresDrivers, driver) {
		return idempotency.NewPostgres(pool)
	}
	return idempotency.NewSQLite(pool)
}

func userOf(r *http.Request) string { return r.Header.Get("User") }

// create stores the request's body as an effect, and answers with what no other
// run would.
func create(w http.ResponseWriter, r *http.Request) error {
	name, err := io.ReadAll(r.Body)
	if tx := idempotency.Tx(r.Context()); err == nil && tx != nil {
		_, err = tx.ExecContext(r.Context(), `INSERT INTO effects (name) VALUES ($1)`, string(name))
	}
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusCreated)
	fmt.Fprint(w, idempotency.DeriveKey(context.Background(), ""))
	return nil
}

// then returns a handler that runs create, and then f.
func then(f handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := create(w, r); err != nil {
			return err
		}
		return f(w, r)
	}
}

// A hold stops a handler until it is released.
type hold struct {
	reached, released chan struct{}
	reach, release    func()
}

func newHold(tb testing.TB) *hold {
	h := &hold{reached: make(chan struct{}), released: make(chan struct{})}
	h.reach, h.release = sync.OnceFunc(func() { close(h.reached) }), sync.OnceFunc(func() { close(h.released) })
	tb.Cleanup(h.release)
	return h
}

func (h *hold) wait(http.ResponseWriter, *http.Request) error {
	h.reach()
	<-h.released
	return nil
}

var mapper = &errmap.Mapper{Logger: slog.New(slog.DiscardHandler)}

// A response has the error, if any, that the Mapper answered.
type response struct {
	*httptest.ResponseRecorder
	err error
}

func (a response) replayed() bool { return a.Header().Get("Idempotent-Replayed") == "true" }

func (a response) want(tb testing.TB, status int) response {
	tb.Helper()
	if a.Code != status {
		tb.Errorf("response = %d %.200s (%v), want %d", a.Code, a.Body, a.err, status)
	}
	return a
}

// post takes further headers as name, value.
func post(ctx context.Context, h handler, key, body string, headers ...string) response {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(body))
	if key != "" {
		r.Header.Set("Idempotency-Key", key)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	a := response{ResponseRecorder: httptest.NewRecorder()}
	mapper.Handler(func(w http.ResponseWriter, r *http.Request) error {
		a.err = h(w, r)
		return a.err
	}).ServeHTTP(a.ResponseRecorder, r)
	return a
}

func concurrently(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited a minute for %s", what)
		}
	}
}
