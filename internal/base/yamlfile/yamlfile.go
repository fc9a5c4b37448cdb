// Package yamlfile reads configuration strictly: every fault is reported with
// its file and line, and a misspelt word with the nearest valid one.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// These bound the work that aliases can multiply.
const (
	maxVisits = 1 << 20
	maxGrowth = 4 << 20 // bytes of text, beyond the file's own
)

// Node is a value in a file. Its methods record the first fault in the file
// and return zero values from then on, so callers check once, in Read.
type Node struct {
	yaml *yaml.Node
	file *file
	key  string // for messages
}

type file struct {
	name   string
	source []byte
	err    error
	visits int
	text   int // bytes in the values visited
}

// Read parses source and hands its top value to decode, unless it is empty.
func Read(name string, source []byte, decode func(Node)) error {
	if line := overcrowdedAt(source); line > 0 {
		return fmt.Errorf("%s:%d: %s", name, line, tooManyValues)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	var doc, second yaml.Node
	if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return syntaxError(name, source, err)
	}
	if err := decoder.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		return syntaxError(name, source, err)
	} else if err == nil && len(second.Content) > 0 && !isNull(second.Content[0]) {
		return fmt.Errorf(`%s:%d: a second document starts here: remove the "---" before it`, name, second.Content[0].Line)
	}
	root := Node{file: &file{name: name, source: source}}
	if len(doc.Content) > 0 {
		decode(root.child(doc.Content[0], "the file"))
	}
	return root.file.err
}

const tooManyValues = "the file has too many values: the limit is about a million"

