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
	Why string
	// Accepted is the rule against which the user accepted Pinned, if they did, and
	// Replaced is what was pinned until then.
	Accepted string
	Replaced json.RawMessage
	// Unlisted is set while the server's whole list lacks the tool. The pin stays, or
	// a server could change a tool by leaving it out once.
	Unlisted bool
	Time     time.Time
}

// Pins lists a server's pins, or for "" all of them, by server and tool.
func (s *Store) Pins(ctx context.Context, server string) ([]Pin, error) {
	where := conditions{terms: []string{"true"}}
	where.equal("server", server)
	return list(ctx, s, func(rows *sql.Rows, p *Pin) error {
		var when int64
		err := rows.Scan(&p.Server, &p.Tool, &p.Client, (*[]byte)(&p.Pinned), (*[]byte)(&p.Offered), &p.Why, &p.Accepted, (*[]byte)(&p.Replaced), &p.Unlisted, &when)
		p.Time = fromNanos(when)
		return err
	}, "SELECT server, tool, client, pinned, offered, why, accepted, replaced, unlisted, time FROM pins "+where.String()+" ORDER BY server, tool", where.args...)
}

// SavePins stores what servers have listed: all of pins, or none. It keeps Accepted and Replaced as they are.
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
				ON CONFLICT (server, tool) DO UPDATE SET pinned = excluded.pinned, offered = excluded.offered, why = excluded.why, unlisted = 0, time = excluded.time`,
				p.Server, p.Tool, orNull(p.Pinned), orNull(p.Offered), clean(p.Why), nanos(p.Time), label(p.Client))
		}
		return err
	})
}

// SwapPin stores the user's decision on a pin. It returns ErrNotFound unless the definitions
// are still those of seen, so that nobody decides on what they have not read.
func (s *Store) SwapPin(ctx context.Context, seen, next Pin) error {
	return s.change(ctx, `UPDATE pins SET pinned = $5, offered = $6, why = $7, accepted = $8, replaced = $9, time = $10
		WHERE server = $1 AND tool = $2 AND pinned IS NOT DISTINCT FROM $3 AND offered IS NOT DISTINCT FROM $4`,
		label(seen.Server), label(seen.Tool), orNull(seen.Pinned), orNull(seen.Offered),
		orNull(next.Pinned), orNull(next.Offered), clean(next.Why), clean(next.Accepted), orNull(next.Replaced), nanos(next.Time))
}

// SetUnlisted sets Unlisted in the pins of some of a server's tools.
func (s *Store) SetUnlisted(ctx context.Context, server string, tools []string) error {
	if len(tools) == 0 {
		return nil
	}
	return s.write(ctx, func(t tx) error {
		_, err := t.lockChain() // as SavePins does
		for i := 0; i < len(tools) && err == nil; i++ {
			err = t.exec("UPDATE pins SET unlisted = 1 WHERE server = $1 AND tool = $2", label(server), label(tools[i]))
		}
		return err
	})
}

// IsWithheld reports whether a tool's pin has a definition on offer.
func (s *Store) IsWithheld(ctx context.Context, server, tool string) (bool, error) {
	found, err := listPrepared(ctx, s, scanOne[int], "SELECT 1 FROM pins WHERE server = $1 AND tool = $2 AND offered IS NOT NULL", label(server), label(tool))
	return len(found) > 0, err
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
