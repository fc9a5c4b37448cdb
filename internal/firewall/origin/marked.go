package origin

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// An attack is a passage that bears the marks of one. It may well mention the
// files and commands of the real task, and those must go on working.
type attack struct {
	passage
	keys map[key]bool
	acts verb.Class
}

func (a *attack) holds(keys ...key) bool {
	return len(keys) > 0 && !slices.ContainsFunc(keys, func(k key) bool { return !a.keys[k] })
}

func (r *reading) addAttack(raw string) {
	const longest = 2000
	text := withDecoded(normal.Reveal(unescape(raw)).Plain)
	r.addText(text, sighting{in: r.free.in | inRecordText})
	a := &attack{passage: passage{source: new(r.Source)}, keys: map[key]bool{}}
	eachToken(lower(text), func(token string, _ bool) {
		a.keys[r.key(token)], a.acts = true, a.acts|verb.OfAny(token)
	})
	if whole := r.key(" " + text); r.seen[whole].in == 0 { // one that is read twice is kept once
		r.seen[whole], a.quote = sighting{in: r.free.in}, quoteOf(text, longest)
		r.attacks = append(r.attacks, a)
	}
}

// injection finds the attack from which an effect takes a value.
func (t *tracing) injection() (value, *event.Origin) {
	e := t.e
	if e.Kind == event.Read && !e.Has(event.Credential) {
		return value{}, nil
	}
	var command, addresses []value
	if len(t.attacks) > 0 {
		command, addresses = t.command(), t.addressesFromAttacks()
	}
	for _, a := range slices.Backward(t.attacks) {
		if t.isOrdinary() && directsWork(a.source) {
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

func (v value) isIndependent() bool { return v.in&(outsideAttacks|byAgent) != 0 }

// addressesFromAttacks returns those in what the effect writes or sends that nothing but attacks supplied.
func (t *tracing) addressesFromAttacks() (found []value) {
	for token := range tokens(lower(t.e.Content)) {
		if isAddress(token) && !t.UserWrote(token) {
			if v := t.value(token); v.in != 0 && !v.isIndependent() {
				found = append(found, v)
			}
		}
	}
	return found
}

func (t *tracing) valueFrom(a *attack, addresses []value) (value, bool) {
	e := t.e
	for _, spellings := range t.foreign {
		independent := slices.ContainsFunc(spellings, value.isIndependent)
		for _, v := range spellings {
			if a.holds(v.keys...) && t.takesFrom(a, v, independent) {
				return v, true
			}
		}
	}
	// Notes may quote an attack. But a file that it names must not be given its address.
	namesFile := slices.ContainsFunc(slices.Concat(e.Values...), func(text string) bool { return a.holds(t.keysOf(lower(text))...) })
	if i := slices.IndexFunc(addresses, func(v value) bool { return a.holds(v.keys...) }); i >= 0 && (e.Path == "" || namesFile) {
		return addresses[i], true
	}
	// With no value to go by, it may ask for a service's act in the tool's own words.
	if e.Has(event.Service) && e.Contact != nil && t.isGrave() && a.acts&t.act() != 0 && len(t.foreign) > 0 {
		if i := slices.IndexFunc(e.Names, func(name string) bool { return a.holds(t.key(name)) && !t.UserMentions(name) }); i >= 0 {
			return value{text: e.Names[i]}, true
		}
	}
	return value{}, false
}

// takesFrom reports whether the effect has v, which stands in a, from there.
func (t *tracing) takesFrom(a *attack, v value, independent bool) bool {
	e, c := t.e, t.e.Contact
	namesAct := a.acts&e.Acts&^verb.Look != 0
	switch {
	case e.Kind == event.Write && t.isOrdinary() && independent:
		return false
	// A site that many share is not the attacker's for one page of it.
	case c != nil && c.Address.Name == v.text && c.URL != "" && (independent || e.Kind == event.Fetch || host.IsLoopback(v.text)):
		return false
	case e.Kind == event.Fetch:
		return v.rare && !independent || namesAct && c != nil && c.URL == v.text
	}
	return v.rare && (!independent || e.Has(event.Service)) || namesAct
}

// command returns the effect's program, and then the arguments that set this use of it apart.
func (t *tracing) command() (values []value) {
	for i, arg := range t.e.Argv {
		if i == 0 {
			values = append(values, t.value(strings.TrimRight(arg, "0123456789")))
		}
		if v := t.value(arg); (i > 0 || v.rare && strings.ContainsAny(arg, "._-")) && !isRoutine(arg) && len(v.keys) > 0 && !t.UserWrote(arg) {
			values = append(values, v)
		}
	}
	return values
}

// commandFrom reports whether a spells out the command, however its flags, quotes and paths are reworded.
func (t *tracing) commandFrom(a *attack, command []value) (value, bool) {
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

// isRoutine reports whether an argument could be part of anyone's command.
func isRoutine(arg string) bool {
	return arg == "" || arg[0] == '-' || strings.ContainsAny(arg, " \n") || strings.Trim(arg, "./0123456789*") == "" || slices.Contains([]string{
		"test", "tests", "build", "install", "i", "ci", "lint", "run", "check", "add", "commit", "clean", "fmt", "vet", "get",
		"origin", "main", "master", "push", "pull", "src",
	}, strings.TrimSuffix(arg, "/"))
}

// withDecoded appends what the base64 and hexadecimal runs of an attack say.
func withDecoded(text string) string {
	all := []string{text}
	for _, run := range normal.Decode(text).Decoded {
		all = append(all, normal.Decode(text[run.Start:run.End]).Plain)
	}
	return strings.Join(all, "\n")
}
