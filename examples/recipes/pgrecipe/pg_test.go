package pgrecipe_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/examples/internal/pgtest"
	"github.com/prumo/prumo/examples/recipes/pgrecipe"
	"github.com/prumo/prumo/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a database where the items 1 and 2 have 10 units each, and a policy
// whose breaker opens at the first failure that it counts.
type rig struct {
	*testing.T
	cluster *pgtest.Cluster
	pool    *pgxpool.Pool
	policy  retry.Policy

	mu      sync.Mutex
	retried []string // the SQLSTATE of each failure that was retried
}

func TestSerializable(t *testing.T) {
	cluster := pgtest.Start(t)
	for _, tt := range []struct {
		name string
		test func(*rig)
	}{
		{"a conflict is retried and the breaker stays closed", testConflict},
		{"a conflict at commit is retried", testConflictAtCommit},
		{"a deadlock is retried", testDeadlock},
		{"endless conflicts are a 503", testEndlessConflicts},
		{"Retryable alone would open the breaker", testRetryableAlone},
		{"other errors come back at once", testOtherError},
		{"a wrong password is not retried", testWrongPassword},
		{"a commit that times out is not retried", testCommitTimeout},
		{"a dead connection from the pool is retried", testDeadPooledConnection},
		{"a server that is not the primary yet is retried", testNoPrimary},
		{"an outage opens the breaker", testOutage}, // last: it stops the server
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := &rig{T: t, cluster: cluster, pool: connect(t, cluster.NewDatabase())}
			r.policy = retry.Policy{BaseWait: time.Millisecond, Breaker: retry.NewOutageBreaker(time.Second), OnRetry: r.noteRetry}
			r.exec(`CREATE TABLE stock (item int PRIMARY KEY, units int CHECK (units >= 0));
				INSERT INTO stock VALUES (1, 10), (2, 10)`)
			tt.test(r)
		})
	}
}

func connect(t *testing.T, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url+"&deadlock_timeout=20ms")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

func (r *rig) noteRetry(_ context.Context, e retry.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retried = append(r.retried, sqlState(e.Err))
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func (r *rig) run(fn func(context.Context, pgx.Tx) error) error {
	return pgrecipe.Serializable(r.Context(), r.pool, r.policy, fn)
}

func (r *rig) exec(sql string) {
	r.Helper()
	if _, err := r.pool.Exec(r.Context(), sql); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) checkRetries(states ...string) {
	r.Helper()
	if !slices.Equal(r.retried, states) {
		r.Errorf("retried %q, want %q", r.retried, states)
	}
}

func (r *rig) checkUnits(err error, want int) {
	r.Helper()
	var got int
	if err := errors.Join(err, r.pool.QueryRow(r.Context(), `SELECT sum(units) FROM stock`).Scan(&got)); err != nil || got != want {
		r.Errorf("%d units are left, error %v; want %d", got, err, want)
	}
}

func take(ctx context.Context, tx pgx.Tx, item int) error {
	_, err := tx.Exec(ctx, `UPDATE stock SET units = units - 1 WHERE item = $1`, item)
	return err
}

func readAll(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT sum(units) FROM stock`)
	return err
}

// contested takes a unit. On its first n runs, someone else takes one between
// its read and its write.
func (r *rig) contested(n int) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) error {
		if err := readAll(ctx, tx); err != nil {
			return err
		}
		if n--; n >= 0 {
			r.exec(`UPDATE stock SET units = units - 1 WHERE item = 1`)
		}
		return take(ctx, tx, 1)
	}
}
