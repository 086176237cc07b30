package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Format is the version of Headpond's own tables that this build reads and writes.
const Format = 1

// DDL makes Headpond's own tables. Each statement can be repeated, and the last marks
// the work as done.
var DDL = []string{
	`CREATE TABLE IF NOT EXISTS headpond_queues (
  id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  prefix VARBINARY(128) NOT NULL,
  name VARBINARY(512) NOT NULL,
  token VARBINARY(32) NOT NULL DEFAULT '',
  pruned_to BIGINT NOT NULL DEFAULT 0,
  spec MEDIUMBLOB,
  UNIQUE KEY name (prefix, name)
) ENGINE=InnoDB`,
	`CREATE TABLE IF NOT EXISTS headpond_receipts (
  queue_id INT UNSIGNED NOT NULL,
  source VARBINARY(130) NOT NULL,
  seq BIGINT NOT NULL DEFAULT 1,
  written_at INT UNSIGNED NOT NULL,
  outcome TINYINT NOT NULL DEFAULT 1 COMMENT '1 applied, 2 skipped, 3 dead',
  detail VARBINARY(4000),
  PRIMARY KEY (queue_id, source)
) ENGINE=InnoDB`,
	`CREATE TABLE IF NOT EXISTS headpond_dead (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  prefix VARCHAR(128) NOT NULL,
  queue VARCHAR(512) NOT NULL,
  entry_id VARBINARY(128) NOT NULL DEFAULT '',
  entry LONGBLOB NOT NULL,
  size BIGINT NOT NULL,
  reason VARCHAR(1000) NOT NULL,
  created_at DATETIME(6) NOT NULL COMMENT 'UTC',
  KEY queue (queue, id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin`,
	`CREATE TABLE IF NOT EXISTS headpond_dead_pieces (
  dead_id BIGINT NOT NULL,
  piece INT NOT NULL,
  data LONGBLOB NOT NULL,
  PRIMARY KEY (dead_id, piece)
) ENGINE=InnoDB COMMENT='the rest of an entry that is larger than a packet'`,
	`CREATE TABLE IF NOT EXISTS headpond_outbox (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  prefix VARBINARY(128) NOT NULL,
  queue VARBINARY(512) NOT NULL,
  entry LONGBLOB NOT NULL,
  KEY prefix (prefix, id)
) ENGINE=InnoDB`,
	`CREATE TABLE IF NOT EXISTS headpond_format (
  version INT NOT NULL PRIMARY KEY
) ENGINE=InnoDB`,
	`INSERT IGNORE INTO headpond_format (version) VALUES (1)`,
}

// ErrNotMigrated means that Headpond's own tables have yet to be made.
var ErrNotMigrated = errors.New(`the headpond_* tables do not exist yet: start a flusher, or run "headpond migrate --apply"`)

// NewerFormatError means that a later release has changed Headpond's own tables.
type NewerFormatError struct{ Found int }

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("the headpond_* tables have format %d, and this release knows only %d: upgrade Headpond", e.Found, Format)
}

// CheckFormat returns nil, ErrNotMigrated, a *NewerFormatError or a failure of the server.
func (s *Store) CheckFormat(ctx context.Context) error {
	var version sql.NullInt64
	err := s.db.QueryRowContext(ctx, "SELECT MAX(version) FROM headpond_format").Scan(&version)
	switch {
	case number(err) == errNoSuchTable || err == nil && !version.Valid:
		return ErrNotMigrated
	case err != nil:
		return failed("read headpond_format", err)
	case version.Int64 > Format:
		return &NewerFormatError{Found: int(version.Int64)}
	}
	return nil
}

// Migrate makes Headpond's own tables. If they are current it runs no DDL, and so needs
// no grant for it.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.CheckFormat(ctx); !errors.Is(err, ErrNotMigrated) {
		return err
	}
	for _, statement := range DDL {
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return failed("make the headpond_* tables", err)
		}
	}
	return nil
}
