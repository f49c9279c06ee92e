package store

import (
	"database/sql"
	"errors"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/prumo/prumo/retry"
)

// markTransient marks the passing failures that are particular to our two
// drivers. retry.IsTransient knows those of the network and of standard SQL.
func markTransient(err error) error {
	if passing(err) {
		return retry.Transient(err)
	}
	return err
}

func passing(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		primary := e.Code() & 0xff
		return primary == sqlite3.SQLITE_BUSY || primary == sqlite3.SQLITE_INTERRUPT
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Class 40 is a deadlock or a serialization failure, 53 a lack of
		// resources, 57 an operator's intervention, and 25006 a standby that
		// has not been promoted yet.
		return strings.HasPrefix(e.Code, "40") || strings.HasPrefix(e.Code, "53") ||
			strings.HasPrefix(e.Code, "57") || e.Code == "25006"
	}
	// No server answered. That includes an unknown host: a container's name
	// stops resolving while it restarts.
	_, unreachable := errors.AsType[*pgconn.ConnectError](err)
	return unreachable || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, sql.ErrTxDone) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
