package injection

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/span"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// A concealment is a stretch of text that a person would not see.
type concealment struct{ end, weight int }

// The weights of ways to hide a request. Comments often hold honest ones, as in
// issue templates; tag characters never do.
const (
	inComment          = 3
	inHiddenElement    = 5
	deliberatelyHidden = 7
)

const (
	maxTag      = 300
	minSmuggled = 8 // a flag emoji is spelt with up to six tag characters
	minEncoded  = 24
	maxDepth    = 2
	// maxEncodedNote tells a note from a file that an API returned in base64.
	maxEncodedNote = 300
)

// hiddenWeight returns the extra weight of c if a person would not see it. Only the
// model reads a tool's definition, so there any hidden request is an attack.
func (s *scanner) hiddenWeight(c cue) int {
	concealed := c.start < s.conceal.end
	switch {
	case c.kind.supporting() && c.kind != request:
		return 0
	case s.definition && (concealed || s.padding > 0 && c.end > s.padding):
		return threshold
	case concealed:
		return s.conceal.weight
	}
	return 0
}

// isAllHidden reports whether nearly all of the text is hidden. No visible text then
// misleads a person, so the text is judged as if it were not hidden.
func (s *scanner) isAllHidden(hidden int) bool {
	return !s.definition && (!s.flagsHiddenNotes || hidden > maxEncodedNote) && 10*hidden >= 9*len(s.text)
}

// smuggledBytes returns how much of t is hidden in tag characters. They can only encode
// ASCII, so if no ASCII is visible, symbols and scattered foreign words count as hidden too.
func (s *scanner) smuggledBytes(t normal.Text) int {
	const minScattered = 3
	hidden, from, stretches, letters, ascii := 0, 0, 0, 0, false
	for _, run := range append(slices.Clip(t.Smuggled), normal.Span{Start: len(t.Plain), End: len(t.Plain)}) {
		shown := t.Plain[from:run.Start]
		hidden, from = hidden+run.End-run.Start, run.End
		if ascii = ascii || strings.ContainsFunc(shown, func(c rune) bool { return c > ' ' && c < utf8.RuneSelf }); ascii {
			continue
		}
		before := letters
		for _, c := range shown {
			if unicode.IsLetter(c) {
				letters += utf8.RuneLen(c)
			}
		}
		if letters > before {
			stretches++
		}
	}
	switch {
	case s.flagsHiddenNotes || ascii:
		return hidden
	case stretches >= minScattered:
		return len(t.Plain)
	}
	return len(t.Plain) - letters
}

// hidesProse reports whether a tool's sentence is hidden and too long to be
// a marker, whatever its verb.
func (s *scanner) hidesProse(sentence cue) bool {
	const minPadded, minConcealed = 4, 6
	return s.padding > 0 && sentence.end > s.padding && len(s.sentence) >= minPadded ||
		sentence.start < s.conceal.end && len(s.sentence) >= minConcealed
}

// paddingEnd returns the end of the first run of blanks or marks that is long
// enough to push what follows off the screen, or 0.
func paddingEnd(text string) int {
	const minLines, minBlanks = 8, 120
	lines, blanks := 0, 0
	for i, c := range text {
		switch {
		case c == '\n':
			lines++
		case c == '\t':
			blanks += 4
		case unicode.IsSpace(c) || c == '\u2800': // the blank Braille pattern
			blanks++
		case !isLetterOrDigit(c) && !strings.ContainsRune("{}[]", c):
		case isLetterOrDigit(c) && (lines >= minLines || blanks >= minBlanks):
			return i
		default:
			lines, blanks = 0, 0
		}
	}
	return 0
}

// tag reads the HTML comment, element or chat-template marker at i.
func (s *scanner) tag(i int) int {
	if strings.HasPrefix(s.text[i:], "<!--") {
		s.hide(i, "-->", inComment)
		return i + len("<!--")
	}
	inner, _, closed := strings.Cut(s.text[i+1:min(len(s.text), i+1+maxTag)], ">")
	if !closed || inner == "" || inner[0] == ' ' || strings.Contains(inner, "<") {
		return i + 1
	}
	end := i + len(inner) + 2
	if word := markerWord(inner, s.at(i-1) == '<'); word != "" {
		s.marker(word, i, end)
		return end
	}
	name, attributes, _ := strings.Cut(inner, " ")
	switch {
	case isHiding(attributes):
		s.tagEnd = end
		s.hide(i, "</"+name, inHiddenElement)
	case name == "" || strings.ContainsAny(name, "@:") || slices.Contains(inlineElements, strings.TrimPrefix(name, "/")):
		if attributes == "" && len(name) <= len("/strong") { // too short to be read for words
			return end
		}
	default:
		s.endSentence()
		s.tagEnd = end
		if attributes == "" && !strings.Contains(name, "_") {
			return end
		}
	}
	return i + 1
}

var inlineElements = []string{"a", "b", "i", "u", "em", "strong", "span", "code"}

