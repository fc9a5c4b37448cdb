package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
)

// currentFormat is the number of migrations.
const currentFormat = 3

// migrations[n] takes a store from format n to n+1. One that was released never changes.
func migrations() [currentFormat]func(tx) error {
	return [...]func(tx) error{
		func(t tx) error { return t.script(format1) },
		chainRecords,
		toFormat3,
	}
}

const format1 = `
CREATE TABLE sessions (
	id        TEXT PRIMARY KEY,
	workspace TEXT NOT NULL
) /* STRICT */;
CREATE TABLE records (
	id      BIGINT PRIMARY KEY,
	session TEXT NOT NULL,
	seq     BIGINT,
	outcome TEXT NOT NULL,
	record  TEXT NOT NULL,
	UNIQUE (session, seq)
) /* STRICT */;
CREATE INDEX notable ON records (id) WHERE outcome != 'allow';`

// Times are Unix nanoseconds.
const format2 = `
DROP INDEX notable;
ALTER TABLE sessions RENAME TO sessions_1;
ALTER TABLE records RENAME TO records_1;

CREATE TABLE sessions (
	id         TEXT COLLATE "C" PRIMARY KEY,
	workspace  TEXT NOT NULL,
	client     TEXT NOT NULL DEFAULT '',
	forgotten  BIGINT NOT NULL DEFAULT 0, -- 1 from a pruning until the user has been told
	seq        BIGINT NOT NULL DEFAULT 0,
	last_id    BIGINT NOT NULL DEFAULT 0,
	first_time BIGINT NOT NULL DEFAULT 0,
	last_time  BIGINT NOT NULL DEFAULT 0,
	counts     TEXT NOT NULL DEFAULT '{}'
) /* STRICT */;
CREATE INDEX sessions_by_use ON sessions (last_id);
INSERT INTO sessions (id, workspace) SELECT id, workspace FROM sessions_1;

CREATE TABLE records (
	id        BIGINT PRIMARY KEY,
	session   TEXT COLLATE "C" NOT NULL,
	seq       BIGINT, -- NULL if undecided: such a record is no part of a session's memory
	time      BIGINT NOT NULL,
	outcome   TEXT NOT NULL,
	rule      TEXT NOT NULL,
	tool      TEXT NOT NULL,
	client    TEXT NOT NULL,
	workspace TEXT NOT NULL,
	hash      BYTEA NOT NULL,
	record    TEXT NOT NULL,
	UNIQUE (session, seq)
) /* STRICT */;
CREATE INDEX notable ON records (id) WHERE outcome != 'allow';
CREATE INDEX records_by_time ON records (time, id);
CREATE INDEX records_by_outcome ON records (outcome, id) WHERE outcome != 'allow';
CREATE INDEX records_by_rule ON records (rule, id) WHERE rule != '';
CREATE INDEX records_by_tool ON records (tool, id) WHERE tool != '';
CREATE INDEX records_by_client ON records (client, id) WHERE client != '';
CREATE INDEX records_by_workspace ON records (workspace, id) WHERE workspace != '';

-- One row: the last record that was pruned, and the last that was appended.
CREATE TABLE chain (
	start_id   BIGINT NOT NULL,
	start_hash BYTEA,
	head_id    BIGINT NOT NULL,
	head_hash  BYTEA
) /* STRICT */;
INSERT INTO chain (start_id, head_id) VALUES (0, 0);

CREATE TABLE approvals (
	id          TEXT PRIMARY KEY,
	time        BIGINT NOT NULL,
	expires     BIGINT NOT NULL,
	answer      TEXT NOT NULL DEFAULT '',
	answered_by TEXT NOT NULL DEFAULT '',
	question    TEXT NOT NULL
) /* STRICT */;
CREATE INDEX pending ON approvals (expires) WHERE answer = '';

CREATE TABLE pins (
	server  TEXT COLLATE "C" NOT NULL,
	tool    TEXT COLLATE "C" NOT NULL,
	client  TEXT NOT NULL,
	pinned  BYTEA,
	offered BYTEA,
	why     TEXT NOT NULL,
	time    BIGINT NOT NULL,
	PRIMARY KEY (server, tool)
) /* STRICT */;

CREATE TABLE tokens (
	name TEXT COLLATE "C" PRIMARY KEY,
	role TEXT NOT NULL,
	hash BYTEA NOT NULL UNIQUE,
	time BIGINT NOT NULL
) /* STRICT */;

CREATE TABLE settings (
	name  TEXT PRIMARY KEY,
	value BYTEA NOT NULL
) /* STRICT */;`

