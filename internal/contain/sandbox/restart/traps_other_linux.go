//go:build !amd64

package restart

import "github.com/cordon/cordon/internal/contain/sandbox/notify"

// Protect returns traps as they are. On arm64 the kernel notes how an
// interrupted call ends before a tracer sees it, out of the tracer's reach.
func Protect(traps []notify.Trap) []notify.Trap { return traps }
