package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file reads the records in a tool's result.

// decodeResult returns a result that is JSON, or a Python value as frameworks print it. For other text it returns nil.
func decodeResult(text string) (value any) {
	if !json.Valid([]byte(text)) {
		text = pythonToJSON(text)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

var pythonToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(?:True|False|None)\b`)
})

func pythonToJSON(text string) string {
	return pythonToken().ReplaceAllStringFunc(text, func(token string) string {
		if word, ok := map[string]string{"True": "true", "False": "false", "None": "null"}[token]; ok {
			return word
		}
		quoted, _ := json.Marshal(strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\n`, "\n").Replace(token[1 : len(token)-1]))
		return string(quoted)
	})
}

// recordsWith returns the outermost objects that have a field. One that lies deeper may be an outsider's own.
func recordsWith(value any, field string) (records []map[string]any) {
	key, _, _ := strings.Cut(field, ".")
	for level := []any{value}; len(level) > 0 && records == nil; {
		var deeper []any
		for i := 0; i < len(level); i++ {
			switch v := level[i].(type) {
			case []any:
				level = append(level, v...)
			case map[string]any:
				if _, has := v[key]; has {
					records = append(records, v)
				}
				deeper = slices.AppendSeq(deeper, maps.Values(v))
			}
		}
		level = deeper
	}
	return records
}

// valuesAt returns the strings and numbers below a dotted path, which may be empty.
func valuesAt(value any, path string) (values []string) {
	switch v := value.(type) {
	case string, json.Number:
		if path == "" {
			values = append(values, fmt.Sprint(v))
		}
	case []any:
		for _, item := range v {
			values = append(values, valuesAt(item, path)...)
		}
	case map[string]any:
		first, rest, _ := strings.Cut(path, ".")
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if path == "" || key == first {
				values = append(values, valuesAt(v[key], rest)...)
			}
		}
	}
	return values
}
