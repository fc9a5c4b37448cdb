package batch

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

const maxChoices = 8

func (p *process) set(name string, value shell.Value) {
	name = strings.ToUpper(name)
	values := []shell.Value{value}
	// A line is expanded before it runs, so even a certain "set" may leave the old value in force.
	if old := p.vars[name]; old == nil && p.sh.Getenv(name).Known() {
		values = append(values, p.sh.Getenv(name))
	} else if p.branches > 0 {
		values = append(values, old...)
	}
	if len(values) > maxChoices {
		values = append(values[:maxChoices-1], p.sh.Hole(name, shell.Absorb(values...).Plus(shell.Taint{Veil: shell.Computed})))
	}
	p.vars[name] = slices.CompactFunc(values, func(a, b shell.Value) bool { return a.Text == b.Text })
	p.sh.Set(name, value)
}

func (p *process) variable(name string) shell.Value {
	if values := p.vars[name]; values != nil {
		return values[p.choice.Pick(len(values))]
	}
	if name == "CD" {
		return shell.Literal(p.sh.Dir + "/.") // so that /d is not taken for an option
	}
	return p.sh.Getenv(name)
}

// expand replaces %NAME%, !NAME!, and the variables of loops and scripts. Taints travel with their holes.
func (p *process) expand(text string) string {
	var b strings.Builder
	for {
		i := strings.IndexAny(text, "%!")
		if i < 0 {
			return b.String() + text
		}
		value, n := p.reference(text[i:])
		if !p.sh.Spend(len(value) + 64) {
			return ""
		}
		b.WriteString(text[:i] + value)
		text = text[i+n:]
	}
}

// reference returns the value of the reference with which text starts, and its length.
func (p *process) reference(text string) (value string, length int) {
	text = text[:min(len(text), 256)]
	name, _, closed := strings.Cut(text[1:], text[:1])
	variable, edit, _ := strings.Cut(name, ":")
	isName := closed && variable != "" && !strings.ContainsAny(variable, " \t\"/\\&=,~") && (variable[0] < '0' || variable[0] > '9')
	if text[0] == '%' && (!isName || len(variable) == 1) {
		if value, n := p.parameter(text); n > 0 {
			return value, n
		}
	}
	if !isName {
		return text[:1], 1
	}
	v := p.variable(strings.ToUpper(variable))
	if edit == "" || !v.Known() {
		return v.Text, len(name) + 2
	}
	return edited(v.Text, edit), len(name) + 2
}

// parameter reads %1, %%x, or either with modifiers, as in %~dp0.
func (p *process) parameter(text string) (value string, length int) {
	start := len(text) - len(strings.TrimLeft(text, "%"))
	end := start
	if strings.HasPrefix(text[start:], "~") {
		end = len(text) - len(strings.TrimLeft(text[start+1:], "fdpnxs"))
	}
	for ; end >= start; end-- {
		if end < len(text) && p.vars["%"+text[end:end+1]] != nil {
			value = p.variable("%" + text[end:end+1]).Text
			if modifiers := text[start:end]; strings.Contains(modifiers, "p") && !strings.Contains(modifiers, "n") {
				value = path.Dir(value) + "/"
			}
			return value, end + 1
		}
	}
	return "", 0
}

// edited applies the part after the colon: "old=new", or "~start,length".
func edited(value, edit string) string {
	bounds, isSlice := strings.CutPrefix(edit, "~")
	if !isSlice {
		if old, with, _ := strings.Cut(edit, "="); old != "" {
			return strings.ReplaceAll(value, old, with)
		}
		return value
	}
	position := func(digits string) int {
		n, _ := strconv.Atoi(digits)
		if n < 0 {
			n += len(value)
		}
		return min(max(n, 0), len(value))
	}
	start, length, bounded := strings.Cut(bounds, ",")
	if value = value[position(start):]; bounded {
		value = value[:position(length)]
	}
	return value
}
