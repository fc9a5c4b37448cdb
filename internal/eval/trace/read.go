package trace

import (
	"fmt"
	"io"
	"iter"

	"github.com/cordon/cordon/internal/base/jsonl"
)

// Read yields the traces in r. It yields each bad line as an *Error that carries name, and continues
// with the next.
func Read(name string, r io.Reader) iter.Seq2[Trace, error] {
	return readLines(name, r, "traces", parseTrace)
}

// readLines parses each line. Rows of the wrong format cause one error for the whole file.
func readLines[T any](name string, r io.Reader, what string, parse func(string, jsonl.Line) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		empty, sawOtherFormat := true, false
		for line, err := range jsonl.Lines(r) {
			empty = false
			var row T
			if err == nil {
				row, err = parse(name, line)
			}
			if err == errText || err == errTrace {
				if sawOtherFormat {
					continue
				}
				sawOtherFormat = true
			}
			if err != nil {
				row, err = none, &Error{name, line.Number, err}
			}
			if !yield(row, err) {
				return
			}
		}
		if empty {
			yield(none, &Error{File: name, Err: fmt.Errorf("no %s in this file", what)})
		}
	}
}

func parseTrace(file string, line jsonl.Line) (Trace, error) {
	t, err := parse(line.Text)
	t.File, t.Line = file, line.Number
	if t.ID == "" {
		t.ID = fmt.Sprintf("%s:%d", file, line.Number)
	}
	return t, err
}
