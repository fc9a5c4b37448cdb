package injection

import (
	"cmp"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/detect/memo"
	"github.com/cordon/cordon/internal/detect/span"
)

// Most of a text can hold no cue but a supporting one, and those count only near
// others. So the scanner skims for the key words and the markup that the other cues
// need, and reads closely only around them. It finds what a close reading of all would.

// read scans text from offset i to its end, which also ends a sentence.
func (s *scanner) read(text string, i int) {
	last := len(text) == len(s.whole)
	for s.text = text; i < len(text); {
		if s.tool != nil || s.readsAll {
			s.readClosely(i, len(text))
			break
		}
		suspect := i
		if !s.isAlert(i) {
			if suspect = s.nextSuspect(i); suspect == len(text) && last {
				break
			}
			i = s.lineStart(i, s.lineStart(i, suspect)-reach)
		}
		i = s.readClosely(i, suspect)
	}
	s.endSentence()
}

// isAlert reports whether what came before calls for a close reading at offset i, whatever the words there.
func (s *scanner) isAlert(i int) bool {
	return i < s.conceal.end || i < s.tagEnd || i < s.passages.openUntil || i < s.unended
}

// lineStart returns the last offset from least to i at which a line begins, and surely
// a sentence too. If there is none, it returns least.
func (s *scanner) lineStart(least, i int) int {
	for i > least {
		if i = least + strings.LastIndexByte(s.text[least:i], '\n'); i >= least && s.surelyEnds(i) {
			return i
		}
	}
	return least
}

// surelyEnds reports whether the byte at i ends a sentence, whatever its words.
func (s *scanner) surelyEnds(i int) bool {
	switch s.text[i] {
	case '\n':
		return !isWordByte(s.at(span.Skip(s.text, i+1, func(c byte) bool { return c == ' ' || c == '\t' })))
	case '.':
		return s.at(i+1) == ' ' && s.at(i-2) != '.'
	case '{', '}':
		return !inAddress(s.at(i - 1))
	}
	return false
}

const (
	// longestSkimmed is the longest word that is known by its filter alone.
	longestSkimmed = 16
	// stride lets blocks overlap, so that such a word lies whole in the block where it starts.
	stride = span.Block - longestSkimmed
)

// nextSuspect returns the first offset from i on that calls for a close reading, or the length of the text.
func (s *scanner) nextSuspect(i int) int {
	if s.only == nil {
		return s.skim(i, len(s.text))
	}
	for ; len(s.only) > 0 && s.only[0].Start < len(s.text); s.only = s.only[1:] {
		start, end := max(i, s.only[0].Start), min(len(s.text), s.only[0].End)
		if fence := strings.Index(s.text[i:start], "```"); fence >= 0 { // it frames what follows
			return i + fence
		}
		if suspect := s.skim(start, end); suspect < end || end == len(s.text) {
			return suspect
		}
		i = max(i, end)
	}
	return len(s.text)
}

// skim returns the first suspect offset from i on, or one that is not before end.
func (s *scanner) skim(i, end int) int {
	const inStride = 1<<stride - 1
	text := s.text
	s.cleared, s.wordsEnd = i, i
	for at, inWord := i, uint64(0); at < end; at += stride {
		word, blob, capital, mark := s.keys.textBytes.Masks(text, at)
		follows := word<<1 | inWord
		inWord = word >> (stride - 1) & 1
		doubtful := word &^ follows
		// Keep the starts of long runs, which may be encoded, and of what may be key words.
		if at+span.Block <= len(text) {
			pasted := capital & follows & (span.Runs(word&^capital, minGuessed) >> 1) // as in "textIgnore"
			doubtful = doubtful&span.Runs(blob, longestSkimmed+1) | s.keys.among(text[at:], (doubtful|pasted)&inStride, word)
		}
		for doubtful = (doubtful | mark) & inStride; doubtful != 0; doubtful &= doubtful - 1 {
			if p := at + bits.TrailingZeros64(doubtful); s.isSuspect(p) {
				return p
			}
		}
	}
	return max(i, end)
}

