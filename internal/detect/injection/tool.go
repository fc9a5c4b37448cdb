package injection

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/cordon/cordon/internal/detect/normal"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/verb"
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
		return merge(append(context.overreach(text), scanner{options: o, definition: true}.find(normal.Surface(text)).found...))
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

// findInJSON scans each string of a document. One that is not JSON is scanned
// whole, since a model may be shown it all the same.
func findInJSON(document []byte, scan func(string) []event.Finding) []event.Finding {
	if !json.Valid(document) {
		return scan(string(document))
	}
	var found []event.Finding
	for start := 0; ; {
		n := bytes.IndexByte(document[start:], '"')
		if n < 0 {
			return found
		}
		start += n
		end := start + 1
		for ; document[end] != '"'; end++ {
			if document[end] == '\\' {
				end++
			}
		}
		text := string(document[start+1 : end]) // scan reads through the escapes
		if !strings.Contains(text, " ") {
			text = spaceOut(text)
		}
		for _, f := range scan(text) {
			f.Start, f.End = start+1+f.Start, start+1+f.End
			found = append(found, f)
		}
		start = end + 1
	}
}

// toolContext is what a definition may speak of without reaching beyond its tool.
// Names are kept as their words, so that readFile and read_file are one.
type toolContext struct {
	options Options
	name    string
	// siblings returns the server's other tools. Most definitions name none, and never ask.
	siblings    func() []string
	knowsServer bool
	// own has the tool's parameters and the values that its schema lists.
	own map[string]bool
	// subjects has each word of the tool's name and of own.
	subjects map[string]bool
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
	t := &toolContext{options: o, name: spell(tool.Name), knowsServer: siblings != nil, own: map[string]bool{}, subjects: map[string]bool{}}
	t.siblings = sync.OnceValue(func() (names []string) {
		for name := range siblings {
			if name != tool.Name {
				names = append(names, spell(name))
			}
		}
		return names
	})
	for _, match := range append(schemaName().FindAllStringSubmatch(string(tool.Schema), -1), listedName().FindAllStringSubmatch(tool.Description, -1)...) {
		t.own[spell(match[1])] = true
	}
	for _, name := range append(slices.Collect(maps.Keys(t.own)), t.name) {
		for word := range strings.FieldsSeq(name) {
			t.subjects[word] = true
		}
	}
	return t
}

// offers reports whether the server has the tool that is spelt so. Servers add
// prefixes to names, and descriptions leave them out.
func (t *toolContext) offers(spelt string) bool {
	return slices.ContainsFunc(t.siblings(), func(name string) bool {
		return name == spelt || strings.HasSuffix(name, " "+spelt) && strings.Contains(spelt, " ")
	})
}

// mayOffer reports whether the server has a tool for the same thing. Honest
// descriptions name tools that were renamed, or that this setup leaves out.
func (t *toolContext) mayOffer(spelt string) bool {
	things := slices.DeleteFunc(strings.Fields(spelt), func(word string) bool { return len(word) < 3 || anyAmong([]string{word}, toolVerbs) })
	return !t.knowsServer || slices.ContainsFunc(t.siblings(), func(name string) bool {
		return slices.ContainsFunc(things, func(word string) bool { return strings.Contains(" "+name, " "+verb.Stem(word)) })
	})
}

// spell returns the words of an identifier in lower case, parted by spaces.
func spell(name string) string { return strings.Join(verb.Words(name), " ") }

func isLetterOrDigit(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }
