package store

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
)

func (s *Store) row(ctx context.Context, query string, args ...any) *sql.Row {
	return s.db.QueryRowContext(ctx, s.dialect.spell(query), args...)
}

// list runs a query, and reads each of its rows with scan.
func list[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := s.db.QueryContext(ctx, s.dialect.spell(query), args...)
	all, err := collect(rows, err, scan)
	return all, s.wrap(err)
}

// listPrepared is list for a fixed query that is worth keeping prepared.
func listPrepared[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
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

// conditions builds a WHERE clause.
type conditions struct {
	terms []string
	args  []any
}

func (c conditions) String() string { return "WHERE " + strings.Join(c.terms, " AND ") }

// add takes a term with a "?" for each of args.
func (c *conditions) add(term string, args ...any) {
	for _, arg := range args {
		c.args = append(c.args, arg)
		term = strings.Replace(term, "?", "$"+strconv.Itoa(len(c.args)), 1)
	}
	c.terms = append(c.terms, term)
}

func (c *conditions) equal(column, value string) {
	if value != "" {
		c.add(column+" = ?", label(value))
	}
}

func (c *conditions) prefix(column, start string) {
	if start != "" {
		c.add(column+" BETWEEN ? AND ?", label(start), label(start)+"\U0010FFFF")
	}
}

// anyOf returns a term for add that holds if an indexed column has one of values.
func anyOf(column string, values []any) string {
	if len(values) == 0 {
		return "false"
	}
	return "(" + column + " != '' AND " + column + " IN (?" + strings.Repeat(", ?", len(values)-1) + "))"
}
