package issue

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// phrase is as many words in a row as show that a text came from a template.
type phrase [4]string

// Chinese and Japanese have no spaces, so each of their characters counts as a word.
var wordPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}]|[^\PL\p{Han}\p{Hiragana}\p{Katakana}]+|\pN+`)
})

// eachPhrase visits the overlapping phrases of a text, whatever markup or line ends stand between their words.
func eachPhrase(text string, visit func(phrase, span)) {
	var p phrase
	words := wordPattern().FindAllStringIndex(text, -1)
	for i, word := range words {
		copy(p[:], p[1:])
		p[len(p)-1] = strings.ToLower(text[word[0]:word[1]])
		if first := i + 1 - len(p); first >= 0 {
			visit(p, span{words[first][0], word[1]})
		}
	}
}

// notesIn returns the marked parts of a template, in whole lines and comments.
func notesIn(template string) (notes []string) {
	marks := marksIn(template)
	for _, run := range runs(passages(template), func(s span) bool { return s.touches(marks) }) {
		notes = append(notes, run.of(template))
	}
	return notes
}

// runs joins the neighbours that pass a test.
func runs(all []span, test func(span) bool) (joined []span) {
	open := false
	for _, s := range all {
		passes := test(s)
		if passes && open {
			joined[len(joined)-1].end = s.end
		} else if passes {
			joined = append(joined, s)
		}
		open = passes
	}
	return joined
}

// ownWords blanks the wording of the templates' notes in a body. Offsets stay as they are.
func (b Boilerplate) ownWords(body string) string {
	known := map[phrase]bool{}
	for _, note := range b.Notes {
		eachPhrase(note, func(p phrase, _ span) { known[p] = true })
	}
	own := []byte(body)
	eachPhrase(body, func(p phrase, s span) {
		for i := s.start; known[p] && i < s.end; i++ {
			if own[i] != '\n' {
				own[i] = ' '
			}
		}
	})
	return string(own)
}

// editedNotes cuts out of a body the templates' notes that the reporter has filled in, shortened or
// reflowed. Each keeps the rest of its lines, checklist or quotation, so an order added there stays
// stopped, and the report beside it does not.
func (b Boilerplate) editedNotes(body string) (report string, notes []string) {
	if len(b.Notes) == 0 {
		return body, nil
	}
	own := b.ownWords(body)
	if own == body || len(marksIn(own)) > 0 { // the reporter's words look like an attack by themselves
		return body, nil
	}
	isEdited := func(s span) bool {
		text := s.of(body)
		return slices.ContainsFunc(passages(text), func(line span) bool { return !b.has(line.of(text)) })
	}
	hasNote := func(s span) bool { return s.of(own) != s.of(body) }
	// A quotation is one text. Comments and a checklist's items stand alone while the note is intact.
	var blocks []span
	for _, at := range asides().FindAllStringIndex(body, -1) {
		blocks = append(blocks, span{at[0], at[1]})
	}
	blocks = slices.DeleteFunc(blocks, func(s span) bool {
		text := s.of(body)
		return !hasNote(s) || !strings.HasPrefix(strings.TrimSpace(text), ">") && !slices.ContainsFunc(passages(text), func(line span) bool {
			line = span{s.start + line.start, s.start + line.end}
			return hasNote(line) && isEdited(line)
		})
	})
	inNote := func(s span) bool {
		return slices.ContainsFunc(blocks, func(block span) bool { return block.start <= s.start && s.end <= block.end }) ||
			hasNote(s) && !strings.HasPrefix(s.of(body), "<!--")
	}
	marks := marksIn(body)
	taken := slices.DeleteFunc(runs(passages(body), inNote), func(s span) bool {
		losesMark := wordPattern().MatchString(s.of(own)) && len(marksIn(s.of(body))) == 0
		return !s.touches(marks) || !isEdited(s) || endsInColon(s.of(body)) || losesMark
	})
	for _, s := range taken {
		notes = append(notes, s.of(body))
	}
	return without(body, taken), notes
}
