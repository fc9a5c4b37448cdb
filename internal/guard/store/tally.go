package store

import (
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
	s.LastID = l.id
	s.Counts[l.outcome]++
}

func (t tx) saveTallies(sessions map[string]*Session) error {
	var values []any
	for _, s := range sessions {
		counts, err := json.Marshal(s.Counts)
		if err != nil {
			return err
		}
		values = append(values, s.ID, "", s.seq, s.LastID, nanos(s.First), nanos(s.Last), string(counts))
	}
	return t.insert(`INSERT INTO sessions (id, workspace, seq, last_id, first_time, last_time, counts) VALUES %s
		ON CONFLICT (id) DO UPDATE SET seq = excluded.seq, last_id = excluded.last_id,
		first_time = excluded.first_time, last_time = excluded.last_time, counts = excluded.counts`, 7, values)
}
