package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits of a document.
const (
	maxDepth  = 500
	maxValues = 1 << 20
)

// Parse reads one document, and keeps data. It refuses a key that stands twice
// in an object, since readers differ on which one counts.
func Parse(data []byte) (*Node, error) {
	p := parsers.Get().(*parser)
	defer p.retire()
	p.data, p.source = data, *bytes.NewBuffer(data)
	// JavaScript writes half a surrogate pair where it cuts a text short.
	p.in.Reset(&p.source, jsontext.AllowInvalidUTF8(true))
	n, err := p.value(0)
	if err == io.EOF {
		return nil, errors.New("it is empty")
	} else if err != nil {
		return nil, err
	}
	if end := p.in.InputOffset(); len(bytes.TrimLeft(data[end:], " \t\r\n")) > 0 {
		return nil, fmt.Errorf("text follows the document after byte %d", end)
	}
	return n, nil
}

type parser struct {
	data   []byte
	source bytes.Buffer
	in     jsontext.Decoder
	values int
	// open holds the items read so far of each array and object that is not yet closed.
	open []*Node
	// spare holds nodes that were allocated together.
	spare []Node
}

// A stream is many small documents, for which a decoder costs more to make than to run.
var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) retire() {
	const worthKeeping = 1 << 16
	if p.values < worthKeeping {
		clear(p.open)
		p.data, p.source, p.values, p.open, p.spare = nil, bytes.Buffer{}, 0, p.open[:0], nil
		p.in.Reset(&p.source)
		parsers.Put(p)
	}
}

func (p *parser) newNode() *Node {
	if len(p.spare) == 0 {
		p.spare = make([]Node, min(max(p.values, 8), 256))
	}
	n := &p.spare[0]
	p.spare = p.spare[1:]
	return n
}

func (p *parser) value(depth int) (*Node, error) {
	if p.values++; p.values > maxValues || depth > maxDepth {
		return nil, fmt.Errorf("it has more than %d values or %d levels", maxValues, maxDepth)
	}
	n := p.newNode()
	if n.kind = byte(p.in.PeekKind()); n.kind != '{' && n.kind != '[' {
		var err error
		n.raw, err = p.scalar()
		return n, err
	}
	if _, err := p.in.ReadToken(); err != nil {
		return nil, err
	}
	start, first := p.in.InputOffset()-1, len(p.open)
	for next := p.in.PeekKind(); next != '}' && next != ']'; next = p.in.PeekKind() {
		var key []byte
		if n.kind == '{' {
			var err error
			if key, err = p.scalar(); err != nil {
				return nil, err
			}
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		item.key, item.parent, p.open = key, n, append(p.open, item)
	}
	n.items = append([]*Node(nil), p.open[first:]...)
	p.open = slices.Delete(p.open, first, len(p.open))
	_, err := p.in.ReadToken()
	n.raw = slices.Clip(p.data[start:p.in.InputOffset()])
	return n, err
}

func (p *parser) scalar() ([]byte, error) {
	raw, err := p.in.ReadValue()
	end := int(p.in.InputOffset())
	return p.data[end-len(raw) : end : end], err
}
