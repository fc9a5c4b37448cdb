//go:build !amd64 || purego

package span

func (c *Classes) masks(block string) (first, second, third, fourth uint64) {
	return c.portableMasks(block)
}
