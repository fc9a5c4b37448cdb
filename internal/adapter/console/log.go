package console

import (
	"context"
	"errors"
	"slices"

	"github.com/cordon/cordon/internal/guard/store"
)

// pageSize is how many entries one reply holds.
const pageSize = 100

// window reads the parameters "after", "before" and "outcome" into a query.
func (r *request) window() (store.Query, error) {
	after, err1 := r.number("after")
	before, err2 := r.number("before")
	q := store.Query{After: after, Before: before}
	switch outcome := store.Outcome(r.text("outcome")); {
	case outcome == "all":
		q.All = true
	case slices.Contains(store.Outcomes(), outcome):
		q.Outcome = outcome
	case outcome != "":
		return q, badRequest("there is no outcome %.40q", outcome)
	}
	return q, errors.Join(err1, err2)
}

// page shows the entries that q selects, oldest first. q asks for one more than
// pageSize, from either end, and more says whether that one was there.
func page[Shown any](ctx context.Context, db *store.Store, q store.Query, show func(store.Entry) Shown) (shown []Shown, more bool, _ error) {
	shown = []Shown{}
	for entry, err := range db.Log(ctx, q) {
		if err != nil {
			return nil, false, err
		}
		shown = append(shown, show(entry))
	}
	switch {
	case len(shown) <= pageSize:
		return shown, false, nil
	case q.Last > 0:
		return shown[1:], true, nil
	}
	return shown[:pageSize], true, nil
}

type logPage struct {
	Entries []line `json:"entries"` // newest first
	More    bool   `json:"more"`
	// Cursor is the "after" that gives what has been written since.
	Cursor int64 `json:"cursor"`
}

func (c *console) log(r *request) (p logPage, err error) {
	q, err := r.window()
	if err != nil {
		return p, err
	}
	q.Typed = store.Typed{Rule: r.typed("rule"), Tool: r.typed("tool"), Place: r.typed("session")}
	q.EndUser, q.Last = r.typed("end_user"), pageSize+1
	if p.Cursor, err = r.db.LastID(r.Context()); err != nil {
		return p, err
	}
	if q.Before == 0 {
		q.Before = p.Cursor + 1
	}
	p.Entries, p.More, err = page(r.Context(), r.db, q, lineOf)
	slices.Reverse(p.Entries)
	return p, err
}
