// Package memo finds the end of a short ASCII word without a loop, and remembers what
// a reader made of it. Text repeats its words, so most cost one comparison.
package memo

import (
	"encoding/binary"
	"math/bits"
)

// A Key is the exact bytes of a word, so no word can pass for another.
type Key struct{ head, tail uint64 }

// KeyBytes is the size of the longest word that has a Key.
const KeyBytes = 16

const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

// Word returns the run of letters, digits and underscores that starts text. Its size
// is 0 if the run is too long for a Key, lies too near the end, or may go on with an
// apostrophe or a letter beyond ASCII. The caller must then read it the slow way.
func Word(text string) (key Key, size int) {
	if len(text) <= KeyBytes {
		return Key{}, 0
	}
	head := binary.LittleEndian.Uint64([]byte(text[:8]))
	if ends := wordEnds(head); ends != 0 {
		key.head, size = head&before(ends), bits.TrailingZeros64(ends)>>3
	} else {
		tail := binary.LittleEndian.Uint64([]byte(text[8:16]))
		ends = wordEnds(tail)
		key, size = Key{head, tail & before(ends)}, 8+bits.TrailingZeros64(ends)>>3
	}
	if next := text[size]; size == KeyBytes || next == '\'' || next >= 0x80 {
		return Key{}, 0
	}
	return key, size
}

// KeyOf returns the Key of the first size bytes of text, which must have KeyBytes.
func KeyOf(text string, size int) Key {
	head, tail := binary.LittleEndian.Uint64([]byte(text[:8])), binary.LittleEndian.Uint64([]byte(text[8:16]))
	return Key{head & (1<<uint(8*size) - 1), tail & (^uint64(0) >> uint(128-8*size))}
}

// wordEnds sets the high bit of each of eight bytes that is no part of a word. A sum
// carries into that bit where a byte is at least the character named.
func wordEnds(eight uint64) uint64 {
	low := eight &^ highs
	lower := low | 0x20*ones
	letters := (lower + (0x80-'a')*ones) &^ (lower + (0x7F-'z')*ones)
	digits := (low + (0x80-'0')*ones) &^ (low + (0x7F-'9')*ones)
	return (eight | ((low^'_'*ones)+0x7F*ones)&^(letters|digits)) & highs
}

// before masks the bytes ahead of the first that ends marks.
func before(ends uint64) uint64 { return (ends&-ends)>>7 - 1 }

const slotBits = 12

// Slots is the size of a table of remembered words.
const Slots = 1 << slotBits

// Slot returns the place of k in such a table. Words that share one take turns.
func (k Key) Slot() uint64 { return (k.head + k.tail*31) * 0x9E3779B97F4A7C15 >> (64 - slotBits) }
