// Package sse reads server-sent events, for the gateway and the MCP proxy.
//
// It is as lenient as the most lenient client, so that no client finds data
// that Cordon did not.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// ErrTooLarge is the error for an event over the limit given to Read.
var ErrTooLarge = errors.New("an event is too large")

// Event is one event of a stream.
type Event struct {
	// Raw is the event as received, with the blank line that ends it.
	Raw []byte
	// Data is the data lines, joined by LF. It is nil only if there are none.
	Data []byte
	// Other holds the remaining lines, comments included.
	Other []string
	// Truncated is true if the stream ended before the blank line.
	Truncated bool
}

// Field returns the last value of a field other than data, or "".
func (e Event) Field(name string) (value string) {
	for _, line := range e.Other {
		if field, rest, _ := strings.Cut(line, ":"); field == name {
			value = strings.TrimPrefix(rest, " ")
		}
	}
	return value
}

// Read returns the next event, of at most limit bytes, or io.EOF.
func Read(in *bufio.Reader, limit int) (e Event, err error) {
	for {
		start := len(e.Raw)
		if e.Raw, err = appendLine(e.Raw, in, limit); err != nil && (err != io.EOF || len(e.Raw) == 0) {
			return Event{}, err
		}
		line := bytes.TrimLeft(bytes.TrimRight(e.Raw[start:], "\r\n"), "\ufeff")
		// An LF may follow a CR. Waiting for it would delay a complete event, so at an
		// event's end that is done only if the line before ended in CRLF too.
		mayWait := len(line) > 0 || start == 0 || bytes.HasSuffix(e.Raw[:start], []byte("\r\n"))
		if mayWait && bytes.HasSuffix(e.Raw[start:], []byte("\r")) {
			if next, _ := in.Peek(1); string(next) == "\n" {
				in.Discard(1)
				e.Raw = append(e.Raw, '\n')
			}
		}
		e.add(line)
		if e.Truncated = err != nil; len(line) == 0 || e.Truncated {
			return e, nil
		}
	}
}

func (e *Event) add(line []byte) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch value = bytes.TrimPrefix(value, []byte(" ")); {
	case len(line) == 0:
	case string(field) != "data":
		e.Other = append(e.Other, string(line))
	case e.Data == nil:
		e.Data = append([]byte{}, value...)
	default:
		e.Data = append(append(e.Data, '\n'), value...)
	}
}

// appendLine reads up to and including the next CR or LF.
func appendLine(raw []byte, in *bufio.Reader, limit int) ([]byte, error) {
	for len(raw) < limit {
		c, err := in.ReadByte()
		if err != nil {
			return raw, err
		}
		if raw = append(raw, c); c == '\r' || c == '\n' {
			return raw, nil
		}
	}
	return nil, ErrTooLarge
}
