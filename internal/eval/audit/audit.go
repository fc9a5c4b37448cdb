// Package audit reports what skills, plug-ins, instruction files, hooks and MCP
// settings would do, before an agent loads them. It runs nothing.
//
// It holds no analyser. It finds the commands and scripts in those files, hands
// each to the firewall as a call, and sorts the effects into those that are only
// listed and those that are findings.
package audit

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/firewall/engine"
)

// Kind says what an item is to an agent.
type Kind string

// The kinds of item.
const (
	Skill        Kind = "skill"
	Plugin       Kind = "plugin"
	Command      Kind = "command"
	Subagent     Kind = "subagent"
	Instructions Kind = "instructions"
	Settings     Kind = "settings" // hooks and MCP servers
)

// Item is one thing that an agent would load, with the files that belong to it.
// All its text is redacted but may be hostile: escape it for where it is shown.
type Item struct {
	// Path is a skill's or a plug-in's folder, or else the file.
	Path     string    `json:"id"`
	Kind     Kind      `json:"kind"`
	Findings []Finding `json:"findings"`
	Effects  []Effect  `json:"effects"`
	// Faults say what could not be read, so that the item is not known to be fine.
	Faults []string `json:"errors,omitempty"`
}

// Location is a place in a file. Lines count from 1.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// Finding is a reason not to trust an item.
type Finding struct {
	Rule    Rule   `json:"rule"`
	Message string `json:"message"`
	Location
}

// Effect is something that an item would do, whether or not it is a finding.
type Effect struct {
	Topic  Topic  `json:"topic"`
	Target string `json:"target"`
	Location
}

// Topic groups the listed effects.
type Topic string

// The topics.
const (
	Hosts       Topic = "hosts"
	Credentials Topic = "credentials"
	Changes     Topic = "changes"
	Starts      Topic = "starts"
	Scripts     Topic = "scripts"
	Unread      Topic = "unread"
	Mentions    Topic = "mentions"
)

// Topics lists every topic.
func Topics() []Topic {
	return []Topic{Hosts, Credentials, Changes, Starts, Scripts, Unread, Mentions}
}

// Options says how texts are read.
type Options struct {
	// WithoutPhrases turns off the trained model and the lists of attack phrases.
	WithoutPhrases bool
}

// Folder audits what is in dir. It opens nothing outside, whatever a link or a file names.
func Folder(dir string, o Options) ([]Item, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	full, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	t := newTree(root)
	t.shownAs, t.located = filepath.ToSlash(dir), filepath.ToSlash(full)
	t.walk(".", 0)
	return auditTree(t, o), nil
}

// User audits what this user's agents load in every project, and the scripts that
// it names, wherever those are.
func User(o Options) ([]Item, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	t := newTree(anywhere{})
	t.home, t.given = filepath.ToSlash(home), map[string]Kind{}
	for _, p := range userPlaces(home) {
		name := filepath.ToSlash(p.path)
		if _, err := os.Lstat(p.path); err == nil && t.given[name] == "" {
			t.given[name] = p.kind
			t.walk(name, 0)
		}
	}
	return auditTree(t, o), nil
}

func auditTree(t *tree, o Options) []Item {
	var items []Item
	firewall, _ := engine.New(engine.Options{Workspace: project, Home: home}) // only hosts and vars can be wrong
	surveys := map[snippet]survey{}
	for _, g := range t.groups() {
		a := &auditor{
			tree: t, options: o, firewall: firewall, surveys: surveys, seen: map[string]bool{}, reported: map[string]bool{},
			item: Item{Path: t.show(g.name), Kind: g.kind, Findings: []Finding{}, Effects: []Effect{}},
		}
		a.audit(g)
		slices.SortStableFunc(a.item.Findings, func(x, y Finding) int {
			return cmp.Or(cmp.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line))
		})
		items = append(items, a.item)
	}
	return items
}

// auditor gathers one item's findings and effects.
type auditor struct {
	*tree
	options  Options
	firewall *engine.Engine
	// surveys is shared by all items, since many of them may use one script.
	surveys map[snippet]survey
	item    Item
	// seen holds the files that were read, and reported the findings and effects so far.
	seen, reported map[string]bool
}

func (a *auditor) audit(g group) {
	// Scripts go first, so that a finding points at the script and not at what calls it.
	for _, name := range g.files {
		if a.kindOf(name) == "" && !isMarkdown(name) {
			a.file(name)
		}
	}
	for _, name := range g.files {
		a.file(name)
	}
}

func (a *auditor) file(name string) {
	if a.seen[name] {
		return
	}
	if err := a.unreadable[name]; err != nil {
		a.seen[name] = true
		a.unreadableFile(name, err)
		return
	}
	switch kind := a.kindOf(name); {
	case kind == Settings, path.Base(name) == "package.json", kind != "" && path.Ext(name) == ".toml":
		a.settingsFile(name)
	case kind != "" || isMarkdown(name):
		a.markdownFile(name)
	default:
		a.scriptFile(name)
	}
}

// load returns a file's text the first time that it is asked for.
func (a *auditor) load(name string) (text string, ok bool) {
	if a.seen[name] {
		return "", false
	}
	a.seen[name] = true
	text, err := a.read(name)
	if err != nil {
		a.fault(name, err)
	}
	return text, err == nil
}
