package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// frame is one server-sent event.
type frame struct {
	raw  []byte // as it came, with the blank line that ends it
	name string
	data []byte
	doc  *tree.Node // nil unless data is JSON
	// cut is true if the stream ended before the blank line.
	cut bool
}

// newFrame returns an event that is named after its type, if it has one.
func newFrame(doc *tree.Node) *frame { return &frame{name: doc.Get("type").Text(), doc: doc} }

func (f *frame) kind() string { return cmp.Or(f.doc.Get("type").Text(), f.name) }

func (f *frame) bytes() []byte {
	if f.raw != nil && !f.doc.Changed() {
		return f.raw
	}
	var out []byte
	if f.name != "" {
		out = fmt.Appendf(out, "event: %s\n", f.name)
	}
	// In JSON, a line break can only be spacing.
	return fmt.Appendf(out, "data: %s\n\n", bytes.ReplaceAll(f.doc.Bytes(), []byte("\n"), nil))
}

const byteOrderMark = "\ufeff"

// readFrame returns the next event, or io.EOF. An event that the stream's end
// cuts short is returned too: some clients would act on it.
func readFrame(in *bufio.Reader) (*frame, error) {
	f := new(frame)
	var stray []byte
	for {
		start := len(f.raw)
		var err error
		if f.raw, err = appendLine(f.raw, in); err != nil && (err != io.EOF || len(f.raw) == 0) {
			return nil, err
		}
		line := bytes.TrimPrefix(bytes.TrimRight(f.raw[start:], "\r\n"), []byte(byteOrderMark))
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "data":
			if f.data != nil {
				f.data = append(f.data, '\n')
			}
			f.data = append(f.data, value...)
		case "event":
			f.name = string(value)
		case "", "id", "retry":
		default:
			stray = append(stray, line...)
		}
		if f.cut = err != nil; len(line) == 0 || f.cut {
			return f, f.parse(stray)
		}
	}
}

// parse refuses whatever a lenient client might still read as an object.
func (f *frame) parse(stray []byte) (err error) {
	if bytes.ContainsRune(stray, '{') { // Gemini ends a stream with a bare error
		if doc, _ := tree.Parse(stray); doc.Get("error") == nil || len(doc.Items()) > 1 {
			return errors.New("its stream has a line that is no part of an event")
		}
	}
	if bytes.ContainsRune(f.data, '{') {
		if f.doc, err = tree.Parse(f.data); err != nil || !f.doc.IsObject() {
			return fmt.Errorf("its stream has an event that is not a JSON object: %w", cmp.Or(err, errors.ErrUnsupported))
		}
	}
	return checkSpelling(f.doc)
}

// appendLine reads up to and including LF, CRLF or CR.
func appendLine(line []byte, in *bufio.Reader) ([]byte, error) {
	for {
		if _, err := in.Peek(1); err != nil {
			return line, err
		}
		ready, _ := in.Peek(in.Buffered())
		end := bytes.IndexByte(ready, '\n')
		if end >= 0 {
			ready = ready[:end+1]
		}
		if early := bytes.IndexByte(ready, '\r'); early >= 0 {
			end, ready = early, ready[:early+1]
		}
		line = append(line, ready...)
		in.Discard(len(ready))
		if end < 0 {
			continue
		}
		if line[len(line)-1] == '\r' {
			if next, _ := in.Peek(1); string(next) == "\n" {
				in.Discard(1)
				line = append(line, '\n')
			}
		}
		return line, nil
	}
}
