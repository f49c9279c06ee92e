package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/prumo/prumo/retry"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrationTimeout covers the wait for other replicas too.
const migrationTimeout = time.Minute

// Migrate applies the migrations that the database lacks, River's and ours.
// It ignores any that a later release applied, so that a deploy can be rolled
// back. docs/production.md says what to do if that release upgraded River.
func (s *Store) Migrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	err := retry.Do(ctx, retry.Policy{OnRetry: s.logRetry}, func(ctx context.Context) error {
		return markTransient(s.db.migrate(ctx))
	})
	if err != nil {
		return fmt.Errorf("migrating the database: %w", err)
	}
	return nil
}

func (db *database) migrate(ctx context.Context) error {
	// One lock covers both tools: without it, each fails when replicas start together.
	if db.migrationLock != "" {
		lock, err := db.write.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer lock.Rollback() //nolint:errcheck // the lock also ends with its connection
		if _, err := lock.ExecContext(ctx, db.migrationLock); err != nil {
			return err
		}
	}

	riverMigrator, err := rivermigrate.New(db.queueDriver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := riverMigrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}

	dir, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	ourMigrator, err := goose.NewProvider(db.dialect, db.write, dir)
	if err != nil {
		return err
	}
	if _, err := ourMigrator.Up(ctx); err != nil {
		return err
	}
	return db.keys.CreateTable(ctx)
}
