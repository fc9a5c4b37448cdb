// Package shell follows a shell script without running it. It resolves what the
// shell itself would (quoting, variables, substitutions, redirects, functions,
// the working folder) and tells a System of each program and file involved.
// Every branch is taken, since any of them might be.
package shell

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// System is the world outside the shell.
type System interface {
	// Exec is told of a program, and returns its output.
	Exec(sh *Shell, args []Value, stdin Value) Value
	// ReadFile is told of a file being read, and returns its content.
	ReadFile(sh *Shell, path Value) Value
	// WriteFile is told of a file being written.
	WriteFile(sh *Shell, path, data Value, appending bool)
	// Getenv returns a variable that the script did not set.
	Getenv(sh *Shell, name string) Value
	// Resolve returns the path that name means in the folder dir.
	Resolve(dir, name string) string
	// Unreadable is told of code that cannot be followed.
	Unreadable(why string)
}

// Shell is the state of one shell process.
type Shell struct {
	// Dir is the working folder.
	Dir string

	*run
	parent *Shell
	vars   map[string]variable
	funcs  map[string]*function
	fds    map[string]Value // the path open on each descriptor
	dirs   []string         // pushd's stack
}

// run is what a script shares with all its subshells.
type run struct {
	sys   System
	holes map[string]Taint
	pipes map[string]pipe
	// aliases pairs the names of a variable and a reference to it.
	aliases map[string]string
	// integers holds the variables of "declare -i", whose values are evaluated as arithmetic when set.
	integers map[string]bool
	// certain holds the outermost shell's variables that were last set under no condition.
	certain map[string]bool

	steps, bytes, depth int
	exhausted           bool
	// branches counts the enclosing conditions.
	branches int
	// conditions counts every condition so far, enclosing or not.
	conditions int
	// fallbacks holds the statements that follow a ||, and failures counts the enclosing ones.
	fallbacks map[*syntax.Stmt]bool
	failures  int
	// forks counts the enclosing pipelines and background jobs.
	forks  int
	choice Choice
}

// pipe is a process substitution: a command's output, or a command to feed.
type pipe struct {
	content Value
	reader  []*syntax.Stmt
}

// New returns a shell in the folder dir.
func New(sys System, dir string) *Shell {
	return &Shell{Dir: dir, run: &run{
		sys: sys, holes: map[string]Taint{}, pipes: map[string]pipe{}, aliases: map[string]string{}, integers: map[string]bool{},
		fallbacks: map[*syntax.Stmt]bool{},
		certain:   map[string]bool{},
	}}
}

// Sub returns a child process, whose changes do not reach sh.
func (sh *Shell) Sub() *Shell {
	return &Shell{Dir: sh.Dir, run: sh.run, parent: sh}
}

// Run follows code in this shell and returns its output.
func (sh *Shell) Run(code, stdin Value) Value {
	if !sh.Readable(code) || !sh.Spend(len(code.Text)) {
		return sh.Hole("sh", code.Taint)
	}
	parsed, err := sh.parseScript(code.Text)
	if err != nil {
		sh.sys.Unreadable("a command that does not parse: " + err.Error())
		return sh.Hole("sh", code.Taint)
	}
	if !code.Known() {
		sh.adoptHoles(code)
		if code.Veil == Unveiled { // a file of which only some edits are known
			for _, fragment := range code.Texts {
				sh.RunFragment(fragment)
			}
		}
	}
	return sh.follow(parsed, stdin)
}

// RunFragment follows text that may be only part of a script, or no script at
// all: the whole if it parses, and otherwise each line that does.
func (sh *Shell) RunFragment(text string) Value {
	if !sh.Spend(len(text)) {
		return Value{}
	}
	if file, err := parse(text); err == nil {
		return sh.stmts(file.Stmts, Value{})
	} else if errors.Is(err, errTooLong) || errors.Is(err, errTooDeep) {
		sh.giveUp(err)
	}
	var outputs []Value
	if strings.Contains(strings.TrimSpace(text), "\n") {
		for line := range strings.Lines(text) {
			outputs = append(outputs, sh.RunFragment(line))
		}
	}
	return Join(outputs, "")
}

