package pgrecipe_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/internal/pgtest"
	"github.com/prumo/prumo/retry"
)

func takeOne(ctx context.Context, tx pgx.Tx) error { return take(ctx, tx, 1) }

func testOtherError(r *rig) {
	r.exec(`UPDATE stock SET units = 0 WHERE item = 1`)
	if err := r.run(takeOne); sqlState(err) != "23514" {
		r.Errorf("got %v, want a check violation", err)
	}
	r.checkRetries(false)
}

func testWrongPassword(r *rig) {
	r.pool = connect(r.T, strings.Replace(r.cluster.NewDatabase(), pgtest.Password, "wrong", 1))
	if err := r.run(takeOne); sqlState(err) != "28P01" {
		r.Errorf("got %v, want an invalid password", err)
	}
	r.checkRetries(false)
}

func testCommitTimeout(r *rig) {
	r.exec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER stall AFTER UPDATE ON stock INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()`)
	r.policy.AttemptTimeout = 500 * time.Millisecond
	r.policy.Breaker = retry.NewBreaker(2, time.Hour) // leaves room for a retry
	if err := r.run(takeOne); !errors.Is(err, context.DeadlineExceeded) {
		r.Errorf("got %v, want a timeout", err)
	}
	r.checkRetries(false)
}

func testOutage(r *rig) {
	r.policy.Breaker = retry.NewBreaker(3, time.Hour)
	err := r.run(func(ctx context.Context, tx pgx.Tx) error {
		defer r.cluster.Stop()
		return takeOne(ctx, tx)
	})
	if got := new(errmap.Mapper).Translate(err); got.Status != http.StatusInternalServerError {
		r.Errorf("a lost commit gave %v, mapped to %d; want 500", err, got.Status)
	}
	r.checkRetries(false)

	// Two refused connections follow, so the breaker opens only if the lost one counted.
	err = r.run(takeOne)
	if got := new(errmap.Mapper).Translate(err); !errors.Is(err, retry.ErrOpen) || got.Status != http.StatusServiceUnavailable {
		r.Errorf("got %v, mapped to %d; want ErrOpen and 503", err, got.Status)
	}
	r.checkRetries(true, "")
}
