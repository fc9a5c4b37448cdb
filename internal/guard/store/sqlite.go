package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
)

// busyTimeout is how long to wait for a lock that another process holds.
const busyTimeout = 5 * time.Second

func sqliteDialect() *dialect {
	return &dialect{
		spell: strings.NewReplacer("$", "?", "BIGINT", "INTEGER", "BYTEA", "BLOB", `COLLATE "C"`, "", "/* STRICT */", "STRICT").Replace,
		begin: "BEGIN IMMEDIATE",
		// For a statement that changes several rows, SQLite first copies each page to a temporary file.
		rowsAtOnce: 1,
		// The busy timeout bounds the only wait that there is.
		limit: func() (context.Context, context.CancelFunc) { return context.Background(), func() {} },
		format: func(ctx context.Context, q querier) (format int, err error) {
			err = q.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format)
			return format, err
		},
		setFormat: "PRAGMA user_version = %d",
	}
}

func openSQLite(path string) (*Store, error) {
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	} else if _, missing := os.Lstat(path); missing != nil {
		return nil, err
	}
	// Even closing a writable connection changes the file, so look first.
	reader, _, err := connectSQLite(path, "mode=ro")
	if err != nil {
		return nil, err
	}
	reader.Close()
	s, _, err := connectSQLite(path, fmt.Sprintf("mode=rw&_pragma=journal_mode(wal)&_pragma=synchronous(normal)&_pragma=journal_size_limit(%d)", keptLogBytes))
	if err != nil {
		return nil, err
	}
	if err = s.migrate(); err == nil {
		err = s.noteFiles(path)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	// The driver makes these with the process's default mode.
	for _, suffix := range []string{"-wal", "-shm"} {
		os.Chmod(path+suffix, 0o600)
	}
	return s, nil
}

func readSQLite(path string) (*Store, error) {
	s, format, err := connectSQLite(path, "mode=ro")
	// On a read-only disk SQLite cannot make the log that it reads through, and needs none.
	if real, _ := filepath.EvalSymlinks(path); errors.Is(err, sqlite3.CANTOPEN) || errors.Is(err, sqlite3.READONLY) {
		if _, noLog := os.Stat(real + "-wal"); errors.Is(noLog, fs.ErrNotExist) {
			s, format, err = connectSQLite(path, "mode=ro&immutable=1")
		}
	}
	if err != nil || format == currentFormat {
		return s, err
	}
	s.Close()
	return openSQLite(path)
}

func connectSQLite(path, query string) (_ *Store, format int, err error) {
	if info, err := os.Stat(path); err != nil {
		return nil, 0, err
	} else if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s: not a regular file", path)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, 0, err
	}
	query = fmt.Sprintf("_pragma=busy_timeout(%d)&%s", busyTimeout.Milliseconds(), query) // first, for the other pragmas' sake
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}
	s := &Store{dialect: sqliteDialect(), name: path}
	db, err := driver.Open(name.String(), func(conn *sqlite3.Conn) error {
		conn.WALHook(s.checkpoints.committed)
		return nil
	})
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", path, err)
	}
	db.SetMaxOpenConns(5) // the writer's, a checkpoint's, and three for reading
	db.SetMaxIdleConns(5)
	s.db, s.checkpoints.db = db, db
	// SQLite does not wait for another process that is turning on the journal.
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		format, err = s.format(context.Background(), db)
		if !errors.Is(err, sqlite3.BUSY) || time.Since(start) > busyTimeout {
			break
		}
	}
	if err != nil {
		db.Close()
		return nil, 0, s.wrap(err)
	}
	return s, format, nil
}
