package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Scrub writes the database's files anew, so that they keep no bytes of what was erased or
// pruned. Writers wait meanwhile, and it needs room for a copy of the log.
func (s *Store) Scrub(ctx context.Context) error {
	scrub := s.scrubSQLite
	if s.dialect.remote {
		scrub = s.scrubPostgres
	}
	if err := scrub(ctx); err != nil {
		return s.wrap(fmt.Errorf("the records are erased, but their bytes may still be in the files, so erase again: %w", err))
	}
	return nil
}

// scrubSQLite does not rely on secure_delete, which misses the copies that moving a row leaves in a page.
func (s *Store) scrubSQLite(ctx context.Context) error {
	s.writer.mu.Lock()
	err := s.checkFiles()
	if err == nil {
		_, err = s.db.ExecContext(ctx, "VACUUM")
	}
	s.writer.mu.Unlock()
	for start := time.Now(); err == nil; time.Sleep(10 * time.Millisecond) {
		var busy, pages, moved int
		if err = s.row(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &pages, &moved); busy == 0 {
			break
		} else if time.Since(start) > busyTimeout {
			err = errors.New("a long read keeps the write-ahead log in use")
		}
	}
	return err
}

// scrubPostgres cannot reach the server's write-ahead log, its replicas or its backups.
func (s *Store) scrubPostgres(ctx context.Context) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// While this waits for its lock, every call waits behind it.
	if _, err := conn.ExecContext(ctx, "SET lock_timeout = '2s'"); err != nil {
		return err
	}
	defer conn.ExecContext(context.WithoutCancel(ctx), "RESET lock_timeout")
	_, err = conn.ExecContext(ctx, "VACUUM (FULL, ANALYZE) records, sessions, approvals")
	return err
}
