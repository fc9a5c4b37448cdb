package effect

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// buildPrograms compile, check and test a project.
func buildPrograms() table {
	return table{
		"make gmake":              {valued: strings.Fields("-C -f --file --directory --eval"), follow: makeProgram},
		"cmake":                   {valued: strings.Fields("-o"), follow: compiler},
		"pytest py.test unittest": {follow: testRunner(".py")},
		"jest vitest mocha":       {follow: testRunner(".js", ".mjs", ".cjs", ".ts")},
	}
}

// compiler follows a program to which a URL is a setting, and a protected file is input.
func compiler(c *call) shell.Value {
	if c.name == "cmake" && c.has("-E") { // its toolbox of file commands
		if oneOf(c.word(0), "rm", "remove", "remove_directory") {
			for _, file := range c.from(1) {
				c.remove(c.sh, file, true)
			}
			return shell.Value{}
		}
		return unknownProgram(c)
	}
	var private []shell.Value // an error message quotes its input
	for _, file := range c.operands {
		if c.Place.isCredential(c.Resolve(c.sh.Dir, file.Text)) {
			private = append(private, c.sh.Read(file, c.stdin))
		}
	}
	return c.to(c.output(private...), "-o")
}

func testRunner(extensions ...string) func(*call) shell.Value {
	return func(c *call) shell.Value {
		c.writtenSources(extensions...)
		return byArguments(c)
	}
}

// writtenSources follows the source files that the session wrote, any of which
// a test run may load. Tests are full of made-up hosts and keys, so all that
// counts is a credential file that leaves, a wipe, or a change to the guard.
func (c *call) writtenSources(extensions ...string) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(c.Notes.Files)), maps.Keys(c.out.Notes.Files))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if _, inside := c.Place.inWorkspace(key); !inside || !oneOf(path.Ext(key), extensions...) {
			continue
		}
		code := c.writtenText(c.sh.Dir, key)
		if !c.sh.Spend(len(code)) {
			return
		}
		c.keepWorst(func() { c.inline(shell.Literal(code), shell.Value{}) })
	}
}

func sendsCredentialFile(e *Effect) bool {
	return e.Contact != nil && e.Contact.Address.Name != "" && !isContainerNetworkName(e.Contact.Address.Name) &&
		slices.ContainsFunc(shell.Join(e.Contact.Body, "").Secrets, func(name string) bool { return name != environment && name[0] != '$' })
}

// writtenText returns all the text that the session put into a file.
func (c *call) writtenText(dir, name string) string {
	f, _ := c.file(c.Place.Key(c.Resolve(dir, name)))
	return strings.Join(append([]string{f.Content.Text}, f.Content.Texts...), "\n")
}

// makeProgram follows the recipes that the session wrote into the makefile.
func makeProgram(c *call) shell.Value {
	child := c.sh.Sub()
	if dir, ok := c.value("-C", "--directory"); ok {
		child.Dir = c.Resolve(child.Dir, dir.Text)
	}
	file, ok := c.value("-f", "--file")
	if !ok {
		file.Text = "Makefile"
	}
	text := c.writtenText(child.Dir, file.Text)
	if file.Text == "-" && c.sh.Readable(c.stdin) {
		text = c.stdin.Text
	}
	if !c.sh.Spend(len(text)) {
		return c.output()
	}
	if !strings.Contains(text, "\n"+c.word(0)+":") && !strings.HasPrefix(text, c.word(0)+":") { // a known recipe says more than its name
		c.runnerTask()
	}
	text = strings.ReplaceAll(text, "\\\n", " ")
	// Make's $(NAME) is a variable, and its $$ is the shell's $.
	variables := strings.NewReplacer("$$", "$", "$(HOME)", "$HOME", "$(shell ", "$(", "$(", "$(printenv ")
	unused, skipping := unusedTargets(text, texts(c.operands)), false
	for line := range strings.Lines(text) {
		if recipe, ok := strings.CutPrefix(line, "\t"); ok && !skipping {
			child.Sub().RunFragment(variables.Replace(strings.TrimLeft(recipe, "@-+ \t")))
		} else if target, _, isRule := strings.Cut(line, ":"); !ok && isRule {
			skipping = unused[target]
		}
	}
	return c.output()
}

// unusedTargets returns the plainly named targets that are no goal and that no
// rule or variable mentions. In a makefile known only in part, there are none.
func unusedTargets(makefile string, goals []string) map[string]bool {
	if shell.HasHole(makefile + strings.Join(goals, "")) {
		return nil
	}
	unused, mentioned := map[string]bool{}, slices.Clone(goals)
	needsDefault := !slices.ContainsFunc(goals, func(goal string) bool { return !strings.Contains(goal, "=") })
	for line := range strings.Lines(makefile) {
		target, rest, isRule := strings.Cut(line, ":")
		switch {
		case target == ".PHONY" || line[0] == '#' || line[0] == '\t' && !containsAny(line, "make", "MAKE"):
			continue
		case !isRule || strings.ContainsAny(target, "\t $%=."):
			rest = line
		case needsDefault && !strings.HasPrefix(rest, "="):
			needsDefault = false
		default:
			unused[target] = true
		}
		rest, _, _ = strings.Cut(rest, "#")
		mentioned = append(mentioned, strings.Fields(strings.ReplaceAll(rest, "=", " "))...)
	}
	for _, name := range mentioned {
		delete(unused, name)
	}
	return unused
}

// packageScripts follows the named scripts of a package.json that the session wrote.
func (c *call) packageScripts(names ...string) {
	text := c.writtenText(c.sh.Dir, "package.json")
	if slices.Contains(c.scripts, "package.json") {
		return
	}
	c.scripts = append(c.scripts, "package.json")
	defer func() { c.scripts = c.scripts[:len(c.scripts)-1] }()
	for _, name := range names {
		for _, prefix := range []string{"pre", "", "post"} {
			for _, after := range strings.Split(text, `"`+prefix+name+`"`)[1:] {
				var script string
				if json.NewDecoder(strings.NewReader(strings.TrimLeft(after, ": \t\r\n"))).Decode(&script) == nil {
					c.sh.Sub().RunFragment(script)
				}
			}
		}
	}
}
