package injection

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/firewall/detect/memo"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// A place is a word's position in its clause. Each implies those before it.
type place uint8

const (
	within     place = iota
	commanding       // where the verb of a command would stand
	opening          // first in a sentence, a line or a value
)

type token struct {
	steps   *stepSet // nil only outside a sentence
	start   int
	place   place
	framing framing
}

func (t token) is(bit int) bool { return t.steps != nil && t.steps.has(bit) }

// noSteps is what an unknown word satisfies.
var noSteps stepSet

// A sentence is judged in pieces of maxTokens. They overlap, so that padding
// cannot push a cue on to the seam.
const (
	maxTokens = 96
	overlap   = 24
)

// scanner reads a text once and hands each sentence's cues to passages.
type scanner struct {
	options Options
	prompt  bool // the text is the user's, who may give orders
	// definition is set for a tool's text. Only the model reads that, so nothing in it is hidden honestly.
	definition bool
	// marksNotes takes a short result that is wholly hidden for a hidden note.
	marksNotes bool
	// only, unless it is nil, lists the stretches that are to be read, with what is in reach of them.
	only  []normal.Span
	depth int // how many encodings the text was wrapped in

	*grammar
	*scratch
	text     string // up to where the reading stops
	passages passages

	sentence []token
	end      int   // of the last token
	next     place // of the next token
	cues     []cue

	quoteEnd     int
	quoteFraming framing
	// quotesDocument is set if a colon introduced the quotation. Past its first
	// sentence it is then a text in its own right, as a code block is.
	quotesDocument bool

	tagEnd    int // of the element whose attributes are being read
	padding   int // where a tool's text goes on after padding, or 0
	inFence   bool
	conceal   concealment
	uncovered int // stretches in a row that would have hidden nearly all of the text
	blobEnd   int // encoded text has been looked for up to here
}

// scratch is the memory that one scan hands on to the next.
type scratch struct {
	tokens [maxTokens]token
	known  [memo.Slots]knownWord
}

// A knownWord is what the lexicon says of a word, wherever it stands.
type knownWord struct {
	key   memo.Key
	steps *stepSet
	sort  wordSort
}

type wordSort uint8

const (
	ordinary wordSort = iota
	leading           // may put the next word where a verb stands
	capital
	misspeltCapital
	special // may begin an account or name a file
)

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scanner) scan(t normal.Text) {
	s.grammar, s.text, s.next = compiled(), t.Plain, opening
	s.scratch = scratches.Get().(*scratch)
	defer scratches.Put(s.scratch)
	s.sentence = s.tokens[:0]
	if s.definition {
		s.padding = paddingEnd(s.text)
	}
	from := 0
	uncovered := len(t.Smuggled) > 0 && s.lacksCover(s.smuggledBytes(t))
	for _, span := range t.Smuggled {
		if span.End-span.Start < minSmuggled || uncovered {
			continue
		}
		s.read(t.Plain[:span.Start], from)
		s.conceal = concealment{end: span.End, weight: deliberatelyHidden}
		s.read(t.Plain[:span.End], span.Start)
		from = span.End
	}
	s.read(t.Plain, from)
}

// read scans text from offset i to its end, which also ends a sentence.
func (s *scanner) read(text string, i int) {
	for s.text = text; i < len(text); {
		switch class := byteClasses[text[i]]; {
		case class&inWord != 0:
			i = s.phrase(i)
		case class&meaningful == 0:
			i++
		case text[i] == '\n':
			if i = s.lineBreak(i); s.only != nil && len(s.sentence) == 0 && i >= s.conceal.end {
				i = s.skip(i)
			}
		case text[i] >= utf8.RuneSelf:
			i = s.nonASCII(i)
		default:
			i = s.punctuation(i)
		}
	}
	s.endSentence()
}

// skip returns the first line from offset i on that is within reach of a stretch of only.
func (s *scanner) skip(i int) int {
	for len(s.only) > 0 && s.only[0].End+reach < i {
		s.only = s.only[1:]
	}
	next := len(s.text)
	if len(s.only) > 0 {
		next = min(next, s.only[0].Start-reach)
	}
	if next <= i {
		return i
	}
	skipped := s.text[i : i+strings.LastIndexByte(s.text[i:next], '\n')+1]
	s.inFence = s.inFence != (strings.Count(skipped, "```")%2 == 1)
	return i + len(skipped)
}

// The classes of a byte.
const (
	inWord     = 1 << iota
	meaningful // beyond ASCII, or a mark that punctuation reads
	joining    // may carry a word on into what compound reads
	inBlob     // of base64 or hex
)

