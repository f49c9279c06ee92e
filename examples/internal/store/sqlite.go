package store

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // registers the "sqlite" driver

	"github.com/prumo/prumo/idempotency"
)

func checkSQLitePath(path string) error {
	switch {
	case path == "" || path == ":memory:":
		return errors.New("must name a file, as in sqlite:pedidos.db")
	case strings.Contains(path, "?"):
		return errors.New("takes no options after the SQLite path")
	case strings.HasPrefix(path, "//") && !strings.HasPrefix(path, "///"):
		return errors.New("is ambiguous with two slashes: write sqlite:relative/path or sqlite:/absolute/path")
	}
	return nil
}

// openSQLite opens one connection for all writers, because SQLite allows one
// writer at a time and fails the rest. Readers get a pool of their own.
func openSQLite(path string, timeout time.Duration) (*database, error) {
	// SQLite's wait for a lock ignores the context, so it is much shorter than
	// the timeout. The retry loop does the rest of the waiting.
	busy := min(timeout/4, time.Second)
	dsn := fmt.Sprintf("file:%s?_busy_timeout=%d&_journal_mode=WAL&_synchronous=FULL&_txlock=immediate&_time_format=sqlite&_timezone=UTC",
		url.PathEscape(filepath.Clean(path)), busy.Milliseconds())

	write, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	read, err := sql.Open("sqlite", dsn+"&_query_only=1")
	if err != nil {
		return nil, errors.Join(err, write.Close())
	}
	return &database{
		write:       withPoolSize(write, 1),
		read:        withPoolSize(read, maxConns),
		keys:        idempotency.NewSQLite(write),
		queueDriver: riversqlite.New(write),
		dialect:     goose.DialectSQLite3,
		closeIdle:   func() {}, // a new connection would reach the same file
		close: func() {
			read.Close()
			write.Close()
		},
	}, nil
}
