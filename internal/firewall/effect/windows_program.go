package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/batch"
	"github.com/cordon/cordon/internal/firewall/powershell"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// windowsPrograms are Windows' shells, its own programs, and cmd's builtins that act on files.
func windowsPrograms() table {
	// with reads options in Windows' manner. Those listed take the next word as their value.
	with := func(valued string, follow func(*call) shell.Value) program {
		return program{follow: func(c *call) shell.Value {
			if c.parseSwitches(strings.Fields(valued)); c.has("?") {
				return c.output()
			}
			return follow(c)
		}}
	}
	quiet := func(p program) program {
		p.quiet = true
		return p
	}
	return table{
		"pwsh powershell":         {quiet: true, follow: powerShell},
		"cmd":                     {quiet: true, follow: commandPrompt},
		"wsl":                     {valued: strings.Fields("-d --distribution -u --user --cd --shell-type"), wraps: true, quiet: true, follow: wsl},
		"conhost wt start psexec": {follow: launcher},
		"py":                      {follow: pythonLauncher},
		"gsudo":                   {valued: strings.Fields("-u -i"), wraps: true, quiet: true, follow: sudo},
		"runas":                   with("", func(c *call) shell.Value { c.elevate(); return c.runCommandLine(c.operands) }),
		"forfiles":                with("p m c d", forFiles),

		"del erase rd":                    with("", deleteFiles),
		"sdelete":                         with("p", deleteFiles),
		"copy xcopy move ren":             with("", windowsCopy),
		"robocopy":                        with("", robocopy),
		"mklink":                          with("", makeLink),
		"dir":                             quiet(with("", dir)),
		"findstr":                         quiet(with("", findString)),
		"icacls cacls takeown":            with("f", permissions),
		"certutil":                        with("", certutil),
		"bitsadmin":                       with("", bitsadmin),
		"mshta regsvr32 rundll32 msiexec": {follow: installer},

		"reg":      with("v d t", reg),
		"setx":     with("", setx),
		"schtasks": with("tn tr sc st ru rp mo xml fo", scheduledTask),
		"sc":       with("", serviceControl),
		"net":      with("", net),
		"netsh":    with("", netsh),
		"taskkill": with("im pid fi", func(c *call) shell.Value { c.operands = c.values("im", "fi", "pid"); return kill(c) }),
		"format diskpart vssadmin wbadmin wevtutil bcdedit cipher wmic manage-bde": with("", systemTool),
		"where tasklist systeminfo ipconfig":                                       {quiet: true, follow: nothing},
	}
}

// parseSwitches sorts the arguments into operands and options such as /s/q, /A:H and -decode,
// which it files in lower case and without their mark.
func (c *call) parseSwitches(valued []string) {
	c.flags, c.last, c.operands = nil, nil, nil
	for i := 0; i < len(c.all); i++ {
		arg := c.all[i]
		name, value, _ := strings.Cut(strings.TrimLeft(arg.Text, "-/"), ":")
		names := strings.Split(strings.ToLower(name), "/")
		isPath := len(names) > 1 && slices.ContainsFunc(names, func(name string) bool { return len(name) != 1 }) || strings.ContainsAny(name, `.*\`)
		if strings.IndexAny(arg.Text, "-/") != 0 || name == "" || isPath {
			c.operands = append(c.operands, powershell.Slashed(arg))
			continue
		}
		for _, name := range names {
			f := flag{name: name, value: arg.With(value)}
			if oneOf(name, valued...) && value == "" && i+1 < len(c.all) {
				i++
				f.value = c.all[i]
			}
			c.addFlag(f)
		}
	}
}

// keyword returns operand i in lower case.
func (c *call) keyword(i int) string { return strings.ToLower(c.word(i)) }

// as follows a program in this one's place, with the same effects but no run of its own.
func (c *call) as(name string, args ...shell.Value) shell.Value {
	p, _ := lookupProgram(name, c.Programs)
	other := &call{analyzer: c.analyzer, sh: c.sh, name: name, run: c.run, all: args, stdin: c.stdin}
	if other.parse(p); !p.quiet {
		other.applyTable(name, args)
	}
	return p.follow(other)
}

// after returns fixed words, and then values.
func after(words string, values ...shell.Value) (args []shell.Value) {
	for word := range strings.FieldsSeq(words) {
		args = append(args, shell.Literal(word))
	}
	return append(args, values...)
}

// runCommandLine follows words that Windows joins into a command line.
func (c *call) runCommandLine(words []shell.Value) shell.Value {
	return batch.Run(c.analyzer, c.sh.Sub(), shell.Join(words, " "), shell.Value{})
}

// within returns the path of a name in a folder.
func within(dir shell.Value, name string) shell.Value {
	return dir.With(strings.TrimRight(cmp.Or(dir.Text, "."), `/\`) + "/" + name)
}

func pythonLauncher(c *call) shell.Value {
	if len(c.all) > 0 && (strings.HasPrefix(c.all[0].Text, "-3") || strings.HasPrefix(c.all[0].Text, "-V:")) {
		c.all = c.all[1:]
	}
	return c.as("python", c.all...)
}
