package wrap

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/internal/base/toolconfig"
)

// parseJSON allows comments, as most clients do.
func parseJSON(path string, content []byte) (servers []*server, err error) {
	if len(bytes.TrimSpace(content)) == 0 {
		return nil, nil
	}
	if err := toolconfig.CheckDepth(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	root, err := hujson.Parse(append(content[:len(content):len(content)], '\n')) // which ends a last comment
	if err != nil {
		return nil, fmt.Errorf("%s: not valid JSON: %s", path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	tables := []*hujson.Value{member(&root, "mcpServers"), member(&root, "servers"), member(member(&root, "mcp"), "servers")}
	for _, project := range members(member(&root, "projects")) { // of Claude Code
		tables = append(tables, member(&project.Value, "mcpServers"))
	}
	for _, table := range tables {
		for _, entry := range members(table) {
			servers = append(servers, jsonServer(wordOf(&entry.Name).text, &entry.Value))
		}
	}
	return servers, nil
}

func jsonServer(name string, entry *hujson.Value) *server {
	s := &server{name: name, headersKey: "headers"}
	previousEnd := 0
	for _, m := range members(entry) {
		found := setting{key: *wordOf(&m.Name), value: wordOf(&m.Value)}
		for _, inner := range members(&m.Value) {
			found.names = append(found.names, wordOf(&inner.Name).text)
		}
		s.settings = append(s.settings, found)
		switch key := found.key.text; {
		case isURLKey(key):
			s.urlKey = key
			fallthrough
		case key == "command":
			if s.odd = s.odd || s.command != nil || wordOf(&m.Value) == nil; !s.odd {
				s.command = wordOf(&m.Value)
				s.newArgs, s.newArgsAt = `, "args": `, m.Value.EndOffset
				if space := string(m.Name.BeforeExtra); strings.Contains(space, "\n") && strings.TrimSpace(space) == "" {
					s.newArgs = "," + space + `"args": `
				}
			}
		case key == "args":
			list, isList := m.Value.Value.(*hujson.Array)
			if s.odd = s.odd || s.opening > 0 || !isList; s.odd {
				break
			}
			s.opening, s.argsFrom, s.argsTo = m.Value.StartOffset+1, previousEnd, m.Value.EndOffset
			for _, element := range list.Elements {
				if w := wordOf(&element); w != nil {
					s.args = append(s.args, *w)
				} else {
					s.odd = true
				}
			}
		}
		previousEnd = m.Value.EndOffset
	}
	return s
}

func wordOf(v *hujson.Value) *word {
	if literal, ok := v.Value.(hujson.Literal); ok && literal.Kind() == '"' {
		return &word{literal.String(), v.StartOffset, v.EndOffset}
	}
	return nil
}

func members(v *hujson.Value) []hujson.ObjectMember {
	if v != nil {
		if o, ok := v.Value.(*hujson.Object); ok {
			return o.Members
		}
	}
	return nil
}

// member returns the last of that name, which is the one a client obeys.
func member(v *hujson.Value, name string) (found *hujson.Value) {
	for _, m := range members(v) {
		if wordOf(&m.Name).text == name {
			found = &m.Value
		}
	}
	return found
}
