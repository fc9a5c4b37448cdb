package defuse

import "strings"

// A piece is a part of a Markdown text. It is code only if every CommonMark renderer shows it as code.
// Where renderers could differ it is prose, which at worst adds an escape to a code sample.
type piece struct {
	text string
	code bool
	// cut is set on a block that may go on into the rest of the text.
	cut bool
}

// splitter cuts a text into pieces, a line at a time.
type splitter struct {
	text   string
	pieces []piece
	done   int // the text before this offset is in pieces

	// keepsHTML is false if the caller escapes every tag, so that none opens a block.
	keepsHTML bool
	// tables is set if any line could be a table's delimiter row.
	tables bool
	// htmlUntil ends the HTML block that may be open; "\n" is a blank line.
	htmlUntil string
	// nested is set while a fence may be open in a list or a quote.
	nested bool
	// unsure is set from a backtick that may pair across lines to the paragraph's end.
	unsure bool
	// unclosed is the fence of a block that runs to the end of the text.
	unclosed string
}

func split(text string, keepsHTML bool) *splitter {
	s := &splitter{text: text, keepsHTML: keepsHTML}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		s.tables = s.tables || strings.Contains(line, "-") && strings.Trim(line, " \t\v\f>|:-") == ""
	}
	for at := 0; at < len(text); {
		at = s.line(at)
	}
	s.addCode(len(text), len(text))
	return s
}

func (s *splitter) addCode(start, end int) {
	s.pieces = append(s.pieces, piece{text: s.text[s.done:start]}, piece{text: s.text[start:end], code: true})
	s.done = end
}

// lineAt returns the line that starts at an offset, and the start of the next.
func (s *splitter) lineAt(at int) (line string, next int) {
	n := strings.IndexAny(s.text[at:], "\r\n")
	switch {
	case n < 0:
		return s.text[at:], len(s.text)
	case strings.HasPrefix(s.text[at+n:], "\r\n"):
		return s.text[at : at+n], at + n + 2
	case s.text[at+n] == '\r': // a line's end to some renderers only
		return s.text[at : at+n], -1
	}
	return s.text[at : at+n], at + n + 1
}

const containerMarks = " \t>-+*0123456789.)"

// line reads the line at an offset, and returns where to go on.
func (s *splitter) line(at int) int {
	line, next := s.lineAt(at)
	if next < 0 {
		return len(s.text)
	}
	content := strings.TrimLeft(line, containerMarks)
	switch fence := fenceOf(content); {
	case strings.Trim(line, " \t") == "":
		if s.unsure = false; s.htmlUntil == "\n" {
			s.htmlUntil = ""
		}
	case fence != "":
		indent := len(line) - len(strings.TrimLeft(line, " "))
		topLevel := indent < 4 && indent == len(line)-len(content)
		if topLevel && (s.htmlUntil != "" || s.nested && indent > 0) {
			return len(s.text) // it may open a block or close one, so nothing after it is sure
		} else if topLevel {
			return s.block(at, next, indent, fence)
		}
		s.nested, s.unsure = true, true
	default:
		if content == line {
			s.nested = false
		}
		if !s.followHTML(content) {
			return len(s.text)
		}
		s.spans(at, line)
	}
	return next
}

// fenceOf returns the run of backticks or tildes with which a line could open a block.
func fenceOf(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	info := strings.TrimLeft(line, line[:1])
	if line[0] == '`' && strings.Contains(info, "`") {
		return ""
	}
	return line[:len(line)-len(info)]
}

// block reads a fenced block. An indented one may belong to a list item, and end with it.
func (s *splitter) block(start, at, indent int, fence string) int {
	s.nested, s.unsure = false, false
	for at < len(s.text) {
		line, next := s.lineAt(at)
		content := strings.TrimLeft(line, " \t")
		margin := line[:len(line)-len(content)]
		closes := strings.HasPrefix(content, fence) && strings.TrimSpace(strings.TrimLeft(content, fence[:1])) == ""
		switch {
		case next < 0, content != "" && !strings.HasPrefix(line, "   "[:indent]):
			return s.cutBlock(start, at)
		case closes && len(margin) < 4 && !strings.Contains(margin, "\t") && strings.Trim(content, fence[:1]+" \t") == "":
			s.addCode(start, next)
			return next
		case closes && (indent > 0 || len(margin) < 4):
			return s.cutBlock(start, at)
		}
		at = next
	}
	s.addCode(start, len(s.text))
	s.unclosed = "   "[:indent] + fence
	return len(s.text)
}

