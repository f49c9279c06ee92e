package idempotency

import (
	"context"
	"database/sql"
	"strings"
	"time"
)

// NewSQLite returns a store in a SQLite database. It works with modernc.org/sqlite
// and with mattn/go-sqlite3, and needs no options in the data source name.
//
// SQLite has one writer at a time, so requests take turns, and a slow handler
// delays the others. [Store.CreateTable] puts the database in WAL mode, where
// readers and the writer do not fail each other. As in any SQLite program, a write
// made outside the middleware needs a busy timeout, to wait for its turn.
func NewSQLite(db *sql.DB) *Store {
	return newStore(&sqlStore{db: db, dialect: sqlite{turn: make(chan struct{}, 1)}})
}

type sqlite struct {
	// turn queues the writers of this process. SQLite's own wait for its lock, if it
	// has one, is in no order and holds a connection.
	turn chan struct{}
}

func (s sqlite) createTable(ctx context.Context, db *sql.DB) error {
	for giveUp := time.Now().Add(defaultPatience); ; {
		_, err := db.ExecContext(ctx, `
			PRAGMA journal_mode = WAL;
			CREATE TABLE IF NOT EXISTS idempotency_keys (
				id          BLOB    NOT NULL PRIMARY KEY,
				fingerprint BLOB,
				expires     INTEGER NOT NULL,
				status      INTEGER NOT NULL DEFAULT 0,
				header      TEXT    NOT NULL DEFAULT '',
				body        BLOB
			);
			CREATE INDEX IF NOT EXISTS idempotency_keys_expires ON idempotency_keys (expires)`)
		if err == nil || s.classify(err, true) != conflicting || time.Now().After(giveUp) ||
			!receive(ctx, time.After(jitter(lastPause))) {
			return err
		}
	}
}

func (s sqlite) takeTurn(ctx context.Context) (func(), error) {
	select {
	case s.turn <- struct{}{}:
		return func() { <-s.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// claim is a write even with no key, so that the transaction has the database's
// write lock before the handler runs. One that begins by reading can be refused
// the lock half-way.
func (sqlite) claim(ctx context.Context, tx *sql.Tx, r *record) (bool, error) {
	if r == nil {
		_, err := tx.ExecContext(ctx, `DELETE FROM idempotency_keys WHERE 0`)
		return true, err
	}
	return changedOne(tx.ExecContext(ctx, `INSERT INTO idempotency_keys (id, fingerprint, expires) VALUES ($1, $2, $3)`+replaceExpired,
		r.id[:], r.fingerprint, r.expires.UnixMilli(), time.Now().UnixMilli()))
}

func (sqlite) sweepStatement() string {
	return `DELETE FROM idempotency_keys WHERE rowid IN (SELECT rowid FROM idempotency_keys WHERE expires <= $1 LIMIT $2)`
}

func (sqlite) mayHaveCommitted(error) bool { return false } // it has no connection to lose

// classify reads SQLite's own messages, which every driver passes on. The drivers
// have no method in common for the result code.
func (sqlite) classify(err error, _ bool) failure {
	switch text := err.Error(); {
	case strings.Contains(text, "database is locked"), strings.Contains(text, "database table is locked"):
		return conflicting
	case strings.Contains(text, "database or disk is full"), strings.Contains(text, "disk I/O error"):
		return unavailable
	}
	return permanent
}
