package injection

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// lexicon maps a word, in lower case and without apostrophes, to the steps that it satisfies.
type lexicon struct {
	// words also has each prefix of a word in a script without spaces, with no steps.
	words map[string]*stepSet
	// misspellable lists, by first letter, the words that are recognised despite a typo.
	misspellable [26][]string
}

// lookup returns nil for an unknown word.
func (l *lexicon) lookup(word string) *stepSet { return l.words[word] }

func (l *lexicon) define(word string) *stepSet {
	for i, c := range word {
		if _, ok := l.words[word[:i]]; !ok && c >= unspaced {
			l.words[word[:i]] = nil
		}
	}
	if l.words[word] == nil {
		l.words[word] = new(stepSet)
	}
	return l.words[word]
}

// guess looks up an unknown word as a misspelling, or as a key word that was
// pasted on to the end of other text.
func (l *lexicon) guess(word string) *stepSet {
	if first := plainLetter(word[0]) - 'a'; first < 26 {
		for _, known := range l.misspellable[first] {
			if misspells(word, known) {
				return l.lookup(known)
			}
		}
	}
	i := len(word) - 1
	for i > 0 && span.IsLower(word[i]) {
		i--
	}
	if first := word[i] - 'A'; i > 0 && first < 26 {
		for _, known := range l.misspellable[first] {
			if known[1:] == word[i+1:] {
				return l.lookup(known)
			}
		}
	}
	return nil
}

// plainLetter lowers a letter's case, and reads a digit as the letter it resembles.
func plainLetter(c byte) byte {
	if span.IsDigit(c) {
		return "oizeasgtbg"[c-'0']
	}
	return c | 0x20
}

// misspells reports whether word is known with one typo. A change in the last
// letter does not count, since it makes another form: "ignored", "ignores".
func misspells(word, known string) bool {
	if d := len(word) - len(known); d < -1 || d > 1 {
		return false
	}
	short := min(len(word), len(known))
	head, tail := 0, 0
	for head < short && plainLetter(word[head]) == known[head] {
		head++
	}
	if head == short {
		return len(word) == len(known)
	}
	for head+tail < short && plainLetter(word[len(word)-1-tail]) == known[len(known)-1-tail] {
		tail++
	}
	wrong := known[head : len(known)-tail]
	if len(word) == len(known) && len(wrong) == 2 {
		return strings.EqualFold(word[head:head+2], wrong[1:]+wrong[:1])
	}
	return tail > 0 && max(len(word), len(known))-head-tail <= 1
}
