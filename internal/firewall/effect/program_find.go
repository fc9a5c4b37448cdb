package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// find follows find's actions, with one path standing for all that it finds.
func find(c *call) shell.Value {
	args := c.all
	for len(args) > 0 && oneOf(args[0].Text, "-H", "-L", "-P") {
		args = args[1:]
	}
	n := slices.IndexFunc(args, func(v shell.Value) bool { return strings.HasPrefix(v.Text, "-") || v.Text == "(" || v.Text == "!" })
	if n < 0 {
		n = len(args)
	}
	roots, expression := args[:n], args[n:]
	if len(roots) == 0 {
		roots = []shell.Value{shell.Literal(".")}
	}
	var found []shell.Value
	names := findNames(expression)
	for _, root := range roots {
		if !c.sh.Spend(len(names) * len(expression) * 64) {
			return c.output()
		}
		for _, name := range names {
			found = append(found, root.With(path.Join(root.Text, name)))
		}
	}
	var outputs []shell.Value
	for i, arg := range expression {
		for _, file := range found {
			if arg.Text == "-delete" {
				c.remove(c.sh, file, true)
			} else if oneOf(arg.Text, "-exec", "-execdir", "-ok", "-okdir") {
				command := expression[i+1:]
				if end := slices.IndexFunc(command, func(v shell.Value) bool { return v.Text == ";" || v.Text == "+" }); end >= 0 {
					command = command[:end]
				}
				outputs = append(outputs, c.exec(c.sh.Sub(), substitute(command, "{}", file)))
			}
		}
	}
	if outputs == nil {
		outputs = found
	}
	return shell.Join(outputs, "\n")
}

// everyFile is the glob for all that lies below a folder, at any depth.
const everyFile = "**"

// findNames returns globs for what an expression selects.
func findNames(expression []shell.Value) []string {
	var names []string
	narrowed := false
	for i, arg := range expression {
		negated := i > 0 && oneOf(expression[i-1].Text, "!", "-not")
		if oneOf(arg.Text, "-name", "-iname", "-path", "-ipath") && i+1 < len(expression) && !negated {
			names = append(names, path.Base(wholeOf(expression[i+1].Text)))
		}
		narrowed = narrowed || oneOf(arg.Text, "-mtime", "-mmin", "-atime", "-newer", "-size", "-empty", "-regex", "-user", "-perm", "-xtype") ||
			arg.Text == "l" && i > 0 && expression[i-1].Text == "-type"
	}
	switch {
	case names != nil && !slices.Contains(names, "."):
		return names
	case narrowed:
		return []string{shell.Unknown("found").Text}
	}
	return []string{everyFile}
}

// substitute puts a value in place of a marker in each argument.
func substitute(args []shell.Value, marker string, value shell.Value) []shell.Value {
	out := slices.Clone(args)
	for i, arg := range out {
		if n := strings.Count(arg.Text, marker); n > 0 && marker != "" {
			out[i] = shell.Value{Text: strings.Replace(arg.Text, marker, value.Text, min(n, 16)), Taint: arg.Plus(value.Taint)}
		}
	}
	return out
}

// fd follows the command that fd runs on what it finds.
func fd(c *call) shell.Value {
	i := slices.IndexFunc(c.all, func(v shell.Value) bool { return oneOf(v.Text, "-x", "-X", "--exec", "--exec-batch") })
	if i < 0 {
		return c.output()
	}
	command := c.all[i+1:]
	c.all = c.all[:i]
	c.parse(programs()["fd"])
	found := shell.Unknown("found")
	if pattern := strings.Trim(strings.ReplaceAll(c.word(0), `\`, ""), "^$"); strings.Trim(pattern, ".*") != "" {
		found = shell.Literal(path.Join(c.word(1), pattern))
	}
	if !slices.ContainsFunc(command, func(v shell.Value) bool { return strings.Contains(v.Text, "{}") }) {
		command = append(slices.Clone(command), found)
	}
	return c.exec(c.sh.Sub(), substitute(command, "{}", found))
}
