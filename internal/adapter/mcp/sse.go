package mcp

import (
	"bufio"
	"bytes"
	"io"
	"strings"
)

// sseEvent is one server-sent event.
type sseEvent struct {
	// fields holds its lines other than data, comments included.
	fields []string
	data   []byte
	// hasData tells empty data, which primes a client with an id, from none.
	hasData bool
}

func (e sseEvent) field(name string) (found string) {
	for _, line := range e.fields {
		if rest, ok := strings.CutPrefix(line, name+":"); ok {
			found = strings.TrimPrefix(rest, " ")
		}
	}
	return found
}

func (e sseEvent) encode() (out []byte) {
	for _, line := range e.fields {
		out = append(append(out, line...), '\n')
	}
	if e.hasData {
		out = append(append(append(out, "data: "...), oneLine(e.data)...), '\n')
	}
	return append(out, '\n')
}

// readEvents calls each with the events of a stream, until that returns false.
func readEvents(r io.Reader, each func(sseEvent) bool) error {
	var (
		e       sseEvent
		size    int
		afterCR bool
	)
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxMessage)
	// A line ends at CR, LF or both. It must not wait for the byte after a CR.
	searched := 0
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		from := max(start, searched)
		i := bytes.IndexAny(data[from:], "\r\n")
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		afterCR, searched = data[from+i] == '\r', 0
		return from + i + 1, data[start : from+i], nil
	})
	for lines.Scan() {
		line := bytes.TrimLeft(lines.Bytes(), "\ufeff")
		if size += len(line); size > maxMessage {
			return errTooLarge
		}
		switch name, content, _ := bytes.Cut(line, []byte(":")); {
		case len(line) == 0:
			if size > 0 && !each(e) {
				return nil
			}
			e, size = sseEvent{}, 0
		case string(name) == "data":
			if e.hasData {
				e.data = append(e.data, '\n')
			}
			e.data, e.hasData = append(e.data, bytes.TrimPrefix(content, []byte(" "))...), true
		default:
			e.fields = append(e.fields, string(line))
		}
	}
	if lines.Err() == bufio.ErrTooLong {
		return errTooLarge
	}
	return lines.Err()
}
