package launch

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

// Outside is what the supervisor knows of the user's files. Its functions may be nil.
type Outside struct {
	// Readable are the trees that the command is given anyway, and Own are Cordon's files.
	Readable, Own []string
	// AgentMade reports whether this run or an earlier one could have written a path.
	AgentMade func(path string) bool
	// Secrets returns values that are kept from the command, such as those in the workspace's .env.
	Secrets func() []string
}

// A follower brings into the sandbox, read-only, the programs and documents that an
// agent's settings name. It knows no agent: it goes by the keys that their formats share.
//
// Use it once the private home is filled, and then call finish.
type follower struct {
	*plan
	// dir is the user's folder for the agent, and private its counterpart in the private home.
	dir, private string
	// links leads from places in the private home to the user's files.
	links map[string]string
	// left lists what stays outside, by the reason.
	left map[reason][]string
	seen map[name]bool
}

func (p *plan) newFollower(dir, private string) *follower {
	return &follower{plan: p, dir: dir, private: private, links: map[string]string{}, left: map[reason][]string{}, seen: map[name]bool{}}
}

// A name is a path as some file spells it.
type name struct {
	// path is what it means outside.
	path string
	// place is set if it means a place in the private home inside, as ~/x does.
	place string
	// foreign is set unless only the user can have written it. Such a name opens nothing.
	foreign bool
}

// locate returns what spelling means in the folder base. Its path is empty if that cannot be told.
func (f *follower) locate(spelling string, base name) name {
	if spelling == "~" || strings.HasPrefix(spelling, "~/") {
		base.path, base.place, spelling = f.o.RealHome, ".", "."+spelling[1:]
	}
	n := name{foreign: base.foreign}
	switch {
	case filepath.IsAbs(spelling):
		n.path = filepath.Clean(spelling)
	case base.path != "" && spelling != "":
		n.path = filepath.Join(base.path, spelling)
		if place := filepath.Join(base.place, spelling); base.place != "" && filepath.IsLocal(place) {
			n.place = place
		}
	}
	return n
}

// isForeign reports whether anyone but the user may have decided what is in a file.
func (f *follower) isForeign(file string) bool {
	real, planted := f.trace(file)
	return planted || f.agentMade(real)
}

// settings follows t, which was read from file. The file is "" for what the user typed.
func (f *follower) settings(t tree, file string) {
	f.branch(t, name{foreign: file != "" && f.isForeign(file)})
}

// settingsIn follows the settings in each of files, if it can be read.
func (f *follower) settingsIn(files ...string) {
	for _, file := range files {
		t, _ := readTree(file)
		f.settings(t, file)
	}
}

// branch follows only keys that say to run or to load something. Other paths are
// as likely to be what a rule denies.
func (f *follower) branch(t tree, base name) {
	if t["enabled"] == false || t["disabled"] == true {
		return
	}
	for _, key := range keys(t) {
		value := t[key]
		switch {
		case key == "command", key == "bash", key == "notify", strings.HasSuffix(key, "Command"):
			f.handler(t, value, base)
		case key == "instructions", strings.HasSuffix(key, "_file"), strings.HasSuffix(key, "_json"),
			key == "additionalDirectories", key == "includeDirectories":
			beside := name{path: f.dir, place: f.private, foreign: base.foreign}
			if strings.HasSuffix(key, "Directories") || base.foreign {
				beside = base
			}
			for _, spelling := range texts(value) {
				f.bring(f.locate(spelling, beside))
			}
		case key == "mcpServers", key == "mcp_servers", key == "mcp":
			servers := maps.Clone(get[tree](t, key))
			f.keepServers(servers)
			value = servers
		}
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			if below, ok := item.(tree); ok {
				f.branch(below, base)
			}
		}
	}
}

// handler follows a hook or a server: its command, with the arguments, folder and variables beside it.
func (f *follower) handler(t tree, command any, base name) {
	if len(texts(command)) == 0 {
		return
	}
	base = f.locate(f.expand(get[string](t, "cwd")), base)
	if line, ok := command.(string); ok && t["args"] == nil {
		f.shell(line, base, 0)
	} else {
		words := append(texts(command), texts(t["args"])...)
		for i := range words {
			words[i] = f.expand(words[i])
		}
		f.command(words, base, 0)
	}
	for _, value := range get[tree](t, "env") {
		if text, ok := value.(string); ok {
			f.bring(f.locate(f.expand(text), name{foreign: base.foreign}))
		}
	}
}

// texts returns a string, or the strings in a list.
func texts(value any) (all []string) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

// A reason says why something stays outside, and what the user can do.
type reason string

const (
	isData      reason = "since only programs and Markdown come by themselves: list under sandbox.read what the agent may read"
	isPrivate   reason = "for being or holding credentials or private folders: name a smaller folder, or pass a key through sandbox.credentials"
	hasSecret   reason = "for the secret in it: pass that through sandbox.credentials, or list the file under sandbox.read"
	notTheUsers reason = "since a project or a contained command could have chosen it: list it under sandbox.read if you trust it"
)

func (f *follower) leave(path string, why reason) {
	if rest, ok := strings.CutPrefix(path+"/", f.o.RealHome+"/"); ok {
		path = filepath.Join("~", rest)
	}
	f.left[why] = append(f.left[why], path)
}

// finish makes the links in the private home, and says what stays outside.
func (f *follower) finish() {
	var linked []string
	for _, place := range slices.Sorted(maps.Keys(f.links)) {
		if !withinAny(place, linked) && !f.home.overlapsFilled(place) {
			f.home.link(place, f.links[place])
			linked = append(linked, place)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(f.left)) {
		const most = 8
		paths := slices.Compact(slices.Sorted(slices.Values(f.left[why])))
		if len(paths) > most {
			paths = append(paths[:most], "and more")
		}
		f.note("%s goes without %s, %s", f.Agent, strings.Join(paths, ", "), why)
	}
}

func withinAny(path string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return safefile.Within(path, tree) })
}
