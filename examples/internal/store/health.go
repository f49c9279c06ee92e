package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"

	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/retry"
)

// Watch runs a transaction, and learns from it whether the database is writable.
// A success that wrote nothing shows nothing: it also succeeds on a full disk.
func (s *Store) Watch(transaction func() (wrote bool, _ error)) error {
	if s.unwritable.Load() {
		s.db.closeIdle() // they may lead to a server that is not the primary any more
	}
	wrote, err := transaction()
	if isUnwritable(err) {
		s.unwritable.Store(true)
	} else if err == nil && wrote {
		s.unwritable.Store(false)
	}
	return err
}

// Ping returns nil if the database can store an order. It commits a write that
// leaves no row behind, because a plain ping also succeeds on a database that
// is locked, read-only or full.
//
// A small write can still fit on a full disk. So after a write has failed for
// such a reason, Ping writes several pages, until that succeeds.
func (s *Store) Ping(ctx context.Context) error {
	return retry.Do(ctx, s.policy, func(ctx context.Context) error {
		return markTransient(s.Watch(func() (bool, error) {
			large, filler := s.unwritable.Load(), make([]byte, 1)
			if large {
				filler = make([]byte, 16<<10)
			}
			rand.Read(filler) // which cannot be compressed
			return large, s.insertAndDelete(ctx, pedidos.Pedido{ID: rand.Text(), Cliente: hex.EncodeToString(filler), Total: 1})
		}))
	})
}

func (s *Store) insertAndDelete(ctx context.Context, p pedidos.Pedido) error {
	tx, err := s.db.write.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing is left to undo after a commit or a lost connection
	if err := (repositorio{tx}).Salvar(ctx, p); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM pedidos WHERE id = $1`, p.ID); err != nil {
		return err
	}
	return tx.Commit()
}
