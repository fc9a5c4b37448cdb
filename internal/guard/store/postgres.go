package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// postgresTimeout bounds a write and a new connection, so that a database that
// has gone silent gives an error before a hook gives up.
const postgresTimeout = 5 * time.Second

func postgresDialect() *dialect {
	return &dialect{
		remote:     true,
		spell:      func(statement string) string { return statement },
		begin:      "BEGIN ISOLATION LEVEL READ COMMITTED",
		forUpdate:  " FOR UPDATE",
		rowsAtOnce: maxBatch,
		snapshot:   sql.LevelRepeatableRead,
		limit: func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(context.Background(), postgresTimeout)
		},
		format: func(ctx context.Context, q querier) (format int, err error) {
			var exists bool
			const find = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'cordon_format')"
			if err = q.QueryRowContext(ctx, find).Scan(&exists); err == nil && exists {
				err = q.QueryRowContext(ctx, "SELECT max(format) FROM cordon_format").Scan(&format)
			}
			return format, err
		},
		lockFormat: "SELECT pg_advisory_xact_lock(hashtext('cordon_format'))",
		setFormat:  "CREATE TABLE IF NOT EXISTS cordon_format (format INTEGER NOT NULL); INSERT INTO cordon_format VALUES (%d)",
	}
}

func openPostgres(url string, readOnly bool) (*Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The driver's message quotes the URL, and can miss a password in a malformed one.
		return nil, errors.New("the store's URL is not valid, or names a file that cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, postgresTimeout)
	setDefault := func(name, value string) { config.RuntimeParams[name] = cmp.Or(config.RuntimeParams[name], value) }
	setDefault("application_name", "cordon")
	if readOnly {
		setDefault("default_transaction_read_only", "on")
	} else {
		// A replica that freezes while it holds the chain's lock must not stop the others.
		setDefault("idle_in_transaction_session_timeout", "3000")
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	name := "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	s := &Store{db: db, dialect: postgresDialect(), name: name, location: cmp.Or(WithoutPassword(url), name)}
	if readOnly {
		err = s.wrap(s.requireCurrent())
	} else {
		err = s.migrate()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// requireCurrent leaves the migration of a shared database to its servers.
func (s *Store) requireCurrent() error {
	ctx, cancel := s.dialect.limit()
	defer cancel()
	format, err := s.format(ctx, s.db)
	if err == nil && format < currentFormat {
		err = fmt.Errorf(`has format %d, and this Cordon reads %d: start "cordon serve" on it first`, format, currentFormat)
	}
	return err
}
