package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine bounds the memory that a small gzipped file can claim.
const maxLine = 256 << 20

var (
	errLongLine = errors.New("the line is too long")
	errIndented = errors.New("this is indented JSON, not JSON Lines: put each trace on one line with `jq -c .`, or `jq -c '.[]'` for an array")
	errEmpty    = errors.New("no traces in this file")
)

// Read yields the traces in r, which may be gzipped, in UTF-8 or in UTF-16 with
// a byte order mark. Each fault is yielded as an *Error that carries name, and
// reading goes on with the next line where there is one.
func Read(name string, r io.Reader) iter.Seq2[Trace, error] {
	return read(name, r, maxLine)
}

func read(name string, r io.Reader, limit int) iter.Seq2[Trace, error] {
	return func(yield func(Trace, error) bool) {
		fault := func(line int, err error) bool { return yield(Trace{}, &Error{name, line, err}) }
		text, err := decode(r)
		if err != nil {
			fault(0, err)
			return
		}
		empty, sawText := true, false
		for n := 1; ; n++ {
			line, err := nextLine(text, limit)
			switch {
			case err == io.EOF:
				if empty {
					fault(0, errEmpty)
				}
				return
			case errors.Is(err, errLongLine): // reported below, like any bad line
			case err != nil:
				fault(n, unreadable(err))
				return
			case len(line) == 0:
				continue
			case empty && opensIndented(line, text):
				fault(n, errIndented)
				return
			}
			empty = false
			var t Trace
			if err == nil {
				t, err = parse(line)
			}
			if err == ErrText && sawText {
				continue
			}
			sawText = sawText || err == ErrText
			if err != nil && !fault(n, err) || err == nil && !yield(t.placed(name, n), nil) {
				return
			}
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

// decode undoes gzip and UTF-16, each known by its first bytes.
func decode(r io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReader(r)
	magic, err := raw.Peek(2)
	if err != nil && err != io.EOF {
		return nil, unreadable(err)
	}
	r = raw
	if string(magic) == "\x1f\x8b" {
		if r, err = gzip.NewReader(raw); err != nil {
			return nil, unreadable(err)
		}
	}
	return bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10), nil
}

func unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is cut short: the rest of the file is missing")
	}
	return fmt.Errorf("cannot read on from here: %w", err)
}

// nextLine returns the next line without the space around it, or io.EOF. It
// consumes a line longer than limit without keeping it.
func nextLine(r *bufio.Reader, limit int) ([]byte, error) {
	var line []byte
	size := 0
	for {
		chunk, err := r.ReadSlice('\n')
		if size += len(chunk); size <= limit {
			line = append(line, chunk...)
		}
		switch {
		case err == bufio.ErrBufferFull:
			continue
		case err != nil && (err != io.EOF || size == 0):
			return nil, err
		case size > limit:
			return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", errLongLine, size, limit)
		}
		// Files that were joined with cat have a byte order mark in the middle.
		return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), nil
	}
}

// opensIndented reports whether first is a lone bracket and an indented line
// follows. Such a file deserves one message, not one for each of its lines.
func opensIndented(first []byte, rest *bufio.Reader) bool {
	if s := string(first); s != "{" && s != "[" {
		return false
	}
	next, _ := rest.Peek(1)
	return string(next) == " " || string(next) == "\t"
}
