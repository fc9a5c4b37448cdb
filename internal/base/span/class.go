package span

import "math/bits"

// Block is how many bytes a mask describes, the first in its lowest bit.
const Block = 64

// Classes sorts bytes into up to four classes, a block at a time. A loop over bytes
// spends most of its time on branches that the processor guessed wrong; arithmetic
// on masks has none.
type Classes struct {
	// rows has, for each class, half of the bytes and low nibble, a bit for each high nibble.
	rows [mostClasses][2][16]byte
	// lanes has, for each byte, a bit at the start of the lane of each class that it is in.
	lanes [256]uint64
}

const (
	mostClasses = 4
	lane        = 64 / mostClasses
)

// NewClasses tabulates the tests.
func NewClasses(tests ...func(byte) bool) *Classes {
	c := new(Classes)
	for class, in := range tests {
		for b := range c.lanes {
			if in(byte(b)) {
				c.rows[class][b>>7][b&15] |= 1 << (b >> 4 & 7)
				c.lanes[b] |= 1 << (class * lane)
			}
		}
	}
	return c
}

// Masks describes the block at text[at:] by a mask for each class. What lies past
// the end of text is in none.
func (c *Classes) Masks(text string, at int) (first, second, third, fourth uint64) {
	if short := at + Block - len(text); short <= 0 {
		return c.masks(text[at : at+Block])
	} else if len(text) >= Block {
		first, second, third, fourth = c.masks(text[len(text)-Block:])
		return first >> short, second >> short, third >> short, fourth >> short
	}
	return c.portableMasks(text[at:])
}

// portableMasks is masks for any processor, and for less than a block.
func (c *Classes) portableMasks(block string) (first, second, third, fourth uint64) {
	var p, q, r, s uint64
	if len(block) == Block {
		for i := lane - 1; i >= 0; i-- {
			p, q = 2*p+c.lanes[block[i]], 2*q+c.lanes[block[i+lane]]
			r, s = 2*r+c.lanes[block[i+2*lane]], 2*s+c.lanes[block[i+3*lane]]
		}
	} else {
		var parts [Block / lane]uint64
		for i := range len(block) {
			parts[i/lane] |= c.lanes[block[i]] << (i % lane)
		}
		p, q, r, s = parts[0], parts[1], parts[2], parts[3]
	}
	// Transpose the four by four lanes.
	const even, low = 0x0000FFFF0000FFFF, 0xFFFFFFFF
	p, q = p&even|q&even<<lane, p>>lane&even|q&^even
	r, s = r&even|s&even<<lane, r>>lane&even|s&^even
	return p&low | r<<32, q&low | s<<32, p>>32 | r&^low, q>>32 | s&^low
}

// Runs keeps the bits of mask at which n set bits in a row begin.
func Runs(mask uint64, n int) uint64 {
	have := 1
	for ; 2*have <= n; have *= 2 {
		mask &= mask >> (have & 63)
	}
	return mask & (mask >> ((n - have) & 63))
}

// NextRun returns the first offset from at on where n bytes of the first class
// stand in a row, or the length of text. n is at most Block.
func (c *Classes) NextRun(text string, at, n int) int {
	for at+n <= len(text) {
		mask, _, _, _ := c.Masks(text, at)
		if starts := Runs(mask, n); starts != 0 {
			return at + bits.TrailingZeros64(starts)
		}
		at += Block - bits.LeadingZeros64(^mask) // back to the run that the block cut
	}
	return len(text)
}