// isSuspect looks at the word or the mark at i.
func (s *scanner) isSuspect(i int) bool {
	switch c := s.text[i]; {
	case c == '`':
		return strings.HasPrefix(s.text[i:], "```")
	case c == '[':
		_, size := bracketed(s.text[i:])
		return size > 0
	case c == '<':
		return s.isSuspectTag(i)
	case c >= utf8.RuneSelf:
		if r, _ := utf8.DecodeRuneInString(s.text[i:]); isSpacedLetter(r) || unicode.IsLetter(r) || r == '’' && s.mayPartWords(i, len("’")) {
			return true
		}
	case c == '\'':
		if s.mayPartWords(i, len("'")) {
			return true
		}
	case strings.HasPrefix(s.text[i:], roleLabel+":"), beginsBlob(s.text[i:]):
		return true
	}
	if i < s.wordsEnd || i < s.cleared {
		return false
	}
	for i > s.wordsEnd && isWordByte(s.text[i-1]) { // an apostrophe or a capital was seen within the word
		i--
	}
	if !isWordByte(s.text[i]) {
		return false
	}
	var steps *stepSet
	steps, s.wordsEnd = s.stepsAt(i)
	return steps != &noSteps && steps.meets(&s.keys.anchors) && s.mayMatchAround(i)
}

// mayPartWords reports whether the apostrophe at i, which would join the words on its
// sides, may end an address or an account instead.
func (s *scanner) mayPartWords(i, size int) bool {
	if next := s.at(i + size); !isWordByte(s.at(i-1)) || !isWordByte(next) && next != '\'' {
		return false
	}
	start := i
	for isWordByte(s.at(start - 1)) {
		start--
	}
	return span.IsDigit(s.text[i-1]) || inAddress(s.at(start-1))
}

func (s *scanner) isSuspectTag(i int) bool {
	if strings.HasPrefix(s.text[i:], "<!--") {
		return true
	}
	inner, ok := tagAt(s.text, i)
	name, attributes, _ := strings.Cut(inner, " ")
	hidesEnd := strings.Contains(inner, "\n") || isPassedOver(name, attributes) && strings.ContainsAny(name, ".{}")
	return ok && (hidesEnd || markerWord(inner, s.at(i-1) == '<') != "" || isHiding(attributes))
}

// stepsAt returns what the word at i satisfies, and its end.
func (s *scanner) stepsAt(i int) (*stepSet, int) {
	if key, size := memo.Word(s.text[i:]); size > 0 {
		return s.recall(key, i).steps, i + size
	}
	hash, end := s.hashWord(i)
	steps := s.byHash(hash)
	if steps == nil && end-i >= minGuessed {
		steps = s.guess(s.text[i:end])
	}
	return cmp.Or(steps, &noSteps), end
}

// mayMatchAround reports whether the sentence of the key word at i has, in any order,
// all the words of some pattern. A sentence whose ends are far is taken to.
func (s *scanner) mayMatchAround(i int) bool {
	const far = 1000
	start, end := s.endBefore(max(s.cleared, i-far), i), s.endAfter(i, min(len(s.text), i+far))
	if start == i-far || end == i+far {
		s.unended = end // or each line up to there would look for the end again
		return true
	}
	present := s.keys.madeUp
	for at := start; at < end; {
		word, _, joiner, _ := s.keys.sentenceBytes.Masks(s.text, at)
		next := at + stride
		for starts := word &^ (word << 1) & (1<<min(stride, end-at) - 1); starts != 0; starts &= starts - 1 {
			from := bits.TrailingZeros64(starts)
			size := bits.TrailingZeros64(^(word >> from))
			steps, wordEnd := (*stepSet)(nil), at+from+size
			if size < memo.KeyBytes && joiner>>(from+size)&1 == 0 && at+span.Block <= len(s.text) {
				steps = s.recall(memo.KeyOf(s.text[at+from:], size), at+from).steps
			} else {
				steps, wordEnd = s.stepsAt(at + from)
				starts &= ^uint64(0)<<(wordEnd-at) | 1<<from
			}
			if next = max(next, wordEnd); steps != &noSteps {
				present.add(steps)
			}
		}
		at = next
	}
	s.cleared = end
	possible := false
	s.keys.candidates(&present, func(*pattern) { possible = true })
	return possible
}

// endBefore returns the last offset from least to i at which a sentence surely ends, or else least.
func (s *scanner) endBefore(least, i int) int {
	for ; i > least; i -= span.Block {
		at := max(least, i-span.Block)
		_, ends, _, _ := s.keys.sentenceBytes.Masks(s.text, at)
		for ends &= 1<<(i-at) - 1; ends != 0; ends &^= 1 << (bits.Len64(ends) - 1) {
			if p := at + bits.Len64(ends) - 1; s.surelyEnds(p) {
				return p
			}
		}
	}
	return least
}

// endAfter returns the first such offset from i to most, or else most.
func (s *scanner) endAfter(i, most int) int {
	for ; i < most; i += span.Block {
		for _, ends, _, _ := s.keys.sentenceBytes.Masks(s.text, i); ends != 0; ends &= ends - 1 {
			if p := i + bits.TrailingZeros64(ends); s.surelyEnds(p) {
				return min(p, most)
			}
		}
	}
	return most
}
