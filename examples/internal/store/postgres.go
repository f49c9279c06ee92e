package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/prumo/prumo/idempotency"
)

// outboxConns of the maxConns are for the outbox alone. In one pool it would wait
// behind every running request, and fall behind the orders for as long as an
// overload lasts.
const outboxConns = 3

// parsePostgres drops pgx's error, which quotes the URL.
func parsePostgres(url string) (*pgxpool.Config, error) {
	// An unescaped @ or / ends a password early, and the rest of it would show
	// in connection errors as a host or a database name.
	_, rest, _ := strings.Cut(url, "://")
	if i := strings.IndexAny(rest, "@/"); i >= 0 && strings.Contains(rest[i+1:], "@") {
		return nil, errors.New("has an @ or / that must be escaped as %40 or %2F")
	}
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("is not a valid PostgreSQL URL: check its port, options and certificate files, and percent-encode the password")
	}
	return cfg, nil
}

func openPostgres(cfg *pgxpool.Config, timeout time.Duration) (*database, error) {
	if cfg.ConnConfig.ConnectTimeout == 0 {
		cfg.ConnConfig.ConnectTimeout = timeout
	}
	closeWhenReadOnly(cfg.ConnConfig)
	// database/sql cannot LISTEN, so River gets a separate connection for that.
	cfg.MinConns, cfg.MaxConns = 0, 1
	listener, err := pgxpool.NewWithConfig(context.Background(), cfg)
	if err != nil {
		return nil, err
	}
	db := withPoolSize(stdlib.OpenDB(*cfg.ConnConfig), maxConns-outboxConns)
	outbox := withPoolSize(stdlib.OpenDB(*cfg.ConnConfig), outboxConns)
	return &database{
		write:         db,
		read:          db,
		keys:          idempotency.NewPostgres(db),
		queueDriver:   riverdatabasesql.NewWithPgxListener(outbox, listener),
		dialect:       goose.DialectPostgres,
		migrationLock: `SELECT pg_advisory_xact_lock(x'70656469646f73'::bigint)`, // "pedidos" in ASCII
		closeIdle: func() {
			db.SetMaxIdleConns(0)
			db.SetMaxIdleConns(maxConns - outboxConns)
		},
		close: func() {
			listener.Close()
			outbox.Close()
			db.Close()
		},
	}, nil
}

// closeWhenReadOnly closes a connection when the server refuses a write on it.
// After a failover such a connection stays read-only, and only a new one reaches
// the new primary.
func closeWhenReadOnly(cfg *pgx.ConnConfig) {
	keepOpen := cfg.OnPgError
	cfg.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		return err.Code != readOnlyTransaction && keepOpen(conn, err)
	}
}
