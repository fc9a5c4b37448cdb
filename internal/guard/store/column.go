package store

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// maxName is the length, in bytes, of the longest ID of a session and of the
// longest name of a server or a tool. PostgreSQL's indexes take little more.
const maxName = 1024

// errBadName is the error for a name that no store can keep as it is.
var errBadName = errors.New("must be UTF-8 text of at most 1024 bytes, without a NUL")

// CheckName reports why name cannot be a key, calling it what.
func CheckName(what, name string) error {
	if label(name) != name {
		return fmt.Errorf("%s %w", what, errBadName)
	}
	return nil
}

// clean makes any text fit a column: PostgreSQL takes no NUL and no broken UTF-8.
func clean(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?")
}

// label makes any text fit a column with an index.
func label(text string) string { return clean(text[:min(len(text), maxName)]) }

// nanos is 0 for the zero time, and keeps any other within what a column holds.
func nanos(t time.Time) int64 {
	switch {
	case t.Before(time.Unix(0, 0)):
		return 0
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	}
	return t.UnixNano()
}

func fromNanos(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, n).UTC()
}
