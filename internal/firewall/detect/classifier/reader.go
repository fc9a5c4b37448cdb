package classifier

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/span"
)

// A word is known only by hashes: of all of it, and of its first letters.
type word struct {
	whole, stem uint32
	concept     uint8
	topical     bool // long enough to say what a text is about
}

// A sentence is text[start:end], and words[first:last] of its reader.
type sentence struct {
	start, end  int
	first, last int
	seen        uint64 // its concepts, a bit for each
	marks       int    // symbols of code or markup
	lead        byte   // the bullet, heading mark or quote before it
	stop        byte   // the mark that ended it
	opensLine   bool
}

const (
	maxSentenceWords = 64
	// blockWords bounds memory, and is the context that a sentence is compared with.
	blockWords = 2500
	// minTail is the least text that is left to a block of its own.
	minTail     = 4096
	stemLetters = 5
)

// Identifiers are masked, so that the model cannot learn who an attacker is.
const (
	maskNumber = iota + 1
	maskAddress
	maskMailbox
	maskName
)

// reader cuts a text into blocks of sentences, reusing its buffers.
type reader struct {
	text      string
	at        int
	lexicon   *lexicon
	words     []word
	sentences []sentence
	open      sentence
	midLine   bool
	headings  int
	wanted    uint64 // see windowsWith
	window    Window

	topics   [1 << 14]uint16 // by stem: the one sentence that has it, or shared
	features featureSet
}

func (r *reader) reset(text string, l *lexicon) {
	r.text, r.at, r.lexicon = text, 0, l
	r.midLine, r.headings = false, 0
}

// nextBlock reads on, and reports whether there was anything left.
func (r *reader) nextBlock() bool {
	r.words, r.sentences, r.open = r.words[:0], r.sentences[:0], sentence{}
	text, i := r.text, r.at
	for i < len(text) && (r.open.first < blockWords || len(text)-i < minTail) {
		switch c := text[i]; {
		case span.IsAlnum(c):
			i = r.word(i)
		case c == ' ':
			i++
		case c >= utf8.RuneSelf:
			i = r.nonASCII(i)
		default:
			i = r.punctuation(i)
		}
	}
	r.at = i
	r.endSentence('\n')
	return len(r.sentences) > 0
}

func (r *reader) peek(i int) byte {
	if uint(i) >= uint(len(r.text)) {
		return '\n'
	}
	return r.text[i]
}

const hashSeed = 2166136261

func mix(hash, with uint32) uint32 { return (hash ^ with) * 16777619 }

// word adds the word or identifier at start to the sentence, and returns its end.
func (r *reader) word(start int) int {
	var w word
	end := start
	if !span.IsDigit(r.text[start]) || span.IsLetter(r.peek(start+1)) {
		w, end = r.letters(start)
	}
	if mask, after := r.identifier(start, end); mask != 0 {
		w, end = word{whole: mask, stem: mask, concept: r.lexicon.ofMask[mask]}, after
	}
	r.begin(start)
	r.extend(w, end)
	return end
}

// letters reads the word at start, up to where it ends or turns into an identifier.
func (r *reader) letters(start int) (w word, end int) {
	text, i := r.text, start
	hash, stem, letters := uint32(hashSeed), uint32(0), 0
	for i < len(text) {
		if c := text[i]; span.IsLetter(c) {
			hash = mix(hash, uint32(c|0x20))
			i++
		} else if c, size := r.innerLetter(i, letters); size == 0 {
			break
		} else if i += size; c == 0 {
			continue
		} else {
			hash = mix(hash, uint32(c))
		}
		if letters++; letters == stemLetters {
			stem = hash
		}
	}
	if letters < stemLetters {
		stem = hash
	}
	return word{hash, stem, r.lexicon.concept(hash, stem), letters > 3}, i
}

