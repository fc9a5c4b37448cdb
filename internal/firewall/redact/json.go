package redact

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

// longestContext is how much of the end of a key is shown with its value.
const longestContext = 48

// JSON redacts every key, string and number of a document, and leaves all other
// bytes as they are. A value is judged together with its key, and a number that
// is redacted becomes a string. If nothing is found, raw itself is returned.
// Input that is not JSON is redacted as text.
func (r *Redactor) JSON(raw json.RawMessage) json.RawMessage {
	doc := string(raw)
	if !json.Valid(raw) {
		if redacted := r.Text(doc); redacted != doc {
			return json.RawMessage(redacted)
		}
		return raw
	}
	var out []byte
	done := 0
	levels := []level{{}}
	for i := 0; i < len(doc); i++ {
		switch c := doc[i]; {
		case c == '{' || c == '[':
			levels = append(levels, level{key: levels[len(levels)-1].key})
		case c == '}' || c == ']':
			levels = levels[:len(levels)-1]
		case c == '"' || c == '-' || span.IsDigit(c):
			value, end := scalar(doc, i)
			current, key := &levels[len(levels)-1], ""
			if span.At(doc, span.Skip(doc, end, func(c byte) bool { return c <= ' ' })) == ':' {
				current.key = value
			} else {
				key = current.keyOf(value)
			}
			if redacted := r.Apply(value, r.findUnder(key, value)); redacted != value {
				out = appendString(append(out, doc[done:i]...), redacted)
				done = end
			}
			i = end - 1
		}
	}
	if out == nil {
		return raw
	}
	return append(out, doc[done:]...)
}

// level is an object or array that is being read.
type level struct {
	key  string // the current key; an array's elements use the array's
	name string // of a pair such as {"name": "API_KEY", "value": ...}
}

// keyOf takes the level's next value, and returns the key that it is judged under.
func (l *level) keyOf(value string) string {
	switch {
	case strings.EqualFold(l.key, "name"), strings.EqualFold(l.key, "key"):
		l.name = value
	case strings.EqualFold(l.key, "value") && l.name != "":
		return l.name
	}
	return l.key
}

// scalar returns the text of the string or number at doc[i], and where it ends.
func scalar(doc string, i int) (value string, end int) {
	if doc[i] != '"' {
		end = span.Skip(doc, i, func(c byte) bool { return span.IsDigit(c) || strings.IndexByte("+-.eE", c) >= 0 })
		return doc[i:end], end
	}
	escaped := false
	for end = i + 1; doc[end] != '"'; end++ {
		if doc[end] == '\\' {
			escaped = true
			end++
		}
	}
	if escaped {
		var unescaped string
		if err := json.Unmarshal([]byte(doc[i:end+1]), &unescaped); err == nil {
			return unescaped, end + 1
		}
	}
	return doc[i+1 : end], end + 1
}

// findUnder is FindOutgoing for a value that is stored under key.
func (r *Redactor) findUnder(key, value string) []event.Finding {
	if len(value) < shortestValue {
		return nil
	}
	context := key[max(0, len(key)-longestContext):] + `": "`
	found := r.FindOutgoing(context + value)
	for i := range found {
		found[i].Start -= len(context) // Apply drops what lies before the value
		found[i].End -= len(context)
	}
	return found
}

func appendString(out []byte, s string) []byte {
	buf := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes, and a buffer takes any write
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
