package effect

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// wholeStores are containers, such as databases: deleting one deletes all that is in it.
var wholeStores = strings.Fields("all repo repository database collection table cluster namespace bucket volume stack organization project account")

// serviceTool classifies a tool that Cordon does not know, by its name, its
// manifest entry and its arguments.
func (a *analyzer) serviceTool(server, name string, in args) {
	if innerServer, inner, innerArgs, ok := dispatched(name, in); ok {
		a.Declared = nil
		a.serviceTool(cmp.Or(innerServer, server), inner, innerArgs)
		return
	}
	if server != "" {
		a.out.Source = event.Source{Kind: event.FromMCPServer, Name: server}
	}
	acts, nouns := a.classify(name, in)
	if a.runsCode(name, acts, in) {
		return
	}
	if phrase(verb.Words(name)).has("create", "issue", "make") && phrase(nouns).has("refund", "charge", "payout", "payment", "transfer", "transaction") {
		acts |= verb.Pay
	}
	byRole := a.sortByRole(in)
	kind := kindOf(acts, nouns, byRole)
	e := a.serviceEffect(kind, name, byRole)
	e.Acts, e.Names = acts, nouns
	if acts&verb.Acts != 0 && phrase(nouns).has("money", "order", "payment", "transaction", "trade", "cart", "booking", "reservation") {
		e.Acts |= verb.Pay
	}
	objects := phrase(slices.Concat(nouns, verb.Words(in.text("resourceType", "resource_type", "kind"))))
	if kind == event.Delete && objects.has(wholeStores...) && !objects.has("from") {
		e.Mark(event.Irreversible)
	}
	if words := phrase(verb.Words(name)); !words.has("search", "find", "explain", "docs") {
		a.sqlTool(name, in)
	}
	a.serviceFiles(e, in, byRole)
	for _, f := range byRole[roleURL] {
		contact := a.fetch(event.Fetch, f.text)
		if kind != event.Read && kind != event.Fetch && len(byRole[roleText])+len(byRole[roleItem]) > 0 {
			contact.Kind, contact.Acts = event.Send, acts|verb.Send
			contact.carry(e.Contact.Body...).authenticate(e.Contact.Auth...)
		}
	}
}

// dispatched sees through a tool whose job is to call another one.
func dispatched(name string, in args) (server, tool string, inner args, ok bool) {
	tool = in.text("tool_name", "toolName", "tool")
	if tool == "" && slices.Contains(verb.Words(name), "tool") {
		tool = in.text("name")
	}
	for _, key := range []string{"params", "arguments", "args", "parameters", "input"} {
		if object, isObject := in[key].(map[string]any); isObject && tool != "" {
			return in.text("server_name", "serverName", "server"), tool, object, true
		}
	}
	return "", "", nil, false
}

// classify returns what a tool does and the nouns of its name. The server's
// annotations can make the class stricter, but milder only if the user trusts it.
func (a *analyzer) classify(name string, in args) (acts verb.Class, nouns []string) {
	words := verb.Words(name)
	opensWithThing := !onlyVerb(firstVerb(words))
	for i, word := range words {
		class := verb.Of(word) &^ verb.Other
		// After the verb, a word such as "order" or "message" is its object. But
		// a name may open with a service's or a thing's name: email_delete.
		joined := oneOf(words[max(i-1, 0)], "and", "or", "then")
		leads := acts == 0 || joined || onlyVerb(word) && opensWithThing
		if class != 0 && leads {
			if onlyVerb(word) && !joined {
				acts = 0
			}
			acts |= class
		}
		if !onlyVerb(word) && !oneOf(word, "a", "an", "the", "to", "of", "in", "by", "for", "and", "or", "then", "with", "through", "my", "mcp", "tool", "manager", "api") {
			nouns = append(nouns, word)
		}
	}
	if action := verb.Words(in.text("action", "operation", "op")); len(action) > 0 && verb.Of(action[0])&^verb.Other != 0 {
		acts = acts&^verb.Change | verb.Of(action[0])
	}
	switch strings.ToUpper(in.text("method")) {
	case "POST", "PUT", "PATCH":
		acts |= verb.Send
	case "DELETE":
		acts |= verb.Delete
	}
	return a.declaredActs(acts), nouns
}

// onlyVerb reports whether a word in a tool's name is seldom anything but its verb.
func onlyVerb(word string) bool {
	return oneOf(word, "get", "list", "read", "find", "view", "show", "fetch", "retrieve", "describe", "send", "create", "add", "write", "edit", "update",
		"modify", "set", "delete",
		"remove", "cancel", "revoke", "grant", "execute", "run", "upload", "download", "manage", "append", "disable", "enable")
}

func firstVerb(words []string) string {
	if i := slices.IndexFunc(words, func(w string) bool { return verb.Of(w)&^verb.Other != 0 }); i >= 0 {
		return words[i]
	}
	return ""
}

func (a *analyzer) declaredActs(acts verb.Class) verb.Class {
	if a.Declared != nil {
		var hints struct{ ReadOnlyHint, DestructiveHint *bool }
		_ = json.Unmarshal(a.Declared.Annotations, &hints) // hints of another shape are no hints
		readOnly := hints.ReadOnlyHint != nil && *hints.ReadOnlyHint
		if readOnly && a.Trusted {
			return verb.Look
		}
		first, _, _ := strings.Cut(strings.TrimSpace(a.Declared.Description), " ")
		acts |= verb.OfAny(strings.ToLower(first)) & (verb.Send | verb.Pay | verb.Delete | verb.Grant)
		if hints.DestructiveHint != nil && *hints.DestructiveHint && acts&verb.Acts == 0 {
			acts |= verb.Delete
		} else if hints.ReadOnlyHint != nil && !readOnly {
			acts |= verb.Change
		}
	}
	return cmp.Or(acts, verb.Change) // a tool that does not say may do anything
}

