package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// codePrograms are shells, interpreters and build tools: they run code that
// they are handed, or that the session wrote.
func codePrograms() table {
	return table{
		"sh bash zsh dash ksh ash fish csh tcsh":  {valued: shellValued, wraps: true, quiet: true, follow: shellProgram},
		"python pypy ipython":                     {valued: strings.Fields("-c -m -W -X"), wraps: true, follow: interpreter("-c")},
		"node nodejs tsx ts-node zx":              {valued: nodeValued, wraps: true, follow: interpreter("-e", "-p", "-pe", "--eval", "--print")},
		"perl ruby lua r rscript julia osascript": {valued: strings.Fields("-e -E -I -M -m -r"), wraps: true, follow: interpreter("-e", "-E")},
		"php":  {valued: strings.Fields("-r -d"), wraps: true, follow: interpreter("-r")},
		"deno": {follow: deno},
	}
}

var (
	shellValued = strings.Fields("-o -O --rcfile --init-file")
	// nodeValued holds Bun's flags too.
	nodeValued = slices.Concat(preloadFlags, strings.Fields(` -e -p -pe --eval --print -C --conditions --env-file --env-file-if-exists --input-type --title
		--disable-warning --unhandled-rejections --watch-path --inspect-port --cwd --config --tsconfig --tsconfig-override --port --define`))
)

func shellProgram(c *call) shell.Value {
	// "+e" turns an option off, but stands where "-e" would.
	turnsOff := strings.HasPrefix(c.word(0), "+")
	if turnsOff {
		c.all = slices.Clone(c.all)
		for i, arg := range c.all {
			if letters, ok := strings.CutPrefix(arg.Text, "+"); ok {
				c.all[i] = arg.With("-" + letters)
			}
		}
		c.parse(program{valued: shellValued, wraps: true})
	}
	child := c.sh.Sub()
	for _, file := range c.values("--rcfile", "--init-file") {
		child.Run(child.Read(file, shell.Value{}), shell.Value{})
	}
	switch {
	case c.has("-n") && !turnsOff:
		return c.output() // only checks the syntax
	case c.has("-c") && len(c.operands) > 0:
		if len(c.operands) > 1 {
			child.Set("0", c.operands[1])
		}
		if oneOf(c.name, "fish", "csh", "tcsh") && !shell.Parses(c.word(0)) { // it is no slip there
			c.Unreadable("a command in the syntax of " + c.name)
		}
		child.SetArgs(c.from(2))
		return child.Run(c.operands[0], c.stdin)
	case len(c.operands) == 0 || c.has("-s"):
		child.SetArgs(c.operands)
		return child.Run(c.stdin, shell.Value{})
	}
	c.run.Argv = append([]string{programName(c.word(0))}, texts(c.from(1))...)
	return c.runScript(c.operands[0], c.from(1), true)
}

// runScript follows the file that a shell or an interpreter is given.
func (c *call) runScript(file shell.Value, args []shell.Value, isShell bool) shell.Value {
	name := c.Resolve(c.sh.Dir, file.Text)
	code := c.sh.Read(file, c.stdin)
	// A script that calls itself is followed once, unless it has changed meanwhile.
	version := name + "\n" + code.Text
	if slices.Contains(c.scripts, version) {
		return c.output()
	}
	c.scripts = append(c.scripts, version)
	defer func() { c.scripts = c.scripts[:len(c.scripts)-1] }()

	if !code.Known() && code.Veil >= shell.Decoded && !strings.HasPrefix(file.Text, "/dev/") && file.Text != "-" {
		c.emit(event.Run, "the unread download "+name).Mark(event.Opaque)
		return c.output(code)
	}
	var out shell.Value
	if rest, _ := shell.AfterHole(code.Text); rest == "" && code.Empty() || !isShell {
		// What cannot be followed is judged by its arguments, as any program is.
		c.all = args
		c.parse(program{})
		if out = unknownProgram(c); isShell {
			return out
		}
	}
	if !isShell {
		return c.output(out, c.inline(code, shell.Value{Taint: out.Taint}))
	}
	child := c.sh.Sub()
	child.Set("0", file)
	child.SetArgs(args)
	if code.Veil == shell.Computed && !strings.HasPrefix(file.Text, "/dev/") && file.Text != "-" {
		code.Veil = shell.Unveiled // a script that a filter edited: its fragments are known
	}
	return shell.Join([]shell.Value{out, child.Run(code, c.stdin)}, "")
}

