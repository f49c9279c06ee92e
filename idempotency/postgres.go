package idempotency

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"strings"
	"time"
)

// NewPostgres returns a store in a PostgreSQL database, which any number of
// replicas may share. It works with pgx and with lib/pq.
//
// Transactions have the database's default isolation level, which may be any. A
// running request holds an advisory lock until its transaction ends.
func NewPostgres(db *sql.DB) *Store { return newStore(&sqlStore{db: db, dialect: postgres{}}) }

type postgres struct{}

// createTable takes a lock, because IF NOT EXISTS fails when two sessions race.
// It looks first, because even CREATE INDEX IF NOT EXISTS blocks writers, and needs
// the rights of the table's owner.
func (postgres) createTable(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, `DO $$ BEGIN
		IF to_regclass('idempotency_keys') IS NULL THEN
			PERFORM pg_advisory_xact_lock(x'6964656d6b657973'::bigint); -- "idemkeys" in ASCII
			CREATE TABLE IF NOT EXISTS idempotency_keys (
				id          bytea   PRIMARY KEY,
				fingerprint bytea,
				expires     bigint  NOT NULL,
				status      integer NOT NULL DEFAULT 0,
				header      text    NOT NULL DEFAULT '',
				body        bytea
			);
			CREATE INDEX IF NOT EXISTS idempotency_keys_expires ON idempotency_keys (expires);
		END IF;
	END $$`)
	return err
}

func (postgres) takeTurn(context.Context) (func(), error) { return func() {}, nil }

// claim tries a lock first, or the INSERT would wait for an uncommitted row with
// its key. Two keys that share the lock's 64 bits only take turns.
//
// A SELECT in place of the INSERT would be cheaper, and wrong: its snapshot is
// older than the lock, so it can miss a key that was committed in between.
func (postgres) claim(ctx context.Context, tx *sql.Tx, r *record) (bool, error) {
	if r == nil {
		return true, nil
	}
	return changedOne(tx.ExecContext(ctx, `
		INSERT INTO idempotency_keys (id, fingerprint, expires)
		SELECT $1::bytea, $2::bytea, $3::bigint WHERE pg_try_advisory_xact_lock($5::bigint)`+replaceExpired,
		r.id[:], r.fingerprint, r.expires.UnixMilli(), time.Now().UnixMilli(), int64(binary.BigEndian.Uint64(r.id[:]))))
}

func (postgres) sweepStatement() string {
	return `DELETE FROM idempotency_keys WHERE id = ANY (ARRAY (
		SELECT id FROM idempotency_keys WHERE expires <= $1 ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED))`
}

// mayHaveCommitted is false if the server has answered that it did not commit.
// One that is shutting down may have, and be waiting for a standby.
func (postgres) mayHaveCommitted(err error) bool {
	state := sqlState(err)
	return state == "" || strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57") || state == "40003"
}

// sqlState returns the code of the server's error, or "" if no server answered.
func sqlState(err error) string {
	var e interface{ SQLState() string }
	if errors.As(err, &e) {
		return e.SQLState()
	}
	return ""
}

func (postgres) classify(err error, own bool) failure {
	state := sqlState(err)
	if state == "" && own {
		return unavailable
	}
	if state == "40001" || state == "40P01" { // a serialization failure, a deadlock
		return conflicting
	}
	for _, prefix := range []string{
		"08",    // the connection failed
		"25006", // a standby, which is read-only
		"25P03", // idle_in_transaction_session_timeout
		"53",    // out of disk, memory or connections
		"55P03", // lock_timeout
		"57",    // a shutdown, or statement_timeout
		"58030", // an I/O error
	} {
		if strings.HasPrefix(state, prefix) {
			return unavailable
		}
	}
	return permanent
}
