package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"
)

// openFiles are a SQLite store's file and its write-ahead log, by path, as they
// were when it was opened for writing. SQLite goes on writing to a file that has
// lost its name, and nobody would ever read those records.
type openFiles map[string]os.FileInfo

func noteFiles(path string) (openFiles, error) {
	path, err := filepath.EvalSymlinks(path) // the log lies beside the real file
	if err != nil {
		return nil, err
	}
	files := openFiles{}
	for _, name := range []string{path, path + "-wal"} {
		if info, err := os.Stat(name); err == nil {
			files[name] = info
		}
	}
	return files, nil
}

func (files openFiles) check() error {
	for name, then := range files {
		if now, err := os.Stat(name); err != nil || !os.SameFile(then, now) {
			return fmt.Errorf("%s was moved or deleted while in use: restart Cordon", filepath.Base(name))
		}
	}
	return nil
}

// Moved reports whether the store's files were moved or deleted since it was
// opened. If so, every write fails.
func (s *Store) Moved() bool { return s.files.check() != nil }

// replaced reports whether another file has taken the name of one of files.
func (files openFiles) replaced() bool {
	for name, then := range files {
		if now, err := os.Stat(name); err == nil && !os.SameFile(then, now) {
			return true
		}
	}
	return false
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