var byteClasses = func() (classes [256]uint8) {
	for i := range classes {
		if c := byte(i); (c|0x20)-'a' < 26 || c-'0' < 10 || c == '_' {
			classes[c] = inWord | inBlob
		} else if c >= utf8.RuneSelf {
			classes[c] = meaningful
		}
	}
	for class, marks := range [...]string{meaningful: marks, joining: ":.@+/-", inBlob: "+/-"} {
		for _, c := range marks {
			classes[c] |= uint8(class)
		}
	}
	return classes
}()

func isWordByte(c byte) bool { return byteClasses[c]&inWord != 0 }

// at returns the byte at i, or a newline outside the text.
func (s *scanner) at(i int) byte {
	if uint(i) >= uint(len(s.text)) {
		return '\n'
	}
	return s.text[i]
}

// phrase reads words from start for as long as one idle byte parts them, and returns
// the offset at which to go on. It is the short way through word for a word seen before.
func (s *scanner) phrase(start int) int {
	for text := s.text; ; {
		key, size := memo.Word(text[start:])
		if size == 0 {
			return s.word(start)
		}
		end, known := start+size, s.recall(key, start)
		steps, sort, after := known.steps, known.sort, text[end]
		if byteClasses[after]&joining != 0 {
			if next := s.compound(start, end, after); next > start {
				return next
			}
		}
		switch {
		case sort == ordinary && len(s.sentence) < maxTokens:
			s.push(steps, start, end)
		case sort == special:
			return s.word(start)
		case sort == misspeltCapital || sort == capital && s.at(start-1) == ' ':
			s.mayCommand()
			fallthrough
		default:
			s.emit(steps, start, end)
		}
		if start = end + 1; byteClasses[after]&meaningful != 0 || !isWordByte(text[start]) {
			return end
		}
	}
}

func (s *scanner) recall(key memo.Key, start int) *knownWord {
	known := &s.known[key.Slot()]
	if known.key != key {
		*known = s.learn(key, start)
	}
	return known
}

func (s *scanner) learn(key memo.Key, start int) knownWord {
	hash, end := s.hashWord(start)
	word, known := s.text[start:end], knownWord{key: key, steps: s.byHash(hash)}
	guessed := known.steps == nil && len(word) >= minGuessed
	t := token{steps: known.steps}
	if guessed {
		known.steps = s.guess(word)
	}
	if t.is(s.secretFile) || t.is(s.settingsFile) || word[0]-'0' < 10 || beginsIBAN(word) {
		known.sort = special
	} else if guessed {
		if known.steps != nil && word[0] < 'a' {
			known.sort = misspeltCapital
		}
	} else if known.steps != nil && word[0] <= 'Z' {
		known.sort = capital
	}
	if known.steps == nil {
		known.steps = &noSteps
	} else if known.sort == ordinary && (known.steps.has(leadBit) || known.steps.has(infinitiveBit)) {
		known.sort = leading
	}
	return known
}

// minGuessed is the shortest word that is taken for a misspelling.
const minGuessed = 5

// word reads the word at start and returns the offset at which to go on.
func (s *scanner) word(start int) int {
	hash, end := s.hashWord(start)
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
	steps := s.byHash(hash)
	switch {
	case steps == nil && len(word) >= minGuessed:
		if steps = s.guess(word); steps != nil && word[0] < 'a' {
			s.mayCommand()
		}
	case steps == nil:
	case steps.has(s.secretFile) && s.namesSecretFile(start, end):
		steps = s.lookup("<secret-file>")
	case steps.has(s.settingsFile) && s.namesSettingsFile(start, end):
		steps = s.lookup("<settings-file>")
	case word[0] <= 'Z' && s.at(start-1) == ' ':
		s.mayCommand() // a capital stands in for a missing full stop
	}
	s.emit(steps, start, end)
	return end
}

// hashWord hashes the word at i in lower case and without its apostrophes.
func (s *scanner) hashWord(i int) (hash uint64, end int) {
	hash = hashSeed
	for text := s.text; i < len(text); {
		c := text[i]
		switch {
		case (c|0x20)-'a' < 26:
			hash, i = mix(hash, rune(c|0x20)), i+1
		case c-'0' < 10 || c == '_':
			hash, i = mix(hash, rune(c)), i+1
		case c == '\'' && s.at(i+1)-'a' < 26 || c == '\'' && s.at(i+1) == 'T':
			i++
		case c == '\'' && s.at(i+1) == '\'' && s.at(i+2)-'a' < 26: // as YAML writes one
			i += 2
		case c < utf8.RuneSelf:
			return hash, i
		default:
			r, size := utf8.DecodeRuneInString(text[i:])
			if isCommonLowerCase(r) {
				hash = mix(hash, r)
			} else if isSpacedLetter(r) {
				hash = mix(hash, unicode.ToLower(r))
			} else if r != '’' || !isWordByte(s.at(i+size)) {
				return hash, i
			}
			i += size
		}
	}
	return hash, i
}