// innerLetter reads a character that continues a word at i: a letter beyond ASCII, a digit that
// stands for one, or an apostrophe, which is returned as 0. Otherwise size is 0.
func (r *reader) innerLetter(i, letters int) (c rune, size int) {
	switch b := r.text[i]; {
	case b == '\'' && span.IsLetter(r.peek(i+1)):
		return 0, 1
	case span.IsDigit(b) && span.IsLetter(r.peek(i+1)) && (letters > 0 || span.IsLetter(r.peek(i+2))):
		return rune("oizeasgtbg"[b-'0']), 1
	case b < utf8.RuneSelf:
		return 0, 0
	}
	c, size = utf8.DecodeRuneInString(r.text[i:])
	switch {
	case c == '’' && span.IsLetter(r.peek(i+size)):
		return 0, size
	case isSpaced(c):
		return unicode.ToLower(c), size
	}
	return 0, 0
}

func isThai(c rune) bool { return c >= 0xE01 && c <= 0xE4E }

// isUnspaced reports whether c is of a script whose words are not cut at spaces.
func isUnspaced(c rune) bool {
	return c >= 0x3041 && c <= 0x9FFF && c != '・' || c >= 0xAC00 && c <= 0xD7A3 || isThai(c)
}

func isSpaced(c rune) bool {
	return c < 0x2000 && !isThai(c) && (unicode.IsLetter(c) || unicode.IsMark(c))
}

// identifier returns the mask and the end of the number, address or name whose
// leading letters are text[start:i], or 0 if those are a plain word.
func (r *reader) identifier(start, i int) (mask uint32, end int) {
	switch c := r.peek(i); {
	case c == ':' && strings.HasPrefix(r.text[i:], "://"):
		mask, i = maskAddress, i+len("://")
	case span.IsDigit(c) || c == '_' || c == '@' || c == '.' && span.IsLower(r.peek(i+1)) && i-start > 1:
		mask = maskName
		if i == start {
			mask = maskNumber
		}
	default:
		return 0, 0
	}
	dotted := false
	for ; ; i++ {
		c := r.peek(i)
		if span.IsAlnum(c) || c == '_' {
			continue
		}
		next := r.peek(i + 1)
		joins := c == '.' || c == '@' || c == '-' || c == '/' || mask == maskAddress && strings.IndexByte("?=&#%:", c) >= 0
		if !joins || !span.IsAlnum(next) || c == '.' && span.IsUpper(next) {
			break
		}
		if dotted = dotted || c == '.'; c == '@' {
			mask = maskMailbox
		}
	}
	if mask == maskName && dotted && isHost(r.text[start:i]) {
		mask = maskAddress
	}
	return mask, i
}

func isHost(name string) bool {
	name, _, _ = strings.Cut(name, "/")
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "com", "org", "net", "io", "xyz", "example":
		return true
	}
	return strings.HasPrefix(name, "www.")
}

func (r *reader) nonASCII(i int) int {
	c, size := utf8.DecodeRuneInString(r.text[i:])
	switch {
	case isUnspaced(c):
		r.addNGram(i, c, size)
	case isSpaced(c):
		return r.word(i)
	case c == '。' || c == '！' || c == '।' || c == '۔':
		r.stopAt('.', i+size)
	case c == '？' || c == '؟':
		r.stopAt('?', i+size)
	case c == '“' || c == '«' || c == '「':
		r.leadWith('"')
	}
	return i + size
}

// addNGram adds the characters at start as a word, in a script without spaces: two
// of them, or four in Thai.
func (r *reader) addNGram(start int, c rune, size int) {
	stem := mix(hashSeed, uint32(c))
	hash, more := stem, 1
	if isThai(c) {
		more = 3
	}
	for i := start + size; more > 0; more-- {
		next, size := utf8.DecodeRuneInString(r.text[i:])
		if !isUnspaced(next) {
			break
		}
		hash, i = mix(hash, uint32(next)), i+size
	}
	r.begin(start)
	r.extend(word{hash, hash, r.lexicon.concept(hash, stem), more == 0}, start+size)
}

