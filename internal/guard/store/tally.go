package store

import (
	"cmp"
	"encoding/json"
	"slices"
)

// tallies returns the session of each link, by its ID.
func (t tx) tallies(batch []*link) (map[string]*Session, error) {
	sessions := map[string]*Session{}
	var ids []any
	for _, l := range batch {
		if sessions[l.session] == nil {
			sessions[l.session] = &Session{ID: l.session, Counts: map[Outcome]int64{}}
			ids = append(ids, l.session)
		}
	}
	for some := range slices.Chunk(ids, t.dialect.rowsAtOnce) {
		rows, err := t.query(selectSessions+"WHERE id IN "+placeholders(1, len(some)), some...)
		known, err := collect(rows, err, scanSession)
		if err != nil {
			return nil, err
		}
		for i, session := range known {
			sessions[session.ID] = &known[i]
		}
	}
	return sessions, nil
}

func (s *Session) add(l *link) {
	when := fromNanos(l.time)
	if s.LastID == 0 {
		s.First = when
	}
	if when.After(s.Last) {
		s.Last = when
	}
	if l.seq.Valid {
		s.seq = l.seq.V
	}
	s.LastID, s.EndUser = l.id, cmp.Or(l.endUser, s.EndUser)
	s.Counts[l.outcome]++
}

func (t tx) saveTallies(sessions map[string]*Session) error {
	var values []any
	for _, s := range sessions {
		if s.LastID == 0 { // its record was refused
			continue
		}
		counts, err := json.Marshal(s.Counts)
		if err != nil {
			return err
		}
		forgotten, err := t.startsForgotten(s)
		if err != nil {
			return err
		}
		values = append(values, s.ID, "", forgotten, s.seq, s.LastID, nanos(s.First), nanos(s.Last), string(counts), s.EndUser)
	}
	return t.insert(`INSERT INTO sessions (id, workspace, forgotten, seq, last_id, first_time, last_time, counts, end_user) VALUES %s
		ON CONFLICT (id) DO UPDATE SET seq = excluded.seq, last_id = excluded.last_id,
		first_time = excluded.first_time, last_time = excluded.last_time, counts = excluded.counts, end_user = excluded.end_user`, 9, values)
}

// startsForgotten returns the column for a session's new row. An undecided record can make
// that row before Join does, and must not clear the mark of an erased session.
func (t tx) startsForgotten(s *Session) (int, error) {
	if s.seq > 0 {
		return 0, nil
	}
	erased, err := t.wasErased(s.ID)
	if erased {
		return 1, err
	}
	return 0, err
}