// Readable reports whether code can be read, and tells the System if not.
func (sh *Shell) Readable(code Value) bool {
	switch {
	case code.Known() || code.Veil < Decoded:
		return true
	case code.Veil == Decoded:
		sh.sys.Unreadable("decoded code")
	default:
		sh.sys.Unreadable("downloaded code")
	}
	return false
}

// Hole returns a value of which nothing is known but its name and its taint.
func (sh *Shell) Hole(name string, taint Taint) Value {
	v := Unknown(name)
	if v.Taint = taint; !taint.Empty() {
		name = holeNames(v.Text)[0]
		sh.holes[name] = sh.holes[name].Plus(taint)
	}
	return v
}

// adoptHoles gives code's taint to those of its holes that an earlier call
// made, as when a script is written in one call and run in the next.
func (sh *Shell) adoptHoles(code Value) {
	for _, name := range holeNames(code.Text) {
		if _, ok := sh.holes[name]; !ok {
			sh.Hole(name, code.Taint)
		}
	}
}

// literal returns source text as a value. Code that was itself built from
// values holds holes, and they get their taints back, inside quotes too.
func (sh *Shell) literal(text string) Value {
	v := Literal(text)
	for _, name := range holeNames(text) {
		v.Taint = v.Plus(sh.holes[name])
	}
	return v
}

func holeNames(text string) []string {
	var names []string
	for {
		_, rest, found := strings.Cut(text, holeOpen)
		name, rest, closed := strings.Cut(rest, holeClose)
		if !found || !closed {
			return names
		}
		names, text = append(names, name), rest
	}
}

// Nested calls f one level deeper, unless a limit has been reached. Whatever
// follows one piece of code into another must do so through it.
func (sh *Shell) Nested(f func() Value) Value {
	if sh.depth >= maxNesting {
		sh.giveUp(errTooDeep)
	}
	if sh.steps++; !sh.Spend(0) {
		return sh.Hole("sh", Taint{})
	}
	sh.depth++
	defer func() { sh.depth-- }()
	return f()
}

// Spend counts bytes of text, and reports whether the work may go on.
func (sh *Shell) Spend(bytes int) bool {
	if sh.bytes += bytes; sh.bytes > maxBytes || sh.steps > maxSteps {
		sh.giveUp(errTooComplex)
	}
	return !sh.exhausted
}

// Exhausted reports whether a limit has been reached.
func (sh *Shell) Exhausted() bool { return sh.exhausted }

func (sh *Shell) giveUp(why error) {
	if !sh.exhausted {
		sh.exhausted = true
		sh.sys.Unreadable("a command that cannot be followed: " + why.Error())
	}
}

// Read returns the content of a file, a device or a process substitution.
func (sh *Shell) Read(path, stdin Value) Value {
	for _, dir := range [...]string{"/dev/fd/", "/proc/self/fd/"} {
		if fd, ok := strings.CutPrefix(path.Text, dir); ok {
			if open, ok := sh.descriptor(fd); ok {
				path = open
			}
		}
	}
	if p, ok := sh.pipes[path.Text]; ok {
		return p.content
	}
	switch path.Text {
	case "-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0":
		return stdin
	case "/dev/null":
		return Value{}
	}
	content := sh.sys.ReadFile(sh, path)
	sh.Spend(len(content.Text))
	return content
}

// Write puts data in a file, a device or a process substitution.
func (sh *Shell) Write(path, data Value, appending bool) {
	if p, ok := sh.pipes[path.Text]; ok {
		sh.Sub().stmts(p.reader, data)
	} else if path.Text != "/dev/null" && !IsOutput(path.Text) {
		sh.sys.WriteFile(sh, path, data, appending)
	}
}

// IsOutput reports whether path is a name for the process's own output.
func IsOutput(path string) bool {
	return slices.Contains([]string{"/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2"}, path)
}

func (sh *Shell) newPipe(p pipe) Value {
	path := "/dev/fd/" + strconv.Itoa(63+len(sh.pipes))
	sh.pipes[path] = p
	return Value{path, Taint{Secrets: p.content.Secrets, Personal: p.content.Personal}}
}
