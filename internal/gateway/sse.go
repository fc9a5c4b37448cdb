package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/gateway/tree"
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
		end := bytes.IndexAny(ready, "\r\n")
		if end >= 0 {
			ready = ready[:end+1]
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

// outlet writes a stream to the client. It ignores errors, since a client that
// hangs up also ends the request's context.
type outlet struct {
	w     http.ResponseWriter
	ping  string
	every time.Duration
	// afterCut is true while the last event lacks its end.
	afterCut bool

	mu    sync.Mutex
	timer *time.Timer // nil until something is held back
	ended bool
}

func (o *outlet) send(frames ...*frame) {
	for _, f := range frames {
		if o.afterCut {
			o.write([]byte("\n\n"))
		}
		o.write(f.bytes())
		o.afterCut = f.cut && !f.doc.Changed()
	}
}

func (o *outlet) write(data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return
	}
	o.w.Write(data)
	http.NewResponseController(o.w).Flush()
	if o.timer != nil {
		o.timer.Reset(o.every)
	}
}

// keepAlive fills every silence from now on, so that no timeout takes a held
// call for a dead connection.
func (o *outlet) keepAlive() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer == nil {
		o.timer = time.AfterFunc(o.every, func() { o.write([]byte(o.ping)) })
	}
}

func (o *outlet) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended = true; o.timer != nil {
		o.timer.Stop()
	}
}

// indexes numbers the parts of a reply as the client gets them: without gaps,
// over all the times that the model is asked.
type indexes struct {
	next  int
	given map[int]int // by the index in the model's current reply
}

func (x *indexes) renumber(index *tree.Node) {
	theirs := index.Int(-1)
	if theirs < 0 {
		return
	}
	if _, ok := x.given[theirs]; !ok {
		if x.given == nil {
			x.given = map[int]int{}
		}
		x.given[theirs] = x.take()
	}
	index.SetInt(x.given[theirs])
}

func (x *indexes) take() int {
	x.next++
	return x.next - 1
}
