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
	tables := []*hujson.Value{toolconfig.Member(&root, "mcpServers"), toolconfig.Member(&root, "servers"), toolconfig.Member(&root, "mcp", "servers")}
	for _, project := range toolconfig.Members(toolconfig.Member(&root, "projects")) { // of Claude Code
		tables = append(tables, toolconfig.Member(&project.Value, "mcpServers"))
	}
	for _, table := range tables {
		for _, entry := range toolconfig.Members(table) {
			servers = append(servers, jsonServer(toolconfig.String(&entry.Name), &entry.Value))
		}
	}
	return servers, nil
}

func jsonServer(name string, entry *hujson.Value) *server {
	s := &server{name: name, headersKey: "headers"}
	previousEnd := 0
	for _, m := range toolconfig.Members(entry) {
		found := setting{key: *wordOf(&m.Name), value: wordOf(&m.Value)}
		for _, inner := range toolconfig.Members(&m.Value) {
			found.names = append(found.names, toolconfig.String(&inner.Name))
		}
		s.settings = append(s.settings, found)
		switch key := found.key.text; {
		case isURLKey(key):
			s.urlKey = key
			fallthrough
		case key == "command":
			if s.unsupported = s.unsupported || s.command != nil || wordOf(&m.Value) == nil; !s.unsupported {
				s.command = wordOf(&m.Value)
				s.newArgs, s.newArgsAt = `, "args": `, m.Value.EndOffset
				if space := string(m.Name.BeforeExtra); strings.Contains(space, "\n") && strings.TrimSpace(space) == "" {
					s.newArgs = "," + space + `"args": `
				}
			}
		case key == "args":
			list, isList := m.Value.Value.(*hujson.Array)
			if s.unsupported = s.unsupported || s.opening > 0 || !isList; s.unsupported {
				break
			}
			s.opening, s.argsFrom, s.argsTo = m.Value.StartOffset+1, previousEnd, m.Value.EndOffset
			for _, element := range list.Elements {
				if w := wordOf(&element); w != nil {
					s.args = append(s.args, *w)
				} else {
					s.unsupported = true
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
