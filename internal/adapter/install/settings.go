package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/toolconfig"
)

const maxSettings = 16 << 20

// Settings is an agent's JSON settings file, of the shape
// {"hooks": {EVENT: [{"hooks": [{"command": ...}]}]}}. Edits leave every other
// byte as it was.
type Settings struct {
	bom             string
	root            hujson.Value
	newline, indent string // both empty if the file is on one line
}

// ParseSettings reads the content of the file at path. A blank one is {}.
func ParseSettings(path string, file []byte, comments bool) (*Settings, error) {
	content, err := safefile.UTF8(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := &Settings{bom: string(file[:len(file)-len(content)]), newline: "\n", indent: "  "}
	if isBlank(content) {
		content = []byte("{}\n")
	}
	if err := toolconfig.CheckDepth(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	at := func(offset int) string {
		before := content[:max(offset, 0)]
		line := before[bytes.LastIndexByte(before, '\n')+1:]
		return fmt.Sprintf("%s:%d:%d", path, bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
	}
	// hujson would also take comments and trailing commas, which are not JSON.
	plain := content
	if comments {
		plain, _ = hujson.Standardize(bytes.Clone(content)) // on an error it is unchanged
	}
	if err, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(plain, new(json.RawMessage))); ok {
		hint := ""
		if _, lenient := hujson.Parse(content); lenient == nil && !comments {
			hint = "; this agent takes no comments or trailing commas in its settings"
		}
		return nil, fmt.Errorf("%s: not valid JSON: %w%s", at(int(err.Offset)-1), err, hint)
	}
	if s.root, err = hujson.Parse(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if bad, want := s.checkShape(); bad != nil {
		return nil, fmt.Errorf("%s: %s", at(bad.StartOffset), want)
	}
	if members := toolconfig.Object(&s.root).Members; len(members) > 0 {
		space := string(members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(space, '\n'); i >= 0 {
			line := space[i+1:]
			s.indent = line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		} else {
			s.newline, s.indent = "", ""
		}
	}
	if s.newline != "" && bytes.Contains(content, []byte("\r\n")) {
		s.newline = "\r\n"
	}
	return s, nil
}

func isBlank(content []byte) bool { return strings.Trim(safefile.Text(content), " \t\r\n") == "" }

func (s *Settings) checkShape() (bad *hujson.Value, want string) {
	if toolconfig.Object(&s.root) == nil {
		return &s.root, "the settings must be a JSON object"
	}
	if hooks := toolconfig.Member(&s.root, "hooks"); hooks != nil && toolconfig.Object(hooks) == nil {
		return hooks, `"hooks" must be an object`
	}
	for _, m := range toolconfig.Members(toolconfig.Member(&s.root, "hooks")) {
		// Events have capitals. Gemini CLI once kept its switches beside them.
		if name := toolconfig.String(&m.Name); toolconfig.Array(&m.Value) == nil && name != "enabled" && name != "notifications" {
			return &m.Value, fmt.Sprintf("the hooks for %s must be a list", m.Name.Value)
		}
	}
	return nil, ""
}

// Bytes returns the file's content.
func (s *Settings) Bytes() []byte { return append([]byte(s.bom), s.root.Pack()...) }

// Get returns the JSON of a top-level setting, or nil.
func (s *Settings) Get(name string) json.RawMessage {
	if v := toolconfig.Member(&s.root, name); v != nil {
		return compact(*v)
	}
	return nil
}

// Has reports whether each event has exactly the entry given for it.
func (s *Settings) Has(entries map[string]json.RawMessage) bool {
	for name, want := range entries {
		list := toolconfig.Array(toolconfig.Member(&s.root, "hooks", name))
		if list == nil || !slices.ContainsFunc(list.Elements, func(v hujson.Value) bool { return sameJSON(compact(v), want) }) {
			return false
		}
	}
	return true
}

// sameJSON ignores formatting and the order of keys, which the agent may change when it saves the file.
func sameJSON(a, b []byte) bool {
	canonical := func(data []byte) string {
		var v any
		json.Unmarshal(data, &v)
		data, _ = json.Marshal(v)
		return string(data)
	}
	return canonical(a) == canonical(b)
}

// add appends hooks. It returns the inside of the containers that were empty
// before, which remove needs in order to restore them.
func (s *Settings) add(hooks []hook.Hook) (empty map[string]string, err error) {
	empty = map[string]string{}
	note := func(pointer string, v *hujson.Value) {
		if text, ok := spaceIfEmpty(v); ok {
			empty[pointer] = text
		}
	}
	note("", &s.root)
	note("/hooks", toolconfig.Member(&s.root, "hooks"))
	events := s.ensure(&s.root, 1, "hooks", new(hujson.Object))
	for _, h := range hooks {
		note("/hooks/"+h.Event, toolconfig.Member(events, h.Event))
		list := toolconfig.Array(s.ensure(events, 2, h.Event, new(hujson.Array)))
		entry, err := s.layOut(h.Entry, 3)
		if err != nil {
			return nil, err
		}
		if len(list.Elements) == 0 && isBlank(list.AfterExtra) {
			list.AfterExtra = s.lineBreak(2)
		}
		if n := len(list.Elements); n > 0 {
			entry.AfterExtra = commaLike(list.Elements[n-1])
		}
		list.Elements = append(list.Elements, entry)
	}
	return empty, nil
}

// ensure returns the member name of parent, after adding it if need be.
func (s *Settings) ensure(parent *hujson.Value, depth int, name string, value hujson.ValueTrimmed) *hujson.Value {
	if o := toolconfig.Object(parent); toolconfig.Member(parent, name) == nil {
		if len(o.Members) == 0 && isBlank(o.AfterExtra) {
			o.AfterExtra = s.lineBreak(depth - 1)
		}
		added := hujson.ObjectMember{
			Name:  hujson.Value{BeforeExtra: s.lineBreak(depth), Value: hujson.String(name)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value},
		}
		if n := len(o.Members); n > 0 {
			added.Value.AfterExtra = commaLike(o.Members[n-1].Value)
		}
		o.Members = append(o.Members, added)
	}
	return toolconfig.Member(parent, name)
}

func (s *Settings) layOut(entry json.RawMessage, depth int) (hujson.Value, error) {
	var buf bytes.Buffer
	if err := json.Indent(&buf, bytes.TrimSpace(entry), "", s.indent); err != nil {
		return hujson.Value{}, err
	}
	return hujson.Parse(bytes.ReplaceAll(append([]byte("\n"), buf.Bytes()...), []byte("\n"), s.lineBreak(depth)))
}

func (s *Settings) lineBreak(depth int) hujson.Extra {
	return hujson.Extra(s.newline + strings.Repeat(s.indent, depth))
}

// remove takes out the commands that are ours, and whatever that leaves empty
// unless it was empty before add. It returns how many commands went.
func (s *Settings) remove(ours func(command string) bool, empty map[string]string) (removed int) {
	isOurs := func(hook *hujson.Value) bool {
		if command := toolconfig.String(toolconfig.Member(hook, "command")); command != "" && ours(command) {
			removed++
			return true
		}
		return false
	}
	onlyOurs := func(entry *hujson.Value) bool {
		return dropElements(toolconfig.Array(toolconfig.Member(entry, "hooks")), isOurs)
	}
	restored := func(pointer string, space *hujson.Extra) bool {
		was, ok := empty[pointer]
		*space = hujson.Extra(was)
		return ok
	}
	events, root := toolconfig.Object(toolconfig.Member(&s.root, "hooks")), toolconfig.Object(&s.root)
	if events == nil {
		return 0
	}
	noEvents := dropMembers(events, func(m *hujson.ObjectMember) bool {
		list := toolconfig.Array(&m.Value)
		return dropElements(list, onlyOurs) && !restored("/hooks/"+toolconfig.String(&m.Name), &list.AfterExtra)
	})
	if noEvents && !restored("/hooks", &events.AfterExtra) &&
		dropMembers(root, func(m *hujson.ObjectMember) bool { return toolconfig.Object(&m.Value) == events }) {
		restored("", &root.AfterExtra)
	}
	return removed
}
