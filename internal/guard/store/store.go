// Package store keeps sessions, the audit log, approvals, pins and tokens, in one
// SQLite file or in a PostgreSQL database. Any number of processes may share a
// store: the database's own locks are all the coordination there is.
//
// What Append has acknowledged survives the death of the process. With SQLite, a
// power cut can lose the last records, but leaves the file whole.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

// Store is an open database. It is safe for concurrent use.
type Store struct {
	db       *sql.DB
	dialect  *dialect
	location string // see Location
	name     string // for messages; it holds no password
	writer   writer
	queue    queue
	prepared sync.Map // the *sql.Stmt of each frequent query

	// These are for SQLite.
	checkpoints checkpointer
	file, log   openFile
	lost        atomic.Pointer[error] // set once either of those has moved
}

// dialect is all that differs between the databases. Statements are written for
// PostgreSQL, and kept to what SQLite has too.
type dialect struct {
	// remote says that the database is a server, whose connections can break.
	remote bool
	// spell rewrites a statement.
	spell func(string) string
	// begin starts a transaction that may write.
	begin string
	// forUpdate ends a SELECT whose row must stay as it is until the commit.
	forUpdate string
	// rowsAtOnce is how many rows of a batch one statement should name.
	rowsAtOnce int
	// snapshot is the level at which a transaction sees no later commit.
	snapshot sql.IsolationLevel
	// limit bounds the time of a write.
	limit func() (context.Context, context.CancelFunc)

	// format reads the number of the store's format, which is 0 for an empty store.
	format func(context.Context, querier) (int, error)
	// lockFormat makes others who would migrate wait for the transaction's end.
	lockFormat string
	// setFormat is a statement with a %d.
	setFormat string
}

type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// Location is what --store takes for s, without any password.
func (s *Store) Location() string {
	if s.location != "" {
		return s.location
	}
	path, _ := filepath.Abs(s.name)
	return path
}

// WithoutPassword returns a store's URL as it may be shown, or "" if it cannot be read.
func WithoutPassword(location string) string {
	u, err := url.Parse(location)
	if err != nil {
		return ""
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	query := u.Query()
	query.Del("password")
	query.Del("sslpassword")
	u.RawQuery = query.Encode()
	return u.String()
}

// IsURL reports whether a store's location is a URL and not a file.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Open opens a store for writing, and creates or migrates it if need be. The
// location is the path of a SQLite file, or a postgres:// URL. A store written by
// a newer Cordon is refused and left as it is.
func Open(location string) (*Store, error) { return open(location, false) }

// OpenReadOnly opens a store that exists, while others may be writing to it. It
// changes nothing, except that a SQLite file of an older format is migrated.
func OpenReadOnly(location string) (*Store, error) { return open(location, true) }

func open(location string, readOnly bool) (*Store, error) {
	scheme, _, hasScheme := strings.Cut(location, "://")
	switch {
	case IsURL(location):
		return openPostgres(location, readOnly)
	case hasScheme && !strings.ContainsAny(scheme, `/\`):
		return nil, fmt.Errorf("a store is a file's path or a postgres:// URL, not a %.20s:// URL", scheme)
	case strings.Contains(location, "password=") || strings.HasPrefix(location, "host="):
		return nil, errors.New("write the store as a URL: postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	case readOnly:
		return readSQLite(location)
	}
	return openSQLite(location)
}

// String names the store, without any password.
func (s *Store) String() string { return s.name }

// Close closes the store.
func (s *Store) Close() error {
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	s.checkpoints.scheduled = false
	if s.checkFiles() != nil {
		return nil
	}
	s.checkpoints.wait()
	s.writer.disconnect()
	return s.wrap(s.db.Close())
}

// Ping reports why the store cannot be used, or nil if it can.
func (s *Store) Ping(ctx context.Context) error {
	if s.Moved() {
		return s.wrap(*s.lost.Load())
	}
	_, err := s.format(ctx, s.db)
	return s.wrap(err)
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	if why := s.lost.Load(); why != nil { // of which any other fault is only a sign
		err = *why
	}
	return fmt.Errorf("%s: %w%s", s.name, err, remedy(err))
}
