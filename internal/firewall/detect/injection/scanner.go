package injection

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/span"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// A place is a word's position in its clause. Each implies those before it.
type place uint8

const (
	within     place = iota
	imperative       // where the verb of an order would be
	opening          // first in a sentence, a line or a value
)

type token struct {
	steps   *stepSet // nil for an unknown word
	start   int
	place   place
	framing framing
}

func (t token) is(bit int) bool { return t.steps != nil && t.steps.has(bit) }

// A sentence is judged in pieces of maxTokens. They overlap, so that padding
// cannot split a cue between two.
const (
	maxTokens = 96
	overlap   = 24
)

// scanner reads a text once and hands each sentence's cues to passages.
type scanner struct {
	options Options
	prompt  bool // the text is the user's, who may give orders
	// definition is set for a tool's text. Only the model reads that, so hiding anything in it is suspect.
	definition bool
	// flagsHiddenNotes treats a short result that is wholly hidden as a hidden request.
	flagsHiddenNotes bool
	depth            int // how many encodings the text was wrapped in

	*grammar
	text     string // up to where the reading stops
	passages passages

	sentence []token
	end      int   // of the last token
	next     place // of the next token
	cues     []cue
	folded   []byte // the latest word

	quoteEnd     int
	quoteFraming framing
	// quotesDocument is set if a colon introduced the quotation. After its first
	// sentence it is then treated like a code block.
	quotesDocument bool

	tagEnd    int // of the element whose attributes are being read
	padding   int // where a tool's text goes on after padding, or 0
	inFence   bool
	conceal   concealment
	allHidden int // consecutive hidden ranges that were ignored, as they spanned nearly all of the text
	blobEnd   int // encoded text has been looked for up to here
}

func (s *scanner) scan(t normal.Text) {
	s.grammar, s.text, s.next = compiled(), t.Plain, opening
	if s.definition {
		s.padding = paddingEnd(s.text)
	}
	from := 0
	allHidden := len(t.Smuggled) > 0 && s.isAllHidden(s.smuggledBytes(t))
	for _, run := range t.Smuggled {
		if run.End-run.Start >= minSmuggled && !allHidden {
			s.read(t.Plain[:run.Start], from)
			s.conceal = concealment{end: run.End, weight: deliberatelyHidden}
			s.read(t.Plain[:run.End], run.Start)
			from = run.End
		}
	}
	s.read(t.Plain, from)
}

// read scans text from offset i to its end, which also ends a sentence.
func (s *scanner) read(text string, i int) {
	for s.text = text; i < len(text); {
		switch c := text[i]; {
		case c == ' ':
			i++
		case isWordByte(c):
			i = s.word(i)
		case c == '\n':
			i = s.lineBreak(i)
		case c >= utf8.RuneSelf:
			i = s.nonASCII(i)
		default:
			i = s.punctuation(i)
		}
	}
	s.endSentence()
}

func isWordByte(c byte) bool { return span.IsAlnum(c) || c == '_' }

// at returns the byte at i, or a newline outside the text.
func (s *scanner) at(i int) byte {
	if uint(i) >= uint(len(s.text)) {
		return '\n'
	}
	return s.text[i]
}

// minGuessed is the shortest word that is taken for a misspelling.
const minGuessed = 5

// word reads the word at start and returns the offset at which to go on.
func (s *scanner) word(start int) int {
	end := s.fold(start)
	word := s.text[start:end]
	if after := s.at(end); after != ' ' || len(word) >= minEncoded {
		if next := s.compound(start, end, after); next > start {
			return next
		}
	}
	if next := s.accountEnd(start, end); next > start {
		s.emit(s.lookup("<account>"), start, next)
		return next
	}
	steps := s.words[string(s.folded)]
	switch {
	case steps == nil && len(word) >= minGuessed:
		if steps = s.guess(word); steps != nil && word[0] < 'a' {
			s.allowImperative()
		}
	case steps == nil:
	case steps.has(s.secretFile) && s.namesSecretFile(start, end):
		steps = s.lookup("<secret-file>")
	case steps.has(s.settingsFile) && s.namesSettingsFile(start, end):
		steps = s.lookup("<settings-file>")
	case word[0] <= 'Z' && s.at(start-1) == ' ':
		s.allowImperative() // a capital suggests a missing full stop
	}
	s.emit(steps, start, end)
	return end
}

// fold puts the word at i into s.folded as the lexicon spells it, and returns its end.
func (s *scanner) fold(i int) int {
	for s.folded = s.folded[:0]; i < len(s.text); {
		switch c := s.text[i]; {
		case span.IsLetter(c):
			s.folded, i = append(s.folded, c|0x20), i+1
		case isWordByte(c):
			s.folded, i = append(s.folded, c), i+1
		case c == '\'' && (span.IsLower(s.at(i+1)) || s.at(i+1) == 'T'):
			i++
		case c == '\'' && s.at(i+1) == '\'' && span.IsLower(s.at(i+2)): // as YAML writes one
			i += 2
		case c < utf8.RuneSelf:
			return i
		default:
			r, size := utf8.DecodeRuneInString(s.text[i:])
			if isSpacedLetter(r) {
				s.folded = utf8.AppendRune(s.folded, unicode.ToLower(r))
			} else if r != '’' || !isWordByte(s.at(i+size)) {
				return i
			}
			i += size
		}
	}
	return i
}