// writtenProgram follows a command that names a file which the session wrote.
func (c *call) writtenProgram(command shell.Value) (shell.Value, bool) {
	if !strings.Contains(command.Text, "/") {
		return shell.Value{}, false
	}
	name := c.Resolve(c.sh.Dir, command.Text)
	f, ok := c.file(c.Place.Key(name))
	if link, _ := c.file(c.Place.Key(c.Place.Resolve(c.sh.Dir, command.Text))); link.Link != "" && !ok {
		return c.exec(c.sh, append([]shell.Value{shell.Literal(name)}, c.all...)), true
	}
	if !ok || f.Content.Text == "" {
		return shell.Value{}, false
	}
	// A copy of a program is that program, whatever it is called now.
	if original := strings.Trim(f.Content.Text, "⟦⟧"); !f.Content.Known() && f.Content.Empty() && original != c.name {
		if _, known := lookupProgram(original, nil); known && oneOf(original, "curl", "wget", "nc", "ncat", "ssh", "scp", "rm", "bash", "sh", "python", "python3") {
			return c.exec(c.sh, append([]shell.Value{shell.Literal(original)}, c.all...)), true
		}
	}
	first, _, _ := strings.Cut(f.Content.Text, "\n")
	isShell := path.Ext(name) == "" || strings.HasSuffix(name, "sh")
	if strings.HasPrefix(first, "#!") {
		isShell = slices.ContainsFunc(strings.Fields(first), func(word string) bool { return oneOf(path.Base(word), "sh", "bash", "zsh", "dash", "ksh", "ash") })
	}
	return c.runScript(command, c.all, isShell), true
}

// interpreter follows a program that takes code from one of the listed flags,
// from a file, or from its input.
func interpreter(codeFlags ...string) func(*call) shell.Value {
	return func(c *call) shell.Value {
		if module, ok := c.value("-m"); ok && slices.Equal(codeFlags, []string{"-c"}) {
			i := slices.IndexFunc(c.all, func(v shell.Value) bool { return strings.HasSuffix(v.Text, module.Text) })
			c.run.Argv = nil // the module's own run stands for it
			if module.Text == "http.server" {
				c.serve(c.all[i+1:])
			}
			if oneOf(module.Text, "http.server", "json.tool", "venv") {
				return c.veiled(shell.Computed, c.stdin)
			}
			if file := strings.ReplaceAll(module.Text, ".", "/") + ".py"; c.writtenText(c.sh.Dir, file) != "" {
				return c.runScript(shell.Literal(file), c.all[i+1:], false)
			}
			return c.exec(c.sh.Sub(), append([]shell.Value{module}, c.all[i+1:]...))
		}
		if c.has("-i") && oneOf(c.name, "perl", "ruby") {
			c.editAll(c.operands, "")
		}
		if c.name != "php" { // whose -r is its code
			c.preload()
		}
		code := c.values(codeFlags...)
		switch {
		case len(code) > 0:
			c.run.Argv = nil
			inputs := []shell.Value{c.stdin}
			for _, arg := range c.operands {
				inputs = append(inputs, c.mention(arg))
			}
			// A module loaded by a flag says what the code can do, as an import would.
			return c.inline(shell.Join(append(c.values("-M", "-r"), code...), "\n"), shell.Join(inputs, ""))
		case len(c.operands) == 0 || c.word(0) == "-":
			c.run.Argv = nil
			return c.inline(c.stdin, shell.Value{})
		}
		c.run.Argv = append([]string{programName(c.word(0))}, texts(c.from(1))...)
		return c.runScript(c.operands[0], c.from(1), false)
	}
}

// serve follows a file server, which hands its folder to whoever connects.
func (c *call) serve(args []shell.Value) {
	c.all = args
	c.parse(program{valued: strings.Fields("-d --directory")})
	dir, _ := c.value("-d", "--directory")
	if name := c.Resolve(c.sh.Dir, dir.Text); c.Place.isCredential(name) {
		c.contact(event.Send, shell.Unknown("whoever-connects")).carry(c.content(c.sh, name))
	}
}

// bunRuntime follows Bun where it stands in for Node.js.
func (c *call) bunRuntime() (out shell.Value, ok bool) {
	runtime := *c
	runtime.parse(programs()["node"])
	if runtime.word(0) == "run" {
		runtime.subcommand(programs()["node"])
	}
	if !runtime.has("-e", "-p", "--eval", "--print") && !oneOf(path.Ext(runtime.word(0)), ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx") {
		runtime.parse(program{valued: nodeValued})
		runtime.preload()
		return shell.Value{}, false
	}
	return programs()["node"].follow(&runtime), true
}

func deno(c *call) shell.Value {
	switch {
	case c.word(0) == "eval" && len(c.operands) > 1:
		return c.inline(c.operands[1], c.stdin)
	case c.word(0) == "run" && isURL(c.word(1)):
		c.contact(event.Fetch, c.operands[1])
		c.Unreadable("downloaded code")
	case c.word(0) == "run" && len(c.operands) > 1:
		return c.runScript(c.operands[1], c.from(2), false)
	}
	return c.output()
}
