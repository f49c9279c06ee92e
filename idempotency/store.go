package idempotency

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"
)

// A Store keeps keys and their responses. Make one for each database, with
// [NewPostgres], [NewSQLite] or [NewMemory]. It starts no goroutine, and needs no
// closing: requests delete the expired keys, a few at a time.
type Store struct {
	backend backend
	flights flights
	waiting atomic.Int64 // the bytes that waiting duplicates hold
}

func newStore(b backend) *Store {
	return &Store{backend: b, flights: flights{byID: map[digest]*flight{}}}
}

// CreateTable creates the table idempotency_keys and its index, unless they
// exist. Every replica may call it at each start.
func (s *Store) CreateTable(ctx context.Context) error { return s.backend.createTable(ctx) }

// A backend is a kind of store.
type backend interface {
	createTable(ctx context.Context) error

	// transact runs work in a transaction. If claim is not nil, work fills in its
	// reply, and it commits with the work. If its key is taken, work does not run:
	// transact returns the stored record, or errClaimed if there is none yet.
	//
	// The calls for one key never overlap in a process.
	transact(ctx context.Context, claim *record, work func(*sql.Tx) error) (earlier *record, err error)

	// insert stores the records whose keys are new.
	insert(ctx context.Context, records []*record) error
}

var errClaimed = errors.New("another process is running a request with this key")

// A conflict is an error with which the database asks to run a transaction again.
type conflict struct{ error }

func (e conflict) Unwrap() error { return e.error }

// A record is a key with its response.
type record struct {
	id          digest
	fingerprint []byte // empty for an imported key whose request is unknown
	expires     time.Time
	reply
}

func (r *record) matches(claim *record) bool {
	return len(r.fingerprint) == 0 || bytes.Equal(r.fingerprint, claim.fingerprint)
}
