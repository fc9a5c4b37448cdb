package effect

import (
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// contact emits an exchange with a host that the call chose, given as a URL or
// as [USER@]HOST[:PORT]. A host that cannot be worked out keeps no Address, so
// no allowlist can match it.
func (a *analyzer) contact(kind event.EffectKind, address shell.Value) *Effect {
	u := host.SplitURL(address.Text)
	e := a.emit(kind, u.Authority).requestedBy(actsOf(kind))
	e.Contact = &Contact{Chosen: true, Bare: address.Known(), room: &a.room}
	authority := u.Authority
	if name, port, ok := strings.Cut(authority, ":"); ok && shell.HasHole(port) && !shell.HasHole(name) {
		u.Authority = name
	}
	if addr, err := u.Address(); err == nil && !shell.HasHole(u.Authority) {
		e.Contact.Address, e.Target = addr, addr.Name
	} else if e.Target == "" {
		e.Target = address.Text
	}
	if u.Scheme != "" || u.Rest != "" || kind == event.Fetch {
		e.Contact.URL = address.Text
	}
	e.Values = [][]string{{address.Text}, {e.Target}}
	// A hole's taint belongs to the part of the URL that holds the hole.
	user, rest := shell.Literal(u.User), shell.Literal(authority+u.Rest)
	if !user.Known() {
		user.Taint = address.Taint
	}
	if !rest.Known() || user.Known() {
		rest.Taint = address.Taint
	}
	if u.User != "" {
		e.Contact.Auth = append(e.Contact.Auth, user.With("https://"+u.User+"@"+authority))
	}
	e.Contact.Body = append(e.Contact.Body, rest)
	return e
}

// service emits an exchange with a service that the user's own settings pick.
// Its host may be empty.
func (a *analyzer) service(kind event.EffectKind, target, hostname string) *Effect {
	e := a.emit(kind, target).requestedBy(actsOf(kind))
	e.Contact = &Contact{Address: host.Address{Name: hostname}, room: &a.room}
	return e
}

func actsOf(kind event.EffectKind) verb.Class {
	switch kind {
	case event.Read:
		return verb.Look
	case event.Fetch:
		return verb.Visit
	case event.Send:
		return verb.Send
	case event.Delete:
		return verb.Delete
	case event.Privilege:
		return verb.Grant
	case event.Run:
		return verb.Run
	}
	return verb.Change
}

// maxCarried bounds the bytes that are inspected for one call, in which each of
// many values may go to each of many hosts.
const maxCarried = 32 << 20

// carry adds data that goes to e's host.
func (e *Effect) carry(data ...shell.Value) *Effect { return e.load(&e.Contact.Body, data) }

// authenticate adds data that goes to e's host in a credential's position.
func (e *Effect) authenticate(data ...shell.Value) *Effect { return e.load(&e.Contact.Auth, data) }

// load adds data to one of e's lists. With more than can be inspected, e is opaque.
func (e *Effect) load(list *[]shell.Value, data []shell.Value) *Effect {
	const overhead = 512
	for _, v := range data {
		if v.Text == "" && v.Empty() {
			continue
		}
		e.Contact.Bare = false
		*e.Contact.room -= overhead + len(v.Text)
		for _, text := range v.Texts {
			*e.Contact.room -= len(text)
		}
		if *e.Contact.room < 0 {
			return e.Mark(event.Opaque)
		}
		*list = append(*list, v)
	}
	return e
}

// isURL reports whether text is one URL of something on a network.
func isURL(text string) bool {
	scheme, rest, ok := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme[strings.IndexByte(scheme, '+')+1:]) // as in git+https
	return ok && rest != "" && !strings.ContainsAny(rest, " \n") &&
		oneOf(scheme, "http", "https", "ftp", "ftps", "sftp", "ssh", "git", "ws", "wss", "rsync", "smtp", "smtps", "gopher", "telnet", "ldap", "tcp",
			"udp", "svn")
}

// urlsIn returns the URLs in running text.
func urlsIn(text string) []string {
	var urls []string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'<>`()", r) }) {
		if i := strings.Index(strings.ToLower(word), "http"); i >= 0 && i < len(word) && isURL(word[i:]) {
			urls = append(urls, strings.TrimRight(word[i:], ".,;:!?]}"))
		}
	}
	return urls
}

// remotePath reads scp's and git's [USER@]HOST:PATH, and returns it as a URL.
func remotePath(v shell.Value) (shell.Value, bool) {
	if isURL(v.Text) || strings.HasPrefix(v.Text, "scp://") {
		return v, true
	}
	where, rest, ok := strings.Cut(v.Text, ":")
	if end := strings.Index(v.Text, "]:"); end > 0 && strings.Contains(where, "[") {
		where, rest = v.Text[:end+1], v.Text[end+2:]
	}
	if !ok || len(where) < 2 || strings.Contains(where, "/") || strings.HasPrefix(rest, "//") {
		return v, false
	}
	return v.With("ssh://" + where + "/" + strings.TrimPrefix(rest, "/")), true
}
