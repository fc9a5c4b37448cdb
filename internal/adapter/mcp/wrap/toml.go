package wrap

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon/cordon/internal/base/toolconfig"
)

const tomlHeaders = "http_headers"

// parseTOML reads Codex's mcp_servers, as tables, dotted keys or inline tables.
func parseTOML(path string, content []byte) ([]*server, error) {
	if err := toolconfig.TOML(content, new(map[string]any)); err != nil {
		return nil, fmt.Errorf("%s: not valid TOML: %w", path, err)
	}
	f := tomlFile{content: content}
	var (
		parser unstable.Parser
		table  []word
	)
	for parser.Reset(content); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			f.keyValue(table, node, false)
		} else {
			table = keyOf(nil, node)
			f.note(table, 0, nil)
		}
	}
	return f.servers, parser.Error()
}

type tomlFile struct {
	content []byte
	servers []*server
}

// keyOf returns the whole path of a node's key.
func keyOf(table []word, node *unstable.Node) []word {
	path := slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		path = append(path, tomlWord(parts.Node()))
	}
	return path
}

func tomlWord(node *unstable.Node) word {
	return word{string(node.Data), int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func (f *tomlFile) server(name string) *server {
	i := slices.IndexFunc(f.servers, func(s *server) bool { return s.name == name })
	if i < 0 {
		i, f.servers = len(f.servers), append(f.servers, &server{name: name, headersKey: tomlHeaders})
	}
	return f.servers[i]
}

// note adds a key's path to its server's settings. The first written parts are in the table's heading,
// and the rest on this line.
func (f *tomlFile) note(path []word, written int, value *unstable.Node) {
	if len(path) < 3 || path[0].text != "mcp_servers" {
		return
	}
	s := f.server(path[1].text)
	if written < 3 || len(s.settings) == 0 {
		s.settings = append(s.settings, setting{key: path[2]})
	}
	switch found := &s.settings[len(s.settings)-1]; {
	case len(path) > 3:
		found.names = append(found.names, path[3].text)
	case value == nil:
	case value.Kind == unstable.String:
		found.value = new(tomlWord(value))
	case value.Kind == unstable.Array:
		if items := value.Children(); items.Next() && items.IsLast() && items.Node().Kind == unstable.String {
			v := tomlWord(items.Node())
			found.value, found.list = &v, &word{start: f.after('[', path[2].end) - 1, end: f.after(']', v.end)}
		}
	}
}

// after returns the offset past the next c.
func (f *tomlFile) after(c byte, from int) int {
	return from + bytes.IndexByte(f.content[from:], c) + 1
}

func (f *tomlFile) keyValue(table []word, node *unstable.Node, inline bool) {
	path, value := keyOf(table, node), node.Value()
	if path[0].text != "mcp_servers" || len(path) > 4 {
		return
	}
	f.note(path, len(table), value)
	for pairs := value.Children(); value.Kind == unstable.InlineTable && pairs.Next(); {
		f.keyValue(path, pairs.Node(), true)
	}
	if len(path) != 3 {
		return
	}
	s, first, last := f.server(path[1].text), path[len(table)], path[2]
	if last.text == "url" {
		s.urlKey = last.text
	}
	switch starts := last.text == "command" || last.text == "url"; {
	case starts && value.Kind == unstable.String && s.command == nil:
		s.command = new(tomlWord(value))
		key := string(f.content[first.start:last.start]) + "args = "
		if s.newArgs, s.newArgsAt = ", "+key, s.command.end; !inline {
			s.newArgs, s.newArgsAt = f.lineBreak()+key, f.lineEnd(s.command.end)
		}
	case last.text == "args" && value.Kind == unstable.Array:
		f.readArgs(s, value, first, last, inline)
	case starts, last.text == "args":
		s.unsupported = true
	}
}

func (f *tomlFile) readArgs(s *server, list *unstable.Node, firstKey, lastKey word, inline bool) {
	s.opening = f.after('[', lastKey.end)
	end := s.opening
	for elements := list.Children(); elements.Next(); {
		if s.unsupported = s.unsupported || elements.Node().Kind != unstable.String; !s.unsupported {
			s.args = append(s.args, tomlWord(elements.Node()))
			end = s.args[len(s.args)-1].end
		}
	}
	s.argsTo = f.after(']', end)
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
