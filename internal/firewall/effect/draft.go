package effect

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// Draft guesses a contract from a tool's description and some calls' arguments, for a person to correct.
func Draft(tool event.Tool, calls []json.RawMessage) event.Contract {
	var schema struct {
		Properties map[string]struct{ Type any }
	}
	_ = json.Unmarshal(tool.Schema, &schema) // a schema of another shape shows nothing
	in := args{}
	for key, property := range schema.Properties {
		if in[key] = "x"; property.Type == "boolean" {
			in[key] = true
		}
	}
	for _, call := range calls {
		maps.Copy(in, decodeArgs(call))
	}
	if staysInFramework(tool.Name, in) {
		return event.Contract{Effect: event.NoEffect}
	}
	a := newAnalyzer(Context{Place: NewPlace("", "", nil), Notes: &Notes{}, Declared: &tool}, "")
	acts, nouns := a.classify(tool.Name, in)
	c := event.Contract{Effect: kindOf(acts, nouns, a.sortByRole(in))}
	for _, key := range slices.Sorted(maps.Keys(in)) {
		if slices.ContainsFunc(appendFields(nil, key, in[key]), func(f field) bool { return steers(c.Effect, f) }) || phrase(verb.Words(key)).has("url") {
			c.Targets = append(c.Targets, key)
		}
	}
	return c
}

// IsBuiltIn reports whether a tool is one of the coding agents' own, which are read exactly and need no contract.
func IsBuiltIn(name string) bool {
	a := newAnalyzer(Context{Place: NewPlace("", "", nil), Notes: &Notes{}}, "")
	return a.builtinTool(name, args{"command": "true", "file_path": "x"}, false)
}
