package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// value is a JSON value as its sender spelled it. A missing one is nil.
type value = jsontext.Value

// object is a JSON object whose members stay as they came, in their order.
//
// The proxy and the program behind it must read a message alike. Some parsers
// ignore the case of a name, and they differ on which of two members counts. So
// names match in any case here, and an object with two that match is an error.
type object []member

type member struct {
	name  string
	value value
}

var errNotObject = errors.New("it is not a JSON object")

// newDecoder lets pass what JavaScript writes when it cuts a string between surrogates.
func newDecoder(v value) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(v), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// next returns the decoder's next value as a part of v, which outlives the decoder.
func next(dec *jsontext.Decoder, v value) (value, error) {
	read, err := dec.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(dec.InputOffset())
	return v[end-len(read) : end : end], nil
}

// finish reads the closing bracket, which must be the end of v.
func finish(dec *jsontext.Decoder, v value) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if len(bytes.Trim(v[dec.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("more follows the JSON value")
	}
	return nil
}

// parseObject reads v, and takes a missing or null one for empty. With the error
// for a repeated name it still returns the members.
func parseObject(v value) (o object, repeated error) {
	if isAbsent(v) {
		return nil, nil
	}
	dec := newDecoder(v)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, errNotObject
	}
	seen := map[string]bool{}
	for dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		m := member{name: token.String()}
		if m.value, err = next(dec, v); err != nil {
			return nil, err
		}
		folded := strings.ToLower(strings.ToUpper(m.name))
		if seen[folded] {
			repeated = fmt.Errorf("it has two members named %.40q", m.name)
		}
		seen[folded], o = true, append(o, m)
	}
	if err := finish(dec, v); err != nil {
		return nil, err
	}
	return o, repeated
}

// parseArray reads v, and takes a missing or null one for empty.
func parseArray(v value) (items []value, err error) {
	if isAbsent(v) {
		return nil, nil
	}
	dec := newDecoder(v)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '[' {
		return nil, errors.New("it is not a JSON array")
	}
	for dec.PeekKind() != ']' {
		item, err := next(dec, v)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, finish(dec, v)
}

func isAbsent(v value) bool { return len(v) == 0 || string(v) == "null" }

// isUnambiguous reports whether no object anywhere in v repeats a name.
func isUnambiguous(v value) bool { return len(v) == 0 || v.IsValid(jsontext.AllowInvalidUTF8(true)) }

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return strings.EqualFold(m.name, name) })
}

func (o object) get(name string) value {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

// at follows names through nested objects. It is for values that no verdict rests on.
func (o object) at(names ...string) (v value) {
	for i, name := range names {
		if i > 0 {
			o, _ = parseObject(v)
		}
		v = o.get(name)
	}
	return v
}

// with returns a copy of o in which name has the value v, or is gone if v is nil.
func (o object) with(name string, v value) object {
	o = slices.Clone(o)
	switch i := o.index(name); {
	case i < 0 && v != nil:
		return append(o, member{name, v})
	case i >= 0 && v == nil:
		return slices.Delete(o, i, i+1)
	case i >= 0:
		o[i].value = v
	}
	return o
}

func (o object) encode() value {
	out := value{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, quote(m.name)...), ':'), m.value...)
	}
	return append(out, '}')
}

func array(items ...value) value {
	out := value{'['}
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, item...)
	}
	return append(out, ']')
}

func quote(s string) value {
	v, _ := jsontext.AppendQuote(nil, s) // broken UTF-8 is mended
	return v
}

// text returns the string in v, or "" if v is not one.
func text(v value) string {
	if v.Kind() != '"' {
		return ""
	}
	s, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // likewise
	return string(s)
}

func canonical(v value) string {
	v = v.Clone()
	v.Format(jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return string(v)
}

// stringsIn returns the strings in v, names included, one to a line.
func stringsIn(v value) string {
	var lines []string
	for dec := newDecoder(v); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return strings.Join(lines, "\n")
		}
		if token.Kind() == '"' {
			lines = append(lines, token.String())
		}
	}
}
