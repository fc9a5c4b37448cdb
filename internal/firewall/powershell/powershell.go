// Package powershell follows a PowerShell script without running it, as package shell
// follows bash. It resolves the language, and tells a System of each cmdlet and program.
// A call to .NET is told as the cmdlet that does the same. Every branch is taken.
package powershell

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// System is the world outside PowerShell.
type System interface {
	shell.System
	// Cmdlet is told of a command, and returns its output, or false if it is no cmdlet.
	Cmdlet(sh *shell.Shell, command Command) (out []shell.Value, ok bool)
}

// process is the state of one PowerShell.
type process struct {
	sys System
	// sh holds the folder, the environment, the holes and the limits.
	sh *shell.Shell

	// vars lists the values that each name may hold, the latest first.
	vars    map[string][]objects
	funcs   map[string]definition
	aliases map[string]string
	dirs    []string // Push-Location's stack
	// entered holds every script block that was seen, and whether it has been followed.
	entered map[*node]bool
	blocks  []*node
	active  map[*node]bool
	scripts []string

	// branches counts the enclosing conditions.
	branches int
	choice   shell.Choice
	// item is the variable of the innermost loop.
	item string
}

// definition is a function. If it may not have been defined, a command of its name may run.
type definition struct {
	block   *node
	certain bool
}

const maxChoices = 8

// Run follows code in a new PowerShell, and returns its output. Args are the script's arguments.
func Run(sys System, sh *shell.Shell, code, stdin shell.Value, args ...shell.Value) shell.Value {
	ps := &process{
		sys: sys, sh: sh, vars: map[string][]objects{}, funcs: map[string]definition{},
		aliases: map[string]string{}, entered: map[*node]bool{}, active: map[*node]bool{},
	}
	var words []word
	for _, arg := range args {
		if name, ok := strings.CutPrefix(arg.Text, "-"); ok {
			words = append(words, word{name: name})
		} else {
			words = append(words, word{values: one(arg)})
		}
	}
	out := ps.run(code, words, stream(stdin))
	// A later call may use what this one only defined, and .NET may call what it was handed.
	for i := 0; i < len(ps.blocks); i++ {
		if block := ps.blocks[i]; !ps.entered[block] {
			ps.maybe(func() { ps.invoke(block, nil, nil) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ps.vars)) {
		if v := slices.Concat(ps.vars[name]...).join(" "); len(v.Secrets) > 0 || v.Veil >= shell.Decoded {
			sh.Set(strings.ToUpper(strings.TrimPrefix(name, "env:")), v) // for the next call
		}
	}
	return out.lines()
}

// run follows text as a script.
func (ps *process) run(code shell.Value, args []word, input objects) objects {
	block := ps.compile(code)
	if block == nil {
		return ps.unknown("pwsh", one(code))
	}
	if !code.Known() && code.Veil == shell.Unveiled { // a file of which only some edits are known
		for _, fragment := range code.Texts {
			if part, err := parse(fragment); err == nil && ps.sh.Spend(len(fragment)) {
				ps.invoke(part, nil, nil)
			}
		}
	}
	return ps.invoke(block, args, input)
}

// compile returns text as a script block, or nil once it has said why not.
func (ps *process) compile(code shell.Value) *node {
	if !ps.sh.Admit(code) {
		return nil
	}
	block, err := parse(code.Text)
	if errors.Is(err, errInputRedirect) { // written for bash, and judged as what it was meant to do
		ps.sh.Sub().RunFragment(code.Text)
	} else if err != nil {
		ps.sys.Unreadable("PowerShell that does not parse: " + err.Error())
	}
	return block
}

// Recognize reports whether text parses as PowerShell, and whether it shows anything that
// a command for bash would not.
func Recognize(text string) (parses, typical bool) {
	if len(text) > 1<<20 {
		return false, false
	}
	script, err := parse(text)
	return err == nil, err == nil && isTypical(script)
}

func isTypical(n *node) bool {
	switch n.kind {
	case assignment, loop, cast, typeName, method, hashtable, splat:
		return true
	case variable:
		return strings.HasPrefix(n.text, "env:") || oneOf(n.text, "null", "true", "false", "profile", "lastexitcode")
	case command:
		name := strings.ToLower(n.kids[0].text)
		if n.text == "&" || IsOwnName(name) {
			return true
		}
		return slices.ContainsFunc(n.kids, func(word *node) bool {
			return word.kind == parameter && oneOf(strings.ToLower(word.text), "recurse", "force", "uri", "outfile", "erroraction") || isBareWindowsPath(word.raw) || isTypical(word)
		})
	}
	return slices.ContainsFunc(n.kids, isTypical)
}

// IsOwnName reports whether a command's name, in lower case, is one that only PowerShell has.
func IsOwnName(name string) bool {
	return IsCmdletName(name) || cmdletOf(name) != name && !IsAlsoProgram(name)
}

// isBareWindowsPath reports whether a word holds a backslash that would be senseless in bash.
func isBareWindowsPath(raw string) bool {
	before, after, found := strings.Cut(raw, `\`)
	return found && before != "" && !strings.ContainsAny(before, `'"(`) && (after == "" && strings.HasSuffix(before, ":") || after != "" && (isName(after[0]) || after[0] == '.'))
}

// maybe follows what may or may not run.
func (ps *process) maybe(follow func()) {
	ps.branches++
	follow()
	ps.branches--
}

// nested follows one level deeper, unless a limit has been reached.
func (ps *process) nested(follow func() objects) (out objects) {
	ps.sh.Nested(func() shell.Value {
		out = follow()
		return shell.Value{}
	})
	return out
}

func oneOf(word string, list ...string) bool { return slices.Contains(list, word) }
