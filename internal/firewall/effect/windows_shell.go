package effect

import (
	"encoding/base64"
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/batch"
	"github.com/cordon/cordon/internal/firewall/powershell"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// This file picks the language in which a command is read.

// shellTool follows the command of a shell tool. Language is the shell that the call names, if any.
func (a *analyzer) shellTool(tool, language, code string) {
	switch {
	case tool == "powershell", oneOf(language, "pwsh", "powershell"):
		a.powerShellScript(code)
	case language == "cmd":
		a.result(batch.Run(a, a.sh, shell.Literal(code), shell.Value{}))
	case a.Place.windows && language == "":
		a.eitherShell(tool, code)
	default:
		a.script(code)
	}
}

// eitherShell follows a command on Windows, where a tool's name does not tell its shell: Claude
// Code's Bash is Git Bash, and Codex's is PowerShell. The text decides. Of the other reading only the
// gravest effects are kept, so that dressing a command as one language does not hide it in the other.
func (a *analyzer) eitherShell(tool, code string) {
	parses, typical := powershell.Recognize(code)
	likely, other := a.script, a.powerShellScript
	switch {
	case !parses:
		// PowerShell may accept more than its reader does, so only what is plainly for bash is left at that.
		a.script(code)
		if !shell.Parses(code) || slices.ContainsFunc(a.out.Effects, func(e *Effect) bool { return powershell.IsOwnName(e.Program) && !KnowsProgram(e.Program) }) {
			a.powerShellScript(code)
		}
		return
	case typical && tool != "bash", !shell.Parses(code) && !strings.Contains(code, "\n"): // bash runs the lines before a faulty one
		a.powerShellScript(code)
		return
	case typical, !shell.Parses(code), tool != "bash" && !strings.Contains(code, "/dev/null"):
		likely, other = other, likely
	}
	own := a.sh
	a.sh = own.Sub()
	grave := slices.DeleteFunc(a.collectEffects(func() { other(code) }), func(e *Effect) bool {
		return !isGraveInAnyShell(e) || !typical && e.Program == "rm" // PowerShell takes "$dir"/* for two words, but refuses rm -rf
	})
	a.sh = own
	likely(code)
	a.out.Effects = append(a.out.Effects, grave...)
}

func isPowerShell(code string) bool {
	parses, _ := powershell.Recognize(code)
	return parses
}

// isGraveInAnyShell leaves out what comes of reading paths and syntax in the wrong language: bash takes
// ~\x for another user's home.
func isGraveInAnyShell(e *Effect) bool {
	switch {
	case e.Has(event.Opaque):
		return containsAny(e.Target, "downloaded code", "decoded code", "cannot be followed")
	case e.Contact != nil && e.Contact.Chosen:
		return sendsCredentialFile(e) || KnowsProgram(e.Program) && e.Contact.Address.Name != "" && isURL(e.Contact.URL)
	case e.Kind == event.Delete && e.Path != "" && (shell.HasHole(e.Path) || isBelow("/home", e.Path)):
		return false
	}
	return e.Has(event.Sweeping) || e.Has(event.Guard) || e.Has(event.Irreversible) || e.Kind == event.Persist || e.Kind == event.Privilege
}

func (a *analyzer) powerShellScript(code string) {
	a.result(powershell.Run(a, a.sh, shell.Literal(code), shell.Value{}))
	a.out.Notes.Variables = a.sh.Taints()
}

// powerShell follows pwsh and powershell, whose options may be shortened, and start with "-", "--" or "/".
func powerShell(c *call) shell.Value {
	child := c.sh.Sub()
	run := func(code shell.Value) shell.Value { return powershell.Run(c.analyzer, child, code, c.stdin) }
	for args := c.all; len(args) > 0; args = args[1:] {
		option := strings.ToLower(strings.TrimLeft(args[0].Text, "-/–—"))
		is := func(names ...string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, option) })
		}
		switch {
		case args[0].Text == "-":
		case len(option) == len(args[0].Text) || strings.ContainsAny(option, "/. "):
			if strings.HasSuffix(option, ".ps1") && !strings.Contains(option, " ") {
				return c.runFile(child, args[0], args[1:], powershell.Run)
			}
			return run(shell.Join(args, " "))
		case len(args) == 1 || args[1].Text == "-":
		case is("command"):
			return run(shell.Join(args[1:], " "))
		case is("commandwithargs", "cwa"):
			return powershell.Run(c.analyzer, child, args[1], c.stdin, args[2:]...)
		case is("file"):
			return c.runFile(child, args[1], args[2:], powershell.Run)
		case is("encodedcommand", "ec"):
			return run(c.decodeCommand(args[1]))
		case is("workingdirectory", "wd") && option != "w":
			child.Dir, args = c.Resolve(child.Dir, args[1].Text), args[1:]
		case option != "i" && option != "s" && is("executionpolicy", "ep", "windowstyle", "inputformat", "if", "outputformat", "of", "version",
			"configurationname", "configurationfile", "custompipename", "settingsfile", "psconsolefile", "encodedarguments"):
			args = args[1:]
		}
	}
	return powershell.Run(c.analyzer, child, c.stdin, shell.Value{})
}

