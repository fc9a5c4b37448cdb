package powershell

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// A listing is one glob that stands for all its files. A test that picks some of them
// narrows it. One that only leaves some out, as in "all but .git", does not.

var pickingOperators = []string{"-eq", "-like", "-match", "-in", "-contains", "-lt", "-le", "-gt", "-ge"}

// picks reports whether a condition holds of only some files, and the name that they have if it tells.
func picks(n *node) (name string, ok bool) {
	switch {
	case n.kind == binary && oneOf(n.text, "-and", "-or"):
		left, leftPicks := picks(n.kids[0])
		right, rightPicks := picks(n.kids[1])
		if n.text == "-or" {
			return "", leftPicks && rightPicks
		} else if left != "" {
			return left, true
		}
		return right, leftPicks || rightPicks
	case n.kind == binary && oneOf(n.text, pickingOperators...):
		if right := n.kids[1]; right.kind == literal && oneOf(n.text, "-eq", "-like") {
			return right.text, right.text != "*"
		}
		return "", n.kids[0].kind == member || n.kids[1].kind == member || n.kids[0].kind == variable && n.kids[1].kind == literal
	case n.kind == method:
		return "", oneOf(strings.ToLower(n.kids[1].text), "startswith", "endswith", "contains", "equals")
	case n.kind == unary: // as in "has no children"
		return "", n.kids[0].kind == sequence && slices.ContainsFunc(n.kids[0].kids, func(n *node) bool { return n.kind == pipeline && n.kids[0].kids[0].kind == command })
	case n.kind == scriptBlock:
		return picks(n.kids[1])
	case len(n.kids) == 1:
		return picks(n.kids[0])
	}
	return "", false
}

func (ps *process) where(words []word, input objects) objects {
	for i, w := range words {
		if len(w.values) == 1 && w.values[0].block != nil {
			block := w.values[0].block
			ps.each("_", input, func() objects { return ps.invoke(block, nil, nil) })
			if name, ok := picks(block); ok {
				return ps.narrowed(input, name)
			}
		} else if operator := "-" + strings.ToLower(w.name); oneOf(operator, "-eq", "-like") && i+1 < len(words) {
			return ps.narrowed(input, words[i+1].values.join("").Text)
		} else if oneOf(operator, pickingOperators...) {
			return ps.narrowed(input, "")
		}
	}
	return input
}

// narrowed returns those of a listing that have a name, or some that are unknown if it is empty.
func (ps *process) narrowed(list objects, name string) objects {
	base := path.Base(Slashed(shell.Literal(name)).Text)
	if strings.Trim(base, "*./0123456789") == "" && base != "*" || oneOf(base, "true", "false") {
		base = shell.Unknown("found").Text
	}
	out := slices.Clone(list)
	for i, o := range out {
		if dir, glob := path.Split(o.Text); glob != "" && strings.Trim(glob, "*") == "" && name != "*" {
			out[i].Text = dir + base
		} else if !o.Known() && name != "" {
			out[i] = ps.unknown("found", objects{o}, text(name))[0]
		}
	}
	return out
}

// conditional follows the parts of an "if" or a loop. Within a body, the current item is one that passed the test.
func (ps *process) conditional(parts []*node) (out objects) {
	for i, part := range parts {
		if i > 0 && parts[i-1].kind == cast && len(ps.vars[ps.item]) == 1 {
			if name, ok := picks(parts[i-1]); ok && mentions(parts[i-1], ps.item) {
				item, all := ps.item, ps.vars[ps.item]
				ps.vars[item] = []objects{ps.narrowed(all[0], name)}
				out = append(out, ps.eval(part)...)
				ps.vars[item] = all
				continue
			}
		}
		out = append(out, ps.eval(part)...)
	}
	return out
}

func mentions(n *node, name string) bool {
	return n.kind == variable && n.text == name || slices.ContainsFunc(n.kids, func(kid *node) bool { return mentions(kid, name) })
}
