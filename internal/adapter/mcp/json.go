package mcp

import (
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

func canonical(v value) string {
	v = v.Clone()
	v.Format(jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return string(v)
}
