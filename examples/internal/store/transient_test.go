package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/retry"
)

// SQLite's errors cannot be constructed, so other tests cause real ones.
func TestOnlyTransientErrorsAreMarked(t *testing.T) {
	for err, want := range map[error]bool{
		pgconn.ErrConnClosed:           true,
		io.ErrUnexpectedEOF:            true,
		sql.ErrTxDone:                  true,
		&pgconn.PgError{Code: "40P01"}: true,
		&pgconn.PgError{Code: "53100"}: true,
		&pgconn.PgError{Code: "58030"}: true,
		&pgconn.PgError{Code: "57014"}: true,
		&pgconn.PgError{Code: "25006"}: true,
		&pgconn.PgError{Code: "28P01"}: false,
		&pgconn.PgError{Code: "42P01"}: false,
		pedidos.ErrDuplicado:           false,
		ErrNotAbandoned:                false,
	} {
		t.Run(err.Error(), func(t *testing.T) {
			marked := markTransient(fmt.Errorf("wrapped: %w", err))
			if retry.IsTransient(marked) != want || !errors.Is(marked, err) {
				t.Errorf("IsTransient(markTransient(%v)) = %t, want %t and the error kept", err, !want, want)
			}
		})
	}
}
