package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"sync"
)

// writer is the one connection through which a process writes. Its writers queue
// here instead of polling the database's lock, and its statements stay prepared.
type writer struct {
	mu         sync.Mutex
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

// disconnect closes the connection, which undoes any open transaction.
func (w *writer) disconnect() {
	if w.conn == nil {
		return
	}
	for _, statement := range w.statements {
		statement.Close()
	}
	w.conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps it out of the pool
	w.conn.Close()
	w.conn, w.statements = nil, nil
}

// tx is a transaction that may write.
type tx struct {
	*Store
	ctx context.Context
}

// write runs change in a transaction. A caller who gives up does not interrupt
// it, since it may carry the records of others.
func (s *Store) write(ctx context.Context, change func(tx) error) error {
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return s.wrap(context.Cause(ctx))
	}
	if err := s.checkFiles(); err != nil {
		return s.wrap(err)
	}
	limited, cancel := s.dialect.limit()
	defer cancel()
	defer s.checkpointSoon()
	return s.wrap(tx{s, limited}.run(change))
}

func (t tx) run(change func(tx) error) error {
	wasOpen := t.writer.conn != nil
	err := t.begin()
	if err != nil && wasOpen && t.dialect.remote { // the server may have restarted meanwhile
		t.writer.disconnect()
		err = t.begin()
	}
	committed := false
	defer func() {
		// SQLite refuses a rollback only where it has done one by itself.
		if !committed && t.writer.conn != nil && t.exec("ROLLBACK") != nil && t.dialect.remote {
			t.writer.disconnect()
		}
	}()
	if err == nil {
		err = change(t)
	}
	if err == nil {
		err = t.exec("COMMIT")
	}
	committed = err == nil
	return err
}

func (t tx) begin() (err error) {
	if w := &t.writer; w.conn == nil {
		if w.conn, err = t.db.Conn(t.ctx); err != nil {
			return err
		}
		w.statements = map[string]*sql.Stmt{}
	}
	return t.exec(t.dialect.begin)
}

func (t tx) prepare(query string) (*sql.Stmt, error) {
	if statement := t.writer.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := t.writer.conn.PrepareContext(t.ctx, t.dialect.spell(query))
	if err == nil {
		t.writer.statements[query] = statement
	}
	return statement, err
}

func (t tx) exec(query string, args ...any) error {
	_, err := t.count(query, args...)
	return err
}

// insert runs a statement whose "%s" stands for rows of values.
func (t tx) insert(statement string, columns int, values []any) error {
	for some := range slices.Chunk(values, columns*t.dialect.rowsAtOnce) {
		if err := t.exec(strings.Replace(statement, "%s", placeholders(len(some)/columns, columns), 1), some...); err != nil {
			return err
		}
	}
	return nil
}

// count runs a statement, and returns how many rows it changed.
func (t tx) count(query string, args ...any) (int64, error) {
	statement, err := t.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(t.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// script runs several statements that take no arguments.
func (t tx) script(statements string) error {
	_, err := t.writer.conn.ExecContext(t.ctx, t.dialect.spell(statements))
	return err
}

func (t tx) query(query string, args ...any) (*sql.Rows, error) {
	statement, err := t.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(t.ctx, args...)
}

// ErrNotFound is the error for a change to something that is not there, or no
// longer as the caller saw it.
var ErrNotFound = errors.New("not found")

// change runs one statement, and returns ErrNotFound if that changed no row.
func (s *Store) change(ctx context.Context, query string, args ...any) error {
	var changed int64
	err := s.write(ctx, func(t tx) (err error) {
		changed, err = t.count(query, args...)
		return err
	})
	if err == nil && changed == 0 {
		return ErrNotFound
	}
	return err
}
