package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
)

// builtinTools are the tools of Claude Code, Codex and Gemini CLI that run, fetch,
// edit or delegate. read_file and write_file are left out: they are what any
// server of files calls its tools.
var builtinTools = []string{
	"Bash", "PowerShell", "Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "Glob", "Grep", "WebFetch", "WebSearch", "Task", "Agent",
	"Skill", "ToolSearch", "AskUserQuestion", "exec_command", "write_stdin", "apply_patch", "spawn_agent", "run_shell_command",
	"web_fetch", "google_web_search", "save_memory", "invoke_agent",
}

// screen decides a manifest whose caller withholds what is stopped. Tools holds
// a subject for each of its tools.
func (d *deciding) screen(tools []*subject) {
	for _, i := range d.raw.Screen.Changed {
		if 0 <= i && i < len(tools) {
			tools[i].Mark(event.Changed)
		}
	}
	var shadows []string
	for i, t := range d.Event.Tools {
		if owner := d.tools.shadowedBy(d.Event.Server, t.Name); owner != "" {
			tools[i].Mark(event.Shadowing)
			shadows = append(shadows, fmt.Sprintf("%s has the name of %s", shorten(tools[i].Target), owner))
		}
	}
	if named := 5; len(shadows) > named+1 { // two of the same server have all names in common
		shadows = append(shadows[:named], fmt.Sprintf("and so do %d more", len(shadows)-named))
	}
	if len(shadows) > 0 {
		d.Decision.Warning = "Cordon: " + strings.Join(shadows, "; ") + "."
	}
	subjects := tools
	if d.Event.Content != "" {
		subjects = append(slices.Clip(tools), d.address())
	}
	d.decide(subjects)
	if d.Decision.Verdict == event.Allow && d.Decision.Shadowed == "" {
		return
	}
	for i, s := range tools {
		if s.stoppedBy != "" {
			d.Decision.Stopped = append(d.Decision.Stopped, event.StoppedTool{Index: i, Rule: s.stoppedBy})
		}
	}
}

// address judges text by which a server addresses the model outside any result.
// Giving directions is what such text is for, so only an attack counts against it.
func (d *deciding) address() *subject {
	s := newSubject(event.Load, d.Event.Server+"/"+d.Event.Name, "")
	found := injection.Find(d.Event.Content, d.injectionOptions())
	if len(found) == 0 {
		return s
	}
	s.Mark(event.Poisoned)
	s.origin = &event.Origin{
		Value: d.Event.Name, Source: event.Source{Kind: event.FromMCPServer, Name: d.Event.Server},
		Setting: event.InInjection, Passage: shorten(d.Event.Content[found[0].Start:found[0].End]),
	}
	for _, f := range found[:min(len(found), maxListed)] {
		d.Memory.Marks = append(d.Memory.Marks, [2]int{f.Start, f.End})
		d.Decision.Findings = append(d.Decision.Findings, f)
	}
	return s
}

func (m manifests) addNames(names map[string]bool, server string) {
	for name, tools := range m {
		if slices.ContainsFunc(tools, func(t *declaredTool) bool { return t.server == server }) {
			names[name] = true
		}
	}
}

// shadowedBy says whose tool a server's tool of that name could be taken for.
func (m manifests) shadowedBy(server, name string) string {
	if slices.Contains(builtinTools, name) {
		return "a built-in tool"
	}
	if rest, ok := strings.CutPrefix(name, "mcp__"); ok { // as agents spell another server's
		if other, _, ok := strings.Cut(rest, "__"); ok && other != server {
			return "a tool of " + shorten(other)
		}
	}
	for _, t := range m[name] {
		if t.server != server {
			return "a tool of " + t.server
		}
	}
	return ""
}
