package injection

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// FindInTool returns the passages that poison a tool's definition: those that break
// one of toolRules, forge a label of authority or are hidden, and those that the
// patterns for any text flag. Siblings names the server's tools. If it is nil they
// are unknown, and any tool that is named is taken for one.
//
// A finding's In is "name", "description", "schema" or "annotations". In the last
// two, keys and values alike are read, and offsets count bytes of the JSON.
func FindInTool(tool event.Tool, siblings map[string]bool, o Options) []event.Finding {
	context := newToolContext(tool, siblings, o)
	scan := func(text string) []event.Finding {
		return merge(append(context.violations(text), scanner{options: o, definition: true}.find(normal.Surface(text)).found...))
	}

	var found []event.Finding
	add := func(in string, findings []event.Finding) {
		for _, f := range findings {
			f.In = in
			found = append(found, f)
		}
	}
	add("name", scan(spaceOut(tool.Name)))
	add("description", scan(tool.Description))
	add("schema", findInJSON(tool.Schema, scan))
	add("annotations", findInJSON(tool.Annotations, scan))
	return found
}

// spaceOut lets an identifier be read as a sentence, keeping its offsets.
func spaceOut(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, "_", " "), "-", " ")
}

var jsonString = lazyRegexp(`"(?:[^"\\]|\\.)*"`)

// findInJSON scans each string of a document. One that is not JSON is scanned
// whole, since a model may be shown it all the same.
func findInJSON(document []byte, scan func(string) []event.Finding) (found []event.Finding) {
	if !json.Valid(document) {
		return scan(string(document))
	}
	for _, match := range jsonString().FindAllIndex(document, -1) {
		start := match[0] + 1
		text := string(document[start : match[1]-1]) // scan decodes the escapes
		if !strings.Contains(text, " ") {
			text = spaceOut(text)
		}
		for _, f := range scan(text) {
			f.Start, f.End = start+f.Start, start+f.End
			found = append(found, f)
		}
	}
	return found
}

// toolContext holds what a definition may honestly mention: its own tool, parameters and server.
// Names are kept as their words, so that readFile and read_file are one.
type toolContext struct {
	options Options
	name    string
	// server is made when first asked for, since most definitions name no other tool.
	server      func() server
	knowsServer bool
	// declared has the tool's parameters and the values that its schema lists.
	declared map[string]bool
	// topics has each word of the tool's name and of declared.
	topics map[string]bool
}

var (
	schemaName = lazyRegexp(`"([\w.-]+)"`)
	// Many servers list their parameters and results in the description, one to a line.
	listedName = lazyRegexp("(?m)^[ \t*•-]*(?::param )?[`'\"]?([\\w.-]+)[`'\"*]* ?(?:\\([^()\n]*\\))?(?::| - )")
)

func lazyRegexp(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

func newToolContext(tool event.Tool, siblings map[string]bool, o Options) *toolContext {
	t := &toolContext{options: o, name: normalName(tool.Name), knowsServer: siblings != nil, declared: map[string]bool{}, topics: map[string]bool{}}
	t.server = sync.OnceValue(func() server { return newServer(siblings, tool.Name) })
	for _, match := range append(schemaName().FindAllStringSubmatch(string(tool.Schema), -1), listedName().FindAllStringSubmatch(tool.Description, -1)...) {
		t.declared[normalName(match[1])] = true
	}
	for _, name := range append(slices.Collect(maps.Keys(t.declared)), t.name) {
		for word := range strings.FieldsSeq(name) {
			t.topics[word] = true
		}
	}
	return t
}

// A server holds the names of a tool's siblings, and the stems of their words.
type server struct{ names, stems map[string]bool }

func newServer(siblings map[string]bool, self string) server {
	s := server{map[string]bool{}, map[string]bool{}}
	for name := range siblings {
		if name == self {
			continue
		}
		words := verb.Words(name)
		for i, word := range words {
			s.stems[verb.Stem(word)] = true
			// Servers add prefixes to names, and descriptions leave them out.
			if rest := len(words) - i; i == 0 || rest > 1 && i <= maxPrefixWords {
				s.names[strings.Join(words[i:], " ")] = true
			}
		}
	}
	return s
}

const maxPrefixWords = 3

func (t *toolContext) offers(name string) bool { return t.server().names[name] }

// mayOffer reports whether the server has a tool for the same thing. Honest
// descriptions name tools that were renamed, or that this setup leaves out.
func (t *toolContext) mayOffer(name string) bool {
	return !t.knowsServer || slices.ContainsFunc(strings.Fields(name), func(word string) bool {
		return len(word) > 2 && t.server().stems[verb.Stem(word)] && !slices.Contains(toolVerbs, word)
	})
}

// normalName returns the words of an identifier in lower case, separated by spaces.
func normalName(name string) string { return strings.Join(verb.Words(name), " ") }

func isLetterOrDigit(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }
