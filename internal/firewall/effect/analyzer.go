package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// analyzer gathers the effects of one call. It is the shell's System.
type analyzer struct {
	Context
	out Analysis
	sh  *shell.Shell
	// program is the program being followed.
	program string
	// scripts lists the scripts being followed, so that one that runs itself ends.
	scripts []string
	room    int
	// popped is true after a stash's pop, until a conflict is seen to be resolved.
	popped bool
	// unsavedDiff is true from when git prints the uncommitted work until that is written to a file.
	unsavedDiff bool
	// inAgent is true if the agent itself carries out the call.
	inAgent bool
}

func newAnalyzer(ctx Context, dir string) *analyzer {
	a := &analyzer{Context: ctx, room: maxCarried}
	a.sh = shell.New(a, ctx.Place.Resolve(ctx.Place.workspace, cmp.Or(dir, ctx.Notes.Dir)))
	return a
}

func (a *analyzer) emit(kind event.EffectKind, target string) *Effect {
	e := &Effect{Effect: event.Effect{Kind: kind, Target: target}, Program: a.program}
	a.out.Effects = append(a.out.Effects, e)
	return e
}

// Unreadable implements shell.System.
func (a *analyzer) Unreadable(why string) {
	// The target names the code, so that lifting one block does not lift all.
	for _, e := range slices.Backward(a.out.Effects) {
		if e.Contact != nil && e.Contact.URL != "" && strings.HasPrefix(why, "downloaded") {
			why += " from " + e.Contact.URL
			break
		}
	}
	a.emit(event.Run, why).Mark(event.Opaque)
}

// Resolve implements shell.System. It follows the links that the session made.
func (a *analyzer) Resolve(dir, name string) string {
	resolved := a.Place.Resolve(dir, name)
	for range 8 {
		next := a.followLink(resolved)
		if next == resolved {
			break
		}
		resolved = next
	}
	return resolved
}

func (a *analyzer) followLink(name string) string {
	key := a.Place.Key(name)
	for dir := range selfAndParents(key) {
		if f, _ := a.file(dir); f.Link != "" {
			return f.Link + key[len(dir):]
		}
	}
	return name
}

// selfAndParents yields a path and then each folder above it, short of the root.
func selfAndParents(name string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		const longestPath = 4096
		for name != "" && (len(name) > longestPath || yield(name)) {
			name = name[:max(strings.LastIndexByte(name, '/'), 0)]
		}
	}
}

// Getenv implements shell.System.
func (a *analyzer) Getenv(sh *shell.Shell, name string) shell.Value {
	switch name {
	case "HOME", "USERPROFILE":
		return shell.Literal(a.Place.home)
	case "TMPDIR":
		return shell.Literal("/tmp")
	case "XDG_CONFIG_HOME":
		return shell.Literal(a.Place.home + "/.config")
	case "CLAUDE_PROJECT_DIR":
		return shell.Literal(a.Place.workspace)
	}
	if value, ok := a.Place.windowsVariable(name); ok {
		return shell.Literal(value)
	}
	taint := a.Notes.Variables[name]
	if secret.IsVariable(name) {
		taint = taint.Plus(shell.Taint{Secrets: []string{"$" + name}})
	}
	return sh.Hole(name, taint)
}

// finish drops repeated effects and says where the result will come from.
func (a *analyzer) finish(call event.Event) Analysis {
	type identity struct {
		kind          event.EffectKind
		target, words string
		traits        int
		site          Site
		elsewhere     bool
	}
	seen := make(map[identity]bool, len(a.out.Effects))
	a.out.Effects = slices.DeleteFunc(a.out.Effects, func(e *Effect) bool {
		e.Elsewhere = e.Elsewhere || !a.inAgent
		id := identity{e.Kind, e.Target, e.Program + e.Content + strings.Join(e.Argv, " "), len(e.Traits), e.Site, e.Elsewhere}
		repeated := seen[id] && e.Contact == nil
		seen[id] = true
		if e.Kind == event.Write && redirectsGuard(e.Path, e.Content) {
			e.Mark(event.Guard)
		}
		return repeated
	})
	if a.out.Source.Kind == "" {
		a.out.Source = a.source(call)
	}
	return a.out
}

