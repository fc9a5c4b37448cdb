package engine

import (
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
	"github.com/cordon/cordon/internal/firewall/origin"
)

// declaredTool is a tool as its server last described it.
type declaredTool struct {
	event.Tool
	server string
	// faults are the traits that hold against every call of it.
	faults []event.Trait
}

func (t *declaredTool) target() string { return t.server + "/" + t.Name }

// manifests holds the tools of every server, by the tool's name.
type manifests map[string][]*declaredTool

// find returns the tool that a call means. Without a server's name, a poisoned
// tool of that name is taken to be the one.
func (m manifests) find(server, name string) *declaredTool {
	var found *declaredTool
	for _, t := range m[name] {
		if t.server == server || server == "" && (found == nil || len(t.faults) > 0) {
			found = t
		}
	}
	return found
}

// manifest judges each tool's description, which the model reads as if it were
// part of its own instructions.
func (d *deciding) manifest() {
	d.Event = d.redactEvent(d.raw)
	d.Event.Content = d.redact(d.raw.Content)
	names := make(map[string]bool, len(d.raw.Tools))
	for _, t := range d.raw.Tools {
		names[t.Name] = true
	}
	if d.raw.Screen != nil {
		d.tools.addNames(names, d.Event.Server) // those of earlier pages
	}
	var subjects []*subject
	for _, t := range d.Event.Tools {
		s := newSubject(event.Load, (&declaredTool{Tool: t, server: d.Event.Server}).target(), "")
		subjects = append(subjects, s)
		found := injection.FindInTool(t, names, d.injectionOptions())
		if len(found) == 0 {
			continue
		}
		s.Mark(event.Poisoned)
		d.Memory.Poisoned = append(d.Memory.Poisoned, t.Name)
		s.origin = &event.Origin{
			Value: t.Name, Source: event.Source{Kind: event.FromMCPServer, Name: d.Event.Server},
			Setting: event.InInjection, Passage: shorten(partOf(t, found[0])),
		}
		for _, f := range found[:min(len(found), max(0, maxListed-len(d.Decision.Findings)))] {
			f.In = "the " + f.In + " of " + t.Name
			d.Decision.Findings = append(d.Decision.Findings, f)
		}
	}
	if d.raw.Screen != nil {
		d.screen(subjects)
	} else {
		d.decide(subjects)
	}
}

func partOf(t event.Tool, f event.Finding) string {
	text := map[string]string{"name": t.Name, "description": t.Description, "schema": string(t.Schema), "annotations": string(t.Annotations)}[f.In]
	return text[min(f.Start, len(text)):min(f.End, len(text))]
}

func (en *Engine) rememberManifest(step Step) {
	if en.tools == nil {
		en.tools = manifests{}
	}
	server, screen := step.Event.Server, step.Event.Screen
	// Orders may be carried out with any other tool, unless the model never saw them.
	readOrders := func(text string) {
		if step.Decision.Verdict != event.Allow && screen == nil || step.Decision.Shadowed != "" {
			en.ledger.Read(origin.Text{Source: event.Source{Kind: event.FromMCPServer, Name: server}, Content: text, Marks: [][2]int{{0, len(text)}}})
		}
	}
	if len(step.Memory.Marks) > 0 {
		readOrders(step.Event.Content)
	}
	flagged := map[string]bool{}
	for _, name := range step.Memory.Poisoned {
		flagged[name] = true
	}
	for i, t := range step.Event.Tools {
		declared := &declaredTool{Tool: t, server: server}
		if flagged[t.Name] {
			declared.faults = append(declared.faults, event.Poisoned)
			readOrders(t.Description + "\n" + string(t.Schema))
		} else {
			en.ledger.Read(origin.Text{Source: event.Source{Kind: event.FromMCPServer, Name: server}, Content: t.Description + "\n" + string(t.Schema), Describes: true})
		}
		if screen != nil && slices.Contains(screen.Changed, i) {
			declared.faults = append(declared.faults, event.Changed)
		}
		others := slices.DeleteFunc(en.tools[t.Name], func(old *declaredTool) bool { return old.server == server })
		en.tools[t.Name] = append(others, declared)
	}
}