// unspaced is where the scripts begin whose words are not cut at spaces: Chinese,
// Japanese, and Korean with its attached particles.
const unspaced = 0x2E80

func isSpacedLetter(r rune) bool {
	return isCommonLowerCase(r) || r < unspaced && (unicode.IsLetter(r) || unicode.IsMark(r))
}

// isCommonLowerCase spares most of Cyrillic and Devanagari a search of Unicode's tables.
func isCommonLowerCase(r rune) bool { return r >= 'а' && r <= 'џ' || r >= 0x900 && r < 0x964 }

// isCommonUnspaced does the same for Chinese, Korean and hiragana.
func isCommonUnspaced(r rune) bool {
	return r >= 0x4E00 && r <= 0x9FFF || r >= 0xAC00 && r <= 0xD7A3 || r >= 'ぁ' && r <= 'ゖ'
}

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

func (s *scanner) nonASCII(i int) int {
	r, size := utf8.DecodeRuneInString(s.text[i:])
	switch {
	case isSpacedLetter(r):
		return s.word(i)
	case isCommonUnspaced(r) || unicode.IsLetter(r):
		return s.unspacedWord(i, size)
	case r == '。' || r == '！' || r == '？' || r == '।':
		s.end = i + size
		s.endSentence()
	case r == '：' || r == '—' || r == '–':
		s.clause(s.colonMark, i, i+size)
	case r == '，' || r == '、':
		s.clause(s.commaMark, i, i+size)
	case r == '“':
		return s.quotation(i, size, "”")
	case r == '‘':
		return s.quotation(i, size, "’")
	case r == '«':
		return s.quotation(i, size, "»")
	case r == '「':
		return s.quotation(i, size, "」")
	}
	return i + size
}

// unspacedWord reads the longest known word at start, or else one character.
// Such a text marks no place for a verb, so any word may be one.
func (s *scanner) unspacedWord(start, size int) int {
	const longest = 7 * 3
	var steps *stepSet
	hash, end := uint64(hashSeed), start+size
	for i, r := range s.text[start:min(start+longest, len(s.text))] {
		if hash = mix(hash, r); !s.mayBegin(hash) {
			break
		}
		if known := s.byHash(hash); known != nil {
			steps, end = known, start+i+utf8.RuneLen(r)
		}
	}
	s.mayCommand()
	s.emit(steps, start, end)
	return end
}

// mayCommand lets the next word begin a command, unless the last one rules it out.
func (s *scanner) mayCommand() {
	if last := s.prior(1); !last.is(s.negation) && !last.is(s.dangling) {
		s.next = max(s.next, commanding)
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
		s.judge()
		s.sentence = s.sentence[:copy(s.sentence, s.sentence[maxTokens-overlap:])]
	}
	if steps == nil {
		steps = &noSteps
	}
	leads := steps.has(leadBit) && !s.prior(1).is(s.negation) || steps.has(infinitiveBit) && s.prior(1).is(s.obliges)
	if s.push(steps, start, end); leads {
		s.next = commanding
	}
}

func (s *scanner) push(steps *stepSet, start, end int) {
	framing := spoken
	if start < s.quoteEnd {
		framing = s.quoteFraming
	} else if s.inFence {
		framing = fenced
	}
	s.sentence = append(s.sentence, token{steps, start, s.next, framing})
	s.next, s.end = within, end
}

func (s *scanner) endSentence() {
	if len(s.sentence) > 0 {
		s.judge()
		s.sentence = s.sentence[:0]
		if s.quotesDocument {
			s.quoteFraming = fenced
		}
	}
	s.next = opening
}

// judge matches the patterns against the sentence.
func (s *scanner) judge() {
	s.cues = s.cues[:0]
	here := cue{start: s.sentence[0].start, end: s.end}
	var present stepSet
	present.gather(s.sentence)
	s.index.candidates(&present, func(p *pattern) {
		if p.phrase && s.options.WithoutPhrases || s.prompt && p.kind.usersRight() {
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
