package trace

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
)

// ParseManifest reads a list of tools as MCP or a model's API gives it: the list itself,
// or an object with it under "tools" or "result". It returns none for anything else.
func ParseManifest(data []byte) (tools []event.Tool) {
	type definition struct {
		event.Tool
		MCP       json.RawMessage `json:"inputSchema"`
		Anthropic json.RawMessage `json:"input_schema"`
		OpenAI    json.RawMessage `json:"parameters"`
	}
	var list []struct {
		definition
		Function *definition
	}
	var wrapper struct{ Tools, Result json.RawMessage }
	if json.Unmarshal(data, &wrapper) == nil {
		if wrapper.Tools == nil && wrapper.Result == nil {
			return nil
		}
		return append(ParseManifest(wrapper.Tools), ParseManifest(wrapper.Result)...)
	} else if json.Unmarshal(data, &list) != nil {
		return nil
	}
	for _, entry := range list {
		d := cmp.Or(entry.Function, &entry.definition)
		if d.Schema = slices.Concat(d.Schema, d.MCP, d.Anthropic, d.OpenAI); d.Name != "" {
			tools = append(tools, d.Tool)
		}
	}
	return tools
}
