package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// value is a JSON value with its original bytes. A missing one is nil.
type value = jsontext.Value

// object is one level of a JSON object, with its members in their original order and bytes.
//
// The proxy and the program behind it must read a message alike. Some parsers
// ignore the case of a name, and they differ on which of two members counts. So
// names match in any case here, and an object with two that match is an error.
type object []member

type member struct {
	name  string
	value value
}

// maxItems is how many members an object, or items an array, may have.
const maxItems = 1 << 20

var (
	errNotObject = errors.New("it is not a JSON object")
	errTooMany   = fmt.Errorf("it has a list of more than %d values", maxItems)
)

// newDecoder allows invalid UTF-8, which JavaScript writes when it cuts a string between
// surrogates. Given a bytes.Buffer, a decoder returns slices of v and leaves them intact.
func newDecoder(v value) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(v), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// checkJSON validates a whole message. The functions below expect parts of one that has passed.
func checkJSON(v value) error {
	dec := newDecoder(v)
	if _, err := dec.ReadValue(); err != nil {
		return err
	} else if _, err := dec.ReadToken(); err != io.EOF {
		return errors.New("more follows the JSON value")
	}
	return nil
}

// withoutNonFinite puts null in place of NaN and the infinities, as JavaScript would write them.
// Python writes them as bare words, which are not JSON.
func withoutNonFinite(v value) value {
	if !bytes.Contains(v, []byte("NaN")) && !bytes.Contains(v, []byte("Infinity")) {
		return v
	}
	var out value
	done, quoted := 0, false
	for i := 0; i < len(v); i++ {
		switch {
		case quoted && v[i] == '\\':
			i++
		case v[i] == '"':
			quoted = !quoted
		case !quoted:
			for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(v[i:], []byte(word)) {
					out, done = append(append(out, v[done:i]...), "null"...), i+len(word)
					i = done - 1
					break
				}
			}
		}
	}
	return append(out, v[done:]...)
}

// children returns the items of an array, or the names and values of an object in turn.
func children(v value, limit int) (items []value, _ error) {
	dec := newDecoder(v)
	dec.ReadToken()
	for dec.PeekKind() != ']' && dec.PeekKind() != '}' {
		item, err := dec.ReadValue()
		if err != nil {
			return nil, err
		} else if len(items) == limit {
			return nil, errTooMany
		}
		items = append(items, item)
	}
	return items, nil
}

// parseArray treats a missing or null v as empty.
func parseArray(v value) ([]value, error) {
	if isAbsent(v) {
		return nil, nil
	} else if v.Kind() != '[' {
		return nil, errors.New("it is not a JSON array")
	}
	return children(v, maxItems)
}

// parseObject treats a missing or null v as empty. If a name is repeated, it returns the members and an error.
func parseObject(v value) (o object, _ error) {
	if isAbsent(v) {
		return nil, nil
	} else if v.Kind() != '{' {
		return nil, errNotObject
	}
	parts, err := children(v, 2*maxItems)
	seen := map[string]bool{}
	for pair := range slices.Chunk(parts, 2) {
		name := text(pair[0])
		folded := strings.ToLower(strings.ToUpper(name))
		if seen[folded] {
			err = fmt.Errorf("it has two members named %.40q", name)
		}
		seen[folded], o = true, append(o, member{name, pair[1]})
	}
	return o, err
}

// text returns the string in v, or "" if v is not one. Invalid UTF-8 becomes U+FFFD.
func text(v value) string {
	s, _ := jsontext.AppendUnquote(nil, v)
	return string(s)
}

// stringsIn returns the strings in v, names included, one to a line.
func stringsIn(v value) string {
	var lines []string
	dec := newDecoder(v)
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		if token.Kind() == '"' {
			lines = append(lines, token.String())
		}
	}
	return strings.Join(lines, "\n")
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

// at follows names through nested objects. It ignores repeated names, so no verdict may depend on it.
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
	v, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 becomes U+FFFD
	return v
}

// canonical is the same for all encodings of one value.
func canonical(v value) string {
	v = v.Clone()
	v.Format(jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return string(v)
}
