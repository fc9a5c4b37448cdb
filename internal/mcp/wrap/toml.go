package wrap

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon/cordon/internal/toolconfig"
)

// parseTOML reads Codex's mcp_servers, as tables, dotted keys or inline tables.
func parseTOML(path string, content []byte) ([]*server, error) {
	if err := toolconfig.TOML(content, new(map[string]any)); err != nil {
		return nil, fmt.Errorf("%s: not valid TOML: %w", path, err)
	}
	f := tomlFile{content: content}
	var (
		parser unstable.Parser
		table  []string
	)
	for parser.Reset(content); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			f.keyValue(table, node, false)
		} else {
			table, _, _ = keyOf(nil, node)
		}
	}
	return f.servers, parser.Error()
}

type tomlFile struct {
	content []byte
	servers []*server
}

// keyOf returns the whole path of a node's key, and where its first and last parts are.
func keyOf(table []string, node *unstable.Node) (path []string, first, last word) {
	path = slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		if last = tomlWord(parts.Node()); len(path) == len(table) {
			first = last
		}
		path = append(path, last.text)
	}
	return path, first, last
}

func tomlWord(node *unstable.Node) word {
	return word{string(node.Data), int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func (f *tomlFile) server(name string) *server {
	i := slices.IndexFunc(f.servers, func(s *server) bool { return s.name == name })
	if i < 0 {
		i, f.servers = len(f.servers), append(f.servers, &server{name: name})
	}
	return f.servers[i]
}

func (f *tomlFile) keyValue(table []string, node *unstable.Node, inline bool) {
	path, first, last := keyOf(table, node)
	value := node.Value()
	switch {
	case path[0] != "mcp_servers" || len(path) > 3:
		return
	case len(path) < 3:
		for pairs := value.Children(); value.Kind == unstable.InlineTable && pairs.Next(); {
			f.keyValue(path, pairs.Node(), true)
		}
		return
	}
	switch s := f.server(path[1]); {
	case path[2] == "url":
		s.remote = true
	case path[2] == "command" && value.Kind == unstable.String:
		s.command = new(tomlWord(value))
		key := string(f.content[first.start:last.start]) + "args = "
		if s.newArgs, s.newArgsAt = ", "+key, s.command.end; !inline {
			s.newArgs, s.newArgsAt = f.lineBreak()+key, f.lineEnd(s.command.end)
		}
	case path[2] == "args" && value.Kind == unstable.Array:
		f.readArgs(s, value, first, last, inline)
	case path[2] == "command", path[2] == "args":
		s.odd = true
	}
}

func (f *tomlFile) readArgs(s *server, list *unstable.Node, firstKey, lastKey word, inline bool) {
	s.opening = lastKey.end + bytes.IndexByte(f.content[lastKey.end:], '[') + 1
	end := s.opening
	for elements := list.Children(); elements.Next(); {
		if s.odd = s.odd || elements.Node().Kind != unstable.String; !s.odd {
			s.args = append(s.args, tomlWord(elements.Node()))
			end = s.args[len(s.args)-1].end
		}
	}
	s.argsTo = end + bytes.IndexByte(f.content[end:], ']') + 1
	if before := f.content[:firstKey.start]; inline {
		s.argsFrom = bytes.LastIndexByte(before, ',')
	} else if i := bytes.LastIndexByte(before, '\n'); i >= 0 {
		s.argsFrom = len(bytes.TrimSuffix(before[:i], []byte("\r")))
	}
}

func (f *tomlFile) lineEnd(from int) int {
	if i := bytes.IndexAny(f.content[from:], "\r\n"); i >= 0 {
		return from + i
	}
	return len(f.content)
}

func (f *tomlFile) lineBreak() string {
	if bytes.Contains(f.content, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}
