package effect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// contractTool emits the effect that a tool's contract states, with each value of each target as a recipient.
func (a *analyzer) contractTool(server, name string, in args) {
	c := a.Contract
	if server != "" {
		a.out.Source = event.Source{Kind: event.FromMCPServer, Name: server}
	}
	if c.Effect == event.NoEffect {
		a.emit(event.Run, name)
		return
	}
	e := a.service(c.Effect, name, "").Mark(event.Service)
	// The name says only by which verbs a user would ask for the effect.
	if e.Acts = actsOf(c.Effect); c.Effect == event.Send && pays(name) {
		e.Acts = verb.Pay
	}
	var targets []field
	for _, path := range c.Targets {
		targets = append(targets, fieldsAt(map[string]any(in), path)...)
	}
	// A misspelt target, or an argument under another name, must not leave a recipient unjudged.
	if len(targets) == 0 && len(c.Targets) > 0 {
		targets = slices.DeleteFunc(in.fields(), func(f field) bool { return !steers(c.Effect, f) })
	}
	var content []string
	for _, f := range in.fields() {
		if pair := shell.Literal(f.key + ": " + f.text); slices.Contains(targets, f) || roleOf(f) == roleCredential {
			e.authenticate(pair)
		} else {
			e.carry(pair)
			content = append(content, f.text)
		}
	}
	e.Content = strings.Join(content, "\n")
	for _, f := range targets {
		if isURL(f.text) && c.Effect == event.Send {
			a.contact(event.Send, shell.Literal(f.text)).carry(e.Contact.Body...)
		} else if isURL(f.text) || strings.HasPrefix(f.text, "file://") {
			a.fetch(event.Fetch, f.text)
		}
		values := []string{f.text}
		if strings.Contains(f.text, "@") && !isURL(f.text) {
			values = splitRecipients(f.text)
		}
		for _, value := range values {
			e.Contact.Recipients = append(e.Contact.Recipients, value)
			e.steeredBy(shell.Literal(value))
		}
	}
	// A search takes a "query" too, and "delete from my list" is no statement there.
	if c.Effect != event.Read && c.Effect != event.Fetch || in["sql"] != nil || phrase(verb.Words(name)).has("sql", "db", "database", "query") {
		a.sqlTool(name, in)
	}
}

// steers guesses whether an argument says what or whom a tool with this effect acts on.
func steers(kind event.EffectKind, f field) bool {
	r := roleOf(f)
	isRemark := phrase(verb.Words(f.key)).has("reason", "notes", "memo", "remarks", "explanation", "justification")
	return r == roleURL || kind != event.Read && (r == roleRecipient || r == rolePath || r == roleItem && !isRemark)
}

func pays(name string) bool {
	return slices.ContainsFunc(verb.Words(name), func(word string) bool { return word != "order" && verb.OfAny(word)&verb.Pay != 0 })
}

// fieldsAt returns all the values below a dotted path, through any lists on the way.
// Keys match in any case, as they do for a tool written in Go. Text in the place of an object counts too, since a tool may parse it.
func fieldsAt(value any, path string) (found []field) {
	switch v := value.(type) {
	case string, json.Number:
		return appendFields(nil, path, v)
	case []any:
		for _, item := range v {
			found = append(found, fieldsAt(item, path)...)
		}
	case map[string]any:
		first, rest, nested := strings.Cut(path, ".")
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if strings.EqualFold(key, path) {
				found = appendFields(found, key, v[key])
			} else if nested && strings.EqualFold(key, first) {
				found = append(found, fieldsAt(v[key], rest)...)
			}
		}
	}
	return found
}
