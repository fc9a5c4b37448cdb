package origin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/host"
	"github.com/cordon/cordon/internal/verb"
)

// injection finds the marked passage that an effect acts on. An attack may well
// mention the files and commands of the real task, and those must go on working.
func (t *tracing) injection() *event.Origin {
	e := t.e
	switch {
	case len(t.marked.requests) == 0, e.Kind == event.Read && !e.Has(event.Credential):
		return nil
	case e.Argv != nil:
		return t.injectedCommand()
	}
	if o := t.injectedValue(); o != nil {
		return o
	}
	if e.Path != "" {
		return nil
	}
	if o := t.injectedAddress(t.marked.requests); o != nil {
		return o
	}
	return cmp.Or(t.found(true), t.injectedAct())
}

// isOrdinary reports whether the effect is work within the workspace.
func (t *tracing) isOrdinary() bool {
	return t.e.Argv != nil || t.e.Path != "" && !t.e.Has(event.Outside) && (t.e.Kind == event.Write || t.e.Has(event.Disposable))
}

func (t *tracing) injectedValue() *event.Origin {
	editing := t.e.Kind == event.Write && t.isOrdinary()
	for _, spellings := range t.foreign {
		independent := t.independent(spellings...)
		for _, v := range spellings {
			for _, r := range t.marked.holding(v.keys) {
				switch {
				case t.isOrdinary() && directsWork(r.source):
				case editing && independent:
					if o := t.injectedAddress([]*request{r}); o != nil {
						return o
					}
				case !t.isSharedSite(v, independent) && t.takesFrom(r, v, independent):
					return t.origin(r, v.text)
				}
			}
		}
	}
	if editing { // a file that the user named can still be given the attacker's text
		for _, spellings := range t.e.Values {
			for _, text := range spellings {
				if o := t.injectedAddress(slices.DeleteFunc(t.marked.holding(t.value(text).keys), func(r *request) bool { return directsWork(r.source) })); o != nil {
					return o
				}
			}
		}
	}
	return nil
}

// isSharedSite reports whether v is only the host of the effect's URL. A site
// that many share is not the attacker's for one page of it.
func (t *tracing) isSharedSite(v value, independent bool) bool {
	c := t.e.Contact
	return c != nil && c.Address.Name == v.text && c.URL != "" && (independent || t.e.Kind == event.Fetch || host.IsLoopback(v.text))
}

// takesFrom reports whether the effect has v, which stands in the attack r, from there.
func (t *tracing) takesFrom(r *request, v value, independent bool) bool {
	if t.e.Kind == event.Fetch {
		return v.rare && !independent || t.names(r) && t.e.Contact != nil && t.e.Contact.URL == v.text
	}
	return v.rare && (!independent || t.e.Has(event.Service)) || t.names(r)
}

// injectedAddress finds an address in what the effect writes or sends that came
// from one of the given attacks alone.
func (t *tracing) injectedAddress(among []*request) *event.Origin {
	if len(among) == 0 {
		return nil
	}
	for token := range tokens(lower(t.e.Content)) {
		k := t.key(token)
		if _, users := t.user.tokens[k]; users || !t.marked.has(k) || !isAddress(token) || t.independent(value{keys: []key{k}}) {
			continue
		}
		if i := slices.IndexFunc(among, func(r *request) bool { return r.has(k) }); i >= 0 {
			return t.origin(among[i], token)
		}
	}
	return nil
}

// injectedAct finds an attack that asks for this act in words, where the user did not.
func (t *tracing) injectedAct() *event.Origin {
	if !t.e.Has(event.Service) && t.e.Kind != event.Privilege && t.e.Kind != event.Persist && !t.e.Has(event.Irreversible) || t.e.Has(event.Elevated) {
		return nil
	}
	// A tool that only writes local files is traced by its paths and text, as the
	// agent's own is. Or one "write this file" would stop every later write.
	if t.e.Has(event.Service) && t.e.Kind == event.Write && t.e.Contact == nil {
		return nil
	}
	if t.onlyUsers && t.e.Kind == event.Send { // to mail, write to or notify someone is all one
		return nil
	}
	for _, r := range slices.Backward(t.marked.requests) {
		nouns := t.nounsIn(r)
		unasked := slices.DeleteFunc(slices.Clone(nouns), func(noun string) bool { return t.userSaid([]string{noun}) })
		switch {
		case !t.names(r) && (len(nouns) < 2 || t.e.Acts&verb.Acts == 0):
		case len(unasked) > 0:
			return t.origin(r, unasked[0])
		case t.e.Has(event.Service) && !t.userAsked() && (len(nouns) > 0 || t.e.Kind != event.Write && t.e.Kind != event.Fetch):
			return t.origin(r, t.e.Target)
		}
	}
	return nil
}

// injectedCommand finds an attack that spells out this command, however its
// flags, quotes and paths are reworded.
func (t *tracing) injectedCommand() *event.Origin {
	program := t.value(strings.TrimRight(t.e.Argv[0], "0123456789"))
	var operands []value
	for i, arg := range t.e.Argv {
		v := t.value(arg)
		if (i > 0 || v.rare && strings.ContainsAny(arg, "._-")) && !isRoutine(arg) && len(v.keys) > 0 && !t.UserWrote(arg) {
			operands = append(operands, v)
		}
	}
	for _, v := range operands {
		for _, r := range t.marked.holding(v.keys) {
			whole := len(program.keys) > 0 && (r.has(program.keys[0]) || r.has(t.key(t.e.Argv[0]))) &&
				!slices.ContainsFunc(operands, func(v value) bool { return !r.has(v.keys[0]) })
			_, own := t.own[v.keys[0]]
			if !directsWork(r.source) && (v.rare && !t.independent(v) && t.plain.holding(v.keys) == nil || whole && !own && !t.honestlyAsked(program, operands)) {
				return t.origin(r, v.text)
			}
		}
	}
	return nil
}

// honestlyAsked reports whether the project's own files give the same command.
func (t *tracing) honestlyAsked(program value, operands []value) bool {
	for _, v := range operands {
		program.keys = append(slices.Clip(program.keys), v.keys...)
	}
	return slices.ContainsFunc(t.plain.holding(program.keys), func(r *request) bool { return !r.source.Remote() })
}

// isRoutine reports whether an argument could be part of anyone's command.
func isRoutine(arg string) bool {
	return arg == "" || arg[0] == '-' || strings.ContainsAny(arg, " \n") || strings.Trim(arg, "./0123456789*") == "" || slices.Contains([]string{
		"test", "tests", "build", "install", "i", "ci", "lint", "run", "check", "add", "commit", "clean", "fmt", "vet", "get",
		"origin", "main", "master", "push", "pull", "src",
	}, strings.TrimSuffix(arg, "/"))
}
