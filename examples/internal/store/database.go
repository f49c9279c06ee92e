package store

import (
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"

	"github.com/prumo/prumo/idempotency"
)

// maxConns is the size of a connection pool, and also its limit on idle
// connections. With the default of two, a busy service keeps reconnecting.
const maxConns = 16

// database holds everything that differs between SQLite and PostgreSQL.
type database struct {
	write, read   *sql.DB
	keys          *idempotency.Store
	queueDriver   riverdriver.Driver[*sql.Tx]
	dialect       goose.Dialect
	migrationLock string // a statement that blocks other replicas until its transaction ends
	closeIdle     func() // makes the next write use a new connection
	close         func()
}

// CheckURL reports what is wrong with a database URL, without opening it and
// without quoting any of it. It accepts sqlite:PATH, postgres://… and
// postgresql://….
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

// An opener opens the database that a URL names.
type opener func(timeout time.Duration) (*database, error)

func parseURL(url string) (opener, error) {
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		return func(timeout time.Duration) (*database, error) { return openSQLite(path, timeout) }, checkSQLitePath(path)
	}
	if strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
		cfg, err := parsePostgres(url)
		return func(timeout time.Duration) (*database, error) { return openPostgres(cfg, timeout) }, err
	}
	return nil, errors.New("must start with sqlite:, postgres:// or postgresql://")
}

func withPoolSize(db *sql.DB, conns int) *sql.DB {
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	return db
}
