package effect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// args holds a call's arguments, as decoded JSON.
type args map[string]any

// decodeArgs reads an object, one encoded in a string as model APIs send it, or
// any other value, which it files under "input".
func decodeArgs(raw []byte) args {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil || value == nil {
		return args{}
	}
	if text, ok := value.(string); ok && strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		return decodeArgs([]byte(text))
	}
	if object, ok := value.(map[string]any); ok {
		return object
	}
	return args{"input": value}
}

// CheckArgs refuses arguments that give one name in two cases. A tool written in
// Go takes "Command" for "command", and so might run the one that was not judged.
func CheckArgs(raw []byte) error {
	var values map[string]json.RawMessage
	if json.Unmarshal(raw, &values) != nil {
		return nil // only an object has names
	}
	return checkNames(values)
}

func checkNames[V any](values map[string]V) error {
	seen := map[string]bool{}
	for name := range values {
		folded := foldName(name)
		if seen[folded] && len(folded) > 1 { // a formula may well take t and T
			return fmt.Errorf("the argument %.40q is given twice, in different cases", folded)
		}
		seen[folded] = true
	}
	return nil
}

func foldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// folded returns the arguments as a tool reads them that ignores the case of their names.
func (a args) folded() args {
	out := make(args, len(a))
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if key := foldName(name); key == name || out[key] == nil {
			out[key] = a[name]
		}
	}
	return out
}

// text returns the first of the listed keys that holds a string.
func (a args) text(keys ...string) string {
	for _, key := range keys {
		if text, ok := a[key].(string); ok && text != "" {
			return text
		}
	}
	return ""
}

// list returns the strings under the listed keys, at any depth.
func (a args) list(keys ...string) []string {
	var texts []string
	for _, key := range keys {
		for _, f := range appendFields(nil, key, a[key]) {
			texts = append(texts, f.text)
		}
	}
	return texts
}

// newText returns what the edits in the arguments put into a file.
func (a args) newText() string {
	var texts []string
	for _, f := range a.fields() {
		if strings.HasPrefix(f.key, "new") {
			texts = append(texts, f.text)
		}
	}
	return strings.Join(texts, "\n")
}

// field is a single value of the arguments, with the key nearest to it.
type field struct{ key, text string }

func (a args) fields() []field { return appendFields(nil, "", map[string]any(a)) }

func appendFields(fields []field, key string, value any) []field {
	switch v := value.(type) {
	case string:
		if v != "" {
			fields = append(fields, field{key, v})
		}
	case json.Number:
		fields = append(fields, field{key, strings.TrimSuffix(v.String(), ".0")})
	case bool:
		fields = append(fields, field{key, strconv.FormatBool(v)})
	case []any:
		for _, item := range v {
			fields = appendFields(fields, key, item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			fields = appendFields(fields, name, v[name])
		}
	}
	return fields
}
