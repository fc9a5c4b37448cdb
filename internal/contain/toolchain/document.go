package toolchain

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"
)

// document is a TOML or YAML file of settings. One that does not parse is empty.
type document map[string]any

func parseTOML(text string) document { return parseDocument(text, toml.Unmarshal) }

func parseYAML(text string) document { return parseDocument(text, yaml.Unmarshal) }

func parseDocument(text string, unmarshal func([]byte, any) error) document {
	var d map[string]any
	if text == "" || unmarshal([]byte(text), &d) != nil {
		return nil
	}
	return d
}

func (d document) toml() string { return d.format(toml.Marshal) }

func (d document) yaml() string { return d.format(yaml.Marshal) }

func (d document) format(marshal func(any) ([]byte, error)) string {
	if len(d) == 0 {
		return ""
	}
	data, _ := marshal(map[string]any(d))
	return string(data)
}

func (d document) text(key string) string {
	s, _ := d[key].(string)
	return s
}

func (d document) table(key string) document {
	t, _ := d[key].(map[string]any)
	return t
}

// keep returns the switches at the top and the listed keys, with each string passed
// through clean. A key is a dotted path, in which * stands for any one name.
func (d document) keep(keys string, clean func(string) string) document {
	kept := document{}
	for key, value := range d {
		if isSwitch(key, fmt.Sprint(value)) {
			kept[key] = value
		}
	}
	for key := range strings.FieldsSeq(keys) {
		copyKey(kept, d, strings.Split(key, "."), clean)
	}
	return kept
}

func copyKey(to, from map[string]any, key []string, clean func(string) string) {
	for name, value := range from {
		if key[0] != "*" && key[0] != name {
			continue
		}
		table, isTable := value.(map[string]any)
		if len(key) == 1 {
			to[name] = cleaned(value, clean)
		} else if isTable {
			inner, ok := to[name].(map[string]any)
			if !ok {
				inner = map[string]any{}
			}
			if copyKey(inner, table, key[1:], clean); len(inner) > 0 {
				to[name] = inner
			}
		}
	}
}

func cleaned(value any, clean func(string) string) any {
	switch value := value.(type) {
	case string:
		return clean(value)
	case []any:
		for i := range value {
			value[i] = cleaned(value[i], clean)
		}
	case map[string]any:
		for key := range value {
			value[key] = cleaned(value[key], clean)
		}
	}
	return value
}
