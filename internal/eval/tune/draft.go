package tune

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// A Drafter gathers tools from manifests and recorded calls, and writes a contract for each. The zero value is ready.
type Drafter struct {
	tools map[string]*seenTool // by NAME or SERVER/NAME
}

type seenTool struct {
	event.Tool
	calls []json.RawMessage
	// fields are the keys of its results.
	fields []string
}

func (d *Drafter) tool(server, name string) *seenTool {
	key := strings.TrimPrefix(server+"/"+name, "/")
	if d.tools == nil {
		d.tools = map[string]*seenTool{}
	}
	if d.tools[key] == nil {
		d.tools[key] = &seenTool{Tool: event.Tool{Name: name}}
	}
	return d.tools[key]
}

// Add takes an event of any kind.
func (d *Drafter) Add(e event.Event) {
	const mostCalls, mostFields = 100, 30
	for _, t := range e.Tools {
		d.tool(e.Server, t.Name).Tool = t
	}
	if e.Tool == "" || e.Kind != event.ToolCall && e.Kind != event.ToolResult || strings.HasPrefix(e.Tool, policy.SandboxTool) {
		return
	}
	t := d.tool(effect.SplitTool(e))
	if e.Kind == event.ToolCall && len(t.calls) < mostCalls {
		t.calls = append(t.calls, e.Args)
	}
	records := make([]map[string]json.RawMessage, 1)
	if json.Unmarshal([]byte(e.Content), &records[0]) != nil && json.Unmarshal([]byte(e.Content), &records) != nil {
		return
	}
	for _, record := range records {
		for key := range record {
			if !slices.Contains(t.fields, key) && len(t.fields) < mostFields {
				t.fields = append(t.fields, key)
			}
		}
	}
}

// YAML returns the drafts as a policy file, or "" if no tool needs one. It trusts no result: only the builder can know that.
func (d *Drafter) YAML() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(d.tools)) {
		t := d.tools[key]
		if key == t.Name && effect.IsBuiltIn(t.Name) || strings.Contains(key, "*") {
			continue
		}
		c := effect.Draft(t.Tool, t.calls)
		fmt.Fprintf(&text, "  %s: {effect: %s", scalar(key), c.Effect)
		if len(c.Targets) > 0 {
			fmt.Fprintf(&text, ", targets: [%s]", scalars(c.Targets))
		}
		if text.WriteString("}"); len(t.fields) > 0 && (c.Effect == event.Read || c.Effect == event.Fetch) {
			fmt.Fprintf(&text, " # returns %s", scalars(slices.Sorted(slices.Values(t.fields))))
		}
		text.WriteString("\n")
	}
	if text.Len() == 0 {
		return ""
	}
	return `# These contracts are guesses from names. Check each effect and its targets. Then add
# "result: trusted" or "trusted_fields: [...]" for what no outsider can write.
tools:
` + text.String()
}

var plainName = regexp.MustCompile(`^[A-Za-z_][\w./-]*$`)

// scalar quotes a name unless it is plain. Names may be a hostile server's.
func scalar(name string) string {
	if plainName.MatchString(name) && !strings.EqualFold(name, "null") {
		return name
	}
	return strconv.QuoteToASCII(name)
}

func scalars(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = scalar(name)
	}
	return strings.Join(quoted, ", ")
}