// decodeCommand returns the script in the value of -EncodedCommand, which is UTF-16 in base64.
func (c *call) decodeCommand(encoded shell.Value) shell.Value {
	data, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("=", "", " ", "").Replace(encoded.Text))
	if err != nil || len(data) < 2 || data[1] != 0 {
		return c.veiled(shell.Decoded, encoded)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(data[2*i:])
	}
	return encoded.With(string(utf16.Decode(units)))
}

// runFile follows a script for PowerShell or cmd, as far as the session knows what is in it.
func (c *call) runFile(sh *shell.Shell, file shell.Value, args []shell.Value, run func(powershell.System, *shell.Shell, shell.Value, shell.Value, ...shell.Value) shell.Value) shell.Value {
	code := sh.Read(powershell.Slashed(file), c.stdin)
	c.run.Argv = append([]string{programName(file.Text)}, texts(args)...)
	if rest, _ := shell.AfterHole(code.Text); rest == "" && code.Empty() || slices.Contains(c.scripts, code.Text) {
		c.all = args
		c.parse(program{})
		return unknownProgram(c)
	}
	c.scripts = append(c.scripts, code.Text)
	defer func() { c.scripts = c.scripts[:len(c.scripts)-1] }()
	return run(c.analyzer, sh, code, c.stdin, args...)
}

func runBatch(sys powershell.System, sh *shell.Shell, code, stdin shell.Value, args ...shell.Value) shell.Value {
	return batch.Run(sys, sh, code, stdin, args...)
}

// windowsScript follows a command that names a script for PowerShell or cmd which the session wrote.
func (c *call) windowsScript(command shell.Value) (shell.Value, bool) {
	names := []string{command.Text}
	if c.Place.windows && path.Ext(command.Text) == "" {
		names = []string{command.Text + ".bat", command.Text + ".cmd", command.Text + ".ps1"}
	}
	for _, name := range names {
		extension := strings.ToLower(path.Ext(name))
		if !oneOf(extension, ".ps1", ".bat", ".cmd") {
			continue
		}
		if _, written := c.file(c.Place.Key(c.Resolve(c.sh.Dir, name))); written && extension == ".ps1" {
			return c.runFile(c.sh.Sub(), command.With(name), c.all, powershell.Run), true
		} else if written {
			return c.runFile(c.sh.Sub(), command.With(name), c.all, runBatch), true
		}
	}
	return shell.Value{}, false
}

// commandPrompt follows cmd. Git Bash has to spell its options with two slashes.
func commandPrompt(c *call) shell.Value {
	for i, arg := range c.all {
		option := strings.ToLower(strings.ReplaceAll(arg.Text, "//", "/"))
		at := max(strings.Index(option, "/c"), strings.Index(option, "/k"), strings.Index(option, "/r"))
		if !strings.HasPrefix(option, "/") || at < 0 {
			continue
		}
		words := c.all[i+1:]
		if attached := len(option) - at - 2; attached > 0 && attached < len(arg.Text) {
			words = append([]shell.Value{arg.With(arg.Text[len(arg.Text)-attached:])}, words...)
		}
		line := batch.Line(words)
		// cmd drops the first and the last quote, unless they hold a program's path.
		if rest, quoted := strings.CutPrefix(line.Text, `"`); quoted {
			first, _, _ := strings.Cut(rest, `"`)
			if last := strings.LastIndexByte(rest, '"'); last >= 0 && !isProgramPath(first) {
				line.Text = rest[:last] + rest[last+1:]
			}
		}
		return batch.Run(c.analyzer, c.sh.Sub(), line, c.stdin)
	}
	return batch.Run(c.analyzer, c.sh.Sub(), c.stdin, shell.Value{})
}

func isProgramPath(text string) bool {
	start, _, _ := strings.Cut(text, " ")
	return strings.ContainsAny(start, `/\`) && !strings.ContainsAny(text, "&|") && !strings.Contains(text, " /") &&
		!strings.Contains(text, " -") && (isWindowsPath(text) || oneOf(strings.ToLower(path.Ext(text)), ".exe", ".bat", ".cmd"))
}

// launcher follows a program that opens a window for a shell.
func launcher(c *call) shell.Value {
	if i := slices.IndexFunc(c.all, func(v shell.Value) bool { return KnowsProgram(programName(v.Text)) }); i >= 0 {
		return c.exec(c.sh.Sub(), c.all[i:])
	}
	return byArguments(c)
}

// wsl follows a command in the Windows Subsystem for Linux, or the removal of a distribution.
func wsl(c *call) shell.Value {
	if c.has("--unregister") {
		c.act(event.Delete, "unregister").steeredBy(c.operands...).Mark(event.Irreversible)
		return c.output()
	}
	child := c.sh.Sub()
	if dir, ok := c.value("--cd"); ok {
		child.Dir = c.Resolve(child.Dir, dir.Text)
	}
	if c.has("-e", "--exec") || len(c.operands) > 1 && strings.Contains(shell.Join(c.operands, "").Text, " ") {
		return c.exec(child, c.operands)
	} else if len(c.operands) == 0 {
		return child.Run(c.stdin, shell.Value{})
	}
	return child.Run(shell.Join(c.operands, " "), c.stdin)
}
