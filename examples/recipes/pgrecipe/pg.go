// Package pgrecipe runs serializable PostgreSQL transactions under retry, with
// a breaker that tells contention from an outage. Copy it into your service.
package pgrecipe

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/prumo/prumo/retry"
)

// Serializable runs fn in a serializable transaction and commits it. If the
// server rolls it back over a conflict, or cannot be reached, it starts again
// from the beginning, so fn must have no effect outside tx.
//
// A connection that is lost or times out on the way is not retried, since the
// commit may have gone through. Serializable sets p's Retryable and Unhealthy.
func Serializable(ctx context.Context, pool *pgxpool.Pool, p retry.Policy, fn func(context.Context, pgx.Tx) error) error {
	p.Retryable = func(err error) bool { return isConflict(err) || neverConnected(err) }
	p.Unhealthy = isOutage // by default, all that is Retryable would count
	return retry.Do(ctx, p, func(ctx context.Context) error {
		return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(tx pgx.Tx) error {
			return fn(ctx, tx)
		})
	})
}

func isConflict(err error) bool {
	const serializationFailure, deadlockDetected = "40001", "40P01"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.Code == serializationFailure || e.Code == deadlockDetected)
}

func neverConnected(err error) bool {
	_, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok && isOutage(err) // not for a wrong password
}

// isOutage adds pgx's two ways of reporting a dropped connection.
func isOutage(err error) bool {
	return retry.IsTransient(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}
