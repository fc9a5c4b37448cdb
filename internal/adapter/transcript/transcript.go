// Package transcript puts a session together from the files that an agent keeps
// of its own work. Each agent's adapter supplies the Format of those files.
package transcript

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

// Format is one agent's transcript format, which is JSON Lines.
type Format struct {
	// Identify reports whether a transcript may start with line, and the session
	// that it belongs to, if line says. A subagent's file belongs to its root's.
	Identify func(line []byte) (session string, ok bool)
	// NewReader returns a reader for the lines of one file.
	NewReader func() Reader
	// Companions, if set, lists the further files of the session kept at path.
	Companions func(path string) []string
}

// Reader translates a file's lines into the events that hooks would have reported.
type Reader interface {
	// Read returns a Row without events for a line that tells nothing of interest.
	Read(line []byte) (Row, error)
	// Finish reports calls that the file mentions but does not record.
	Finish() error
}

// Row is what one line says.
type Row struct {
	// ID, if set, is the same in each copy of the line.
	ID     string
	Time   time.Time
	Dir    string
	Events []event.Event
}

// Decode unmarshals a line, or a part of it, with errors that users can read.
func Decode[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return value, fmt.Errorf("%q cannot be a JSON %s in a transcript", wrong.Field, wrong.Value)
	} else if err != nil {
		return value, fmt.Errorf("bad JSON: %w", err)
	}
	return value, nil
}

// Merge puts the rows of a session's files in the order of time, keeping each
// file's own order. The workspace is the folder in which the session started.
func Merge(files [][]Row) (workspace string, events []event.Event) {
	var rows []Row
	for _, file := range files {
		var latest time.Time
		for _, row := range file {
			if row.Time.After(latest) { // clocks go back, and some rows have no time
				latest = row.Time
			}
			row.Time = latest
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return a.Time.Compare(b.Time) })
	seen := map[string]bool{}
	for _, row := range rows {
		if workspace == "" {
			workspace = row.Dir
		}
		if row.ID == "" || !seen[row.ID] {
			events = append(events, row.Events...)
		}
		seen[row.ID] = true
	}
	return workspace, events
}
