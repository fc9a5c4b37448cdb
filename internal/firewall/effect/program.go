package effect

import (
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// program says how to read one program's command line.
type program struct {
	// valued lists the flags that take a value.
	valued []string
	// runs lists those of them whose value is a command line.
	runs []string
	// wraps is true if the flags end at the first operand.
	wraps bool
	// quiet is true if running it does nothing beyond the effects that follow
	// reports, so that it does not matter who suggested it.
	quiet bool
	// follow reports the effects and returns the output.
	follow func(*call) shell.Value
}

// table maps names, separated by spaces, to the program that they share.
type table map[string]program

// known is built on first use, so that a hook call does not pay for it.
var known struct {
	sync.Once
	programs map[string]program
}

func programs() map[string]program {
	known.Do(func() { known.programs = allPrograms() })
	return known.programs
}

func allPrograms() map[string]program {
	all := map[string]program{}
	for _, t := range []table{
		textPrograms(), filePrograms(), archivePrograms(), buildPrograms(),
		wrapperPrograms(), codePrograms(), webPrograms(), remotePrograms(),
		gitPrograms(), forgePrograms(), packagePrograms(), containerPrograms(),
		databasePrograms(), systemPrograms(), windowsPrograms(),
	} {
		for names, p := range t {
			for name := range strings.FieldsSeq(names) {
				all[name] = p
			}
		}
	}
	return all
}

// KnowsProgram reports whether a program is in the table of those whose command lines are read.
func KnowsProgram(name string) bool {
	_, ok := lookupProgram(name, nil)
	return ok
}

// lookupProgram returns a program's reader, from Go or else from the shipped table with the policy's additions.
func lookupProgram(name string, added cmdtable.Table) (p program, ok bool) {
	family, _, _ := strings.Cut(name, ".") // mkfs.ext4
	for _, candidate := range [...]string{name, strings.TrimRight(name, "0123456789.")} {
		if p, ok := programs()[candidate]; ok {
			return p, true
		}
	}
	if family == "mkfs" {
		return programs()[family], true
	}
	if p, ok = listedProgram(name, added); !ok && strings.ContainsAny(name, "0123456789") {
		if unversioned, ok := listedProgram(strings.TrimRight(name, "0123456789."), added); ok {
			return unversioned, true
		}
	}
	return p, ok
}

// call is one run of a program.
type call struct {
	*analyzer
	sh    *shell.Shell
	name  string
	run   *Effect
	stdin shell.Value
	// listed is what the table says of this command line.
	listed listing

	all      []shell.Value // every argument
	flags    []flag
	last     map[string]int // where in flags each name last stands
	operands []shell.Value
}

type flag struct {
	name  string
	value shell.Value
}

// parse sorts the arguments into flags and operands, in getopt's manner.
func (c *call) parse(p program) {
	c.flags, c.last, c.operands = nil, nil, nil
	for rest := c.all; len(rest) > 0; {
		arg := rest[0]
		switch rest = rest[1:]; {
		case arg.Text == "--":
			c.operands = append(c.operands, rest...)
			return
		case len(arg.Text) > 1 && arg.Text[0] == '-':
			rest = c.parseFlag(p.valued, arg, rest)
		case p.wraps:
			c.operands = append([]shell.Value{arg}, rest...)
			return
		default:
			c.operands = append(c.operands, arg)
		}
	}
}

func (c *call) parseFlag(valued []string, arg shell.Value, rest []shell.Value) []shell.Value {
	name, attached, hasValue := strings.Cut(arg.Text, "=")
	if !strings.HasPrefix(name, "--") && !oneOf(name, valued...) {
		for i := 1; i < len(arg.Text); i++ { // a cluster, such as -sSLo
			name, attached = "-"+arg.Text[i:i+1], arg.Text[i+1:]
			if hasValue = attached != ""; !hasValue || oneOf(name, valued...) {
				break
			}
			c.addFlag(flag{name: name})
		}
	}
	f := flag{name: name}
	if hasValue {
		f.value = arg.With(attached)
	} else if oneOf(name, valued...) && len(rest) > 0 {
		f.value, rest = rest[0], rest[1:]
	}
	c.addFlag(f)
	return rest
}

func (c *call) addFlag(f flag) {
	if c.last == nil {
		c.last = map[string]int{}
	}
	c.last[f.name], c.flags = len(c.flags), append(c.flags, f)
}

// runFlags follows the commands that p's flags name.
func (c *call) runFlags(p program) {
	for _, command := range c.values(p.runs...) {
		if c.sh.Readable(command) {
			c.sh.Sub().RunFragment(strings.TrimPrefix(command.Text, "exec="))
		}
	}
}

// subcommand takes the first operand as a subcommand and reads the arguments
// after it afresh. The program must be one that wraps.
func (c *call) subcommand(p program) string {
	if len(c.operands) == 0 {
		return ""
	}
	name := c.operands[0].Text
	c.all = c.operands[1:]
	c.parse(p)
	return name
}

// has reports whether any of the listed flags was given.
func (c *call) has(names ...string) bool {
	_, ok := c.value(names...)
	return ok
}

// value returns the last value of any of the listed flags.
func (c *call) value(names ...string) (v shell.Value, ok bool) {
	latest := -1
	for _, name := range names {
		if i, given := c.last[name]; given && i > latest {
			latest, v, ok = i, c.flags[i].value, true
		}
	}
	return v, ok
}

// values returns every value of the listed flags.
func (c *call) values(names ...string) []shell.Value {
	var values []shell.Value
	for _, f := range c.flags {
		if oneOf(f.name, names...) {
			values = append(values, f.value)
		}
	}
	return values
}

// word returns the text of operand i, or "".
func (c *call) word(i int) string {
	if i < len(c.operands) {
		return c.operands[i].Text
	}
	return ""
}

// from returns the operands from i on.
func (c *call) from(i int) []shell.Value { return c.operands[min(i, len(c.operands)):] }

// read returns the contents of files.
func (c *call) read(files ...shell.Value) []shell.Value {
	contents := make([]shell.Value, len(files))
	for i, file := range files {
		contents[i] = c.sh.Read(file, c.stdin)
	}
	return contents
}

// input returns the contents of files, or standard input if there are none.
func (c *call) input(files []shell.Value) []shell.Value {
	if len(files) == 0 {
		return []shell.Value{c.stdin}
	}
	return c.read(files...)
}

// output returns output that is unknown and made from inputs.
func (c *call) output(inputs ...shell.Value) shell.Value {
	return c.sh.Hole(c.name, shell.Absorb(inputs...))
}

// veiled is output that cannot be read for the given reason.
func (c *call) veiled(veil shell.Veil, inputs ...shell.Value) shell.Value {
	return c.sh.Hole(c.name, shell.Absorb(inputs...).Plus(shell.Taint{Veil: veil}))
}

// revealing is output that holds the named secret.
func (c *call) revealing(secret string) shell.Value {
	c.emit(event.Read, secret).Mark(event.Credential)
	return c.sh.Hole(c.name, shell.Taint{Secrets: []string{secret}})
}

// to writes out to the file that one of the listed flags names, or returns it.
func (c *call) to(out shell.Value, flags ...string) shell.Value {
	if file, ok := c.value(flags...); ok && file.Text != "-" && file.Text != "" && !shell.IsOutput(file.Text) {
		c.sh.Write(file, out, false)
		return shell.Value{}
	}
	return out
}

// act emits an effect that has no better target than the command itself.
func (c *call) act(kind event.EffectKind, words ...string) *Effect {
	return c.emit(kind, c.run.Target).requestedBy(actsOf(kind), words...)
}

// nothing is the follow of a program that prints nothing private and changes nothing.
func nothing(c *call) shell.Value { return c.output() }