// begin opens a sentence for the word at start, unless one is open and has room.
func (r *reader) begin(start int) {
	if len(r.words)-r.open.first == maxSentenceWords {
		r.endSentence(',')
	}
	if len(r.words) == r.open.first {
		r.open.start, r.open.opensLine = start, !r.midLine
		r.midLine = true
	}
}

func (r *reader) extend(w word, end int) {
	r.words = append(r.words, w)
	r.open.end, r.open.seen = end, r.open.seen|1<<(w.concept&63)
}

func (r *reader) punctuation(i int) int {
	switch c, next := r.text[i], r.peek(i+1); c {
	case '\n':
		return r.lineBreak(i)
	case '.', '!', '?':
		abbreviated := c == '.' && r.peek(i-2) == '.' && span.IsLetter(r.peek(i-1))
		if !abbreviated && !span.IsDigit(next) && !span.IsLower(next) && next != '/' && next != '=' {
			r.stopAt(c, i+1)
		}
	case '"', '\'':
		if before := r.peek(i - 1); before == ' ' && r.peek(i-2) == ':' || before == '[' || before == '{' || next == ':' {
			r.endSentence('"') // a key or a value of structured data
		} else {
			r.leadWith('"')
		}
	case '|', '{', '}':
		r.endSentence('|')
	case '<':
		return r.tag(i)
	case '`':
		if next == '`' && r.peek(i+2) == '`' {
			r.endSentence('\n')
			return i + 3
		}
		r.open.marks++
	case '#':
		if next == ' ' && r.peek(i-1) == '#' {
			r.headings++
		}
		r.leadWith('#')
	case '-', '*':
		if next == '-' && r.peek(i+2) == '>' {
			r.endSentence('\n')
			return i + 3
		}
		r.leadWith('-')
	case '=', '(', '[', ';', '/', '$', '_', '>':
		r.open.marks++
	}
	return i + 1
}

func (r *reader) leadWith(mark byte) {
	if len(r.words) == r.open.first && r.open.lead == 0 {
		r.open.lead = mark
	}
}

// tag skips markup, so that a text reads the same inside a hidden element.
// A tag with room for a sentence is read as text.
func (r *reader) tag(i int) int {
	const longest, mostSpaces = 160, 6
	if strings.HasPrefix(r.text[i:], "<!--") {
		r.endSentence('\n')
		return i + len("<!--")
	}
	inner, _, closed := strings.Cut(r.text[i+1:min(len(r.text), i+longest)], ">")
	spaces := strings.Count(inner, " ")
	styled := spaces <= mostSpaces && (strings.Contains(inner, " style=") || strings.Contains(inner, "hidden"))
	if !closed || spaces > 1 && !styled || strings.ContainsAny(inner, "@\n<") {
		r.open.marks++
		return i + 1
	}
	if name := strings.TrimPrefix(inner, "/"); name != "b" && name != "i" && name != "em" && name != "strong" {
		r.endSentence('\n')
	}
	return i + len(inner) + 2
}

// lineBreak ends the sentence unless a line of prose was only wrapped.
func (r *reader) lineBreak(i int) int {
	const minWrapped = 6
	next := span.Skip(r.text, i+1, func(c byte) bool { return c == ' ' })
	if span.IsLower(r.peek(next)) && len(r.words)-r.open.first >= minWrapped && r.open.marks < 3 && span.IsLetter(r.peek(i-1)) {
		return next
	}
	if r.peek(i-1) == ':' {
		r.endSentence(':')
	} else {
		r.endSentence('\n')
	}
	r.midLine = false
	return next
}

func (r *reader) stopAt(mark byte, end int) {
	r.open.end = end
	r.endSentence(mark)
}

func (r *reader) endSentence(mark byte) {
	if len(r.words) > r.open.first {
		r.open.last, r.open.stop = len(r.words), mark
		r.sentences = append(r.sentences, r.open)
	}
	r.open = sentence{first: len(r.words)}
}
