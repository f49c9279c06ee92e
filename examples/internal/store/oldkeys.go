package store

import (
	"context"
	"fmt"
	"time"

	"github.com/prumo/prumo/pedidos"
)

const oldKeysPage = 1000

// An OldKey is an idempotency key of format 1, from the table chaves.
type OldKey struct {
	Key     string
	Pedido  pedidos.Pedido
	Expires time.Time
}

// MigrateKeys passes the live keys of format 1 to save, a page at a time, and
// deletes the expired ones. It runs at every start, and leaves the live ones in
// place, because replicas of format 1 use them during a deploy and after a rollback.
func (s *Store) MigrateKeys(ctx context.Context, save func(context.Context, []OldKey) error) error {
	for after, more := "", true; more; {
		err := s.retryWithTimeout(ctx, func(ctx context.Context) error {
			live, last, err := s.oldKeys(ctx, after)
			if err == nil && last != "" {
				_, err = s.db.write.ExecContext(ctx, `DELETE FROM chaves WHERE chave > $1 AND chave <= $2 AND expira_em <= $3`, after, last, time.Now().Unix())
			}
			if err == nil {
				err = save(ctx, live)
			}
			if err == nil {
				after, more = last, last != ""
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("migrating the idempotency keys: %w", err)
		}
	}
	return nil
}

// oldKeys reads the page that follows the key after. last is "" if it is empty.
func (s *Store) oldKeys(ctx context.Context, after string) (live []OldKey, last string, _ error) {
	rows, err := s.db.read.QueryContext(ctx, `
		SELECT chave, expira_em, id, cliente, total_centavos FROM chaves JOIN pedidos ON id = pedido_id
		WHERE chave > $1 ORDER BY chave LIMIT $2`, after, oldKeysPage)
	if err != nil {
		return nil, "", err
	}
	defer rows.Close()
	for rows.Next() {
		var p pedidos.Pedido
		var seconds int64
		if err := rows.Scan(&last, &seconds, &p.ID, &p.Cliente, &p.Total); err != nil {
			return nil, "", err
		}
		if expires := time.Unix(seconds, 0); time.Now().Before(expires) {
			live = append(live, OldKey{last, p, expires})
		}
	}
	return live, last, rows.Err()
}
