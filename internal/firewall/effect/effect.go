// Package effect works out what a tool call would do: which files it reads,
// writes and deletes, which hosts it contacts, and with what data. It reads the
// call alone and touches nothing.
//
// Agents' own tools are listed in tools.go. Programs that need logic are in the
// program_*.go files, and the others in package cmdtable. To "follow" a command is
// to work out its effects without running it.
package effect

import (
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// Effect is one thing that a call would do, with all that is needed to trace it.
type Effect struct {
	event.Effect
	// Program is the program that has the effect, in a shell call.
	Program string
	// Path is the resolved path of an effect on a file.
	Path string
	// Tree is true if a deletion takes all below Path too.
	Tree bool
	// Contact is set if the effect reaches past this process's files.
	Contact *Contact
	// Content is what a write puts in its file or service.
	Content string
	// Site is set for a loss that is known to be on this machine.
	Site Site
	// Elsewhere is true unless the effect is that of the agent's own process or its children.
	Elsewhere bool

	// Value is the one recipient or target of a service's effect, if it has one.
	Value string
	// Values are the values that steer the effect, each in all its spellings.
	Values [][]string
	// Acts are the verbs by which someone would ask for the effect, and Names
	// the nouns.
	Acts  verb.Class
	Names []string
	// Objects, if set, are the things of which the user has to mention one for a
	// name to count: "revert the rename" asks for no hard reset.
	Objects []string
	// Argv is the command line of a program that does more than look.
	Argv []string
}

// Contact is an exchange with a host or a service.
type Contact struct {
	// Address is the host, if one is known.
	Address host.Address
	// Chosen is true if the call picks the host, and false if the user's own
	// settings do, as with a package manager's default source.
	Chosen bool
	// URL is the whole address, if the call gives one.
	URL string
	// Recipients are the people or accounts that a service is to pass the data to.
	Recipients []string
	// Auth is the data in a credential's position, and Body all the rest.
	Auth, Body []shell.Value
	// Bare is true if nothing but the URL is sent.
	Bare bool

	// room is how much more data all the call's contacts may carry.
	room *int
}

// Has reports whether e has a trait.
func (e *Effect) Has(t event.Trait) bool { return slices.Contains(e.Traits, t) }

// Mark gives e traits.
func (e *Effect) Mark(traits ...event.Trait) *Effect {
	for _, t := range traits {
		if !e.Has(t) {
			e.Traits = append(e.Traits, t)
		}
	}
	return e
}

// requestedBy sets the words by which someone would ask for e.
func (e *Effect) requestedBy(acts verb.Class, names ...string) *Effect {
	e.Acts |= acts
	e.Names = append(e.Names, names...)
	return e
}

// about sets e's Objects.
func (e *Effect) about(objects ...string) *Effect {
	e.Objects = objects
	return e
}

// steeredBy adds values that pick e's target.
func (e *Effect) steeredBy(values ...shell.Value) *Effect {
	for _, v := range values {
		if v.Known() && v.Text != "" {
			e.Values = append(e.Values, []string{v.Text})
		}
	}
	return e
}

// Analysis is all that a call would do.
type Analysis struct {
	Effects []*Effect
	// Notes is what to remember if the call goes ahead.
	Notes Notes
	// Source is where the call's result will have come from.
	Source event.Source
	// Private is true if the result will hold a credential file or variable.
	Private bool
	// Instructions is a prompt that the call hands to a subagent, or to the
	// agent itself at a later time.
	Instructions string
}

// Context is what the analysis may know beyond the call.
type Context struct {
	Place *Place
	// Notes is what earlier calls left behind.
	Notes *Notes
	// Declared is the tool's entry in its server's manifest, if one was seen.
	Declared *event.Tool
	// Trusted is true if the user trusts that server's annotations.
	Trusted bool
	// Contract, if set, replaces all that would be guessed of the tool.
	Contract *event.Contract
	// Programs is what the policy adds to the shipped table.
	Programs cmdtable.Table
	// GitAliases are those of the user's own configuration.
	GitAliases map[string]string
	// Existing, if set, returns the script at a resolved path that no call wrote.
	// Only an audit sets it: in a session the firewall reads no file.
	Existing func(path string) (code string, ok bool)
}

// Analyze returns the effects of a tool call.
func Analyze(call event.Event, ctx Context) Analysis {
	a := newAnalyzer(ctx, call.Dir)
	a.tool(call)
	return a.finish(call)
}
