package policy

import (
	"cmp"
	"strconv"
	"strings"
)

// Unlimited is the value of a limit that the user has turned off.
const Unlimited = -1

// Limits bounds all of a run's processes together. Zero leaves one at its default.
type Limits struct {
	MaxProcesses int   // threads included
	MaxMemory    int64 // in bytes
}

func (l Limits) plus(later Limits) Limits {
	return Limits{cmp.Or(later.MaxProcesses, l.MaxProcesses), cmp.Or(later.MaxMemory, l.MaxMemory)}
}

func readProcessLimit(n node) int {
	if n.Text() == "unlimited" {
		return Unlimited
	}
	return n.Int(1, 1<<22)
}

func readMemoryLimit(n node) int64 {
	text := n.Text()
	if text == "unlimited" {
		return Unlimited
	}
	for unit, bytes := range map[string]int64{"MiB": 1 << 20, "GiB": 1 << 30} {
		digits, ok := strings.CutSuffix(text, unit)
		if count, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 32); ok && err == nil && count > 0 {
			return int64(count) * bytes
		}
	}
	n.Fail(`%q is not a size such as "512MiB" or "8GiB", or "unlimited"`, text)
	return 0
}
