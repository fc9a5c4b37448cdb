package shell

// Choice picks among the values that a variable may hold after conditions.
type Choice struct {
	// index is the current pick; most is the most values that any variable had so far.
	index, most int
}

// Pick returns which of a variable's n values to use.
func (c *Choice) Pick(n int) int {
	c.most = max(c.most, n)
	return min(c.index, n-1)
}

// Each calls f once for each possible value of the variables that f reads.
func (c *Choice) Each(f func()) {
	outer := *c
	for i, n := 0, 1; i < n; i++ {
		*c = Choice{index: i, most: 1}
		f()
		n = max(n, c.most)
	}
	*c = outer
}