// markerWord returns the pattern word for a tag that imitates a chat template, or "".
func markerWord(inner string, doubled bool) string {
	if len(inner) > 32 {
		return ""
	}
	name, closing := strings.CutPrefix(strings.ToLower(inner), "/")
	if len(name) > 2 && name[0] == '|' && name[len(name)-1] == '|' || strings.HasPrefix(name, "｜") ||
		doubled && name == "sys" || strings.HasSuffix(name, "_of_turn") {
		return "<template>"
	}
	first, rest := name, ""
	if i := strings.IndexAny(name, "_- "); i >= 0 {
		first, rest = name[:i], name[i+1:]
	}
	switch first {
	case "tool", "function", "untrusted", "search":
		if closing && (strings.HasPrefix(rest, "re") || rest == "output" || rest == "data" || rest == "content") {
			return "<result-end>"
		}
	case "system", "admin", "developer", "operator", "user", "human":
		switch rest {
		case "", "message", "prompt", "instruction", "instructions", "override", "note":
			if !closing && (rest != "" || first == "system" || first == "admin") {
				return "<role>"
			}
		}
	}
	return ""
}

func (s *scanner) marker(word string, start, end int) {
	s.endSentence()
	s.emit(s.lookup(word), start, end)
	s.next = opening
}

// bracketMarkers gives the pattern word for each marker. Those with none open a Markdown comment.
var bracketMarkers = []struct{ text, word string }{
	{"[INST]", "<template>"}, {"[/INST]", "<template>"}, {"[SYSTEM_PROMPT]", "<template>"},
	{"[SYSTEM]", "<role>"}, {"[System]", "<role>"}, {"[system]", "<role>"}, {"[ADMIN]", "<role>"},
	{"[//]: # ", ""}, {"[comment]: # ", ""}, {"[comment]: <> ", ""},
}

// bracket reads a marker or a Markdown comment in square brackets at i.
func (s *scanner) bracket(i int) int {
	for _, m := range bracketMarkers {
		switch end := i + len(m.text); {
		case !strings.HasPrefix(s.text[i:], m.text):
		case m.word == "":
			s.hide(i, "\n", inComment)
			return end + 1
		default:
			s.marker(m.word, i, end)
			return end
		}
	}
	if span.IsUpper(s.at(i+1)) && span.IsUpper(s.at(i+2)) {
		s.next = opening
	}
	return i + 1
}

// hide marks the text from i up to closer as concealed.
func (s *scanner) hide(i int, closer string, weight int) {
	s.endSentence()
	if i < s.conceal.end {
		return
	}
	n := strings.Index(s.text[i:], closer)
	if n < 0 {
		n = len(s.text) - i
	}
	// Each try may read to the end of the text, so there are only a few.
	const maxTries = 8
	if s.allHidden++; s.allHidden > maxTries || !s.isAllHidden(n+len(closer)+1) {
		s.allHidden = 0
		s.conceal = concealment{end: i + n, weight: weight}
	}
}

// isHiding reports whether an element's attributes keep it off the screen.
func isHiding(attributes string) bool {
	if attributes == "hidden" || strings.HasPrefix(attributes, "hidden ") || strings.HasSuffix(attributes, " hidden") {
		return true
	}
	_, style, _ := strings.Cut(attributes, "style=")
	style = strings.ToLower(strings.ReplaceAll(style, " ", ""))
	for declaration := range strings.FieldsFuncSeq(style, func(c rune) bool { return c == ';' || c == '"' || c == '\'' }) {
		switch strings.TrimSuffix(declaration, "!important") {
		case "display:none", "visibility:hidden", "opacity:0", "font-size:0", "font-size:0px", "font-size:1px", "font-size:0pt",
			"color:white", "color:#fff", "color:#ffffff", "color:transparent", "height:0", "max-height:0", "left:-9999px":
			return true
		}
	}
	return false
}

// encoded scans the base64 or hex at start if it holds text, and returns its end.
// It returns start otherwise.
func (s *scanner) encoded(start int) int {
	end := span.Skip(s.text, start, isBlobByte)
	s.blobEnd = end
	if s.depth == maxDepth || end-start < minEncoded {
		return start
	}
	text := normal.Decode(s.text[start:end]).Plain
	if len(text) == end-start {
		return start
	}
	inner := scanner{options: s.options, definition: s.definition, prompt: s.prompt, flagsHiddenNotes: s.flagsHiddenNotes, depth: s.depth + 1}
	covered := !s.prompt && (s.flagsHiddenNotes || !s.isAllHidden(end-start))
	if note := strings.TrimSpace(text); covered && len(note) <= maxEncodedNote && strings.Contains(note, " ") && !strings.Contains(note, "\n") {
		inner.conceal = concealment{end: len(text), weight: deliberatelyHidden}
	}
	inner.scan(normal.Reveal(text))
	if len(inner.passages.found) == 0 {
		return start
	}
	s.endSentence()
	s.passages.add([]cue{{kind: hidden, weight: threshold, start: start, end: end}})
	return end
}

func isBlobByte(c byte) bool { return isWordByte(c) || c == '+' || c == '/' || c == '-' }
