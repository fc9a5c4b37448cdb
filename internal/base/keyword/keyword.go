// Package keyword finds many ASCII keywords at once, whatever their case, so
// that a detector runs its costly checks only where they could succeed.
//
// It is a shift-or filter. The keywords are spread over eight groups, and a table gives,
// for each pair of bytes, the groups in which it can be the last pair of a keyword, the
// one before that, and so on. Combining four entries rules out nearly every position.
// An Aho-Corasick library took four times as long, and every text is searched.
package keyword

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

const (
	// caseless masks the case of two bytes. It also merges some punctuation, which costs only time.
	caseless = 0x5F5F
	// lastPairs is how many pairs at the end of a keyword are looked at, one to a byte of an entry.
	lastPairs = 4
	groups    = 8
)

// Set is a list of keywords, ready for searching. It is safe for concurrent use.
type Set struct {
	// barred has a bit for each group and place in which a pair does not occur. The last place is the highest byte.
	barred [caseless + 1]uint32
	// endings says where the keywords that end in a pair begin in words, counted from 1.
	endings [caseless + 1]uint16
	words   []word // by their last pair, and then longest first
}

type word struct {
	text  string // in lower case
	index int
}

func (w word) ending() uint16 { return pairAt(w.text, len(w.text)-2) }

func pairAt(text string, i int) uint16 {
	return binary.LittleEndian.Uint16([]byte(text[i:i+2])) & caseless
}

// Hit is one occurrence of the keyword at Index in the list given to NewSet.
type Hit struct{ Index, Start, End int }

// NewSet compiles distinct keywords. They are the program's own, so it panics if one
// is shorter than two bytes.
func NewSet(words []string) *Set {
	s := new(Set)
	var anywhere uint32 // places before the start of a short keyword
	for i, text := range words {
		if len(text) < 2 {
			panic(fmt.Sprintf("keyword: %q is too short", text))
		}
		text = strings.ToLower(text)
		s.words = append(s.words, word{text, i})
		group := len(text) - 2 // a short keyword would weaken the filter for a group of long ones
		if group >= lastPairs-1 {
			group = lastPairs - 1 + i%(groups-lastPairs+1)
		}
		for place := range lastPairs {
			bit := uint32(1) << (groups*place + group)
			if at := len(text) - 1 - lastPairs + place; at < 0 {
				anywhere |= bit
			} else {
				s.barred[pairAt(text, at)] |= bit
			}
		}
	}
	for pair, occurs := range s.barred {
		s.barred[pair] = ^(occurs | anywhere)
	}
	slices.SortFunc(s.words, func(a, b word) int { return cmp.Or(cmp.Compare(a.ending(), b.ending()), len(b.text)-len(a.text)) })
	for i, w := range slices.Backward(s.words) {
		s.endings[w.ending()] = uint16(i + 1)
	}
	return s
}

// In yields every occurrence in text, overlapping ones too, ordered by End.
func (s *Set) In(text string) iter.Seq[Hit] {
	return func(yield func(Hit) bool) {
		at, state := 0, uint64(0)
		for at+8 <= len(text) {
			at, state = s.skip(text, at, state)
			for open := ^uint32(state >> 24); open != 0; {
				place := bits.LeadingZeros32(open) / groups
				open &^= 0xFF000000 >> (groups * place)
				if !s.yieldEnding(text[:at-lastPairs+place+2], yield) {
					return
				}
			}
		}
		for end := at + 2; end <= len(text); end++ {
			if !s.yieldEnding(text[:end], yield) {
				return
			}
		}
	}
}

// skip reads four pairs at a time, until a keyword may end in one or the text runs out.
// Bytes 6 to 3 of the state then say which groups are barred from each of the four.
func (s *Set) skip(text string, at int, state uint64) (int, uint64) {
	for barred := &s.barred; at+8 <= len(text); {
		eight := binary.LittleEndian.Uint64([]byte(text[at : at+8]))
		state = state<<32 | uint64(barred[eight&caseless])<<24 | uint64(barred[eight>>8&caseless])<<16 |
			uint64(barred[eight>>16&caseless])<<8 | uint64(barred[eight>>24&caseless])
		if at += lastPairs; ^uint32(state>>24) != 0 {
			break
		}
	}
	return at, state
}

// yieldEnding yields the keywords that text ends in, and reports whether to go on.
func (s *Set) yieldEnding(text string, yield func(Hit) bool) bool {
	ending := pairAt(text, len(text)-2)
	for i := int(s.endings[ending]) - 1; uint(i) < uint(len(s.words)) && s.words[i].ending() == ending; i++ {
		if w := s.words[i]; endsIn(text, w.text) && !yield(Hit{w.index, len(text) - len(w.text), len(text)}) {
			return false
		}
	}
	return true
}

func endsIn(text, lower string) bool {
	if len(text) < len(lower) {
		return false
	}
	for i, c := range []byte(text[len(text)-len(lower):]) {
		if c != lower[i] && (c|0x20 != lower[i] || !span.IsUpper(c)) {
			return false
		}
	}
	return true
}
