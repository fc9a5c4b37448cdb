package console

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/cordon/cordon/internal/guard/store"
)

type session struct {
	ID        string                  `json:"id"`
	Workspace string                  `json:"workspace"`
	Client    string                  `json:"client,omitempty"`
	EndUser   string                  `json:"end_user,omitempty"`
	Last      time.Time               `json:"last"`
	Events    int64                   `json:"events"`
	Counts    map[store.Outcome]int64 `json:"counts"`
}

func sessionOf(s store.Session) session {
	return session{s.ID, s.Workspace, s.Client, s.EndUser, s.Last, s.Total(), s.Counts}
}

type sessionList struct {
	Sessions []session `json:"sessions"`
	More     bool      `json:"more"`
}

func (c *console) sessions(r *request) (list sessionList, _ error) {
	limit, err := r.limit()
	if err != nil {
		return list, err
	}
	found, err := r.db.Sessions(r.Context(), store.SessionQuery{Place: r.typed("session"), EndUser: r.typed("end_user"), Limit: limit + 1})
	list = sessionList{Sessions: []session{}, More: len(found) > limit}
	for _, s := range found[:min(len(found), limit)] {
		list.Sessions = append(list.Sessions, sessionOf(s))
	}
	return list, err
}

type timeline struct {
	Session session `json:"session"`
	Steps   []step  `json:"steps"` // oldest first
	More    bool    `json:"more"`
}

// recentRecords is how many of the log's records are searched first for the end of a session.
const recentRecords = 50 * pageSize

// timeline gives the steps that follow "after", or else the last before "before".
func (c *console) timeline(r *request) (t timeline, _ error) {
	q, err := r.window()
	if err != nil {
		return t, err
	}
	q.Session = r.text("session")
	s, found, err := r.db.SessionByID(r.Context(), q.Session)
	if err != nil {
		return t, err
	} else if !found {
		return t, refusal{http.StatusNotFound, fmt.Sprintf("the log has no session %.100q: it may have been pruned or erased", q.Session)}
	}
	t = timeline{Session: sessionOf(s), Steps: []step{}}
	q.Exact, q.All = true, true
	show := func(e store.Entry) step { return stepOf(e, excerptSize, span{}) }
	switch {
	case q.After >= s.LastID: // most polls end here
		return t, nil
	case q.After > 0:
		q.First = pageSize + 1
	default:
		q.Last, q.Before = pageSize+1, cmp.Or(q.Before, s.LastID+1)
		// A very long session is slow to sort, and its last page lies close together.
		if near := q; s.Total() > recentRecords {
			near.After = max(0, q.Before-recentRecords)
			if t.Steps, t.More, err = page(r.Context(), r.db, near, show); t.More || err != nil {
				return t, err
			}
		}
	}
	t.Steps, t.More, err = page(r.Context(), r.db, q, show)
	return t, err
}

type nearest struct {
	ID int64 `json:"id"` // 0 if there is none
}

// block finds a session's last block in the window, or with "forward" its first, however
// far away. With "outcome" it finds a step that has that one.
func (c *console) block(r *request) (nearest, error) {
	q, err := r.window()
	if err != nil {
		return nearest{}, err
	}
	if q.Session, q.Exact, q.Blocks = r.text("session"), true, q.Outcome == ""; r.text("forward") != "" {
		q.First = 1
	} else {
		q.Last = 1
	}
	for entry, err := range r.db.Log(r.Context(), q) {
		return nearest{entry.ID}, err
	}
	return nearest{}, nil
}

// entry returns the entry that the parameter "id" names.
func (c *console) entry(r *request) (store.Entry, error) {
	id, err := r.number("id")
	if err != nil {
		return store.Entry{}, err
	}
	for entry, err := range r.db.Log(r.Context(), store.Query{All: true, After: id - 1, First: 1}) {
		if err != nil || entry.ID == id {
			return entry, err
		}
	}
	return store.Entry{}, refusal{http.StatusNotFound, fmt.Sprintf("the log has no record %d: it may have been pruned or erased", id)}
}

func (c *console) step(r *request) (step, error) {
	entry, err := c.entry(r)
	return stepOf(entry, wholeSize, span{}), err
}
