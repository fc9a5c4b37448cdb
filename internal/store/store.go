// Package store keeps sessions, the audit log, approvals, pins and tokens, in one
// SQLite file or in a PostgreSQL database. Any number of processes may share a
// store: the database's own locks are all the coordination there is.
//
// What Append has acknowledged survives the death of the process. With SQLite, a
// power cut can lose the last records, but leaves the file whole.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// Store is an open database. It is safe for concurrent use.
type Store struct {
	db          *sql.DB
	dialect     *dialect
	name        string // for messages; it holds no password
	writer      writer
	queue       queue
	checkpoints checkpointer // for SQLite
	files       openFiles    // for SQLite
	prepared    sync.Map     // the *sql.Stmt of each frequent query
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
	s.checkpoints.wait()
	if s.files.replaced() { // SQLite would delete the log by its name, which is a successor's by now
		return nil
	}
	s.writer.hangUp()
	return s.wrap(s.db.Close())
}

// Ping reports why the store cannot be used, or nil if it can.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.format(ctx, s.db)
	return s.wrap(cmp.Or(s.files.check(), err))
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w%s", s.name, err, remedy(err))
}

func (s *Store) row(ctx context.Context, query string, args ...any) *sql.Row {
	return s.db.QueryRowContext(ctx, s.dialect.spell(query), args...)
}

// list runs a query, and reads each of its rows with scan.
func list[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := s.db.QueryContext(ctx, s.dialect.spell(query), args...)
	all, err := collect(rows, err, scan)
	return all, s.wrap(err)
}

// listOften is list for a fixed query that is worth keeping prepared.
func listOften[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	statement, ok := s.prepared.Load(query)
	if !ok {
		fresh, err := s.db.PrepareContext(ctx, s.dialect.spell(query))
		if err != nil {
			return nil, s.wrap(err)
		}
		if statement, ok = s.prepared.LoadOrStore(query, fresh); ok {
			fresh.Close()
		}
	}
	rows, err := statement.(*sql.Stmt).QueryContext(ctx, args...)
	all, err := collect(rows, err, scan)
	return all, s.wrap(err)
}

// collect reads and closes the result of a query. With an error, it returns the
// rows before it.
func collect[T any](rows *sql.Rows, err error, scan func(*sql.Rows, *T) error) (all []T, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value T
		if err := scan(rows, &value); err != nil {
			return all, err
		}
		all = append(all, value)
	}
	return all, rows.Err()
}

func scanOne[T any](rows *sql.Rows, value *T) error { return rows.Scan(value) }

// placeholders returns "($1, $2), ($3, $4)" for two rows of two columns.
func placeholders(rows, columns int) string {
	var text []byte
	for i := range rows * columns {
		switch {
		case i == 0:
			text = append(text, '(')
		case i%columns == 0:
			text = append(text, "), ("...)
		default:
			text = append(text, ", "...)
		}
		text = strconv.AppendInt(append(text, '$'), int64(i+1), 10)
	}
	return string(text) + ")"
}

// MaxName is the length, in bytes, of the longest ID of a session and of the
// longest name of a server or a tool. PostgreSQL's indexes take little more.
const MaxName = 1024

// ErrBadName is the error for a name that no store can keep as it is.
var ErrBadName = errors.New("must be UTF-8 text of at most 1024 bytes, without a NUL")

// CheckName reports why name cannot be a key, calling it what.
func CheckName(what, name string) error {
	if label(name) != name {
		return fmt.Errorf("%s %w", what, ErrBadName)
	}
	return nil
}

// clean makes any text fit a column: PostgreSQL takes no NUL and no broken UTF-8.
func clean(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?")
}

// label makes any text fit a column with an index.
func label(text string) string { return clean(text[:min(len(text), MaxName)]) }
