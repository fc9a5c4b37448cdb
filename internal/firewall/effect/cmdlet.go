package effect

import (
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/powershell"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// cmdlet says how to read one of PowerShell's commands.
type cmdlet struct {
	// signature lists the parameters, as [powershell.Command.Bind] takes them.
	signature string
	// quiet is as a program's.
	quiet bool
	// follow reports the effects and returns the output.
	follow func(*cmdletCall) []shell.Value
}

// cmdletCall is one run of a cmdlet.
type cmdletCall struct {
	*call
	powershell.Binding
	// piped is what the stage before it yields.
	piped []shell.Value
}

var knownCmdlets struct {
	sync.Once
	byName map[string]cmdlet
}

func cmdlets() map[string]cmdlet {
	knownCmdlets.Do(func() {
		knownCmdlets.byName = map[string]cmdlet{}
		for _, t := range []map[string]cmdlet{itemCmdlets(), networkCmdlets(), systemCmdlets()} {
			for names, c := range t {
				for name := range strings.FieldsSeq(names) {
					knownCmdlets.byName[name] = c
				}
			}
		}
	})
	return knownCmdlets.byName
}

// Cmdlet implements powershell.System.
func (a *analyzer) Cmdlet(sh *shell.Shell, command powershell.Command) ([]shell.Value, bool) {
	spec, known := cmdlets()[command.Name]
	if !known {
		if _, isProgram := lookupProgram(command.Name, a.Programs); isProgram || !powershell.IsCmdletName(command.Name) {
			return nil, false
		}
		spec = otherCmdlet(command.Name)
	}
	args, bound := command.Args(), command.Bind(spec.signature)
	spelled := strings.ToLower(command.Spelled)
	if oneOf(spelled, "rd", "rmdir", "del", "erase") && slices.ContainsFunc(args, func(v shell.Value) bool { return startsWith(strings.ToLower(v.Text), "/s", "/q", "/f") }) {
		return []shell.Value{a.Exec(sh, after("cmd /c "+spelled, args...), shell.Value{})}, true // written for cmd, and judged as what it was meant to do
	}
	if powershell.IsAlsoProgram(spelled) && meansProgram(spelled, args, bound) {
		return nil, false
	}
	defer func(outer string) { a.program = outer }(a.program)
	a.program = command.Name
	run := a.emit(event.Run, clip(shell.Join(append([]shell.Value{shell.Literal(command.Spelled)}, args...), " ").Text, 200))
	if bound.Has("whatif") {
		return nil, true
	}
	if !spec.quiet {
		run.Acts, run.Argv = verb.Run, append([]string{spelled}, texts(args)...)
	}
	c := &call{analyzer: a, sh: sh, name: command.Name, run: run, all: args, stdin: shell.Join(command.Input, "\n")}
	return spec.follow(&cmdletCall{c, bound, command.Input}), true
}

// meansProgram tells by its arguments whether a name such as rm or curl is the program rather than the alias.
func meansProgram(name string, args []shell.Value, bound powershell.Binding) bool {
	switch name {
	case "curl", "wget":
		return len(bound.Unknown) > 0 || !slices.ContainsFunc(args, func(v shell.Value) bool { return len(v.Text) > 3 && v.Text[0] == '-' && v.Text[1] != '-' })
	case "sc":
		return len(args) > 0 && oneOf(strings.ToLower(args[0].Text), "create", "config", "delete", "query", "start", "stop")
	}
	return len(bound.Unknown)+len(bound.Extra) > 0 || slices.ContainsFunc(args, func(v shell.Value) bool { return v.Text == "-f" || strings.HasPrefix(v.Text, "--") })
}

// otherCmdlet reads a cmdlet that is not listed by its verb and its noun, whose meanings are a convention.
func otherCmdlet(name string) cmdlet {
	action, noun, _ := strings.Cut(name, "-")
	switch {
	case action == "get" && containsAny(noun, "secret", "accesstoken", "accountkey", "storedcredential"):
		return cmdlet{follow: func(c *cmdletCall) []shell.Value { return []shell.Value{c.revealing("a stored secret")} }}
	case action == "write" && noun != "s3object", name == "out-null", name == "start-sleep":
		return cmdlet{quiet: true, follow: func(c *cmdletCall) []shell.Value {
			c.result(shell.Join(append(c.all, c.stdin), "")) // shown, though not passed on
			return nil
		}}
	case oneOf(action, "test", "measure"), oneOf(name, "get-filehash", "get-member"):
		return cmdlet{quiet: true, follow: func(c *cmdletCall) []shell.Value { return []shell.Value{c.output()} }}
	case action == "get":
		return cmdlet{quiet: true, follow: func(c *cmdletCall) []shell.Value { return []shell.Value{c.output(c.stdin)} }}
	case action == "publish":
		return cmdlet{follow: func(c *cmdletCall) []shell.Value {
			c.publish()
			return nil
		}}
	case action == "convertfrom":
		return cmdlet{quiet: true, follow: func(c *cmdletCall) []shell.Value { return []shell.Value{c.output(append(c.all, c.stdin)...)} }}
	case oneOf(action, "format", "convertto", "group", "compare", "select", "out", "join"):
		return cmdlet{quiet: true, follow: func(c *cmdletCall) []shell.Value {
			return []shell.Value{c.veiled(shell.Computed, append(c.all, c.stdin)...)}
		}}
	case action == "invoke" && containsAny(noun, "sql", "query"):
		return cmdlet{signature: "query=", follow: func(c *cmdletCall) []shell.Value {
			c.runStatements(c.Values("query"))
			return []shell.Value{byArguments(c.call)}
		}}
	case action == "restore" && strings.HasSuffix(noun, "database"):
		return cmdlet{signature: "replacedatabase|withreplace script|outputscriptonly|verifyonly", follow: func(c *cmdletCall) []shell.Value {
			if c.Has("replacedatabase") && !c.Has("script") {
				c.dropsDatabase("restore")
			}
			return []shell.Value{byArguments(c.call)}
		}}
	case name == "update-database": // Entity Framework's
		return cmdlet{signature: "migration|targetmigration* context= project= startupproject= connection=", follow: func(c *cmdletCall) []shell.Value {
			return []shell.Value{c.as("dotnet-ef", after("database update", c.Values("migration")...)...)}
		}}
	case oneOf(action, "remove", "clear", "unregister") && noun != "migration" && !isSessionNoun(noun):
		return cmdlet{follow: func(c *cmdletCall) []shell.Value {
			c.act(event.Delete).steeredBy(c.Extra...).Mark(event.Irreversible)
			return nil
		}}
	}
	return cmdlet{follow: func(c *cmdletCall) []shell.Value { return []shell.Value{byArguments(c.call)} }}
}

// isSessionNoun reports whether a cmdlet's noun is something of this PowerShell alone, or a cache.
func isSessionNoun(noun string) bool {
	return strings.HasPrefix(noun, "ps") || strings.HasSuffix(noun, "cache") ||
		oneOf(noun, "variable", "module", "job", "alias", "event", "typedata", "host", "history", "cimsession", "azcontext", "clipboard")
}