// cutBlock gives up at a line on which renderers may differ. The lines before it
// are code whatever follows, and a stream may have shown them already.
func (s *splitter) cutBlock(start, end int) int {
	s.addCode(start, end)
	s.pieces[len(s.pieces)-1].cut = true
	return len(s.text)
}

// followHTML tracks HTML blocks, in which backticks mean nothing. It returns
// false once it cannot tell where one ends.
func (s *splitter) followHTML(content string) bool {
	if !s.keepsHTML {
		return true
	}
	lower := strings.ToLower(content)
	if strings.HasPrefix(lower, "<") {
		until := "\n"
		for _, kind := range [][2]string{
			{"<!", ">"}, {"<!--", "-->"}, {"<![cdata[", "]]>"}, {"<?", "?>"},
			{"<pre", "</pre>"}, {"<script", "</script>"}, {"<style", "</style>"}, {"<textarea", "</textarea>"},
		} {
			if strings.HasPrefix(lower, kind[0]) {
				until = kind[1]
			}
		}
		if s.htmlUntil != "" && s.htmlUntil != until {
			return false
		}
		s.htmlUntil = until
	}
	if s.htmlUntil != "" && strings.Contains(lower, s.htmlUntil) {
		s.htmlUntil, s.unsure = "", true
	}
	return true
}

// spans finds the code spans of one line.
func (s *splitter) spans(at int, line string) {
	from := 0 // where the prose since the last span starts
	for i := 0; i < len(line) && !s.unsure && s.htmlUntil == ""; {
		switch line[i] {
		case '\\':
			i += 2
			s.unsure = i <= len(line) && line[i-1] == '`'
		case '`':
			end := spanEnd(line, i)
			// A table is cut into cells first, and a bare address runs on through a backtick.
			word := line[from+strings.LastIndexAny(line[from:i], " \t")+1 : i]
			if s.unsure = end < 0 || s.tables && strings.Contains(line[i:end], "|") || strings.ContainsAny(word, ":.@"); !s.unsure {
				s.addCode(at+i, at+end)
				i, from = end, end
			}
		case '<':
			s.unsure = s.keepsHTML && !closesPlainly(line[i+1:], '>') && !strings.HasPrefix(line[i:], "< ")
			i++
		case ']':
			rest := line[i+1:]
			s.unsure = strings.HasPrefix(rest, "(") && !closesPlainly(rest[1:], ')') || strings.HasPrefix(rest, "[") && !closesPlainly(rest[1:], ']') ||
				strings.HasPrefix(rest, ":")
			i++
		default:
			i++
		}
	}
}

// closesPlainly reports whether a tag, a link's target or its label ends before
// anything that could make it swallow a backtick.
func closesPlainly(rest string, closer byte) bool {
	n := strings.IndexAny(rest, "`\"'\\(<[>)]")
	return n >= 0 && rest[n] == closer && !strings.HasPrefix(rest, "!") && !strings.HasPrefix(rest, "?")
}

// spanEnd returns the end of the code span that opens at start, or -1.
func spanEnd(line string, start int) int {
	run := func(at int) int { return len(line[at:]) - len(strings.TrimLeft(line[at:], "`")) }
	const longestRun = 16 // renderers give up on long ones
	want := run(start)
	for at := start + want; at < len(line) && want <= longestRun; at++ {
		n := run(at)
		if at += n; n == want {
			return at
		}
	}
	return -1
}

// Prose returns text with a space in place of each piece of code.
func Prose(text string) string {
	var b strings.Builder
	for _, p := range split(text, true).pieces {
		if p.code && p.text != "" {
			b.WriteByte(' ')
		} else {
			b.WriteString(p.text)
		}
	}
	return b.String()
}
