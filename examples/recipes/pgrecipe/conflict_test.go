package pgrecipe_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/retry"
)

func testConflict(r *rig) {
	r.checkUnits(r.run(r.contested(3)), 16)
	r.checkRetries("40001", "40001", "40001")
}

// Each side reads both rows and writes one, so no statement fails.
func testConflictAtCommit(r *rig) {
	rival, err := r.pool.BeginTx(r.Context(), pgx.TxOptions{IsoLevel: pgx.Serializable})
	if err != nil {
		r.Fatal(err)
	}
	defer func() { _ = rival.Rollback(r.Context()) }()

	first := true
	r.checkUnits(r.run(func(ctx context.Context, tx pgx.Tx) error {
		err := errors.Join(readAll(ctx, tx), take(ctx, tx, 1))
		if first {
			first = false
			err = errors.Join(err, readAll(ctx, rival), take(ctx, rival, 2), rival.Commit(ctx))
		}
		if err != nil {
			r.Errorf("failed before the commit: %v", err)
		}
		return err
	}), 18)
	r.checkRetries("40001")
}

func testDeadlock(r *rig) {
	r.policy.Attempts = 100 // the two may deadlock again
	var locked sync.WaitGroup
	locked.Add(2)
	errs := make(chan error)
	for _, items := range [][2]int{{1, 2}, {2, 1}} {
		meet := sync.OnceFunc(func() { locked.Done(); locked.Wait() })
		go func() {
			err := r.run(func(ctx context.Context, tx pgx.Tx) error {
				if err := take(ctx, tx, items[0]); err != nil {
					return err
				}
				meet()
				return take(ctx, tx, items[1])
			})
			meet() // the other side must not wait for one that failed early
			errs <- err
		}()
	}
	r.checkUnits(errors.Join(<-errs, <-errs), 16)
	r.retried = r.retried[:min(1, len(r.retried))]
	r.checkRetries("40P01")
}

func testEndlessConflicts(r *rig) {
	r.policy.Budget = retry.NewBudget(0.1, 10)
	err := r.run(r.contested(4))
	if got := r.policy.Budget.Tokens(); got != 7 {
		r.Errorf("the budget has %v tokens, want 7", got)
	}
	if got := new(errmap.Mapper).Translate(err); !errors.Is(err, retry.ErrExhausted) || got.Status != http.StatusServiceUnavailable {
		r.Errorf("got %v, mapped to %d; want ErrExhausted and 503", err, got.Status)
	}
	r.checkRetries("40001", "40001", "40001")
}

// This is why the recipe sets Unhealthy.
func testRetryableAlone(r *rig) {
	r.exec(`UPDATE stock SET units = 10000`) // each conflict takes one
	r.policy.Attempts, r.policy.MaxWait = 1000, 10*time.Millisecond
	r.policy.Breaker = retry.NewOutageBreaker(100 * time.Millisecond)
	if err := r.run(r.contested(30)); err != nil {
		r.Errorf("the recipe gave %v, want a success after the conflicts", err)
	}

	r.policy.Retryable = func(err error) bool { return sqlState(err) == "40001" }
	err := retry.Do(r.Context(), r.policy, func(ctx context.Context) error {
		return pgx.BeginTxFunc(ctx, r.pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(tx pgx.Tx) error {
			return r.contested(1)(ctx, tx)
		})
	})
	if !errors.Is(err, retry.ErrOpen) {
		r.Errorf("got %v, want ErrOpen", err)
	}
}
