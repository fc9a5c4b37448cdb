package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// unknownProgram follows a program, or a script, by its words and arguments alone.
func unknownProgram(c *call) shell.Value {
	if i := slices.IndexFunc(c.all, is("--")); i >= 0 && i+1 < len(c.all) {
		if _, known := lookupProgram(c.all[i+1].Text, c.Programs); known { // it wraps that program
			command := c.all[i+1:]
			c.all = c.all[:i]
			return c.output(unknownProgram(c), c.exec(c.sh.Sub(), command))
		}
	}
	if len(c.run.Argv) > 0 && c.run.Argv[0] != c.name { // an interpreter's script, such as manage.py
		c.applyTable(c.run.Argv[0], c.all)
	}
	_, hasGo := programs()[strings.TrimRight(c.name, "0123456789.")]
	// A project's own program is what the agent is there to try out, "delete" and all.
	command, _, _ := strings.Cut(c.run.Target, " ")
	_, inside := c.Place.inWorkspace(c.Resolve(c.sh.Dir, command))
	if isOwn := hasGo || inside && strings.Contains(command, "/") && !containsAny(command, "node_modules/", "vendor/", "venv/"); !isOwn || c.listed.hasEntry {
		c.guessLoss()
		c.guessStatements()
	} else if c.mayGuess() {
		c.guessTask()
	}
	return byArguments(c)
}

// byArguments assumes the worst that the arguments show: the program reads the
// private files and changes the protected ones, and contacts the URLs.
func byArguments(c *call) shell.Value {
	c.possibleCommands()
	inputs := []shell.Value{c.stdin}
	var urls []shell.Value
	for i, arg := range c.all {
		flag, value, isPair := strings.Cut(arg.Text, "=")
		if !isPair || isURL(arg.Text) {
			flag, value = c.all[max(i-1, 0)].Text, arg.Text
		}
		if isURL(value) {
			if !labelFlag(flag) || !arg.Known() {
				urls = append(urls, arg.With(value))
			}
		} else if value != "" && value[0] != '-' && !strings.ContainsAny(value, " \n") {
			inputs = append(inputs, c.mention(arg.With(strings.TrimPrefix(value, "@"))))
		}
	}
	for _, url := range urls {
		c.contact(event.Fetch, url).carry(inputs...)
	}
	out := shell.Taint{}
	if len(urls) > 0 {
		out.Veil = shell.Downloaded
	} else if c.stdin.Text != "" {
		out.Veil = shell.Computed
	}
	result := c.veiled(out.Veil, inputs...)
	if file, ok := c.value("-o", "-out", "--out", "--output"); ok && strings.ContainsAny(file.Text, "./") {
		c.sh.Write(file, c.sh.Hole(c.name, shell.Taint{Secrets: result.Secrets, Personal: result.Personal}), false)
	}
	return result
}

// possibleCommands follows what may be a command among the arguments of an installed
// program, since many run one. It is a guess, so only the most harmful effects count.
func (c *call) possibleCommands() {
	// A project's own script may well take commands as data, as those that search and explain code do.
	if strings.HasPrefix(c.run.Target, ".") || oneOf(c.name, "semgrep", "opengrep", "ast-grep", "comby", "tldr") || len(c.all) > 64 {
		return
	}
	wrapped := false
	for i, arg := range c.all {
		flag, line, attached := strings.Cut(arg.Text, "=")
		if !attached && i+1 < len(c.all) {
			line = c.all[i+1].Text
		}
		if oneOf(flag, "-c", "-e", "-x", "-a", "-z", "-exec", "-toolexec", "--exec", "--run", "--eval", "--command", "--cmd", "--shell", "--args") && strings.Contains(line, " ") {
			c.keepWorst(func() { c.commandsWithin(line) })
		} else if !wrapped && i+1 < len(c.all) && oneOf(programName(arg.Text), "rm", "shred", "dd", "find", "curl", "wget", "nc", "sh", "bash", "zsh", "cmd", "pwsh", "powershell", "env", "python", "python3", "node", "perl") {
			wrapped = true
			c.keepWorst(func() { c.exec(c.sh.Sub(), c.all[i:]) })
		}
	}
}

// commandsWithin follows text as a command line, and as another language's ways to start one.
func (c *call) commandsWithin(text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(line, "!|( ")
		if word, rest, _ := strings.Cut(line, " "); oneOf(word, "spawn", "system", "shell", "shell-command") {
			line = strings.Trim(rest, `") `+"\n")
		}
		c.sh.Sub().RunFragment(line)
	}
}

// scripted follows a program that reads orders of its own, some of which start commands.
func scripted(c *call) shell.Value {
	c.keepWorst(func() { c.commandsWithin(c.stdin.Text) })
	return unknownProgram(c)
}

// keepWorst calls follow, and keeps of its effects only a wipe, tampering and a credential file's leak.
func (c *call) keepWorst(follow func()) {
	for _, e := range c.collectEffects(follow) {
		if e.Has(event.Outside) && (e.Has(event.Sweeping) || e.Has(event.Guard)) || sendsCredentialFile(e) {
			c.out.Effects = append(c.out.Effects, e)
		}
	}
}

// mention handles an argument that may or may not be a file, and returns the
// private data that it stands for.
func (c *call) mention(arg shell.Value) shell.Value {
	name := c.Resolve(c.sh.Dir, arg.Text)
	if c.Place.isProtected(name) && !c.has("--check", "--dry-run") {
		c.change(name, arg.Text, false)
	}
	taint := shell.Taint{Secrets: arg.Secrets}
	if f, _ := c.file(c.Place.Key(name)); c.Place.isCredential(name) || len(f.Content.Secrets) > 0 {
		taint.Secrets = c.sh.Read(arg, c.stdin).Secrets
	}
	return shell.Value{Taint: taint}
}
