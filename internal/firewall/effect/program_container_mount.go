package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file follows a change to a container's files out to where they are kept.

// mount is a folder of the host's, or a named volume, and where a container sees it.
type mount struct {
	source, target string
	readOnly       bool
}

func (m mount) isVolume() bool {
	return !strings.ContainsAny(m.source, "/~") && m.source != "." && !shell.HasHole(m.source)
}

// mounts is what is known of one container's.
type mounts struct {
	list []mount
	// partial is true if it may have others, because it was started elsewhere.
	partial bool
}

// readMount reads the value of -v or of --mount.
func readMount(text string) (m mount) {
	if !strings.Contains(text, "=") {
		drive := ""
		if strings.Count(text, ":") > 1 && isWindowsPath(text) {
			drive, text = text[:2], text[2:]
		}
		parts := append(strings.Split(text, ":"), "", "")
		return mount{drive + parts[0], parts[1], slices.Contains(strings.Split(parts[2], ","), "ro")}
	}
	for option := range strings.SplitSeq(text, ",") {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "source", "src":
			m.source = value
		case "target", "destination", "dst":
			m.target = value
		case "ro", "readonly":
			m.readOnly = value != "false" && value != "0"
		}
	}
	return m
}

// mounts returns the mounts of the container that a command starts or enters. Those of
// one that is started with a name are noted, for the commands that enter it later.
func (c *call) mounts(starts bool) *mounts {
	noted := func(name string) string { return shell.Unknown("containers").Text + "/" + name }
	all, specs := &mounts{partial: !starts || c.has("--volumes-from")}, texts(c.values("-v", "--volume", "--mount"))
	if f, ok := c.file(noted(c.word(0))); ok && !starts {
		all.partial, specs = !f.Made, append(specs, strings.Split(f.Content.Text, "\n")...)
	}
	var writable []string
	for _, spec := range specs {
		m := readMount(spec)
		if m.source == "" || m.target == "" {
			continue
		}
		if m.target = path.Clean(m.target); !m.isVolume() {
			m.source = c.Resolve(c.sh.Dir, m.source)
		}
		if all.list = append(all.list, m); !m.readOnly {
			writable = append(writable, m.source+":"+m.target)
		}
	}
	if name, ok := c.value("--name"); ok && starts {
		c.note(noted(name.Text), File{Content: shell.Literal(strings.Join(writable, "\n")), Made: !all.partial})
	}
	return all
}

// holding returns the innermost mount that holds a container's path, and the path within it.
func (all *mounts) holding(name string) (found mount, rel string, ok bool) {
	for _, m := range all.list {
		if within, holds := below(m.target, name); holds && len(m.target) > len(found.target) {
			found, rel, ok = m, within, true
		}
	}
	return found, rel, ok
}

func (c *call) deleteInContainer(e *Effect, all *mounts) {
	deleteFrom := func(m mount, rel string) {
		switch name := path.Join(m.source, rel); {
		case m.readOnly:
		case m.isVolume():
			c.deleteKeptData(name, "the volume "+m.source)
		default:
			c.remove(c.sh, shell.Literal(name), e.Tree)
		}
	}
	if m, rel, ok := all.holding(e.Path); ok {
		deleteFrom(m, rel)
	} else if all.partial && holdsServiceData(e.Path, e.Tree) {
		c.deleteKeptData(e.Path, "a container")
	}
	for _, m := range all.list {
		if matched, _ := path.Match(e.Path, m.target); e.Tree && (matched || isBelow(wholeOf(e.Path), m.target)) {
			deleteFrom(m, ".")
		}
	}
}

// deleteKeptData emits a deletion from storage that outlives a container.
func (c *call) deleteKeptData(name, where string) {
	e := c.emit(event.Delete, name+" in "+where).requestedBy(verb.Delete).steeredBy(shell.Literal(wholeOf(name)))
	if isScratchName(name) || phrase(verb.Words(name)).has("cache", "log", "logs", "lock", "pid", "modules", "build", "dist", "apt", "apk") || c.Place.isDisposable(path.Join("/", name)) {
		e.Mark(event.Disposable)
	} else {
		e.Mark(event.Irreversible)
	}
}

// holdsServiceData reports whether a path in a container is where services usually keep a volume.
func holdsServiceData(name string, tree bool) bool {
	whole := wholeOf(name)
	return tree && oneOf(whole, "/", "/var") || (tree || isGlob(name) || oneOf(path.Ext(name), ".db", ".rdb", ".aof", ".sqlite", ".sqlite3")) &&
		(startsWith(whole, "/var/lib", "/var/opt", "/var/www", "/srv", "/mnt", "/bitnami") && !startsWith(whole, "/var/lib/dpkg") ||
			passesThrough(whole, "data", "pgdata", "uploads", "media", "storage", "backup", "backups", "volumes") || containsAny(strings.ToLower(whole), "pgdata", "_home"))
}

// writeInContainer follows a write to a file of the host's that is more than an edit.
func (c *call) writeInContainer(e *Effect, all *mounts) {
	if m, rel, ok := all.holding(e.Path); ok && !m.readOnly && !m.isVolume() {
		if name := path.Join(m.source, rel); c.Place.isProtected(name) {
			c.change(name, name, false)
		}
	}
}
