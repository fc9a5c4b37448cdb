package mcp

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
)

// lineWriter writes one message to a line. It is safe for concurrent use.
type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
}

// write ignores errors: a peer that is gone shows as the end of its output.
func (l *lineWriter) write(doc value) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.w.Write(append(oneLine(doc), '\n'))
}

// lines yields each line that is not blank. For a line over maxMessage it yields errTooLarge, and goes on.
func lines(r io.Reader) iter.Seq2[value, error] {
	return func(yield func(value, error) bool) {
		in := bufio.NewReader(r)
		for err := error(nil); err == nil; {
			var line, part []byte
			for err = bufio.ErrBufferFull; err == bufio.ErrBufferFull; {
				if part, err = in.ReadSlice('\n'); len(line) <= maxMessage {
					line = append(line, part...)
				}
			}
			if len(line) > maxMessage {
				if !yield(nil, errTooLarge) {
					return
				}
			} else if line = trimmed(line); len(line) > 0 && !yield(line, nil) {
				return
			}
		}
	}
}

func trimmed(doc []byte) value {
	doc, _ = safefile.UTF8(doc) // UTF-16 fails later, as JSON
	return bytes.TrimSpace(doc)
}
