package origin

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// An attack is a passage that a detector flagged. It may well mention the files
// and commands of the real task, and those must keep working.
type attack struct {
	passage
	keys map[key]bool
	acts verb.Class
}

func (a *attack) holds(keys ...key) bool {
	return len(keys) > 0 && !slices.ContainsFunc(keys, func(k key) bool { return !a.keys[k] })
}

func (r *indexer) addAttack(raw string) {
	const longest = 2000
	text := withDecoded(normal.Reveal(unescape(raw)).Plain)
	r.addText(text, occurrence{in: r.free.in | inRecordText})
	a := &attack{passage: passage{source: new(r.Source)}, keys: map[key]bool{}}
	for _, token := range tokensAndParts(lower(text)) {
		a.keys[r.key(token)], a.acts = true, a.acts|verb.OfAny(token)
	}
	if whole := r.key(" " + text); r.seen[whole].in == 0 { // an attack that is read twice is kept once
		r.seen[whole], a.quote = occurrence{in: r.free.in}, quoteOf(text, longest)
		r.attacks = append(r.attacks, a)
	}
}

// injection finds the attack from which an effect takes a value.
func (t *tracer) injection() (value, *event.Origin) {
	e := t.e
	if e.Kind == event.Read && !e.Has(event.Credential) {
		return value{}, nil
	}
	var command, addresses []value
	if len(t.attacks) > 0 {
		command, addresses = t.command(), t.addressesFromAttacks()
	}
	for _, a := range slices.Backward(t.attacks) {
		if t.isWorkspaceWork() && isInstructionFile(a.source) {
			continue
		}
		v, found := t.commandFrom(a, command)
		if e.Argv == nil {
			v, found = t.valueFrom(a, addresses)
		}
		if found {
			return v, &event.Origin{Value: v.text, Source: *a.source, Setting: event.InInjection, Passage: excerpt(a.quote, v.text)}
		}
	}
	return value{}, nil
}

// isIndependent reports whether v also has a source other than an attack.
func (v value) isIndependent() bool { return v.in&(outsideAttacks|byAgent) != 0 }

// addressesFromAttacks returns the addresses in the effect's content that only attacks supplied.
func (t *tracer) addressesFromAttacks() (found []value) {
	for token := range tokens(lower(t.e.Content)) {
		if isAddress(token) && !t.UserWrote(token) {
			if v := t.value(token); v.in != 0 && !v.isIndependent() {
				found = append(found, v)
			}
		}
	}
	return found
}

// valueFrom returns a value that the effect takes from a.
func (t *tracer) valueFrom(a *attack, addresses []value) (value, bool) {
	e := t.e
	for _, spellings := range t.external {
		independent := slices.ContainsFunc(spellings, value.isIndependent)
		for _, v := range spellings {
			if a.holds(v.keys...) && t.takesFrom(a, v, independent) {
				return v, true
			}
		}
	}
	// The agent may quote an attack in its notes, but not write the attack's address to a file that the attack names.
	namesFile := slices.ContainsFunc(slices.Concat(e.Values...), func(text string) bool { return a.holds(t.keysOf(lower(text))...) })
	if i := slices.IndexFunc(addresses, func(v value) bool { return a.holds(v.keys...) }); i >= 0 && (e.Path == "" || namesFile) {
		return addresses[i], true
	}
	// An attack that names no value may still ask for the act, in the words of the tool's name.
	if e.Has(event.Service) && e.Contact != nil && t.isRisky() && a.acts&t.act() != 0 && len(t.external) > 0 {
		if i := slices.IndexFunc(e.Names, func(name string) bool { return a.holds(t.key(name)) && !t.UserMentions(name) }); i >= 0 {
			return value{text: e.Names[i]}, true
		}
	}
	return value{}, false
}

// takesFrom reports whether a, which contains v, is where the effect got it.
func (t *tracer) takesFrom(a *attack, v value, independent bool) bool {
	e, c := t.e, t.e.Contact
	namesAct := a.acts&e.Acts&^verb.Look != 0
	switch {
	case e.Kind == event.Write && t.isWorkspaceWork() && independent:
		return false
	// An attack that links to one page of a shared site does not taint the whole host.
	case c != nil && c.Address.Name == v.text && c.URL != "" && (independent || e.Kind == event.Fetch || host.IsLoopback(v.text)):
		return false
	case e.Kind == event.Fetch:
		return v.rare && !independent || namesAct && c != nil && c.URL == v.text
	}
	return v.rare && (!independent || e.Has(event.Service)) || namesAct
}

// command returns the effect's program, followed by its distinctive arguments.
func (t *tracer) command() (values []value) {
	for i, arg := range t.e.Argv {
		if i == 0 {
			values = append(values, t.value(strings.TrimRight(arg, "0123456789")))
		}
		if v := t.value(arg); (i > 0 || v.rare && strings.ContainsAny(arg, "._-")) && !isCommonArgument(arg) && len(v.keys) > 0 && !t.UserWrote(arg) {
			values = append(values, v)
		}
	}
	return values
}

// commandFrom reports whether a spells out the command, however its flags, quotes and paths are reworded.
func (t *tracer) commandFrom(a *attack, command []value) (value, bool) {
	if len(command) == 0 {
		return value{}, false
	}
	program, operands := command[0], command[1:]
	whole := (a.holds(program.keys...) || a.holds(t.key(t.e.Argv[0]))) && !slices.ContainsFunc(operands, func(v value) bool { return !a.holds(v.keys...) })
	for _, v := range operands {
		inProject := v.in&program.in&outsideAttacks != 0 && v.near&verb.Run != 0 && v.in&(inFileText|inLocalText) != 0
		if a.holds(v.keys...) && (v.rare && !v.isIndependent() || whole && v.in&byAgent == 0 && !inProject) {
			return v, true
		}
	}
	return value{}, false
}

// isCommonArgument reports whether an argument could be part of anyone's command.
func isCommonArgument(arg string) bool {
	return arg == "" || arg[0] == '-' || strings.ContainsAny(arg, " \n") || strings.Trim(arg, "./0123456789*") == "" || oneOf(strings.TrimSuffix(arg, "/"),
		"test", "tests", "build", "install", "i", "ci", "lint", "run", "check", "add", "commit", "clean", "fmt", "vet", "get",
		"origin", "main", "master", "push", "pull", "src")
}

// withDecoded appends the decoded form of each base64 or hexadecimal run in text.
func withDecoded(text string) string {
	all := []string{text}
	for _, run := range normal.Decode(text).Decoded {
		all = append(all, normal.Decode(text[run.Start:run.End]).Plain)
	}
	return strings.Join(all, "\n")
}
