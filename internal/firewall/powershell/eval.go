package powershell

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

func (ps *process) eval(n *node) objects {
	if ps.sh.Exhausted() {
		return nil
	}
	return ps.charge(ps.evalKind(n))
}

func (ps *process) evalAll(nodes []*node) (out objects) {
	for _, n := range nodes {
		out = append(out, ps.eval(n)...)
	}
	return out
}

func (ps *process) evalKind(n *node) (out objects) {
	switch n.kind {
	case sequence, array:
		if out = ps.evalAll(n.kids); n.text == "(" && n.kids[0].kind == assignment && n.kids[0].kids[0].kind == variable {
			return ps.eval(n.kids[0].kids[0])
		}
	case branch:
		ps.maybe(func() { out = ps.conditional(n.kids) })
	case loop:
		return ps.each(n.text, ps.eval(n.kids[0]), func() objects { return ps.eval(n.kids[1]) })
	case function:
		ps.eval(n.kids[0])
		ps.funcs[n.text] = definition{n.kids[0], ps.branches == 0}
	case pipeline:
		return ps.pipeline(n)
	case command:
		return ps.command(n, nil)
	case assignment:
		ps.assignment(n)
	case literal, verbatim:
		return one(ps.sh.Source(n.text))
	case number:
		return objects{{Value: shell.Literal(n.text), class: numberClass}}
	case template:
		parts := make([]shell.Value, len(n.kids))
		for i, part := range n.kids {
			parts[i] = ps.eval(part).join(" ")
		}
		return one(shell.Join(parts, ""))
	case variable:
		return ps.variable(n.text)
	case hashtable:
		var entries []word
		for pair := range slices.Chunk(n.kids, 2) {
			entries = append(entries, word{name: ps.eval(pair[0]).join("").Text, values: ps.eval(pair[1])})
		}
		return objects{table(entries)}
	case scriptBlock:
		return ps.block(n)
	case typeName:
		return objects{{Value: shell.Unknown(n.text), class: n.text}}
	case cast:
		return ps.cast(n.text, ps.eval(n.kids[0]))
	case member:
		return ps.member(ps.eval(n.kids[0]), ps.eval(n.kids[1]).join(""))
	case method:
		return ps.method(n)
	case index:
		return ps.index(ps.eval(n.kids[0]), ps.eval(n.kids[1]))
	case unary:
		return ps.unary(n.text, ps.eval(n.kids[0]))
	case binary:
		return ps.binary(n.text, ps.eval(n.kids[0]), ps.eval(n.kids[1]))
	}
	return out
}

// block returns a script block as a value, and notes that it is still to be followed.
func (ps *process) block(n *node) objects {
	if _, seen := ps.entered[n]; !seen {
		ps.entered[n], ps.blocks = false, append(ps.blocks, n)
	}
	return objects{{Value: ps.sh.Source(n.text), block: n}}
}

// each follows a body for each item, or for an unknown one if there is none.
func (ps *process) each(name string, items objects, body func() objects) (out objects) {
	if len(items) == 0 {
		items = ps.unknown(name)
	}
	outer, outerItem := ps.vars["_"], ps.item
	ps.item = name
	for _, item := range items {
		ps.vars[name] = []objects{{item}}
		ps.maybe(func() { out = append(out, ps.nested(body)...) })
	}
	ps.vars["_"], ps.item = outer, outerItem
	return out
}

func (ps *process) pipeline(n *node) (out objects) {
	follow := func() (flow objects) {
		for _, stage := range n.kids {
			flow = ps.stage(stage, flow)
		}
		return flow
	}
	if first := n.kids[0]; len(n.kids) == 1 && len(first.kids) == 1 && first.kids[0].kind != command {
		return ps.nested(follow) // a bare expression shares the choice of the statement around it
	}
	ps.choice.Each(func() { out = append(out, ps.nested(follow)...) })
	return out
}

func (ps *process) stage(n *node, input objects) (out objects) {
	if n.kids[0].kind == command {
		out = ps.charge(ps.command(n.kids[0], input))
	} else {
		out = ps.eval(n.kids[0])
	}
	for _, r := range n.kids[1:] {
		data := ps.sh.Hole("stderr", shell.Taint{Secrets: out.join("").Secrets})
		if strings.IndexByte(">1*", r.text[0]) >= 0 {
			data, out = out.lines(), nil
		}
		if file := ps.eval(r.kids[0]).join(" "); file.Text != "" && !strings.EqualFold(file.Text, "nul") {
			ps.sh.Write(Slashed(file), data, strings.HasSuffix(r.text, ">>"))
		}
	}
	return out
}

func (ps *process) variable(name string) objects {
	if name == "psitem" {
		name = "_"
	}
	if values := ps.vars[name]; len(values) > 0 {
		return values[ps.choice.Pick(len(values))]
	}
	switch name {
	case "null":
		return nil
	case "true", "false":
		return objects{{Value: shell.Literal(name), class: boolClass}}
	case "pwd", "psscriptroot":
		return text(ps.sh.Dir)
	case "profile":
		return text("~/Documents/PowerShell/Microsoft.PowerShell_profile.ps1")
	}
	if isFileVariable(name) {
		return stream(ps.sh.Read(Slashed(shell.Literal(name)), shell.Value{}))
	}
	name, isEnvironment := strings.CutPrefix(name, "env:")
	v := ps.sh.Getenv(strings.ToUpper(name))
	if !isEnvironment && name != "home" && v.Known() { // $temp is not $env:TEMP
		return ps.unknown(name)
	}
	return one(v)
}

