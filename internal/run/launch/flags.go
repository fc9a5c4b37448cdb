package launch

import (
	"fmt"
	"slices"
	"strings"
)

// options returns how many of the agent's arguments come before "--".
func (p *plan) options() int {
	if i := slices.Index(p.flags, "--"); i >= 0 {
		return i
	}
	return len(p.flags)
}

// given returns the first of the named flags that is given, if one is.
func (p *plan) given(names ...string) string {
	for _, arg := range p.flags[:p.options()] {
		if name, _, _ := strings.Cut(arg, "="); slices.Contains(names, name) {
			return name
		}
	}
	return ""
}

// refuse fails if one of the named flags is given.
func (p *plan) refuse(why string, names ...string) error {
	if name := p.given(names...); name != "" {
		return fmt.Errorf("%s %s %s: leave it out", p.Agent, name, why)
	}
	return nil
}

// take removes a flag that has one value, in all its spellings, and returns the values.
func (p *plan) take(names ...string) []string { return p.takeValues(false, names) }

// takeList is take for a flag whose values go on until the next flag.
func (p *plan) takeList(names ...string) []string { return p.takeValues(true, names) }

func (p *plan) takeValues(list bool, names []string) (values []string) {
	var kept []string
	end := p.options()
	for i := 0; i < end; i++ {
		arg := p.flags[i]
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case joined && slices.Contains(names, name):
			values = append(values, value)
		case slices.Contains(names, arg) && i+1 < end:
			for more := true; more; more = list && i+1 < end && !strings.HasPrefix(p.flags[i+1], "-") {
				i++
				values = append(values, p.flags[i])
			}
		case len(arg) > 2 && slices.Contains(names, arg[:2]): // -cVALUE
			values = append(values, arg[2:])
		default:
			kept = append(kept, arg)
		}
	}
	p.flags = append(kept, p.flags[end:]...)
	return values
}

// peek is take, but leaves the flags in place.
func (p *plan) peek(names ...string) []string {
	defer func(flags []string) { p.flags = flags }(p.flags)
	return p.take(names...)
}

// peekList is to takeList as peek is to take.
func (p *plan) peekList(names ...string) []string {
	defer func(flags []string) { p.flags = flags }(p.flags)
	return p.takeList(names...)
}

// typed returns the flags as the user gave them, to be read apart from the plan's own.
func (p *plan) typed() *plan {
	_, n := p.o.Agents.Recognise(p.o.Args)
	return &plan{flags: slices.Clone(p.o.Args[n:])}
}

// prepend adds flags before the user's, and so before any subcommand.
func (p *plan) prepend(flags ...string) { p.flags = slices.Concat(flags, p.flags) }
