package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
)

// The record of a "cordon run" is kept as entries of the log, so the chain covers it,
// and it is pruned as a session is. Package record reads and writes them.
const (
	// RunPrefix starts a run's ID, which is also the ID of the session with its entries.
	RunPrefix = "run-"
	// RunTool is the tool of those entries.
	RunTool = "sandbox:run"
	// RunKind is their kind of event, which no agent can send.
	RunKind event.Kind = "run"
)

// RunQuery selects runs. The zero value selects the hundred latest.
type RunQuery struct {
	ID        string // its start, with or without RunPrefix
	Workspace string
	Limit     int
}

// RunIDs lists runs, the one that started last first.
func (s *Store) RunIDs(ctx context.Context, q RunQuery) ([]string, error) {
	var where conditions
	where.equal("tool", RunTool)
	where.add("tool != '' AND seq IS NOT NULL AND session NOT LIKE '%@%'") // an agent can name a tool, but its sessions have an "@"
	where.prefix("session || ''", RunPrefix+strings.TrimPrefix(q.ID, RunPrefix))
	where.equal("workspace || ''", StoredPath(q.Workspace))
	if q.Limit <= 0 {
		q.Limit = 100
	}
	return list(ctx, s, scanOne[string], fmt.Sprintf("SELECT session FROM records %s GROUP BY session ORDER BY min(id) DESC LIMIT %d", where, q.Limit), where.args...)
}
