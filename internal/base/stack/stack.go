// Package stack spares a short-lived process the growing of its stacks.
//
// To move a stack, the runtime looks up every function on it, in tables that lie all over
// a large binary and have yet to be paged in. An empty stack moves for nothing. This
// package imports none, so that it is initialised before those whose initialisers run deep.
package stack

func init() { Grow() }

// Grow makes room on this goroutine's stack for a hook's deepest call.
func Grow() { reserve(false) }

// reserve has a large frame, and touches none of it unless told to.
//
//go:noinline
func reserve(touch bool) {
	if touch {
		var room [48 << 10]byte
		keep(room[:])
	}
}

//go:noinline
func keep([]byte) {}
