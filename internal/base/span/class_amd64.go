//go:build !purego

package span

import "golang.org/x/sys/cpu"

func (c *Classes) masks(block string) (first, second, third, fourth uint64) {
	if cpu.X86.HasAVX2 {
		return vectorMasks(&c.rows, block)
	}
	return c.portableMasks(block)
}

// vectorMasks reads Block bytes, whatever the length of block.
//
//go:noescape
func vectorMasks(rows *[mostClasses][2][16]byte, block string) (first, second, third, fourth uint64)
