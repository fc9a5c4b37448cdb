package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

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
	// JavaScript writes half a surrogate pair where it cuts a text short.
	p := parser{data: data, in: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))}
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
	in     *jsontext.Decoder
	values int
}

func (p *parser) value(depth int) (*Node, error) {
	if p.values++; p.values > maxValues || depth > maxDepth {
		return nil, fmt.Errorf("it has more than %d values or %d levels", maxValues, maxDepth)
	}
	n := &Node{kind: byte(p.in.PeekKind())}
	if n.kind != '{' && n.kind != '[' {
		var err error
		n.raw, err = p.scalar()
		return n, err
	}
	if _, err := p.in.ReadToken(); err != nil {
		return nil, err
	}
	start := p.in.InputOffset() - 1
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
		item.key, item.parent, n.items = key, n, append(n.items, item)
	}
	_, err := p.in.ReadToken()
	n.raw = slices.Clip(p.data[start:p.in.InputOffset()])
	return n, err
}

func (p *parser) scalar() ([]byte, error) {
	raw, err := p.in.ReadValue()
	end := int(p.in.InputOffset())
	return p.data[end-len(raw) : end : end], err
}
