// Package store keeps orders, idempotency keys and the outbox of notifications
// in SQLite or PostgreSQL. Only opening the database differs between the two.
package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/retry"
)

// Options configures a [Store].
type Options struct {
	URL      string        // as accepted by CheckURL
	Timeout  time.Duration // limit on one connection attempt or delivery
	Deliver  DeliverFunc   // needed only by Start
	Log      *slog.Logger
	QueueLog *slog.Logger // for River's own lines
}

// A Store is an open database. Its methods, Registrar aside, retry while the
// database is unavailable, within their context's deadline, and then return a
// [*retry.Error].
type Store struct {
	db      *database
	queue   *river.Client[*sql.Tx]
	worker  *worker
	policy  retry.Policy
	timeout time.Duration
	log     *slog.Logger

	unwritable atomic.Bool // a write failed as isUnwritable describes, and no order has been written since
}

// Open connects to the database, and retries for a few seconds if it is down.
func Open(ctx context.Context, o Options) (*Store, error) {
	open, err := parseURL(o.URL)
	if err != nil {
		return nil, err
	}
	db, err := open(o.Timeout)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, timeout: o.Timeout, log: o.Log}
	s.policy = retry.Policy{
		BaseWait: 50 * time.Millisecond,
		Budget:   retry.NewBudget(0.1, 2*maxConns),
		OnRetry:  s.logRetry,
	}
	if err := s.connect(ctx, o); err != nil {
		s.Close()
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, o Options) (err error) {
	if s.queue, s.worker, err = newQueue(s.db, o); err != nil {
		return err
	}
	return s.retryWithTimeout(ctx, s.db.write.PingContext)
}

// Close releases the connections.
func (s *Store) Close() { s.db.close() }

// Keys returns the store of idempotency keys, whose middleware begins the
// transaction for [Store.Registrar].
func (s *Store) Keys() *idempotency.Store { return s.db.keys }

// Registrar stores p and its notification in the request's transaction. It returns
// the errors of [pedidos.Servico.Registrar].
func (s *Store) Registrar(ctx context.Context, p pedidos.Pedido) error {
	tx := idempotency.Tx(ctx)
	s.log.DebugContext(ctx, "transaction begun")
	return pedidos.NovoServico(repositorio{tx}, outbox{tx, s.queue}).Registrar(ctx, p)
}

// Buscar returns the order, or [pedidos.ErrNaoEncontrado].
func (s *Store) Buscar(ctx context.Context, id string) (pedidos.Pedido, error) {
	return retry.Retry(ctx, s.policy, func(ctx context.Context) (pedidos.Pedido, error) {
		p, err := repositorio{s.db.read}.Buscar(ctx, id)
		return p, markTransient(err)
	})
}

// retryWithTimeout retries a call that is not part of a request, and so has no
// deadline of its own.
func (s *Store) retryWithTimeout(ctx context.Context, op func(context.Context) error) error {
	return retry.Do(ctx, retry.Policy{AttemptTimeout: s.timeout, OnRetry: s.logRetry}, func(ctx context.Context) error {
		return markTransient(op(ctx))
	})
}

func (s *Store) logRetry(ctx context.Context, e retry.Event) {
	s.log.WarnContext(ctx, "database call failed; retrying", "attempt", e.Attempt, "wait", e.Wait, "error", e.Err)
}
