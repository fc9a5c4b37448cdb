// Package memo finds the end of a short ASCII word without a loop, and remembers what
// a reader made of it. Text repeats its words, so most cost one comparison.
package memo

import (
	"encoding/binary"
	"math/bits"
)

// A Key is the exact bytes of a word, so no word can pass for another.
type Key struct{ head, tail uint64 }

const (
	keyBytes = 16
	ones     = 0x0101010101010101
	highs    = 0x80 * ones
)

// Word returns the run of letters, digits and underscores that starts text. Its size
// is 0 if the run is too long for a Key, lies too near the end, or may go on with an
// apostrophe or a letter beyond ASCII. The caller must then read it the slow way.
func Word(text string) (key Key, size int) {
	if len(text) <= keyBytes {
		return Key{}, 0
	}
	head, tail := binary.LittleEndian.Uint64([]byte(text[:8])), binary.LittleEndian.Uint64([]byte(text[8:16]))
	inHead, inTail := leading(head), leading(tail)
	inTail &= uint64(int64(inHead) >> 63) // only if the head is full
	size = (bits.OnesCount64(inHead) + bits.OnesCount64(inTail)) >> 3
	if next := text[size]; size == keyBytes || next == '\'' || next >= 0x80 {
		return Key{}, 0
	}
	return Key{head & inHead, tail & inTail}, size
}

// leading returns a mask of the word bytes with which eight bytes begin.
func leading(eight uint64) uint64 {
	low := eight &^ highs
	others := (eight | ^(between(low|0x20*ones, 'a', 'z') | between(low, '0', '9') | between(low, '_', '_'))) & highs
	return (others&-others)>>7 - 1
}

// between sets the high bit of each seven-bit byte that is from first to last.
func between(eight, first, last uint64) uint64 {
	return (eight + (0x80-first)*ones) &^ (eight + (0x7F-last)*ones)
}

const slotBits = 12

// Slots is the size of a table of remembered words.
const Slots = 1 << slotBits

// Slot returns the place of k in such a table. Words that share one take turns.
func (k Key) Slot() uint64 { return (k.head + k.tail*31) * 0x9E3779B97F4A7C15 >> (64 - slotBits) }
