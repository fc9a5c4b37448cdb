package mcp

import (
	"bufio"
	"bytes"
	"io"
	"sync"
)

// lineWriter writes whole messages, for several goroutines.
type lineWriter struct {
	mu   sync.Mutex
	w    io.Writer
	line []byte
}

// write ignores a failure: a peer that is gone shows as the end of its output.
func (l *lineWriter) write(doc value) {
	const worthKeeping = 1 << 20
	l.mu.Lock()
	defer l.mu.Unlock()
	l.line = append(append(l.line[:0], oneLine(doc)...), '\n')
	if l.w.Write(l.line); cap(l.line) > worthKeeping {
		l.line = nil
	}
}

type lineReader struct {
	in    *bufio.Reader
	ended bool
}

func newLineReader(r io.Reader) *lineReader { return &lineReader{in: bufio.NewReaderSize(r, 128<<10)} }

// all yields every further line that is not blank, or errTooLarge in its place.
func (r *lineReader) all(yield func(value, error) bool) {
	for !r.ended {
		line, err := r.next()
		if line = trimmed(line); (len(line) > 0 || err != nil) && !yield(line, err) {
			return
		}
	}
}

// next reads up to a line feed. It skips a line that is too large.
func (r *lineReader) next() (line []byte, _ error) {
	for size := 0; ; {
		part, err := r.in.ReadSlice('\n')
		if size += len(part); size <= maxMessage {
			line = append(line, part...)
		}
		if err == bufio.ErrBufferFull {
			continue
		}
		if r.ended = err != nil; size > maxMessage {
			return nil, errTooLarge
		}
		return line, nil
	}
}

func trimmed(doc []byte) value { return bytes.TrimSpace(bytes.TrimPrefix(doc, []byte("\ufeff"))) }
