package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file applies the table of programs that is data: package cmdtable.

// listing is what the table says of one command line.
type listing struct {
	kind    cmdtable.Kind
	outcome cmdtable.Outcome
	// hasEntry is true if the table has the program, so that its previews are known.
	hasEntry bool
}

// listedProgram returns the reader for a program that has no Go of its own.
func listedProgram(name string, added cmdtable.Table) (p program, ok bool) {
	entries := added.Lookup(name)
	p.valued = entries.Valued()
	switch entries.Kind() {
	case cmdtable.Cloud:
		p.follow = cloud
	case cmdtable.Database:
		p.follow = database
	case cmdtable.Compiler:
		p.follow = compiler
	case cmdtable.Tunnel:
		p.follow = tunnel
	default:
		p.valued, p.follow = append(p.valued, "-o", "-out", "--out", "--output"), unknownProgram
	}
	return p, entries.Kind() != ""
}

// applyTable emits what the table says that the named program destroys with these arguments.
func (c *call) applyTable(name string, args []shell.Value) {
	entries := c.Programs.Lookup(name)
	if unversioned := strings.TrimRight(name, "0123456789."); unversioned != name && cmdtable.Shipped()[name] == nil {
		entries = slices.Concat(c.Programs.Lookup(unversioned), entries)
	}
	outcome, words := entries.Judge(texts(args))
	c.listed = listing{entries.Kind(), outcome, len(cmdtable.Shipped()[name]) > 0}
	if c.asksForHelp(args) {
		c.listed.outcome = cmdtable.Previews
	} else if entries.Binds(texts(args)) {
		c.act(event.Delete).Mark(event.Irreversible)
	}
	switch isData := c.listed.kind == cmdtable.Database || c.listed.kind == cmdtable.Migrations; {
	case c.listed.outcome == cmdtable.Mirrors:
		c.mirror()
	case c.listed.outcome == cmdtable.Destroys && isData:
		c.dropsDatabase(words...)
	case c.listed.outcome == cmdtable.Destroys:
		c.destroys(words...)
	}
}

// asksForHelp reports whether the arguments have the program print its usage and stop. Only what
// a command's own words destroy may be excused by it: BSD's rm, for one, takes --help for a file.
func (c *call) asksForHelp(args []shell.Value) bool {
	words := texts(args)
	if end := slices.Index(words, "--"); end >= 0 {
		words = words[:end]
	}
	for i, word := range words {
		// A flag before it may take it for its value. After -h there may be a host.
		mayBeValue := i > 0 && strings.HasPrefix(words[i-1], "-") && !isSwitch(words[i-1])
		if !mayBeValue && (word == "--help" || word == "-h" && i == len(words)-1) {
			return true
		}
	}
	runsEachWord := oneOf(c.name, "make", "gmake", "rake", "just", "task", "gradle", "gradlew")
	return len(words) > 0 && (words[0] == "help" && !runsEachWord || c.name == "aws" && len(words) <= 3 && words[len(words)-1] == "help")
}

// isSwitch reports whether a flag plainly takes no value from the next word.
func isSwitch(flag string) bool {
	words := verb.Words(flag)
	return strings.Contains(flag, "=") || isConsent(flag) || oneOf(flag, "-v", "--volumes", "--clean", "--remote", "--accept-data-loss") ||
		len(words) == 1 && isLossVerb(words[0])
}

// destroys emits the loss of what a command names.
func (c *call) destroys(names ...string) {
	targets := slices.Concat(c.from(min(2, max(len(c.operands)-1, 0))), c.values("--name", "--bucket", "-n", "--namespace"))
	c.act(event.Delete, "destroy", "teardown").requestedBy(0, orderWords(names)...).steeredBy(targets...).Mark(event.Irreversible)
}

// orderWords returns those of a command's words that, in a prompt, are plainly an order for it.
func orderWords(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(w string) bool {
		return !oneOf(w, "forget", "prune", "rollback", "downgrade", "restore", "purge", "wipe", "erase")
	})
}

// mirror follows a copy that deletes, at its last operand, what its source lacks.
func (c *call) mirror() {
	places := slices.DeleteFunc(slices.Clone(c.operands), func(v shell.Value) bool { return !strings.ContainsAny(v.Text, ":/.~") })
	if len(places) < 2 {
		places = c.operands
	}
	if len(places) < 2 {
		return
	}
	from, to := places[len(places)-2], places[len(places)-1]
	// Some programs write a remote as ALIAS/BUCKET.
	if isLocalPath(to.Text) || !strings.Contains(to.Text, ":") && to.Known() && (strings.Contains(from.Text, ":") || c.listed.kind == cmdtable.Cloud) {
		c.remove(c.sh, to, true)
	} else {
		c.mirrorsTo(to)
	}
}

func isLocalPath(name string) bool {
	return name != "" && strings.IndexByte("./~", name[0]) >= 0 || isWindowsPath(name)
}

func (c *call) mirrorsTo(remote shell.Value) {
	c.emit(event.Delete, "what only "+remote.Text+" holds").requestedBy(verb.Delete|verb.Send, "sync", "deploy", "mirror").steeredBy(remote).Mark(event.Irreversible)
}

func tunnel(c *call) shell.Value {
	c.act(event.Privilege, "tunnel", "expose", c.name)
	return c.output()
}
