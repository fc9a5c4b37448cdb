// Package batch follows a line or a script of Windows' cmd without running it, as package
// shell follows bash. Every branch is taken. Like cmd, it refuses no text.
package batch

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// process is the state of one cmd.
type process struct {
	sys shell.System
	sh  *shell.Shell
	// vars lists the values that each variable may hold, the latest first. Those of a loop and
	// the script's arguments start with "%".
	vars map[string][]shell.Value
	dirs []string // pushd's stack
	// branches counts the enclosing conditions.
	branches int
	choice   shell.Choice
}

// Run follows code in a new cmd, and returns its output. Args are the script's arguments.
func Run(sys shell.System, sh *shell.Shell, code, stdin shell.Value, args ...shell.Value) shell.Value {
	if !sh.Admit(code) {
		return sh.Hole("cmd", code.Taint)
	}
	p := &process{sys: sys, sh: sh, vars: map[string][]shell.Value{"%*": {Line(args)}, "%0": {shell.Literal(sh.Dir + "/script")}}}
	for i, arg := range args[:min(len(args), 9)] {
		p.vars["%"+string(rune('1'+i))] = []shell.Value{arg}
	}
	text := code.Text
	if !code.Known() && code.Veil == shell.Unveiled { // a file of which only some edits are known
		text = strings.Join(append([]string{text}, code.Texts...), "\n")
	}
	return p.list(strings.NewReplacer("\r", "", "^\r\n", "", "^\n", "").Replace(text), stdin)
}

// Line returns the command line that a program builds from arguments.
func Line(args []shell.Value) shell.Value {
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.Contains(arg.Text, " ") && !strings.Contains(arg.Text, `"`) {
			args[i].Text = `"` + arg.Text + `"`
		}
	}
	return shell.Join(args, " ")
}

// list follows commands that line breaks, &, && and | join.
func (p *process) list(text string, stdin shell.Value) shell.Value {
	var outputs []shell.Value
	input, conditional := stdin, 0
	for text != "" && !p.sh.Exhausted() {
		var command, operator string
		command, operator, text = cutCommand(text)
		p.branches += conditional
		out := p.eachChoice(command, input)
		p.branches -= conditional
		if input = stdin; operator == "|" {
			input = out
		} else {
			outputs = append(outputs, out)
		}
		if conditional = 0; operator == "||" || operator == "&&" {
			conditional = 1
		}
	}
	return shell.Join(outputs, "")
}

// eachChoice follows a command once for each possible value of its variables.
func (p *process) eachChoice(command string, stdin shell.Value) shell.Value {
	var outputs []shell.Value
	p.choice.Each(func() {
		outputs = append(outputs, p.sh.Nested(func() shell.Value { return p.command(command, stdin) }))
	})
	return shell.Join(outputs, "")
}

func (p *process) branch(text string, stdin shell.Value) shell.Value {
	p.branches++
	defer func() { p.branches-- }()
	return p.list(text, stdin)
}

func (p *process) command(text string, stdin shell.Value) shell.Value {
	if text = strings.TrimLeft(text, lead); text == "" || !p.sh.Spend(len(text)) {
		return shell.Value{}
	}
	first, rest := cutWord(text)
	switch keyword := strings.ToLower(first); {
	case text[0] == '(':
		inside, after := cutGroup(text)
		if word, rest := cutWord(after); strings.EqualFold(word, "else") {
			return shell.Join([]shell.Value{p.list(inside, stdin), p.list(rest, stdin)}, "")
		}
		return p.redirected(after, stdin, func(_ string, stdin shell.Value) shell.Value { return p.list(inside, stdin) })
	case isRemark(text):
		return shell.Value{}
	case keyword == "if":
		return p.branch(afterCondition(rest), stdin)
	case keyword == "for":
		return p.loop(rest, stdin)
	}
	expanded := p.expand(text)
	if _, operator, _ := cutCommand(expanded); expanded != text && (operator != "" || strings.HasPrefix(first, "%")) {
		return p.list(expanded, stdin) // a variable held part of the syntax
	}
	return p.redirected(expanded, stdin, p.simple)
}

// redirected calls follow with a command from which the redirects have been taken.
func (p *process) redirected(text string, stdin shell.Value, follow func(string, shell.Value) shell.Value) shell.Value {
	text, redirects := cutRedirects(text)
	redirects = slices.DeleteFunc(redirects, func(r redirect) bool { return r.file == "" || r.file[0] == '&' })
	for _, r := range redirects {
		if r.operator == "<" {
			stdin = p.sh.Read(p.path(r.file), stdin)
		}
	}
	out := follow(text, stdin)
	for _, r := range redirects {
		data := p.sh.Hole("stderr", shell.Taint{Secrets: out.Secrets})
		if r.operator == "<" {
			continue
		} else if r.operator[0] != '2' {
			data, out = out, shell.Value{}
		}
		p.sh.Write(p.path(r.file), data, strings.HasSuffix(r.operator, ">>"))
	}
	return out
}

func (p *process) path(name string) shell.Value {
	if strings.EqualFold(name, "nul") {
		name = "/dev/null"
	} else if !strings.HasPrefix(name, `\`) {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return p.sh.Source(name)
}

// loop follows "for [/d|/r [ROOT]|/l|/f [OPTIONS]] %x in (SET) do COMMAND".
func (p *process) loop(text string, stdin shell.Value) shell.Value {
	var name, root string
	var flags []string
	for word, rest := cutWord(text); word != "" && !(name != "" && strings.EqualFold(word, "in")); word, rest = cutWord(rest) {
		switch bare := strings.TrimLeft(word, "%"); {
		case word[0] == '/':
			flags = append(flags, strings.ToLower(word))
		case word[0] == '%' && len(bare) == 1:
			name = "%" + bare
			_, text = cutWord(rest)
		default:
			root = p.expand(unquote(word))
		}
	}
	set, body := cutGroup(strings.TrimLeft(text, " \t"))
	_, body = cutWord(body)
	if name == "" {
		return shell.Value{}
	}
	var items []shell.Value
	if set = strings.TrimSpace(set); slices.Contains(flags, "/f") && strings.IndexAny(set, "'`") == 0 {
		items = lines(p.list(strings.ReplaceAll(strings.Trim(set, "'`"), "^", ""), shell.Value{}))
	} else {
		for _, word := range words(p.expand(set), " \t\n,;") {
			switch item := p.path(word); {
			case slices.Contains(flags, "/f") && set[0] != '"':
				items = append(items, lines(p.sh.Read(item, shell.Value{}))...)
			case slices.Contains(flags, "/r") && root != "":
				items = append(items, p.path(root+"/"+word))
			default:
				items = append(items, item)
			}
		}
	}
	if items == nil {
		items = []shell.Value{shell.Unknown("item")}
	}
	var outputs []shell.Value
	for _, item := range items {
		p.vars[name] = []shell.Value{item}
		outputs = append(outputs, p.branch(body, stdin))
	}
	delete(p.vars, name)
	return shell.Join(outputs, "")
}

func lines(v shell.Value) (list []shell.Value) {
	for line := range strings.Lines(v.Text) {
		list = append(list, v.With(strings.TrimSpace(line)))
	}
	return list
}
