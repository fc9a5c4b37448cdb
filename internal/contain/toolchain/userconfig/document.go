package userconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/base/toolconfig"
)

// Document is a TOML or YAML file of settings. One that does not parse is empty.
type Document map[string]any

// TOML parses text.
func TOML(text string) Document { return parse(text, toolconfig.TOML) }

// YAML parses text.
func YAML(text string) Document { return parse(text, yaml.Unmarshal) }

func parse(text string, unmarshal func([]byte, any) error) Document {
	var d map[string]any
	if unmarshal([]byte(text), &d) != nil {
		return nil
	}
	return d
}

// TOML formats d. An empty Document gives "".
func (d Document) TOML() string { return d.format(toml.Marshal) }

// YAML formats d. An empty Document gives "".
func (d Document) YAML() string { return d.format(yaml.Marshal) }

func (d Document) format(marshal func(any) ([]byte, error)) string {
	if len(d) == 0 {
		return ""
	}
	data, _ := marshal(map[string]any(d))
	return string(data)
}

// Text returns the string at key, or "".
func (d Document) Text(key string) string {
	s, _ := d[key].(string)
	return s
}

// Table returns the table at key, or nil.
func (d Document) Table(key string) Document {
	t, _ := d[key].(map[string]any)
	return t
}

// Keep returns the listed keys and the top-level settings that pass [IsSwitch], with each string
// passed through clean. A key is a dotted path, in which * stands for any one name.
func (d Document) Keep(keys []string, clean func(string) string) Document {
	kept := Document{}
	for key, value := range d {
		if IsSwitch(key, fmt.Sprint(value)) {
			kept[key] = value
		}
	}
	for _, key := range keys {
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

// IsSwitch reports whether a setting is a boolean or a small number, and not named like a PIN or a
// token. It is then safe to copy, as it can hold neither a secret nor a path.
func IsSwitch(key, value string) bool {
	isNumber := value != "" && len(value) <= 6 && strings.Trim(value, "0123456789") == ""
	isCode := slices.ContainsFunc([]string{"otp", "pin", "pass", "auth", "token", "secret", "key", "/"},
		func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
	return (isNumber || value == "true" || value == "false") && !isCode
}
