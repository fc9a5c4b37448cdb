package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"
)

// openFile is a file as it was when the store was opened for writing. SQLite goes on
// writing to one that has lost its name, and nobody would ever read those records.
type openFile struct {
	path string
	then os.FileInfo // nil if there is nothing to watch
}

// noteFiles remembers a SQLite store's file and its write-ahead log.
func (s *Store) noteFiles(path string) error {
	path, err := filepath.EvalSymlinks(path) // the log lies beside the real file
	if err != nil {
		return err
	}
	s.file.path, s.log.path = path, path+"-wal"
	s.file.then, _ = os.Stat(s.file.path)
	s.log.then, _ = os.Stat(s.log.path)
	return nil
}

// look reports whether f has lost its name, and whether another file has taken it.
func (f openFile) look() (moved, replaced bool) {
	if f.then == nil {
		return false, false
	}
	now, err := os.Stat(f.path)
	replaced = err == nil && !os.SameFile(f.then, now)
	return err != nil || replaced, replaced
}

// checkFiles closes a store whose files are no longer in place, and says why. The
// caller holds the writer's lock.
func (s *Store) checkFiles() error {
	if why := s.lost.Load(); why != nil {
		return *why
	}
	for _, f := range [...]openFile{s.file, s.log} {
		if moved, _ := f.look(); moved {
			why := fmt.Errorf("%s was moved or deleted while in use: restart Cordon", filepath.Base(f.path))
			s.lost.Store(&why)
			s.abandon()
			return why
		}
	}
	return nil
}

// abandon empties the log into the file, wherever that now is. SQLite would leave it
// behind with the latest records, to be deleted or applied to the next file of that name.
func (s *Store) abandon() {
	s.checkpoints.wait()
	if _, replaced := s.log.look(); replaced {
		return // even closing would mix this log with a successor's, and delete that
	}
	if conn := s.writer.conn; conn != nil { // any other may have been opened since the move
		conn.ExecContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)")
	}
	s.writer.disconnect()
	s.db.Close()
}

// Moved reports whether the store's files were moved or deleted since it was opened.
// If so, it is closed for good. Ask often: the latest records follow a moved file
// only if no other process has opened a store in its place yet.
func (s *Store) Moved() bool {
	fileMoved, _ := s.file.look()
	logMoved, _ := s.log.look()
	if !fileMoved && !logMoved { // then there is no need to wait for a write
		return s.lost.Load() != nil
	}
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	return s.checkFiles() != nil
}

// remedy says what to do about an error of SQLite's. Only a damaged file may be
// moved away: on a full disk that would give up a good log.
func remedy(err error) string {
	switch {
	case errors.Is(err, sqlite3.CORRUPT), errors.Is(err, sqlite3.NOTADB):
		return " (the file is damaged: move it away, with its -wal and -shm, and Cordon starts a new one)"
	case errors.Is(err, sqlite3.IOERR), errors.Is(err, sqlite3.CANTOPEN), errors.Is(err, sqlite3.READONLY):
		return " (is the disk full, or the file or its folder read-only?)"
	case errors.Is(err, sqlite3.BUSY):
		return " (another program is keeping it locked)"
	}
	return ""
}
