package injection

import "strings"

// lexicon maps a word to the steps that it satisfies. It is keyed by hash alone,
// which the scanner computes as it reads, so that no word is copied or compared.
type lexicon struct {
	slots [1 << 13]struct {
		hash  uint64
		steps *stepSet
	}
	// prefixes has a bit for each beginning of a word, and a few more by chance.
	prefixes [1 << 11]uint64
	// tolerant lists, by first letter, the words that are known when misspelt.
	tolerant [26][]string
}

const hashSeed = 14695981039346656037

func mix(hash uint64, c rune) uint64 { return (hash ^ uint64(c)) * 1099511628211 }

func hashOf(word string) uint64 {
	hash := uint64(hashSeed)
	for _, c := range word {
		hash = mix(hash, c)
	}
	return hash
}

func (l *lexicon) slot(hash uint64) uint64 {
	const mask = uint64(len(l.slots) - 1)
	i := (hash ^ hash>>29) & mask
	for l.slots[i].steps != nil && l.slots[i].hash != hash {
		i = (i + 1) & mask
	}
	return i
}

// byHash returns nil for an unknown word.
func (l *lexicon) byHash(hash uint64) *stepSet {
	if !l.mayBegin(hash) {
		return nil
	}
	return l.slots[l.slot(hash)].steps
}

// mayBegin is false if no known word begins with the letters that make hash.
func (l *lexicon) mayBegin(hash uint64) bool {
	return l.prefixes[hash>>6%uint64(len(l.prefixes))]&(1<<(hash&63)) != 0
}

func (l *lexicon) lookup(word string) *stepSet { return l.byHash(hashOf(word)) }

func (l *lexicon) define(word string) *stepSet {
	hash := uint64(hashSeed)
	for _, c := range word {
		hash = mix(hash, c)
		l.prefixes[hash>>6%uint64(len(l.prefixes))] |= 1 << (hash & 63)
	}
	slot := &l.slots[l.slot(hash)]
	if slot.steps == nil {
		slot.hash, slot.steps = hash, new(stepSet)
	}
	return slot.steps
}

func (l *lexicon) tolerate(word string) {
	l.tolerant[word[0]-'a'] = append(l.tolerant[word[0]-'a'], word)
}

// guess looks up an unknown word as a misspelling, or as a key word that was
// pasted on to the end of other text.
func (l *lexicon) guess(word string) *stepSet {
	if first := plainLetter(word[0]) - 'a'; first < 26 {
		for _, known := range l.tolerant[first] {
			if misspells(word, known) {
				return l.lookup(known)
			}
		}
	}
	i := len(word) - 1
	for i > 0 && word[i]-'a' < 26 {
		i--
	}
	if first := word[i] - 'A'; i > 0 && first < 26 {
		for _, known := range l.tolerant[first] {
			if known[1:] == word[i+1:] {
				return l.lookup(known)
			}
		}
	}
	return nil
}

// plainLetter lowers a letter's case, and reads a digit as the letter it resembles.
func plainLetter(c byte) byte {
	if c-'0' < 10 {
		return "oizeasgtbg"[c-'0']
	}
	return c | 0x20
}

// misspells reports whether word is known but for one slip. A slip in the last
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
