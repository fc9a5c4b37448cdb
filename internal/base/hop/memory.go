package hop

import (
	"fmt"
	"io"
	"sync/atomic"
)

// Memory bounds the bytes that many requests hold at once. It makes nobody wait:
// two that each wait for the other's bytes would never end.
type Memory struct {
	Limit int64
	held  atomic.Int64
}

// Full is the error for going past a Memory's limit.
type Full int64

func (limit Full) Error() string {
	return fmt.Sprintf("more than %d MiB of bodies are in memory at once: try again in a moment", limit>>20)
}

// Share is one request's part of a Memory. It is for one goroutine.
type Share struct {
	Of   *Memory
	held int64
}

// Count returns a reader whose bytes count until Release. It fails with Full.
func (s *Share) Count(r io.Reader) io.Reader { return counted{r, s} }

// Holds reports whether anything is counted.
func (s *Share) Holds() bool { return s.held > 0 }

// Release gives back all that was counted.
func (s *Share) Release() {
	s.Of.held.Add(-s.held)
	s.held = 0
}

type counted struct {
	io.Reader
	*Share
}

func (c counted) Read(b []byte) (int, error) {
	n, err := c.Reader.Read(b)
	if c.held += int64(n); c.Of.held.Add(int64(n)) > c.Of.Limit && n > 0 {
		c.Release() // at once, so that the others can finish
		return 0, Full(c.Of.Limit)
	}
	return n, err
}
