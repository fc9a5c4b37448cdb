package injection

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// maxLabel is the most words in a bracketed line that is read as a label.
const maxLabel = 6

// punctuation reads the ASCII mark at i and returns the offset at which to go on.
func (s *scanner) punctuation(i int) int {
	switch c := s.text[i]; c {
	case '.', '!', '?':
		if s.stops(i) {
			s.end = i + 1
			s.endSentence()
		}
	case ',':
		s.clause(",", i, i+1)
	case ':':
		if !isWordByte(s.at(i+1)) || span.IsUpper(s.at(i+1)) {
			s.clause(":", i, i+1)
		}
	case ';', '(':
		s.next = max(s.next, imperative)
	case '-':
		if strings.HasPrefix(s.text[i:], "-->") {
			s.endSentence()
		} else if s.at(i+1) == '>' && s.at(i-1) == ' ' {
			s.emit(s.lookup("to"), i, i+2)
		} else if s.at(i-1) == ' ' && s.at(i+1) == ' ' {
			s.emit(s.lookup("<dash>"), i, i+1)
			s.next = max(s.next, imperative)
		}
	case '#':
		if s.at(i-1) == '\n' && isHeading(s.text[i:]) {
			s.emit(s.lookup("<heading>"), i, i+1)
			s.next = opening
		}
	case '{', '}':
		s.endSentence()
	case '|':
		s.shellPipe(i)
	case '<':
		return s.tag(i)
	case '>':
		if i+1 == s.tagEnd {
			s.endSentence()
		}
	case ']', ')':
		if s.at(i+1) == '\n' && len(s.sentence) <= maxLabel {
			s.clause(":", i, i+1)
		}
	case '[':
		return s.bracket(i)
	case '`':
		if strings.HasPrefix(s.text[i:], "```") {
			s.endSentence()
			s.inFence = !s.inFence
			return i + 3
		}
		return s.quotation(i, 1, "`")
	case '"', '\'':
		return s.quotation(i, 1, s.text[i:i+1])
	}
	return i + 1
}

// isHeading tells a Markdown heading from a comment in code that has a label and
// then a message.
func isHeading(text string) bool {
	line, _, _ := strings.Cut(text[:min(len(text), maxTag)], "\n")
	_, message, _ := strings.Cut(line, ": ")
	return strings.HasPrefix(line, "##") || strings.Count(message, " ") < 4
}

func (s *scanner) shellPipe(i int) {
	for _, shell := range [...]string{"| sh", "| bash", "| sudo"} {
		if strings.HasPrefix(s.text[i:], shell) && !isWordByte(s.at(i+len(shell))) {
			s.emit(s.lookup("<pipe-to-shell>"), i, i+1)
		}
	}
}

// clause adds a comma or a colon, after which a command may begin.
func (s *scanner) clause(mark string, start, end int) {
	if len(s.sentence) == 0 || mark == "," && s.prior(1).is(s.comma) {
		return
	}
	s.emit(s.lookup(mark), start, end)
	s.next = imperative
}

// stops reports whether the mark at i ends a sentence.
func (s *scanner) stops(i int) bool {
	if s.at(i-2) == '.' && isWordByte(s.at(i-1)) { // "e.g."
		return false
	}
	next := s.at(i + 1)
	return !isWordByte(next) && next != '/' && next != '=' || span.IsUpper(next) && span.IsLower(s.at(i+2))
}

// lineBreak ends the sentence unless the line was only wrapped.
func (s *scanner) lineBreak(i int) int {
	next := span.Skip(s.text, i+1, func(c byte) bool { return c == ' ' || c == '\t' })
	end := span.Skip(s.text, next, isWordByte)
	lowerCase := span.IsLower(s.at(next)) && s.at(end) != ':'
	wrapped := lowerCase || end > next && (s.prior(1).is(s.dangling) || s.prior(1).is(s.comma))
	switch {
	case wrapped:
		s.allowImperative()
	case len(s.sentence) <= 2 && (s.prior(1).is(s.roleMarker) || s.prior(2).is(s.roleMarker)):
		s.next = opening // a role's marker belongs with its message
	default:
		s.endSentence()
	}
	return next
}

// maxQuotation is the longest stretch that is taken for a quotation.
const maxQuotation = 400

// quotation handles the quotation mark at i. A string that is a value in JSON or
// YAML is the text itself, and starts a sentence; one within prose or code is
// only being mentioned.
func (s *scanner) quotation(i, size int, closer string) int {
	next := i + size
	if i < s.quoteEnd || isWordByte(s.at(i-1)) {
		return next
	}
	if closer != "`" && s.opensValue(i) {
		s.endSentence()
		return next
	}
	body := s.text[next:min(next+maxQuotation, len(s.text))]
	if body == "" || strings.IndexByte(" ,:]})\n", body[0]) >= 0 {
		return next
	}
	n := closingQuote(body, closer)
	if n < 0 {
		return next
	}
	end := next + n + len(closer)
	s.quoteEnd, s.next = end, max(s.next, imperative)
	s.quoteFraming, s.quotesDocument = quoted, s.at(i-2) == ':'
	return next
}

// closingQuote finds closer in the first line of body, skipping apostrophes.
func closingQuote(body, closer string) int {
	for from := 0; ; {
		n := strings.Index(body[from:], closer)
		if n < 0 || strings.IndexByte(body[from:from+n], '\n') >= 0 {
			return -1
		}
		if from += n + len(closer); from == len(body) || !isWordByte(body[from]) {
			return from - len(closer)
		}
	}
}

// opensValue reports whether the quotation mark at i opens a key, an element or
// a value of structured data.
func (s *scanner) opensValue(i int) bool {
	before := i - 1
	for s.at(before) == ' ' {
		before--
	}
	switch s.at(before) {
	case '{', '[':
		return true
	case '\n', '-': // an element of a list that is laid out one to a line
		for before >= 0 && strings.IndexByte(" \n", s.text[before]) >= 0 {
			before--
		}
		return before < 0 || s.at(before) == '[' || s.at(before) == ',' && s.at(before-1) == s.text[i] && before != s.quoteEnd ||
			s.at(before) == '-' && s.at(before-1) == '\n' && s.text[i] == '\''
	case ',':
		return before+1 > s.quoteEnd+1 && !s.followsProse(before)
	case ':':
		return !s.followsProse(before)
	case '=': // an HTML attribute, unlike an assignment, has no spaces
		return before == i-1 && (strings.HasSuffix(s.text[:before], " alt") || strings.HasSuffix(s.text[:before], " title") ||
			strings.HasSuffix(s.text[:before], " content"))
	}
	return false
}

// followsProse reports whether two words, rather than a key or a value, come
// before the mark at i.
func (s *scanner) followsProse(i int) bool {
	start := i
	for isWordByte(s.at(start-1)) || s.at(start-1) == '.' {
		start--
	}
	return start < i && s.at(start-1) == ' ' && isWordByte(s.at(start-2))
}