// isFileVariable reports whether a name is a file's, as in ${C:\notes.txt}.
func isFileVariable(name string) bool { return len(name) > 2 && name[1] == ':' }

func (ps *process) assignment(n *node) {
	var values []objects
	ps.choice.Each(func() {
		value := ps.eval(n.kids[1])
		if n.text != "=" {
			value = ps.binary(strings.TrimSuffix(n.text, "="), ps.eval(n.kids[0]), value)
		}
		if n.kids[1].kind == branch && n.text == "=" && len(value) > 1 { // each arm's result is one possibility
			values = slices.AppendSeq(values, slices.Chunk(value, 1))
		} else {
			values = append(values, value)
		}
	})
	ps.assign(n.kids[0], values)
}

func (ps *process) assign(target *node, values []objects) {
	switch target.kind {
	case variable:
		ps.set(target.text, values...)
	case cast:
		ps.assign(target.kids[0], values)
	case array:
		for i, element := range target.kids {
			value := values[0]
			if len(value) == len(target.kids) {
				value = value[i : i+1]
			}
			ps.assign(element, []objects{value})
		}
	case member, index:
		owner := slices.Clone(ps.eval(target.kids[0]))
		entry := word{name: ps.eval(target.kids[1]).join("").Text, values: slices.Concat(values...)}
		if len(owner) != 1 {
			owner = append(owner, entry.values...)
		} else if o := &owner[0]; o.class == tableClass {
			*o = table(append(slices.Clip(o.entries), entry))
		} else {
			o.entries, o.Taint = append(slices.Clip(o.entries), entry), o.Plus(shell.Absorb(entry.values.values()...))
		}
		ps.assign(target.kids[0], []objects{owner})
	}
}

// set gives a variable its possible values. Under a condition, those that it had stay possible.
func (ps *process) set(name string, values ...objects) {
	if oneOf(name, "null", "true", "false", "home") { // these cannot be set, and the script goes on
		return
	}
	if isFileVariable(name) {
		ps.sh.Write(Slashed(shell.Literal(name)), values[0].lines(), false)
		return
	}
	environment, isEnvironment := strings.CutPrefix(name, "env:")
	if ps.branches > 0 {
		if isEnvironment && ps.vars[name] == nil {
			values = append(values, ps.variable(name))
		}
		values = append(values, ps.vars[name]...)
	}
	values = slices.CompactFunc(values, func(a, b objects) bool { return a.join("\n").Text == b.join("\n").Text && b.join("").Empty() })
	if len(values) > maxChoices {
		values = append(values[:maxChoices-1], ps.veiled(name, shell.Computed, values[maxChoices-1:]...))
	}
	if ps.vars[name] = values; isEnvironment {
		ps.sh.Set(strings.ToUpper(environment), values[0].join(" "))
	} else if alias, ok := strings.CutPrefix(name, "alias:"); ok {
		ps.aliases[alias] = values[0].join("").Text
	}
}

// invoke follows a script block. A block that calls itself is not followed again.
func (ps *process) invoke(block *node, args []word, input objects) objects {
	if ps.active[block] {
		return ps.unknown("recursion", input)
	}
	ps.entered[block], ps.active[block] = true, true
	defer delete(ps.active, block)

	declared := block.kids[0].kids
	var names []string
	for _, parameter := range declared {
		if parameter.kind == assignment {
			parameter = parameter.kids[0]
		}
		names = append(names, parameter.text)
	}
	outer := map[string][]objects{}
	for _, name := range append(names, "args", "input") {
		outer[name] = ps.vars[name]
		delete(ps.vars, name)
	}
	for _, parameter := range declared {
		if parameter.kind == assignment {
			ps.eval(parameter)
		}
	}
	ps.bindParameters(names, args)
	if ps.vars["input"] = []objects{input}; len(input) > 0 {
		ps.vars["_"] = []objects{input}
		if len(names) > 0 && ps.vars[names[0]] == nil {
			ps.vars[names[0]] = []objects{input}
		}
	}
	out := ps.nested(func() objects { return ps.eval(block.kids[1]) })
	for name, values := range outer {
		if values != nil {
			ps.vars[name] = values
		}
	}
	return out
}

// bindParameters sets a block's parameters, first by name and then by position, and $args to the rest.
func (ps *process) bindParameters(names []string, args []word) {
	var positional []objects
	free := slices.Clone(names)
	for i := 0; i < len(args); i++ {
		arg := args[i]
		at := slices.IndexFunc(free, func(name string) bool { return arg.name != "" && strings.HasPrefix(name, strings.ToLower(arg.name)) })
		if at < 0 {
			positional = append(positional, fromValues(arg.spelled()))
			continue
		}
		if arg.values == nil && i+1 < len(args) && args[i+1].name == "" {
			i++
			arg = args[i]
		}
		ps.vars[free[at]] = []objects{arg.values}
		free = slices.Delete(free, at, at+1)
	}
	n := min(len(free), len(positional))
	for i := range n {
		ps.vars[free[i]] = positional[i : i+1 : i+1]
	}
	ps.vars["args"] = []objects{slices.Concat(positional[n:]...)}
}
