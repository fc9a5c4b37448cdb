package powershell

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// word is a parameter's name, a value, or both, as in -Recurse:$false or a hashtable's entry.
type word struct {
	name   string
	values objects
}

func positional(values []objects) (words []word) {
	for _, v := range values {
		words = append(words, word{values: v})
	}
	return words
}

// spelled returns the word as a program receives it.
func (w word) spelled() []shell.Value {
	switch v := w.values.join(","); {
	case w.name == "":
		return w.values.values()
	case w.values == nil:
		return []shell.Value{shell.Literal("-" + w.name)}
	default:
		return []shell.Value{v.With("-" + w.name + ":" + v.Text)}
	}
}

// Slashed spells a path with forward slashes, as every cmdlet accepts it. One that
// starts with a backslash is left, since that has a meaning of its own.
func Slashed(file shell.Value) shell.Value {
	if _, rest, ok := strings.Cut(strings.ToLower(file.Text), "filesystem::"); ok {
		file.Text = rest
	}
	if strings.HasPrefix(file.Text, `\`) {
		return file
	}
	return file.With(strings.ReplaceAll(file.Text, `\`, "/"))
}

func (ps *process) command(n *node, input objects) objects {
	target := ps.eval(n.kids[0])
	var words []word
	for _, arg := range n.kids[1:] {
		words = append(words, ps.words(arg, target.join("").Text)...)
	}
	switch {
	case len(target) == 0:
		return nil
	case target[0].block != nil:
		return ps.invoke(target[0].block, words, input)
	case n.text == "." && target[0].Known() && path.Ext(target[0].Text) == "" && strings.HasPrefix(target[0].Text, "."):
		return ps.script(target[0].Value, words, input)
	}
	name := Slashed(target[0].Value)
	if dir, base := path.Split(name.Text); dir != "" && strings.Contains(base, "*") { // one of a listing's files
		name.Text = dir + strings.ReplaceAll(base, "*", shell.Unknown("found").Text)
		return ps.dispatch(name, words, input)
	} else if rest, _ := shell.AfterHole(base); dir == "" && !name.Known() && rest != "" && path.Ext(rest) == "" { // pieced together
		name.Veil = max(name.Veil, shell.Computed)
		return ps.program(name, words, input)
	}
	return ps.dispatch(target[0].Value, words, input)
}

func (ps *process) words(n *node, command string) (words []word) {
	switch n.kind {
	case parameter:
		w := word{name: n.text}
		if n.kids != nil {
			w.values = append(objects{}, ps.eval(n.kids[0])...)
		}
		return []word{w}
	case verbatim:
		for field := range strings.FieldsSeq(n.text) {
			words = append(words, word{values: one(ps.sh.Source(strings.ReplaceAll(field, `"`, "")))})
		}
		return words
	case splat:
		for _, o := range ps.variable(n.text) {
			if name, isFlag := strings.CutPrefix(o.Text, "-"); o.class == tableClass {
				words = append(words, o.entries...)
			} else if isFlag && name != "" && o.Known() { // as $args passes them on
				words = append(words, word{name: name})
			} else {
				words = append(words, word{values: objects{o}})
			}
		}
		return words
	}
	values := ps.eval(n)
	if name := strings.ToLower(command); n.kind == array && !strings.Contains(n.raw, " ") && !IsCmdletName(cmdletOf(name)) && ps.funcs[name].block == nil {
		values = one(values.join(",")) // a program gets a,b as one word
	}
	return []word{{values: values}}
}

