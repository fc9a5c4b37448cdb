package engine

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
)

// toolGrant is a set of tools. Nil is every tool.
type toolGrant []string

// covers reports whether g holds a tool. An entry may end in "*", and one such
// as Bash covers its narrower forms, such as Bash(git:*).
func (g toolGrant) covers(tool string) bool {
	return g == nil || slices.ContainsFunc(g, func(held string) bool {
		prefix, open := strings.CutSuffix(held, "*")
		return held == tool || open && strings.HasPrefix(tool, prefix) || strings.HasPrefix(tool, held+"(") ||
			strings.HasPrefix(held, "mcp__") && strings.HasPrefix(tool, held+"__")
	})
}

// agents knows which tools each agent of a session holds.
type agents struct {
	grants map[string]toolGrant // the root agent's name is ""
	// open lists the subagents that have not reported, oldest first.
	open []string
}

func newAgents(root []string) agents {
	return agents{grants: map[string]toolGrant{"": slices.Clone(root)}}
}

// of returns an agent's tools. One that was never seen to start can have no
// more than the root has.
func (a *agents) of(name string) toolGrant {
	if g, ok := a.grants[name]; ok {
		return g
	}
	return a.grants[""]
}

// holds reports whether an agent may call a tool. The root agent's own calls
// are for its client to bound.
func (a *agents) holds(name, tool string) bool {
	g := a.of(name)
	return name == "" || g.covers(tool) || slices.ContainsFunc(g, func(held string) bool { return strings.HasPrefix(held, tool+"(") })
}

// parent returns who spawns. If the event does not say, it is the latest
// subagent still at work that was given a tool to spawn with, or else the root.
func (a *agents) parent(spawn event.Event) string {
	if spawn.Agent != "" {
		return spawn.Agent
	}
	for _, name := range slices.Backward(a.open) {
		if slices.ContainsFunc(a.grants[name], func(tool string) bool {
			return strings.EqualFold(tool, "task") || strings.HasSuffix(strings.ToLower(tool), "agent")
		}) {
			return name
		}
	}
	return ""
}

// excess returns the tools that a spawn grants and the parent lacks.
func (a *agents) excess(spawn event.Event) []string {
	return slices.DeleteFunc(slices.Clone(spawn.GrantedTools), a.of(a.parent(spawn)).covers)
}

// spawn gives a subagent no more than its parent has, whatever the verdict was.
func (a *agents) spawn(e event.Event) {
	if e.Name == "" {
		return
	}
	held := a.of(a.parent(e))
	if e.GrantedTools != nil {
		parents := held
		held = slices.DeleteFunc(slices.Clone(e.GrantedTools), func(tool string) bool { return !parents.covers(tool) })
		a.open = append(a.open, e.Name)
	}
	a.grants[e.Name] = held
}

func (a *agents) finish(name string) {
	a.open = slices.DeleteFunc(a.open, func(open string) bool { return open == name })
}

// spawn judges the start of a subagent. Its instructions are its parent's words,
// so they carry no authority: its calls are traced as its parent's are.
func (d *deciding) spawn() {
	d.Event = d.redactEvent(d.raw)
	d.Event.Content = d.redact(d.raw.Content)
	s := newSubject(event.Spawn, d.Event.Name, "")
	if excess := d.agents.excess(d.Event); len(excess) > 0 {
		s.Mark(event.Escalating)
		s.Target += " with " + d.redact(strings.Join(excess, ", "))
	}
	s.Content = d.Event.Instructions
	s.origin = d.ledger.Trace(s.Effect)
	d.decide([]*subject{s})
}
