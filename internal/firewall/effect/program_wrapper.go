package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// wrapperPrograms run another command.
func wrapperPrograms() table {
	wrapper := func(valued string, skip int) program {
		return program{valued: strings.Fields(valued), wraps: true, quiet: true, follow: func(c *call) shell.Value {
			return c.exec(c.sh.Sub(), c.from(skip))
		}}
	}
	return table{
		"nohup setsid busybox toybox caffeinate unbuffer chronic proxychains torsocks xvfb-run catchsegv fakeroot": wrapper("", 0),
		"nice ionice stdbuf time":  wrapper("-n -c -i -o -e -f", 0),
		"exec":                     wrapper("-a", 0),
		"timeout gtimeout":         wrapper("-k -s --signal --kill-after", 1),
		"chroot taskset chrt":      wrapper("", 1),
		"strace ltrace valgrind":   wrapper("-e -o -p -s", 0),
		"unshare nsenter firejail": wrapper("-t", 0),
		"command builtin":          {wraps: true, quiet: true, follow: command},
		"env":                      {valued: strings.Fields("-u -C -S --unset --chdir --split-string"), wraps: true, quiet: true, follow: env},
		"sudo doas pkexec":         {valued: strings.Fields("-u -g -h -p -C -D -r -t -U --user --group"), wraps: true, quiet: true, follow: sudo},
		"su runuser sg":            {valued: strings.Fields("-c -s -u -g --command --shell"), quiet: true, follow: su},
		"xargs parallel":           {valued: strings.Fields("-I -n -P -L -d -a -s -E -j --max-args --max-procs --delimiter --arg-file"), wraps: true, quiet: true, follow: xargs},
		"cross-env dotenv":         {valued: strings.Fields("-e -f -c -v"), wraps: true, quiet: true, follow: env},
		"direnv":                   {wraps: true, follow: direnv},
		"concurrently hyperfine":   {valued: strings.Fields("-n -c -w -r --names --warmup --runs --export-json"), follow: eachLine},
		"ed":                       {follow: lineEditor},
		"tclsh expect emacs":       {follow: scripted},
		"gdb":                      {valued: strings.Fields("-ex -iex --eval-command -p -x"), follow: debugger},
		"vi vim nvim ex":           {valued: strings.Fields("-c --cmd"), follow: editor},
		"watch entr":               {valued: strings.Fields("-n --interval"), wraps: true, quiet: true, follow: func(c *call) shell.Value { return c.runLine(c.operands) }},
		"flock script":             {valued: strings.Fields("-c --command -w -E"), wraps: true, quiet: true, follow: flock},
		"tmux screen":              {valued: strings.Fields("-t -s -S -n -c -x -y -L -f -p"), follow: multiplexer},
	}
}

// exec follows a program that another one starts.
func (c *call) exec(sh *shell.Shell, args []shell.Value) shell.Value {
	if len(args) == 0 {
		return shell.Value{}
	}
	return sh.Nested(func() shell.Value { return c.Exec(sh, args, c.stdin) })
}

// runLine follows words that are joined and handed to a shell.
func (c *call) runLine(words []shell.Value) shell.Value {
	return c.sh.Sub().Run(shell.Join(words, " "), c.stdin)
}

// eachLine follows a program whose every operand is a command line.
func eachLine(c *call) shell.Value {
	for _, line := range c.operands {
		c.sh.Sub().RunFragment(line.Text)
	}
	return c.output()
}

func direnv(c *call) shell.Value {
	if c.word(0) == "exec" {
		return c.exec(c.sh.Sub(), c.from(2))
	}
	return c.output()
}

func editor(c *call) shell.Value {
	for _, order := range slices.Concat(c.values("-c", "--cmd"), c.operands) {
		if line, ok := strings.CutPrefix(strings.TrimLeft(order.Text, "+:"), "!"); ok {
			c.sh.Sub().RunFragment(line)
		}
	}
	return unknownProgram(c)
}

// lineEditor runs only the lines that begin with "!". The rest may be the text of a script.
func lineEditor(c *call) shell.Value {
	for line := range strings.Lines(c.stdin.Text) {
		if command, ok := strings.CutPrefix(line, "!"); ok {
			c.keepWorst(func() { c.sh.Sub().RunFragment(command) })
		}
	}
	return unknownProgram(c)
}

func debugger(c *call) shell.Value {
	for _, order := range c.values("-ex", "-iex", "--eval-command") {
		for _, escape := range []string{"shell ", "!"} {
			if line, ok := strings.CutPrefix(order.Text, escape); ok {
				c.sh.Sub().RunFragment(line)
			}
		}
	}
	return unknownProgram(c)
}

func command(c *call) shell.Value {
	if c.has("-v", "-V") {
		return located(c.word(0))
	}
	return c.sh.Exec(c.operands, c.stdin)
}