// dispatch follows a command by its name, in the order in which PowerShell looks it up.
func (ps *process) dispatch(command shell.Value, words []word, input objects) (out objects) {
	name := strings.ToLower(command.Text)
	if target, ok := ps.aliases[name]; ok {
		delete(ps.aliases, name)
		out = ps.nested(func() objects { return ps.dispatch(ps.sh.Source(target), words, input) })
		ps.aliases[name] = target // it may have been set under a condition, so the name's own meaning is followed too
	}
	if f, ok := ps.funcs[name]; ok && !ps.active[f.block] {
		// A built-in alias goes before a function.
		if out = ps.invoke(f.block, words, input); f.certain && cmdletOf(name) == name {
			return out
		}
	}
	if module, rest, ok := strings.Cut(name, `\`); ok && strings.HasPrefix(module, "microsoft.powershell.") {
		name = rest
	}
	if strings.HasSuffix(name, ".ps1") {
		return ps.script(command, words, input)
	}
	c := Command{Name: cmdletOf(name), Spelled: command.Text, Input: input.values(), words: words}
	if result, ok := ps.builtin(c, input); ok {
		return append(out, result...)
	}
	var handled bool
	result := ps.nested(func() objects {
		values, ok := ps.sys.Cmdlet(ps.sh, c)
		handled = ok
		return fromValues(values)
	})
	if !handled {
		return append(out, ps.program(command, words, input)...)
	}
	// A cmdlet that is handed code runs it, for each of its inputs or with arguments.
	for _, w := range words {
		for _, o := range w.values {
			if o.block != nil {
				args := []word{}
				for _, arg := range c.Bind("argumentlist|args=").objects["argumentlist"] {
					args = append(args, word{values: objects{arg}})
				}
				result = append(result, ps.each("_", input, func() objects { return ps.invoke(o.block, args, nil) })...)
			}
		}
	}
	return append(out, result...)
}

func (ps *process) program(command shell.Value, words []word, input objects) objects {
	args := append([]shell.Value{Slashed(command)}, Command{words: words}.Args()...)
	return ps.nested(func() objects { return stream(ps.sys.Exec(ps.sh.Sub(), args, input.lines())) })
}

// script follows a script file, as far as the session knows what is in it.
func (ps *process) script(file shell.Value, words []word, input objects) objects {
	code := ps.sh.Read(Slashed(file), shell.Value{})
	if rest, _ := shell.AfterHole(code.Text); rest == "" && code.Empty() {
		return ps.program(file, words, input)
	}
	if slices.Contains(ps.scripts, code.Text) {
		return nil
	}
	ps.scripts = append(ps.scripts, code.Text)
	defer func() { ps.scripts = ps.scripts[:len(ps.scripts)-1] }()
	return ps.run(code, words, input)
}

// builtin follows the cmdlets that act on PowerShell's own state, or on objects as more than text.
func (ps *process) builtin(c Command, input objects) (objects, bool) {
	switch c.Name {
	case "foreach-object":
		return ps.forEach(c.words, input), true
	case "where-object":
		return ps.where(c.words, input), true
	case "invoke-expression":
		return ps.run(slices.Concat(c.Bind("command*").objects["command"], input).join("\n"), nil, nil), true
	case "write-output":
		return slices.Concat(input, c.Bind("inputobject+").objects["inputobject"]), true
	case "select-object", "sort-object", "get-unique", "out-string", "out-host", "out-default":
		if property := c.Bind("expandproperty=").Values("expandproperty"); property != nil {
			return ps.member(input, property[0]), true
		}
		return input, true
	case "set-location", "push-location", "pop-location":
		ps.changeDir(c.Name, c.Bind("path|literalpath|lp*").Values("path"))
	case "get-location":
		return text(ps.sh.Dir), true
	case "set-variable", "new-variable":
		b := c.Bind("name* value*")
		ps.set(strings.ToLower(b.Text("name")), slices.Concat(b.objects["value"], input))
	case "get-variable":
		return ps.variable(strings.ToLower(c.Bind("name* valueonly").Text("name"))), true
	case "set-alias", "new-alias":
		b := c.Bind("name* value*")
		ps.aliases[strings.ToLower(b.Text("name"))] = b.Text("value")
	case "get-command":
		found := slices.Clone(c.Bind("name*").objects["name"])
		for i := range found {
			found[i].class = commandClass
		}
		return found, true
	case "new-object":
		b := c.Bind("typename|comobject* argumentlist|args* property=")
		if properties := b.objects["property"]; properties != nil {
			return properties, true
		}
		var args []objects
		for _, arg := range b.objects["argumentlist"] {
			args = append(args, objects{arg})
		}
		return ps.call(objects{{class: className(b.Text("typename"))}}, "new", args), true
	default:
		return nil, false
	}
	return nil, true
}

func (ps *process) changeDir(cmdlet string, to []shell.Value) {
	last := len(ps.dirs) - 1
	switch {
	case cmdlet == "pop-location" && last >= 0:
		ps.sh.Dir, ps.dirs = ps.dirs[last], ps.dirs[:last]
	case cmdlet == "push-location":
		ps.dirs = append(ps.dirs, ps.sh.Dir)
	case cmdlet == "set-location" && to == nil:
		to = ps.variable("home").values()
	}
	if to != nil {
		ps.sh.Dir = ps.sys.Resolve(ps.sh.Dir, Slashed(to[0]).Text)
		ps.sh.Spend(len(ps.sh.Dir))
	}
}

func (ps *process) forEach(words []word, input objects) (out objects) {
	all := Command{words: words}.Bind("process|begin|end|parallel|membername+").objects["process"]
	if len(all) > 0 && all[0].block == nil { // a member's name, and a method's arguments
		name := strings.ToLower(all[0].Text)
		if oneOf(name, "delete", "kill") {
			return ps.call(input, name, []objects{all[1:]})
		}
		return ps.member(input, all[0].Value)
	}
	for _, o := range all {
		if o.block != nil {
			out = append(out, ps.each("_", input, func() objects { return ps.invoke(o.block, nil, nil) })...)
		}
	}
	return out
}
