package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/adapter/sse"
)

// frame is a server-sent event and its parsed data.
type frame struct {
	sse.Event
	name string
	doc  *tree.Node // nil unless the data is JSON
}

// newFrame returns an event that is named after its type, if it has one.
func newFrame(doc *tree.Node) *frame { return &frame{name: doc.Get("type").Text(), doc: doc} }

func (f *frame) kind() string { return cmp.Or(f.doc.Get("type").Text(), f.name) }

func (f *frame) bytes() []byte {
	if f.Raw != nil && !f.doc.Changed() {
		return f.Raw
	}
	var out []byte
	if f.name != "" {
		out = fmt.Appendf(out, "event: %s\n", f.name)
	}
	// In JSON, a line break can only be spacing.
	return fmt.Appendf(out, "data: %s\n\n", bytes.ReplaceAll(f.doc.Bytes(), []byte("\n"), nil))
}

// readFrame returns the next event, or io.EOF. It returns a truncated event too, since some
// clients act on one. It refuses anything else that a lenient client might read as an object.
func readFrame(in *bufio.Reader) (*frame, error) {
	e, err := sse.Read(in, maxStream)
	if err != nil {
		return nil, err
	}
	var stray []byte
	for _, line := range e.Other {
		if field, _, _ := strings.Cut(line, ":"); !slices.Contains([]string{"", "event", "id", "retry"}, field) {
			stray = append(stray, line...)
		}
	}
	if bytes.ContainsRune(stray, '{') { // Gemini ends a stream with a bare error
		if doc, _ := tree.Parse(stray); doc.Get("error") == nil || len(doc.Items()) > 1 {
			return nil, errors.New("its stream has a line that is not part of an event")
		}
	}
	f := &frame{Event: e, name: e.Field("event")}
	if bytes.ContainsRune(e.Data, '{') {
		if f.doc, err = tree.Parse(e.Data); err != nil || !f.doc.IsObject() {
			return nil, fmt.Errorf("its stream has an event that is not a JSON object: %w", cmp.Or(err, errors.ErrUnsupported))
		}
	}
	return f, checkKeyCase(f.doc)
}