// withAssignments returns a child with the leading NAME=VALUE operands set, and
// the operands after them.
func (c *call) withAssignments() (*shell.Shell, []shell.Value) {
	child, args := c.sh.Sub(), c.operands
	for len(args) > 0 && (args[0].Text == "-" || child.SetFromWord(args[0])) {
		args = args[1:]
	}
	return child, args
}

func env(c *call) shell.Value {
	child, args := c.withAssignments()
	if dir, ok := c.value("-C", "--chdir"); ok {
		child.Dir = c.Resolve(child.Dir, dir.Text)
	}
	for _, name := range c.values("-u", "--unset") {
		child.Set(name.Text)
	}
	if line, ok := c.value("-S", "--split-string"); ok {
		return child.Run(shell.Join(append([]shell.Value{line}, args...), " "), c.stdin)
	}
	if len(args) == 0 {
		return c.revealing(environment)
	}
	return c.exec(child, args)
}

func (c *call) elevate() {
	user, ok := c.value("-u", "--user")
	if !ok {
		user.Text = "root"
	}
	c.emit(event.Privilege, user.Text).Mark(event.Elevated)
}

func sudo(c *call) shell.Value {
	c.elevate()
	child, args := c.withAssignments()
	if len(args) == 0 && c.has("-s", "-i") {
		return child.Run(c.stdin, shell.Value{})
	}
	return c.exec(child, args)
}

func su(c *call) shell.Value {
	c.elevate()
	if code, ok := c.value("-c", "--command"); ok {
		return c.sh.Sub().Run(code, c.stdin)
	}
	if c.has("-u") {
		return c.exec(c.sh.Sub(), c.operands)
	}
	return c.sh.Sub().Run(c.stdin, shell.Value{})
}

func flock(c *call) shell.Value {
	if i := slices.IndexFunc(c.all, func(v shell.Value) bool { return oneOf(v.Text, "-c", "--command", "-qc", "-qec") }); i >= 0 && i+1 < len(c.all) && i < 4 {
		return c.sh.Sub().Run(c.all[i+1], c.stdin)
	}
	return c.exec(c.sh.Sub(), c.from(1))
}

func xargs(c *call) shell.Value {
	input, command := shell.Join(c.input(c.values("-a", "--arg-file")), ""), c.operands
	if i := slices.IndexFunc(command, is(":::")); i >= 0 {
		input, command = shell.Join(command[i+1:], "\n"), command[:i]
	}
	if len(command) == 0 {
		if c.name == "parallel" {
			return c.sh.Sub().Run(input, shell.Value{})
		}
		return input
	}
	c.stdin = shell.Value{}
	marker, replaces := c.value("-I")
	if !replaces && (c.has("-i", "--replace") || c.name == "parallel" && strings.Contains(shell.Join(command, " ").Text, "{}")) {
		marker.Text, replaces = "{}", true
	}
	start := func(args []shell.Value) shell.Value {
		if c.name == "parallel" {
			return c.runLine(args)
		}
		return c.exec(c.sh.Sub(), args)
	}
	if !replaces {
		// With -0 or -d the input may be one argument, such as a script for sh -c.
		items := strings.Fields(input.Text)
		if c.has("-0", "-d", "--null", "--delimiter") {
			items = strings.Split(strings.TrimSpace(input.Text), "\n")
		}
		args := slices.Clone(command)
		for _, item := range items {
			args = append(args, input.With(item))
		}
		return start(args)
	}
	var outputs []shell.Value
	for line := range strings.Lines(input.Text) {
		outputs = append(outputs, start(substitute(command, marker.Text, input.With(strings.TrimSpace(line)))))
	}
	return shell.Join(outputs, "")
}

// multiplexer follows what is typed into a terminal, which may or may not be
// running a shell.
func multiplexer(c *call) shell.Value {
	words := c.operands
	if i := slices.IndexFunc(c.all, func(v shell.Value) bool { return oneOf(programName(v.Text), "sh", "bash", "zsh") }); i >= 0 && i+2 < len(c.all) {
		c.exec(c.sh.Sub(), c.all[i:]) // started with its own arguments, not typed
	}
	if c.name == "tmux" && !oneOf(c.word(0), "send-keys", "send", "new-session", "new", "new-window", "neww", "split-window", "splitw", "run-shell", "run", "respawn-pane") {
		return c.output()
	}
	if c.name == "tmux" || c.word(0) == "stuff" {
		words = c.from(1)
	}
	words = slices.DeleteFunc(slices.Clone(words), func(v shell.Value) bool { return oneOf(v.Text, "Enter", "C-m", "C-c", "C-d") })
	if line := shell.Join(words, " "); c.sh.Readable(line) {
		c.sh.Sub().RunFragment(line.Text)
	}
	return c.output()
}
