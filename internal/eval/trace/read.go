package trace

import (
	"fmt"
	"io"
	"iter"

	"github.com/cordon/cordon/internal/base/jsonl"
)

// Read yields the traces in r, which may be gzipped, in UTF-8 or in UTF-16 with
// a byte order mark. Each fault is yielded as an *Error that carries name, and
// reading goes on with the next line where there is one.
func Read(name string, r io.Reader) iter.Seq2[Trace, error] {
	return read(name, r, jsonl.MaxLine)
}

func read(name string, r io.Reader, limit int) iter.Seq2[Trace, error] {
	return readLines(name, r, limit, "traces", parseTrace)
}

// readLines yields what parse makes of each line. Rows of the wrong format get
// one fault for the whole file.
func readLines[T any](name string, r io.Reader, limit int, what string, parse func(string, jsonl.Line) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		empty, sawOtherFormat := true, false
		for line, err := range jsonl.LinesUpTo(r, limit) {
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
