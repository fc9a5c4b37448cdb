// Package tree reads a JSON document so that parts of it can be changed while
// every other value keeps its exact bytes.
//
// A nil *Node stands for a value that is absent, and reads as empty.
package tree

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Node is a JSON value.
type Node struct {
	kind   byte   // the first byte of its text
	raw    []byte // nil once something inside has changed
	key    []byte // as written, with its quotes, if the parent is an object
	parent *Node
	items  []*Node
}

// String returns a new string.
func String(text string) *Node {
	raw, _ := jsontext.AppendQuote(nil, text) // the error only says that invalid UTF-8 was replaced
	return &Node{kind: '"', raw: raw}
}

// Int returns a new number.
func Int(i int) *Node { return &Node{kind: '0', raw: strconv.AppendInt(nil, int64(i), 10)} }

// Array returns a new array of copies of items.
func Array(items ...*Node) *Node { return (&Node{kind: '['}).Append(items...) }

// Build fills in a template that is written in the program. Each %s takes a
// value.
func Build(template string, values ...*Node) *Node {
	var text []byte
	for i, part := range bytes.Split([]byte(template), []byte("%s")) {
		if text = append(text, part...); i < len(values) {
			text = values[i].appendTo(text)
		}
	}
	n, err := Parse(text)
	if err != nil { // the values are too deep to be read again, but can still be written
		return &Node{kind: text[0], raw: text}
	}
	return n
}

// IsObject reports whether n is an object.
func (n *Node) IsObject() bool { return n != nil && n.kind == '{' }

// IsArray reports whether n is an array.
func (n *Node) IsArray() bool { return n != nil && n.kind == '[' }

// IsString reports whether n is a string.
func (n *Node) IsString() bool { return n != nil && n.kind == '"' }

// IsTrue reports whether n is true.
func (n *Node) IsTrue() bool { return n != nil && n.kind == 't' }

// IsFalse reports whether n is false.
func (n *Node) IsFalse() bool { return n != nil && n.kind == 'f' }

// Exists reports whether n is there and not null.
func (n *Node) Exists() bool { return n != nil && n.kind != 'n' }

// Text returns a string's text, and "" for any other value.
func (n *Node) Text() string {
	if !n.IsString() {
		return ""
	}
	return string(unquote(n.raw))
}

// Key returns the name that n has in its object.
func (n *Node) Key() string { return string(unquote(n.key)) }

func unquote(raw []byte) []byte {
	if len(raw) < 2 {
		return nil
	} else if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw)
	return text
}

// Int returns a whole number, or else fallback.
func (n *Node) Int(fallback int) int {
	if n != nil {
		if i, err := strconv.Atoi(string(n.raw)); err == nil {
			return i
		}
	}
	return fallback
}

// Get follows a path of keys.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		i := n.index(key)
		if i < 0 {
			return nil
		}
		n = n.items[i]
	}
	return n
}

func (n *Node) index(key string) int {
	if !n.IsObject() {
		return -1
	}
	return slices.IndexFunc(n.items, func(item *Node) bool { return string(unquote(item.key)) == key })
}

// Items returns the values in an array or an object.
func (n *Node) Items() []*Node {
	if n == nil {
		return nil
	}
	return n.items
}

// List returns the items of an array, or else n alone, for APIs that accept either.
func (n *Node) List() []*Node {
	if n.IsArray() || !n.Exists() {
		return n.Items()
	}
	return []*Node{n}
}

// Walk visits n and, wherever visit returns true, the values inside.
func (n *Node) Walk(visit func(*Node) bool) {
	if n != nil && visit(n) {
		for _, item := range n.items {
			item.Walk(visit)
		}
	}
}

// Set gives an object's key a copy of value, and returns n.
func (n *Node) Set(key string, value *Node) *Node {
	if !n.IsObject() {
		return n
	}
	value = value.Clone()
	value.parent = n
	if i := n.index(key); i >= 0 {
		value.key, n.items[i] = n.items[i].key, value
	} else {
		value.key, n.items = String(key).raw, append(n.items, value)
	}
	return n.touch()
}

// SetInt changes a number that is there, if it differs.
func (n *Node) SetInt(i int) {
	if n.Int(i) != i {
		n.touch().raw = Int(i).raw
	}
}

// SetText changes a string that is there, if it differs.
func (n *Node) SetText(text string) {
	if n.IsString() && n.Text() != text {
		n.touch().raw = String(text).raw
	}
}

// Append adds copies of items to the end of an array, and returns n.
func (n *Node) Append(items ...*Node) *Node { return n.Insert(len(n.Items()), items...) }

// Insert adds copies of items to an array at i, and returns n.
func (n *Node) Insert(i int, items ...*Node) *Node {
	if !n.IsArray() || len(items) == 0 {
		return n
	}
	copies := make([]*Node, len(items))
	for j, item := range items {
		copies[j] = item.Clone()
		copies[j].parent = n
	}
	n.items = slices.Insert(n.items, i, copies...)
	return n.touch()
}

// Filter calls keep on each item in turn, and removes those that it refuses.
func (n *Node) Filter(keep func(*Node) bool) {
	var kept []*Node
	for _, item := range n.Items() {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	if len(kept) < len(n.Items()) {
		n.touch().items = kept
	}
}

// Delete removes keys from an object.
func (n *Node) Delete(keys ...string) {
	n.Filter(func(item *Node) bool { return !slices.Contains(keys, item.Key()) })
}

func (n *Node) touch() *Node {
	for at := n; at != nil; at = at.parent {
		at.raw = nil
	}
	return n
}

// Changed reports whether anything inside n differs from what was read.
func (n *Node) Changed() bool { return n != nil && n.raw == nil }

// Clone returns a copy that stands alone. That of an absent value is null.
func (n *Node) Clone() *Node {
	if n == nil {
		return &Node{kind: 'n', raw: []byte("null")}
	}
	c := &Node{kind: n.kind, raw: n.raw}
	for _, item := range n.items {
		copied := item.Clone()
		copied.key, copied.parent, c.items = item.key, c, append(c.items, copied)
	}
	return c
}

// Bytes returns n as JSON. The caller must not change them.
func (n *Node) Bytes() []byte {
	if n != nil && n.raw != nil {
		return n.raw
	}
	return n.appendTo(nil)
}

// String returns n as JSON.
func (n *Node) String() string { return string(n.Bytes()) }

func (n *Node) appendTo(out []byte) []byte {
	if n == nil {
		return append(out, "null"...)
	} else if n.raw != nil {
		return append(out, n.raw...)
	}
	out = append(out, n.kind)
	for i, item := range n.items {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == '{' {
			out = append(append(out, item.key...), ':')
		}
		out = item.appendTo(out)
	}
	if n.kind == '{' {
		return append(out, '}')
	}
	return append(out, ']')
}

// Hash is equal for values that differ only in spacing, escapes and the order of keys.
func (n *Node) Hash(seed maphash.Seed) uint64 {
	if n == nil {
		return 0
	}
	var sum uint64
	switch n.kind {
	case '"':
		sum = maphash.Bytes(seed, unquote(n.raw))
	case '{':
		for _, item := range n.items {
			sum += maphash.Comparable(seed, [2]uint64{maphash.Bytes(seed, unquote(item.key)), item.Hash(seed)})
		}
	case '[':
		for _, item := range n.items {
			sum = maphash.Comparable(seed, [2]uint64{sum, item.Hash(seed)})
		}
	default:
		sum = maphash.Bytes(seed, n.raw)
	}
	return maphash.Comparable(seed, [2]uint64{uint64(n.kind), sum})
}