// overcrowdedAt returns the line on which source has more marks that can begin a
// value than it may have values, or 0. The parser would build them all first, at
// some hundred times their size.
func overcrowdedAt(source []byte) (line int) {
	values := 0
	for i, c := range source {
		switch c {
		case ',', '[', '{':
			values++
		case '-', ':', '?':
			if next := source[min(i+1, len(source)-1)]; next <= ' ' || next >= utf8.RuneSelf {
				values++
			}
		}
		if values > maxVisits {
			return 1 + bytes.Count(source[:i], []byte("\n"))
		}
	}
	return 0
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (n Node) child(y *yaml.Node, key string) Node {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	c := Node{y, n.file, key}
	if n.file.visits++; n.file.visits > maxVisits {
		c.Fail(tooManyValues)
	}
	if n.file.text += len(y.Value); n.file.text > len(n.file.source)+maxGrowth {
		c.Fail("aliases add more than %d MiB of text to the file", maxGrowth>>20)
	}
	return c
}

// Fail records a fault at n's line.
func (n Node) Fail(format string, args ...any) {
	if n.file.err == nil {
		n.file.err = fmt.Errorf("%s:%d: %s%s", n.file.name, n.yaml.Line, fmt.Sprintf(format, args...), oddSpace(n.file.source, n.yaml.Line))
	}
}

// Fields maps each valid key to the function that reads its value.
type Fields map[string]func(Node)

// Map reads a mapping. An unknown or repeated key is a fault.
func (n Node) Map(fields Fields) {
	n.Entries(func(key, value Node) {
		if read, ok := fields[key.Text()]; ok {
			read(value)
		} else {
			key.Fail("unknown key %q; the nearest valid key is %q", key.Text(), Nearest(key.Text(), slices.Sorted(maps.Keys(fields))))
		}
	})
}

// Entries reads a mapping with any keys. A repeated one is a fault.
func (n Node) Entries(read func(key, value Node)) {
	if isNull(n.yaml) {
		return
	}
	if n.yaml.Kind != yaml.MappingNode {
		n.Fail("%s must be a mapping of keys to values", n.key)
		return
	}
	seen := map[string]bool{}
	for i := 0; i+1 < len(n.yaml.Content) && n.file.err == nil; i += 2 {
		key := n.child(n.yaml.Content[i], "a key")
		if name := key.Text(); seen[name] {
			key.Fail("the key %q is given twice", name)
		} else {
			seen[name] = true
			read(key, n.child(n.yaml.Content[i+1], name))
		}
	}
}

// Text reads a single value.
func (n Node) Text() string {
	if tag := n.yaml.Tag; n.yaml.Value != "" && strings.HasPrefix(tag, "!") && !strings.HasPrefix(tag, "!!") {
		n.Fail("YAML would drop the %q at the start of %s%s", tag, n.key, needsQuotes)
		return ""
	}
	if n.yaml.Kind != yaml.ScalarNode || isNull(n.yaml) || n.yaml.Value == "" {
		hint := ""
		if n.yaml.Style&yaml.TaggedStyle != 0 || n.yaml.Anchor != "" {
			hint = needsQuotes
		}
		n.Fail("%s needs a single value%s", n.key, hint)
		return ""
	}
	return n.yaml.Value
}

// Pattern reads a name or a pattern. Curly quotes would be a part of it, so that it matched nothing.
func (n Node) Pattern() string {
	text := n.Text()
	if first, _ := utf8.DecodeRuneInString(text); n.yaml.Style == 0 && unicode.Is(unicode.Quotation_Mark, first) {
		n.Fail(`%s starts with the curly quote %c: type straight ones`, n.key, first)
	}
	return text
}

// Line returns the number of the line on which n starts.
func (n Node) Line() int { return n.yaml.Line }

// JSON reads any value, with text for keys, as JSON.
func (n Node) JSON() json.RawMessage {
	data, err := json.Marshal(n.plain(0))
	if err != nil {
		n.Fail("%s has no JSON form: %v", n.key, err)
	}
	return data
}

func (n Node) plain(depth int) any {
	const deepest = 100 // an alias can hold itself
	if depth > deepest {
		n.Fail("%s is nested more than %d deep", n.key, deepest)
	}
	switch y := n.yaml; {
	case n.file.err != nil:
		return nil
	case y.Kind == yaml.SequenceNode:
		return List(n, func(item Node) any { item.key = n.key; return item.plain(depth + 1) })
	case y.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for i := 0; i+1 < len(y.Content); i += 2 {
			fields[n.child(y.Content[i], "a key").Text()] = n.child(y.Content[i+1], n.key).plain(depth + 1)
		}
		return fields
	case isNull(y):
		return nil
	case y.ShortTag() != "!!str" && json.Valid([]byte(y.Value)):
		return json.RawMessage(y.Value)
	}
	return n.yaml.Value
}

// Bool reads true or false.
func (n Node) Bool() bool {
	switch n.yaml.Value {
	case "True", "TRUE":
		return true
	case "False", "FALSE":
		return false
	}
	return OneOf("true", "false")(n) == "true"
}

// Int reads a whole number from least to most.
func (n Node) Int(least, most int) int {
	value, err := strconv.Atoi(n.Text())
	if err != nil || value < least || value > most {
		n.Fail("%s must be a whole number from %d to %d", n.key, least, most)
	}
	return value
}

// Duration reads a length of time.
func (n Node) Duration() time.Duration {
	value, err := time.ParseDuration(n.Text())
	if err != nil || value <= 0 {
		n.Fail("%s must be a length of time with its unit, such as 90s, 30m or 2h", n.key)
	}
	return value
}

// List reads each item of a list. A single value counts as a list of one. The
// result is never nil, so that an empty list differs from an absent one.
func List[T any](n Node, read func(Node) T) []T {
	items := []T{}
	switch {
	case isNull(n.yaml):
	case n.yaml.Kind != yaml.SequenceNode:
		items = append(items, read(n))
	default:
		for _, item := range n.yaml.Content {
			if n.file.err == nil {
				items = append(items, read(n.child(item, "an item of "+n.key)))
			}
		}
	}
	return items
}

// OneOf returns a reader of a value that must be among valid.
func OneOf[T ~string](valid ...T) func(Node) T {
	return func(n Node) T {
		value := T(n.Text())
		if !slices.Contains(valid, value) {
			n.Fail("%q is not valid as %s; the nearest valid value is %q", value, n.key, Nearest(value, valid))
		}
		return value
	}
}

// Nearest returns the valid word with the least edit distance to word.
func Nearest[T ~string](word T, valid []T) T {
	typed := strings.ToLower(string(word[:min(len(word), 64)]))
	return slices.MinFunc(valid, func(a, b T) int {
		return distance(typed, strings.ToLower(string(a))) - distance(typed, strings.ToLower(string(b)))
	})
}

// distance counts insertions and deletions alone, so that a word is nearer to
// one that contains it than to an unrelated word of its own length.
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			next := max(common[j], common[j+1])
			if a[i] == b[j] {
				next = diagonal + 1
			}
			diagonal, common[j+1] = common[j+1], next
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
