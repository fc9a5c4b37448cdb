// Package store keeps sessions and the audit log in one SQLite file. What Append
// has acknowledged survives the death of the process; a power cut can lose the
// last records, but leaves the file whole.
package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ncruces/go-sqlite3/driver"

	"github.com/cordon/cordon/internal/event"
)

const schemaVersion = 1

const schema = `
CREATE TABLE sessions (
	id        TEXT PRIMARY KEY,
	workspace TEXT NOT NULL
) STRICT;
CREATE TABLE records (
	id      INTEGER PRIMARY KEY,
	session TEXT NOT NULL,
	seq     INTEGER, -- NULL if undecided: such a record is no part of a session's memory
	outcome TEXT NOT NULL,
	record  TEXT NOT NULL,
	UNIQUE (session, seq)
) STRICT;
CREATE INDEX notable ON records (id) WHERE outcome != 'allow';`

// Store is an open database. It is safe for concurrent use.
type Store struct {
	db   *sql.DB
	path string
}

// Open opens the store at path for writing, and creates it if need be. A store
// written by a newer Cordon is refused and left as it is.
func Open(path string) (*Store, error) {
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	}
	// Even closing a writable connection changes the file, so look first.
	reader, err := OpenReadOnly(path)
	if err != nil {
		return nil, err
	}
	reader.Close()
	return open(path, "_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_pragma=synchronous(normal)", (*Store).migrate)
}

// OpenReadOnly opens a store that exists, while a daemon may be writing to it.
func OpenReadOnly(path string) (*Store, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	return open(path, "mode=ro&_pragma=busy_timeout(5000)", func(s *Store) error {
		_, err := version(s.db.QueryRow)
		return err
	})
}

func open(path, query string, prepare func(*Store) error) (*Store, error) {
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}
	db, err := driver.Open(name.String())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	db.SetMaxOpenConns(1) // writers then queue here instead of polling SQLite's lock
	s := &Store{db: db, path: path}
	if err := prepare(s); err != nil {
		db.Close()
		return nil, s.wrap(err)
	}
	// The driver makes these with the process's default mode.
	for _, suffix := range []string{"-wal", "-shm"} {
		os.Chmod(path+suffix, 0o600)
	}
	return s, nil
}

func version(queryRow func(string, ...any) *sql.Row) (v int, err error) {
	if err := queryRow("PRAGMA user_version").Scan(&v); err != nil {
		return 0, fmt.Errorf("%w (if the file is damaged, move it away and Cordon starts a new one)", err)
	}
	if v > schemaVersion {
		return 0, fmt.Errorf("written by a newer Cordon (format %d, this one reads %d): upgrade, or move the file away", v, schemaVersion)
	}
	return v, nil
}

func (s *Store) migrate() error {
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if v, err := version(tx.QueryRow); err != nil || v == schemaVersion {
		return err
	}
	if _, err := tx.Exec(fmt.Sprintf("%s PRAGMA user_version = %d", schema, schemaVersion)); err != nil {
		return err
	}
	return tx.Commit()
}

// Close closes the store.
func (s *Store) Close() error { return s.wrap(s.db.Close()) }

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.path, err)
}

// Append adds r. It fails if r's session already has a record with r's Seq.
func (s *Store) Append(ctx context.Context, r event.Record) error {
	return s.insert(ctx, sql.NullInt64{Int64: r.Seq, Valid: true}, outcomeOf(r.Decision), r)
}

// AppendUndecided logs an event that could not be judged, with the cause as its
// reason. Log returns it and Records does not. The caller must have redacted it.
func (s *Store) AppendUndecided(ctx context.Context, r event.Record) error {
	return s.insert(ctx, sql.NullInt64{}, Undecided, r)
}

func (s *Store) insert(ctx context.Context, seq sql.NullInt64, outcome Outcome, r event.Record) error {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false) // it would rewrite the raw JSON in Args and Memory
	if err := enc.Encode(r); err != nil {
		return s.wrap(err)
	}
	_, err := s.db.ExecContext(ctx, "INSERT INTO records (session, seq, outcome, record) VALUES (?, ?, ?, ?)",
		r.Session, seq, string(outcome), text.String())
	return s.wrap(err)
}

// Records yields a session's records whose Seq is above after, in order.
func (s *Store) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	return func(yield func(event.Record, error) bool) {
		for entry, err := range s.pages(ctx, "seq", after, "session = ?", session) {
			if !yield(entry.Record, err) {
				return
			}
		}
	}
}

// Workspace returns the workspace that session was first seen in. For a new
// session that is proposed.
func (s *Store) Workspace(ctx context.Context, session, proposed string) (workspace string, err error) {
	_, err = s.db.ExecContext(ctx, "INSERT OR IGNORE INTO sessions VALUES (?, ?)", session, proposed)
	err = errors.Join(err, s.db.QueryRowContext(ctx, "SELECT workspace FROM sessions WHERE id = ?", session).Scan(&workspace))
	return workspace, s.wrap(err)
}
