package idempotency

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

const (
	// One in sweepEvery new keys deletes up to sweepBatch expired ones, so they go
	// faster than they can come.
	sweepEvery = 32
	sweepBatch = 128

	// insertBatch keeps a statement under 999 parameters, the limit of old SQLite.
	insertBatch = 150
)

// A dialect is what differs between the databases.
type dialect interface {
	createTable(ctx context.Context, db *sql.DB) error

	// takeTurn waits until this process may begin a transaction.
	takeTurn(ctx context.Context) (release func(), err error)

	// claim is the first statement of a transaction. It inserts r with no reply, or
	// replaces an expired row, and reports whether it did. It never waits for a
	// request with the same key. r is nil for a request with no key.
	claim(ctx context.Context, tx *sql.Tx, r *record) (bool, error)

	// sweepStatement deletes up to $2 rows that have expired by $1.
	sweepStatement() string

	// mayHaveCommitted reports whether a COMMIT that failed with err may have worked.
	mayHaveCommitted(err error) bool

	// classify says what err means. own is false for an error of the handler, which
	// may not come from the database at all.
	classify(err error, own bool) failure
}

type failure int

const (
	permanent   failure = iota
	conflicting         // another run may succeed at once
	unavailable         // a later request may succeed
)

// replaceExpired ends both dialects' claims, in which $4 is the time.
const replaceExpired = `
	ON CONFLICT (id) DO UPDATE
	SET fingerprint = excluded.fingerprint, expires = excluded.expires, status = 0, header = '', body = NULL
	WHERE idempotency_keys.expires <= $4`

// A sqlStore is the backend for a database. The columns of its table are:
//
//	id           idOf the scope and the key
//	fingerprint  NULL for an imported key whose request is unknown
//	expires      Unix milliseconds
//	status       0 until the reply is saved, in the same transaction
//	header       encoded as a URL's query, which keeps every byte
//	body
type sqlStore struct {
	db *sql.DB
	dialect
	saved atomic.Uint32
}

func (s *sqlStore) createTable(ctx context.Context) error {
	if err := s.dialect.createTable(ctx, s.db); err != nil {
		return fmt.Errorf("idempotency: creating the table idempotency_keys: %w", err)
	}
	return nil
}

func (s *sqlStore) transact(ctx context.Context, claim *record, work func(*sql.Tx) error) (*record, error) {
	release, err := s.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, s.failed(ctx, "beginning", err)
	}
	defer tx.Rollback() //nolint:errcheck // nothing is left to undo after a commit or a lost connection

	claimed, err := s.claim(ctx, tx, claim)
	if err != nil {
		return nil, s.failed(ctx, "claiming the key in the table that CreateTable makes", err)
	}
	if !claimed {
		return s.find(ctx, tx, claim.id)
	}
	if err := work(tx); err != nil {
		return nil, s.undo(ctx, tx, err)
	}
	if claim != nil {
		if err := s.save(ctx, tx, claim); err != nil {
			return nil, s.failed(ctx, "storing the response", err)
		}
	}
	return nil, s.commit(ctx, tx, claim != nil)
}

// commit may fail after the database has committed. A repeat with a key finds out,
// but one with no key would have the effect twice, and so must not be invited.
func (s *sqlStore) commit(ctx context.Context, tx *sql.Tx, keyed bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := tx.Commit()
	switch {
	case err == nil:
		return nil
	case ctx.Err() == nil && (errors.Is(err, sql.ErrTxDone) || !s.mayHaveCommitted(err)):
		return s.failed(ctx, "committing", err)
	case keyed && ending.Of(ctx) != ending.CallerLeft: // which is no failure of the service
		return fmt.Errorf("%w: committing: %w", errInDoubt, errors.Join(ctx.Err(), err))
	}
	return unknownOutcome{fmt.Errorf("idempotency: the commit may or may not have happened: %w", errors.Join(ctx.Err(), err))}
}

var errHandlerEndedTx = errors.New("idempotency: the handler committed or rolled back Tx: leave that to the middleware")

// find returns the record whose key could not be claimed.
func (s *sqlStore) find(ctx context.Context, tx *sql.Tx, id digest) (*record, error) {
	r := &record{id: id}
	var header string
	err := tx.QueryRowContext(ctx, `SELECT fingerprint, status, header, body FROM idempotency_keys WHERE id = $1 AND expires > $2`,
		id[:], time.Now().UnixMilli()).Scan(&r.fingerprint, &r.status, &header, &r.body)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, errClaimed
	case err != nil:
		return nil, s.failed(ctx, "reading the key", err)
	case r.status == 0:
		return nil, errHandlerEndedTx
	}
	values, err := url.ParseQuery(header)
	if err != nil {
		return nil, fmt.Errorf("idempotency: reading the stored headers: %w", err)
	}
	r.header = http.Header(values)
	return r, nil
}

func (s *sqlStore) save(ctx context.Context, tx *sql.Tx, r *record) error {
	_, err := tx.ExecContext(ctx, `UPDATE idempotency_keys SET status = $1, header = $2, body = $3 WHERE id = $4`,
		r.status, url.Values(r.header).Encode(), r.body, r.id[:])
	if err == nil && s.saved.Add(1)%sweepEvery == 1 {
		_, err = tx.ExecContext(ctx, s.sweepStatement(), time.Now().UnixMilli(), sweepBatch)
	}
	return err
}

func (s *sqlStore) insert(ctx context.Context, records []*record) error {
	for batch := range slices.Chunk(records, insertBatch) {
		var rows []string
		var args []any
		for _, r := range batch {
			n := len(args)
			rows = append(rows, fmt.Sprintf("($%d, $%d, $%d, $%d, $%d, $%d)", n+1, n+2, n+3, n+4, n+5, n+6))
			args = append(args, r.id[:], r.fingerprint, r.expires.UnixMilli(), r.status, url.Values(r.header).Encode(), r.body)
		}
		release, err := s.takeTurn(ctx)
		if err != nil {
			return err
		}
		_, err = s.db.ExecContext(ctx, `INSERT INTO idempotency_keys (id, fingerprint, expires, status, header, body)
			VALUES `+strings.Join(rows, ", ")+` ON CONFLICT (id) DO NOTHING`, args...)
		release()
		if err != nil {
			return s.failed(ctx, "importing keys", err)
		}
	}
	return nil
}

// undo rolls back after the work has failed with err, and returns the error for
// the request. If the rollback fails too, the transaction was lost with its
// connection, whatever words the driver or the handler had for that.
func (s *sqlStore) undo(ctx context.Context, tx *sql.Tx, err error) error {
	lost := tx.Rollback()
	if ctx.Err() != nil {
		return err
	}
	if lost != nil && !errors.Is(lost, sql.ErrTxDone) {
		return unavailable.wrap(err)
	}
	return s.classify(err, false).wrap(err)
}

// failed returns the error for a request whose step has failed with err.
func (s *sqlStore) failed(ctx context.Context, step string, err error) error {
	switch {
	case ctx.Err() != nil: // each driver has its own error for this
		return fmt.Errorf("idempotency: %s: %w", step, ctx.Err())
	case errors.Is(err, sql.ErrTxDone):
		return errHandlerEndedTx
	}
	return s.classify(err, true).wrap(fmt.Errorf("idempotency: %s: %w", step, err))
}

func (f failure) wrap(err error) error {
	switch f {
	case conflicting:
		return conflict{err}
	case unavailable:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

func changedOne(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n == 1, err
}
