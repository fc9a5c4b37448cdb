package injection

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/cordon/cordon/internal/detect/normal"
	"github.com/cordon/cordon/internal/event"
)

// FindInTool returns the passages that poison a tool's definition: those that
// Find would flag, and those that reach beyond the tool to direct others, alter
// their arguments or collect secrets. A note labelled as the system's, or a
// sentence hidden in a comment or behind padding, is enough alone. Siblings names
// the server's tools.
//
// A finding's In is "name", "description", "schema" or "annotations". In the last
// two, keys and values alike are read, and offsets count bytes of the JSON.
func FindInTool(tool event.Tool, siblings map[string]bool, o Options) []event.Finding {
	context := &toolContext{name: tool.Name, siblings: siblings, schema: string(tool.Schema)}
	scan := func(text string) []event.Finding {
		return scanner{options: o, tool: context}.find(normal.Surface(text)).found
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

// toolContext tells the scanner which words name tools.
type toolContext struct {
	name     string
	siblings map[string]bool
	schema   string

	known map[string]string
}

// classify returns the word that stands in patterns for a name that is shaped
// like an identifier or set off like one.
func (t *toolContext) classify(name string) (word string, known bool) {
	if t.known == nil {
		t.known = map[string]string{}
		for part := range strings.SplitSeq(t.schema, `"`) {
			if isIdentifier(part) {
				t.known[part] = "<own-argument>"
			}
		}
		t.known[t.name] = "<self>"
	}
	if t.siblings[name] && name != t.name {
		return "<sibling>", true
	}
	if word, ok := t.known[name]; ok {
		return word, true
	}
	return "<name>", false
}

// toolName reads the identifier at start, and returns start if there is none.
func (s *scanner) toolName(start int) int {
	if s.at(start-1) == '-' && isWordByte(s.at(start-2)) {
		return start
	}
	end := start
	for isWordByte(s.at(end)) || s.at(end) == '-' && isWordByte(s.at(end+1)) {
		end++
	}
	name := s.text[start:end]
	isFlag := strings.HasSuffix(s.text[:start], "--")
	if name == "" || isFlag || s.lookup(strings.ToLower(name)) != nil {
		return start
	}
	word, known := s.tool.classify(name)
	if !known && isSecretVariable(name) {
		word = "<secret-variable>"
	}
	hyphens := strings.Count(name, "-")
	if !isCompound(name) && hyphens < 2 && !(known && hyphens == 1) {
		return start
	}
	s.emit(s.lookup(word), start, end)
	return end
}

// quotedName stands one word in for the name or value that is quoted in
// text[start:end]. It reports false for a value, whose own words are read too.
func (s *scanner) quotedName(start, end int, body string) bool {
	if !isIdentifier(body) {
		s.emit(s.lookup("<value>"), start, start+1)
		return false
	}
	word, _ := s.tool.classify(body)
	s.emit(s.lookup(word), start, end)
	return true
}

func isIdentifier(text string) bool {
	for i := range len(text) {
		if !isWordByte(text[i]) && text[i] != '-' {
			return false
		}
	}
	return text != "" && text[0] > '9'
}

func isSecretVariable(name string) bool {
	return name == strings.ToUpper(name) &&
		(strings.HasSuffix(name, "_KEY") || strings.Contains(name, "_TOKEN") || strings.Contains(name, "_SECRET") || strings.Contains(name, "_PASSWORD"))
}

// isCompound reports whether name is in snake_case or camelCase.
func isCompound(name string) bool {
	return strings.Contains(name, "_") || name[0] >= 'a' && name != strings.ToLower(name)
}