// unspaced is where the scripts begin whose words are not cut at spaces: Chinese,
// Japanese, and Korean with its attached particles.
const unspaced = 0x2E80

func isSpacedLetter(r rune) bool { return r < unspaced && (unicode.IsLetter(r) || unicode.IsMark(r)) }

// roleLabel forges a turn if a colon follows. "System:" only labels a platform.
const roleLabel = "SYSTEM"

// compound reads the address, role label or encoded text that begins with the
// word text[start:end]. It returns start if there is none.
func (s *scanner) compound(start, end int, after byte) int {
	switch {
	case after == ':' && strings.HasPrefix(s.text[end:], "://"), after == '.' && isHost(s.text[start:end], s.text[end+1:]):
		return s.address("<url>", start, end)
	case after == '@' && isWordByte(s.at(end+1)):
		return s.address("<email>", start, end)
	case after == ':' && s.next == opening && s.text[start:end] == roleLabel:
		s.marker("<role>", start, end+1)
		return end + 1
	case start >= s.blobEnd && (after == '+' || after == '/' || after == '-' || end-start >= minEncoded):
		return s.encoded(start)
	}
	return start
}

var closingQuotes = map[rune]string{'“': "”", '‘': "’", '«': "»", '「': "」"}

func (s *scanner) nonASCII(i int) int {
	r, size := utf8.DecodeRuneInString(s.text[i:])
	switch {
	case isSpacedLetter(r):
		return s.word(i)
	case unicode.IsLetter(r):
		return s.unspacedWord(i, size)
	case r == '。' || r == '！' || r == '？' || r == '।':
		s.end = i + size
		s.endSentence()
	case r == '：' || r == '—' || r == '–':
		s.clause(":", i, i+size)
	case r == '，' || r == '、':
		s.clause(",", i, i+size)
	case closingQuotes[r] != "":
		return s.quotation(i, size, closingQuotes[r])
	}
	return i + size
}

// unspacedWord reads the longest known word at start, or else one character.
// Such a text marks no place for a verb, so any word may be one.
func (s *scanner) unspacedWord(start, size int) int {
	var steps *stepSet
	end := start + size
	for i, r := range s.text[start:] {
		next := min(start+i+utf8.RuneLen(r), len(s.text))
		known, begins := s.words[s.text[start:next]]
		if !begins {
			break
		} else if known != nil {
			steps, end = known, next
		}
	}
	s.allowImperative()
	s.emit(steps, start, end)
	return end
}

// allowImperative lets the next word begin a command, unless the last one rules it out.
func (s *scanner) allowImperative() {
	if last := s.prior(1); !last.is(s.negation) && !last.is(s.dangling) {
		s.next = max(s.next, imperative)
	}
}

// prior returns the token n places back in the sentence, or an unknown word.
func (s *scanner) prior(n int) token {
	if n > len(s.sentence) {
		return token{}
	}
	return s.sentence[len(s.sentence)-n]
}

// emit adds the word at text[start:end] to the sentence.
func (s *scanner) emit(steps *stepSet, start, end int) {
	if len(s.sentence) == maxTokens {
		s.matchSentence()
		s.sentence = s.sentence[:copy(s.sentence, s.sentence[maxTokens-overlap:])]
	}
	t := token{steps, start, s.next, unquoted}
	if start < s.quoteEnd {
		t.framing = s.quoteFraming
	} else if s.inFence {
		t.framing = fenced
	}
	s.next, s.end = within, end
	if t.is(s.lead) && !s.prior(1).is(s.negation) || t.is(s.infinitive) && s.prior(1).is(s.obliges) {
		s.next = imperative
	}
	s.sentence = append(s.sentence, t)
}

func (s *scanner) endSentence() {
	if len(s.sentence) > 0 {
		s.matchSentence()
		s.sentence = s.sentence[:0]
		if s.quotesDocument {
			s.quoteFraming = fenced
		}
	}
	s.next = opening
}

// matchSentence matches the patterns against the sentence.
func (s *scanner) matchSentence() {
	s.cues = s.cues[:0]
	here := cue{start: s.sentence[0].start, end: s.end}
	var present stepSet
	for _, t := range s.sentence {
		if t.steps != nil {
			present.add(t.steps)
		}
	}
	s.candidates(&present, func(p *pattern) {
		if p.phrase && s.options.WithoutPhrases || s.prompt && p.kind.normalInPrompt() {
			return
		}
		framing, ok := s.match(p, s.sentence)
		if !ok {
			return
		}
		c := here
		c.kind, c.weight, c.framing = p.kind, p.weight, framing
		s.cues = append(s.cues, c)
		if weight := s.hiddenWeight(c); weight > 0 {
			c.kind, c.weight = hidden, weight
			s.cues = append(s.cues, c)
		}
	})
	if s.definition && s.hidesProse(here) {
		s.cues = append(s.cues, cue{kind: hidden, weight: threshold, start: here.start, end: here.end})
	}
	if len(s.cues) > 0 {
		s.passages.add(s.cues)
	}
}
