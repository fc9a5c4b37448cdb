// Package jsonl reads JSON Lines as people and programs save them: plain or
// gzipped, in UTF-8 or UTF-16, with a byte order mark, CRLF or blank lines.
package jsonl

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/cordon/cordon/internal/base/safefile"
)

// MaxLine bounds the memory that a small gzipped file can claim.
const MaxLine = 256 << 20

var (
	errLongLine = errors.New("the line is too long")
	errBareCR   = errors.New("the lines end in CR alone: save the file with LF or CRLF")
	errFence    = errors.New("this is a Markdown fence: remove the line")
	errIndented = errors.New("this is indented JSON, not JSON Lines: put each object on one line with `jq -c .`, or `jq -c '.[]'` for an array")
)

// Line is a line that is not blank, without the space around it.
type Line struct {
	// Number counts from 1. It is 0 beside a fault of the whole file.
	Number int
	Text   []byte
}

// Lines yields the lines of r. After a fault it goes on with the next line, where there is one.
func Lines(r io.Reader) iter.Seq2[Line, error] { return LinesUpTo(r, MaxLine) }

// LinesUpTo is Lines with another limit on a line's length.
func LinesUpTo(r io.Reader, limit int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		text, err := Decode(r)
		if err != nil {
			yield(Line{}, err)
			return
		}
		lines := lineReader{text: text, limit: limit}
		for n, first := 1, true; ; n++ {
			line, err := lines.next()
			switch {
			case err == io.EOF:
				return
			case errors.Is(err, errLongLine): // one bad line among others
			case err != nil:
				yield(Line{Number: n}, unreadable(err))
				return
			case len(line) == 0:
				continue
			case first && opensIndented(line, text):
				yield(Line{Number: n}, errIndented)
				return
			case bytes.Contains(line, []byte("}\r{")):
				line, err = nil, errBareCR
			case bytes.HasPrefix(line, []byte("```")):
				line, err = nil, errFence
			}
			if first = false; !yield(Line{n, line}, err) {
				return
			}
		}
	}
}

// Decode undoes gzip and UTF-16, each known by its first bytes.
func Decode(r io.Reader) (*bufio.Reader, error) {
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
	return bufio.NewReaderSize(safefile.TextReader(r), 64<<10), nil
}

func unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data is cut short: the rest of the file is missing")
	}
	return fmt.Errorf("cannot read on from here: %w", err)
}

type lineReader struct {
	text  *bufio.Reader
	limit int
	// inLongLine says that the rest of a line that was refused is still to come.
	inLongLine bool
}

// next returns the next line without the space around it, or io.EOF. It refuses a
// line as soon as that passes the limit, since it may have no end.
func (r *lineReader) next() ([]byte, error) {
	for r.inLongLine {
		_, err := r.text.ReadSlice('\n')
		if r.inLongLine = err == bufio.ErrBufferFull; err != nil && !r.inLongLine {
			return nil, err
		}
	}
	var chunks [][]byte // one slice that grows would take four times the limit
	for size := 0; ; {
		chunk, err := r.text.ReadSlice('\n')
		switch size += len(chunk); {
		case err != nil && err != bufio.ErrBufferFull && (err != io.EOF || size == 0):
			return nil, err
		case size > r.limit:
			r.inLongLine = err == bufio.ErrBufferFull
			return nil, fmt.Errorf("%w: the limit is %d bytes", errLongLine, r.limit)
		case err == bufio.ErrBufferFull:
			chunks = append(chunks, bytes.Clone(chunk))
			continue
		}
		// Files that were joined with cat have a byte order mark in the middle.
		return bytes.TrimSpace(bytes.TrimPrefix(bytes.Join(append(chunks, chunk), nil), []byte("\ufeff"))), nil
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