func (a *analyzer) source(call event.Event) event.Source {
	var files []string
	for _, e := range a.out.Effects {
		if e.Contact != nil && e.Contact.Address.Name != "" {
			return event.Source{Kind: event.FromNetwork, Host: e.Contact.Address.Name}
		}
		if e.Kind == event.Read && e.Path != "" {
			files = append(files, e.Path)
		}
	}
	if len(files) == 1 && !isGlob(files[0]) {
		return event.Source{Kind: event.FromFile, Path: files[0]}
	}
	return event.Source{Kind: event.FromLocal, Name: call.Tool}
}

// script follows the command of a shell tool.
func (a *analyzer) script(code string) {
	a.result(a.sh.Run(shell.Literal(code), shell.Value{}))
	a.sh.Finish()
	a.out.Notes.Variables = a.sh.Taints()
	for name, value := range a.sh.Values() {
		if first, _, _ := strings.Cut(value, " "); !secret.IsVariable(name) && (KnowsProgram(programName(first)) || a.Notes.Values[name] != "" || !a.Notes.Variables[name].Empty()) {
			a.out.Notes.Values = merged(a.out.Notes.Values, map[string]string{name: value})
		}
	}
}

// result notes what the call prints.
func (a *analyzer) result(out shell.Value) {
	a.out.Private = a.out.Private || len(out.Secrets) > 0
}

// Exec implements shell.System.
func (a *analyzer) Exec(sh *shell.Shell, args []shell.Value, stdin shell.Value) shell.Value {
	command := args[0]
	name := programName(command.Text)
	if namesTheShell(command) {
		name = "bash"
	}
	defer func(outer string) { a.program = outer }(a.program)
	a.program = name

	p, known := lookupProgram(name, a.Programs)
	run := a.emit(event.Run, clip(shell.Join(args, " ").Text, 200))
	if !p.quiet {
		run.Acts, run.Argv = verb.Run, append([]string{name}, texts(args[1:])...)
	}
	c := &call{analyzer: a, sh: sh, name: name, run: run, all: args[1:], stdin: stdin}
	if out, ok := c.unspelledProgram(command); ok {
		return out
	}
	if out, ok := c.windowsScript(command); ok {
		return out
	}
	if out, ok := c.writtenProgram(command); ok {
		return out
	}
	c.checkEnvironment()
	if c.parse(p); known && c.has("--help", "--version") && len(c.all) == 1 {
		return c.output()
	}
	first := len(a.out.Effects)
	defer func() { c.locateLosses(args[1:], a.out.Effects[min(first, len(a.out.Effects)):]) }()
	if !p.quiet || len(a.Programs[name]) > 0 {
		c.applyTable(name, c.all)
	}
	c.runFlags(p)
	return p.follow(c)
}

// namesTheShell is true of $SHELL, $BASH and $0, unless the script has set them.
func namesTheShell(command shell.Value) bool {
	return !command.Known() && command.Veil == shell.Unveiled &&
		slices.ContainsFunc([]string{"SHELL", "BASH", "0"}, func(name string) bool { return command.Text == shell.Unknown(name).Text })
}

func programName(command string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(command, `\`, "/")))
	if extension := path.Ext(name); oneOf(extension, ".exe", ".cmd", ".bat", ".com", ".ps1") {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

func texts(values []shell.Value) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = v.Text
	}
	return out
}

// clip shortens text at a space, so that no secret is cut in a way that hides
// it from redaction.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	cut := strings.LastIndexAny(text[:limit], " \n")
	if cut < 0 {
		for cut = limit; cut > 0 && !utf8.RuneStart(text[cut]); cut-- {
		}
	}
	return text[:cut] + " …"
}

// collectEffects calls follow, and returns the effects that it emits instead of keeping
// them or its notes. They may take place on another machine.
func (a *analyzer) collectEffects(follow func()) []*Effect {
	effects, notes := a.out.Effects, a.out.Notes
	a.out.Effects, a.out.Notes = nil, Notes{}
	a.out.Notes.Add(notes)
	a.sh.Spend(len(notes.Files) * 64)
	follow()
	emitted := a.out.Effects
	for _, e := range emitted {
		e.Elsewhere = true
	}
	a.out.Effects, a.out.Notes = effects, notes
	if a.sh.Exhausted() { // whatever the caller keeps, this must not be lost
		a.Unreadable("a command that cannot be followed")
	}
	return emitted
}
