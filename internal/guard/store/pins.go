package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// Pin is what is known of one tool of an MCP server. Definitions are kept byte for byte.
type Pin struct {
	Server, Tool string
	// Client names the token whose pin this is, if any. Server then ends in "@" and that name.
	Client string
	// Pinned is the definition that was accepted, and empty if none ever was.
	// Offered is set while a differing one is withheld.
	Pinned, Offered json.RawMessage
	// Why says why Offered is withheld.
	Why  string
	Time time.Time
}

// Pins lists a server's pins, or for "" all of them, by server and tool.
func (s *Store) Pins(ctx context.Context, server string) ([]Pin, error) {
	where := conditions{terms: []string{"true"}}
	where.equal("server", server)
	return list(ctx, s, func(rows *sql.Rows, p *Pin) error {
		var when int64
		err := rows.Scan(&p.Server, &p.Tool, &p.Client, (*[]byte)(&p.Pinned), (*[]byte)(&p.Offered), &p.Why, &when)
		p.Time = fromNanos(when)
		return err
	}, "SELECT server, tool, client, pinned, offered, why, time FROM pins "+where.String()+" ORDER BY server, tool", where.args...)
}

// SavePins adds or replaces all of pins, or none.
func (s *Store) SavePins(ctx context.Context, pins []Pin) error {
	for _, p := range pins {
		if err := errors.Join(CheckName("a server's name", p.Server), CheckName("a tool's name", p.Tool)); err != nil {
			return err
		}
	}
	if len(pins) == 0 {
		return nil
	}
	return s.write(ctx, func(t tx) error {
		_, err := t.lockChain() // two lists in different orders would deadlock
		for _, p := range pins {
			if err != nil {
				break
			}
			err = t.exec(`INSERT INTO pins (server, tool, pinned, offered, why, time, client) VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (server, tool) DO UPDATE SET pinned = excluded.pinned, offered = excluded.offered, why = excluded.why, time = excluded.time`,
				p.Server, p.Tool, orNull(p.Pinned), orNull(p.Offered), clean(p.Why), nanos(p.Time), label(p.Client))
		}
		return err
	})
}

// ApprovePin pins a withheld definition. It returns ErrNotFound unless offered is
// still what is offered, so that nobody approves what they have not seen.
func (s *Store) ApprovePin(ctx context.Context, server, tool string, offered json.RawMessage) error {
	return s.change(ctx, "UPDATE pins SET pinned = offered, offered = NULL, why = '', time = $4 WHERE server = $1 AND tool = $2 AND offered = $3",
		label(server), label(tool), orNull(offered), nanos(time.Now()))
}

// DeletePins forgets a server's pins, if it has any.
func (s *Store) DeletePins(ctx context.Context, server string) error {
	return s.write(ctx, func(t tx) error { return t.exec("DELETE FROM pins WHERE server = $1", label(server)) })
}

func orNull(data []byte) any {
	if len(data) == 0 {
		return nil
	}
	return data
}
