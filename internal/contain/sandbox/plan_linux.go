package sandbox

import (
	"encoding/binary"
	"errors"

	"github.com/cordon/cordon/internal/contain/sandbox/network"
	"github.com/cordon/cordon/internal/contain/sandbox/seccomp"
	"github.com/cordon/cordon/internal/contain/sandbox/terminal"
)

// plan is all that init needs to know. The supervisor makes every decision.
type plan struct {
	tier      Tier
	abi       landlockABI
	network   network.Mode
	args, env []string // no args: build the sandbox and run nothing
	dir       string
	mounts    []mount
	grants    []grant
	filter    seccomp.Program
	terminal  terminal.Settings
	maxTasks  int // for RLIMIT_NPROC, or 0
}

func (p *plan) hasTerminal() bool { return p.terminal.Streams != [3]bool{} }

// code lists the fields once, for both directions. JSON would spoil arguments
// and paths that are not UTF-8, and gob is slow to start.
func (p *plan) code(c *codec) {
	number(c, &p.tier)
	number(c, &p.abi)
	number(c, &p.network)
	list(c, &p.args, c.text)
	list(c, &p.env, c.text)
	c.text(&p.dir)
	list(c, &p.mounts, func(m *mount) {
		number(c, &m.kind)
		c.text(&m.target)
		list(c, &m.from, c.text)
	})
	list(c, &p.grants, func(g *grant) {
		c.text(&g.path)
		number(c, &g.access)
	})
	length := len(p.filter)
	if number(c, &length); c.reading {
		p.filter = make(seccomp.Program, length)
	}
	c.fixed(p.filter)
	c.fixed(&p.terminal)
	number(c, &p.maxTasks)
}

// codec appends values to data, or fills them from it. Both ends are the same binary.
type codec struct {
	data    []byte
	reading bool
	err     error
}

func (c *codec) fixed(value any) {
	var err error
	if c.reading {
		var n int
		n, err = binary.Decode(c.data, binary.NativeEndian, value)
		c.data = c.data[n:]
	} else {
		c.data, err = binary.Append(c.data, binary.NativeEndian, value)
	}
	c.err = errors.Join(c.err, err)
}

func (c *codec) text(s *string) {
	length := len(*s)
	if number(c, &length); c.reading {
		*s, c.data = string(c.data[:length]), c.data[length:]
	} else {
		c.data = append(c.data, *s...)
	}
}

func number[T ~int | ~uint64](c *codec, n *T) {
	wide := uint64(*n)
	c.fixed(&wide)
	*n = T(wide)
}

func list[T any](c *codec, items *[]T, code func(*T)) {
	length := len(*items)
	if number(c, &length); c.reading {
		*items = make([]T, length)
	}
	for i := range *items {
		code(&(*items)[i])
	}
}
