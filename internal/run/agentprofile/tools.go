package agentprofile

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/yamlfile"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// A kind is a tool that the firewall reads exactly.
type kind struct {
	tool string
	// arguments maps the keys of a profile to the arguments of tool.
	arguments map[string]string
	needs     string
}

var kinds = map[string]kind{
	"shell":      {"shell", map[string]string{"command": "command", "folder": "workdir"}, "command"},
	"input":      {"write_stdin", map[string]string{"text": "chars"}, "text"},
	"read":       {"read_file", map[string]string{"path": "file_path"}, "path"},
	"search":     {"grep", map[string]string{"path": "path", "glob": "glob"}, "path"},
	"list":       {"list_directory", map[string]string{"path": "path"}, "path"},
	"write":      {"write_file", map[string]string{"path": "file_path", "content": "content"}, "path"},
	"edit":       {"edit", map[string]string{"path": "file_path", "old": "old_string", "new": "new_string"}, "path"},
	"patch":      {"apply_patch", map[string]string{"patch": "patch"}, "patch"},
	"fetch":      {"web_fetch", map[string]string{"url": "url"}, "url"},
	"web_search": {"web_search", map[string]string{"query": "query"}, "query"},
	"subagent":   {"agent", map[string]string{"prompt": "prompt", "name": "subagent_type"}, "prompt"},
	"call":       {indirect, map[string]string{"tool": "tool", "arguments": "arguments"}, "tool"},
	"builtin":    {},
}

// indirect stands for a tool that calls another by name.
const indirect = "call"

// A mapping turns one of an agent's tools into a kind. The zero value changes nothing.
type mapping struct {
	tool string
	// from maps the arguments of tool to those of the agent's.
	from map[string]string
	// required is the argument of the agent's without which a call makes no sense, if there is one.
	required string
}

func (p *Profile) readTool(name, n node) {
	var as *node
	n.Entries(func(key, value node) {
		if key.Text() == "as" {
			as = &value
		}
	})
	folded := strings.ToLower(name.Pattern())
	if _, twice := p.tools[folded]; twice || strings.Contains(folded, "*") {
		name.Fail("name each tool once, with no wildcard; letter case does not count")
	}
	if as == nil {
		policy.ReadContract(n)
		p.tools[folded], p.contracts[name.Text()] = mapping{}, n.JSON()
		return
	}
	k := kinds[yamlfile.OneOf(slices.Sorted(maps.Keys(kinds))...)(*as)]
	m, keys := mapping{tool: k.tool, from: map[string]string{}}, fields{"as": func(node) {}}
	for key, argument := range k.arguments {
		keys[key] = func(n node) { m.from[argument] = readArgument(n) }
	}
	if n.Map(keys); k.needs != "" && m.from[k.arguments[k.needs]] == "" {
		n.Fail("%s needs %s: the name of that argument of the tool", as.Text(), k.needs)
	}
	if as.Text() != "search" && as.Text() != "list" { // those default to the current folder
		m.required = m.from[k.arguments[k.needs]]
	}
	p.tools[folded] = m
}

func readArgument(n node) string {
	path := n.Pattern()
	if slices.ContainsFunc(strings.Split(path, "."), func(key string) bool { return strings.Trim(key, "*0123456789") == "" }) {
		n.Fail("write only keys, as in edits.old_string: a list on the way is searched through")
	}
	return path
}

// HasTool reports whether a tool is one of the agent's own.
func (p *Profile) HasTool(name string) bool {
	_, ok := p.tools[strings.ToLower(name)] // some agents run "Write" as "write"
	return ok
}

// Translate returns e as an event of the tool that the firewall knows. Only the mapped
// arguments are kept, so that one which the agent ignores cannot be judged in their place.
func (p *Profile) Translate(e event.Event) event.Event {
	m := p.tools[strings.ToLower(e.Tool)]
	if m.tool == "" || e.Server != "" {
		return e
	}
	if e.Kind != event.ToolCall {
		if m.tool != indirect {
			e.Tool = m.tool
		}
		return e
	}
	given := decoded(decoded(string(e.Args)))
	if m.tool == indirect {
		return p.unwrap(e, m, given)
	}
	if _, isObject := given.(map[string]any); !isObject { // one text, such as a patch
		e.Tool = m.tool
		return e
	}
	// If the profile names the wrong argument, an empty call would pass every rule. It is judged as an unlisted tool's.
	if m.required == "" || len(textsAt(given, strings.Split(m.required, "."))) > 0 {
		e.Tool, e.Args = m.apply(given)
	}
	return e
}

func (m mapping) apply(given any) (tool string, args json.RawMessage) {
	tool, mapped := m.tool, map[string]any{}
	for argument, path := range m.from {
		switch texts := textsAt(given, strings.Split(path, ".")); {
		case len(texts) == 0:
		case len(texts) > 1 && argument == "command": // its words
			mapped[argument] = texts
		case len(texts) > 1 && (argument == "path" || m.tool == "read_file"): // only this tool takes several paths
			tool, mapped["paths"] = "read_many_files", texts
		default:
			mapped[argument] = strings.Join(texts, "\n")
		}
	}
	args, _ = json.Marshal(mapped) // of strings
	return tool, args
}

// unwrap returns the call that an indirect one makes.
func (p *Profile) unwrap(e event.Event, m mapping, given any) event.Event {
	outer, _ := given.(map[string]any)
	name, _ := outer[m.from["tool"]].(string)
	if name == "" || p.tools[strings.ToLower(name)].tool == indirect {
		return e
	}
	e.Tool = name
	e.Args, _ = json.Marshal(decoded(outer[m.from["arguments"]])) // it was decoded from JSON
	return p.Translate(e)
}

// textsAt returns the strings at a path, through any lists on the way.
func textsAt(value any, path []string) (texts []string) {
	if len(path) > 0 {
		value = decoded(value)
	}
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			texts = append(texts, textsAt(item, path)...)
		}
	case map[string]any:
		if len(path) > 0 {
			return textsAt(v[path[0]], path[1:])
		}
	case string:
		if len(path) == 0 {
			return []string{v}
		}
	}
	return texts
}

// decoded reads a list or an object that a model sent as a string, which agents accept.
func decoded(value any) any {
	text, _ := value.(string)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // or one huge number would hide the rest
	var inner any
	if decoder.Decode(&inner) != nil {
		return value
	}
	return inner
}