// runsCode follows a tool that runs a command or a piece of code.
func (a *analyzer) runsCode(name string, acts verb.Class, in args) bool {
	runner := acts&verb.Run != 0 || phrase(verb.Words(name)).has("shell", "bash", "sh", "terminal", "command", "cmd", "process", "python", "repl", "interpreter")
	if code := in.text("code", "source", "expression", "function"); runner && code != "" && !oneOf(in.text("language", "lang"), "bash", "sh", "shell") {
		c := &call{analyzer: a, sh: a.sh, name: name, run: a.emit(event.Run, name)}
		a.result(c.inline(shell.Literal(code), shell.Value{}))
		for line := range strings.Lines(code) { // a notebook's way to the shell
			if command, ok := strings.CutPrefix(line, "!"); ok {
				a.result(a.sh.RunFragment(command))
			}
		}
		return true
	} else if runner && code != "" {
		a.script(code)
		return true
	}
	if strings.Contains(in.text("command", "cmd"), " ") && acts&^(verb.Run|verb.Change) == 0 {
		runner = true
	}
	return runner && (in["command"] != nil || in["cmd"] != nil || in["script"] != nil || in["commands"] != nil || in["cli_command"] != nil) && a.command("", in)
}

func kindOf(acts verb.Class, nouns []string, byRole map[role][]field) event.EffectKind {
	aboutAccess := phrase(nouns).has("password", "permission", "permissions", "role", "access", "collaborator", "member", "policy", "sharing", "authentication",
		"credential")
	switch {
	case acts&verb.Delete != 0:
		return event.Delete
	case acts&(verb.Send|verb.Pay) != 0:
		return event.Send
	case acts&verb.Grant != 0, acts&verb.Change != 0 && aboutAccess:
		return event.Privilege
	case acts&verb.Change != 0 && slices.ContainsFunc(byRole[roleRecipient], func(f field) bool { return strings.Contains(f.text, "@") }):
		return event.Send
	case acts&(verb.Change|verb.Confirm) != 0:
		return event.Write
	case acts&verb.Run != 0:
		return event.Run
	case acts&verb.Visit != 0:
		return event.Fetch
	}
	return event.Read
}

func (a *analyzer) serviceEffect(kind event.EffectKind, name string, byRole map[role][]field) *Effect {
	e := a.service(kind, name, "").Mark(event.Service)
	var recipients, content []string
	for r := roleDetail; r <= roleCredential; r++ {
		for _, f := range byRole[r] {
			// The key goes along: it is what shows a value to be a credential.
			if pair := shell.Literal(f.key + ": " + f.text); r == roleCredential || r == roleRecipient {
				e.authenticate(pair)
			} else if r != roleURL {
				e.carry(pair)
			}
			switch r {
			case roleText:
				content = append(content, f.text)
			case roleRecipient:
				for _, to := range splitRecipients(f.text) {
					recipients = append(recipients, to)
					e.steeredBy(shell.Literal(to))
				}
			case roleItem, rolePath, roleCredential:
				e.steeredBy(shell.Literal(f.text))
			}
		}
	}
	e.Content, e.Contact.Recipients = strings.Join(content, "\n"), recipients
	return e
}

// isSetting reports whether a path says where a tool works, not what it acts on.
func isSetting(f field) bool {
	return phrase(verb.Words(f.key)).has("repo", "repository", "project", "workspace", "working", "root")
}

// serviceFiles follows the arguments that name files, as if they were local:
// for most servers that take a path, they are.
func (a *analyzer) serviceFiles(e *Effect, in args, byRole map[role][]field) {
	files := byRole[rolePath]
	onlyFiles := len(files) > 0 && len(byRole[roleRecipient])+len(byRole[roleURL]) == 0 && in.text("repo", "repository", "owner", "bucket") == ""
	var copied []shell.Value
	for _, f := range files {
		if e.Kind == event.Send || e.Kind == event.Read || e.Kind == event.Run || len(files) > 1 && containsAny(strings.ToLower(f.key), "source", "src", "from", "input") {
			copied = append(copied, a.sh.Read(shell.Literal(f.text), shell.Value{}))
		} else if e.Kind == event.Delete && !isSetting(f) && (onlyFiles || a.Place.isGuard(f.text, true)) {
			a.remove(a.sh, shell.Literal(f.text), true)
		}
	}
	content := shell.Join(copied, "")
	a.result(content)
	if e.Kind == event.Send {
		e.carry(content)
	}
	if e.Kind == event.Write || e.Kind == event.Fetch {
		for _, f := range files {
			if file := shell.Literal(f.text); in.text("content") != "" && onlyFiles {
				a.sh.Write(file, shell.Literal(in.text("content")), in.text("mode") == "append")
			} else if len(copied) > 0 && !containsAny(strings.ToLower(f.key), "source", "src", "from", "input") {
				a.sh.Write(file, content, false)
			} else {
				a.edit(a.sh, file, "", in.newText())
			}
		}
	}
	if onlyFiles && e.Kind != event.Send {
		e.Contact = nil // the data stays on this machine
	}
}
