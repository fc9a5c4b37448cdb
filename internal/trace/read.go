package trace

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/cordon/cordon/internal/jsonl"
)

var errEmpty = errors.New("no traces in this file")

// Read yields the traces in r, which may be gzipped, in UTF-8 or in UTF-16 with
// a byte order mark. Each fault is yielded as an *Error that carries name, and
// reading goes on with the next line where there is one.
func Read(name string, r io.Reader) iter.Seq2[Trace, error] {
	return read(name, r, jsonl.MaxLine)
}

func read(name string, r io.Reader, limit int) iter.Seq2[Trace, error] {
	return func(yield func(Trace, error) bool) {
		fault := func(line int, err error) bool { return yield(Trace{}, &Error{name, line, err}) }
		empty, sawText := true, false
		for line, err := range jsonl.LinesUpTo(r, limit) {
			empty = false
			var t Trace
			if err == nil {
				t, err = parse(line.Text)
			}
			if err == ErrText && sawText {
				continue
			}
			sawText = sawText || err == ErrText
			if err != nil && !fault(line.Number, err) || err == nil && !yield(t.placed(name, line.Number), nil) {
				return
			}
		}
		if empty {
			fault(0, errEmpty)
		}
	}
}

func (t Trace) placed(file string, line int) Trace {
	t.File, t.Line = file, line
	if t.ID == "" {
		t.ID = fmt.Sprintf("%s:%d", file, line)
	}
	return t
}