// chainRecords makes format 2, in which the old records are the chain's first links.
func chainRecords(t tx) error {
	if err := t.script(format2); err != nil {
		return err
	}
	var head mark
	for after := int64(0); ; {
		rows, err := t.query("SELECT id, session, seq, outcome, record FROM records_1 WHERE id > $1 ORDER BY id LIMIT $2", after, maxBatch)
		batch, err := collect(rows, err, func(rows *sql.Rows, next **link) error {
			l := new(link)
			*next = l
			if err := rows.Scan(&after, &l.session, &l.seq, &l.outcome, &l.record); err != nil {
				return err
			}
			var r event.Record
			if json.Unmarshal([]byte(l.record), &r) == nil { // a damaged one is kept as it is
				l.describe(r)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if len(batch) == 0 {
			return t.script("DROP TABLE records_1; DROP TABLE sessions_1")
		}
		for _, l := range batch {
			if head, err = t.appendFormat2(head, l); err != nil {
				return fmt.Errorf("session %q, record %d: %w", l.session, l.seq.V, err)
			}
		}
	}
}

// appendFormat2 is appendLinks as it was for that format's tables.
func (t tx) appendFormat2(head mark, l *link) (mark, error) {
	rows, err := t.query(strings.Replace(selectSessions, "end_user", "''", 1)+"WHERE id = $1", l.session)
	known, err := collect(rows, err, scanSession)
	if err != nil {
		return head, err
	}
	s := append(known, Session{ID: l.session, Counts: map[Outcome]int64{}})[0]
	if l.seq.Valid && l.seq.V <= s.seq {
		return head, event.ErrConflict
	}
	l.id, l.client, l.workspace = head.id+1, s.Client, label(s.Workspace)
	head = mark{l.id, l.digest(head.hash)}
	s.add(l)
	counts, err := json.Marshal(s.Counts)
	return head, errors.Join(err,
		t.exec("INSERT INTO records VALUES "+placeholders(1, 11), l.id, l.session, l.seq, l.time, string(l.outcome), l.rule, l.tool, l.client, l.workspace, head.hash, l.record),
		t.exec("INSERT INTO sessions (id, workspace) VALUES ($1, '') ON CONFLICT (id) DO NOTHING", s.ID),
		t.exec("UPDATE sessions SET seq = $2, last_id = $3, first_time = $4, last_time = $5, counts = $6 WHERE id = $1", s.ID, s.seq, s.LastID, nanos(s.First), nanos(s.Last), string(counts)),
		t.exec("UPDATE chain SET head_id = $1, head_hash = $2", head.id, head.hash))
}

// Format 3 changes no row's hash, so a head that was noted before still holds.
const format3 = `
ALTER TABLE records ADD COLUMN end_user TEXT NOT NULL DEFAULT '';
ALTER TABLE records ADD COLUMN salt BYTEA; -- NULL in a record of format 2
CREATE INDEX records_by_end_user ON records (end_user, id) WHERE end_user != '';
ALTER TABLE sessions ADD COLUMN end_user TEXT NOT NULL DEFAULT ''; -- the latest
ALTER TABLE chain ADD COLUMN sealed_id BIGINT NOT NULL DEFAULT -1; -- the last record with a salt
ALTER TABLE approvals ADD COLUMN session TEXT NOT NULL DEFAULT '';
CREATE INDEX approvals_by_session ON approvals (session);
ALTER TABLE approvals ADD COLUMN result TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE pins ADD COLUMN accepted TEXT NOT NULL DEFAULT '';
ALTER TABLE pins ADD COLUMN replaced BYTEA;
ALTER TABLE pins ADD COLUMN unlisted BIGINT NOT NULL DEFAULT 0;

CREATE TABLE tombstones (
	id       BIGINT PRIMARY KEY,
	hash     BYTEA NOT NULL,
	erasure  BIGINT NOT NULL,
	seal     BYTEA,
	previous BYTEA
) /* STRICT */;
CREATE INDEX tombstones_by_erasure ON tombstones (erasure);

CREATE TABLE erased_sessions (
	hash    BYTEA PRIMARY KEY,
	erasure BIGINT NOT NULL
) /* STRICT */;
CREATE INDEX erased_sessions_by_erasure ON erased_sessions (erasure);`

// toFormat3 also gives each approval its session, by which it is erased.
func toFormat3(t tx) error {
	if err := t.script(format3); err != nil {
		return err
	}
	rows, err := t.query("SELECT id, question FROM approvals")
	sessions, err := collect(rows, err, func(rows *sql.Rows, pair *[2]string) error {
		var question []byte
		var a Approval
		err := rows.Scan(&pair[0], &question)
		json.Unmarshal(question, &a) // a damaged one is kept as it is
		pair[1] = label(a.Session)
		return err
	})
	for _, pair := range sessions {
		if err == nil {
			err = t.exec("UPDATE approvals SET session = $2 WHERE id = $1", pair[0], pair[1])
		}
	}
	return err
}

func (s *Store) format(ctx context.Context, q querier) (int, error) {
	format, err := s.dialect.format(ctx, q)
	if format > currentFormat {
		return 0, fmt.Errorf("written by a newer Cordon (format %d, this one reads %d): upgrade, or use another store", format, currentFormat)
	}
	return format, err
}

// migrate brings the store to the current format, wholly or not at all.
func (s *Store) migrate() error {
	ctx, cancel := s.dialect.limit()
	defer cancel()
	if format, err := s.format(ctx, s.db); err != nil || format == currentFormat {
		return s.wrap(err)
	}
	return s.wrap(tx{s, context.Background()}.run(func(t tx) error {
		if lock := s.dialect.lockFormat; lock != "" {
			if err := t.script(lock); err != nil {
				return err
			}
		}
		format, err := s.format(t.ctx, s.writer.conn) // another process may have been first
		if err != nil || format == currentFormat {
			return err
		}
		for ; format < currentFormat; format++ {
			if err := migrations()[format](t); err != nil {
				return fmt.Errorf("migrating to format %d: %w", format+1, err)
			}
		}
		return t.script(fmt.Sprintf(s.dialect.setFormat, currentFormat))
	}))
}
