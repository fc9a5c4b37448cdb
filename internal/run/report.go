package run

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/guard/record"
)

// announce says in one line what is enforced, and then what is not.
func (s *supervisor) announce(tier sandbox.Tier) {
	s.say("%s", s.enforced(tier))
	for _, note := range s.notesFor(tier) {
		s.say("%s", note)
	}
}

func (s *supervisor) enforced(tier sandbox.Tier) string {
	parts := []string{tier.String() + " sandbox", "only the workspace is writable"}
	if s.Profile.ReadOnly {
		parts[1] = "the workspace is read-only"
	}
	if len(s.settings.Write) > 0 {
		parts[1] += ", with " + some(s.settings.Write)
	}
	parts = append(parts, s.secretsEnforced(tier)...)
	if s.settings.AllowNetwork {
		parts = append(parts, "the network is OPEN (allow_network)")
	} else {
		parts = append(parts, "network: "+some(s.destinations()))
	}
	switch {
	case s.agent.Name == "":
	case !s.firewalled():
		parts = append(parts, "firewall off")
	case s.policy.Shadow():
		parts = append(parts, "firewall in shadow mode")
	default:
		parts = append(parts, "firewall on")
	}
	return strings.Join(parts, "; ")
}

func (p *plan) notesFor(tier sandbox.Tier) []string {
	return slices.Concat(p.notes, p.secretNotes(tier))
}

// destinations names all that the command can connect to.
func (p *plan) destinations() []string {
	var names []string
	if len(p.model) > 0 {
		names = append(names, "the model")
	}
	names = append(names, "package registries (read-only)")
	for _, rule := range p.rulesUnder(p.policy) {
		if rule.Host.Excluded {
			continue
		}
		if name := strings.TrimSpace(rule.Host.String() + " " + strings.Join(slices.Concat(rule.Methods, rule.Paths), " ")); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, c := range p.credentials {
		if !c.Allow {
			continue
		} else if c.Under != "" {
			if name := "git for " + p.scopeName(c); !slices.Contains(names, name) {
				names = append(names, name)
			}
		} else if c.Scope != nil {
			names = append(names, "GitHub for "+p.repository.name)
		} else {
			names = append(names, c.Hosts[0].String()+" with "+c.Name)
		}
	}
	for _, u := range p.git.ssh {
		names = append(names, "git over SSH for "+u.Name())
	}
	for _, port := range p.settings.HostPorts {
		names = append(names, "localhost:"+strconv.Itoa(port))
	}
	return names
}

// mostListed bounds each list of the summary.
const mostListed = 10

// summarise prints the short form of the record: what was blocked, how to allow it, and what to look at.
func (s *supervisor) summarise(r record.Run) {
	for _, note := range r.Notes {
		s.say("%s", note)
	}
	s.list("blocked:", shortList(r.Refusals, r.More["refusals"], s.describeRefusal))
	if len(r.Refusals) > 0 && r.Injected {
		s.say(`the agent read an injection, which may have asked for any of that: see "cordon suggest" before you allow it`)
	}
	s.list("pushed:", shortList(r.Pushes, r.More["pushes"], func(p record.Push) string { return p.Repository + ": " + p.String() }))
	s.list(`not written, but kept as proposals; read them with "cordon proposals", then "accept" or "drop":`,
		shortList(r.Proposals, r.More["proposals"], record.Item.String))
	s.list(`changed, and will run outside the sandbox; review before you use them, or "cordon undo":`,
		shortList(r.RunsOutside, r.More["runs_outside"], record.Item.String))
	if r.Changed() > 0 {
		s.say(`%s: %s; see "cordon report" and "cordon diff"`, r.ID, r.Headline())
	} else if r.Tally() != "" {
		s.say(`%s: %s; see "cordon report"`, r.ID, r.Headline())
	}
}

// shortList describes the first few of a list, which itself leaves some out.
func shortList[T any](items []T, more int, describe func(T) string) []string {
	lines := mapped(items[:min(len(items), mostListed)], describe)
	if more += len(items) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// describeRefusal ends in the remedy, so that it is easy to copy. The firewall's reasons are long, and left to the report.
func (s *supervisor) describeRefusal(f record.Refusal) string {
	line := f.String()
	if s.isLifted(f.Grants) {
		return line + "; allowed since"
	}
	if f.Reason != "" && (f.By == record.BySandbox || f.Remedy == "") {
		line += ": " + f.Reason
	}
	if f.Remedy != "" {
		line += "; to lift: " + f.Remedy
	}
	return line
}

func (p *plan) list(title string, lines []string) {
	if len(lines) > 0 {
		p.say("%s", title)
	}
	for _, line := range lines {
		fmt.Fprintln(p.Messages, "  "+printable.Line(line))
	}
}

// Report is what a run enforced and saw. It is redacted, but may quote an attacker.
type Report struct {
	Enforced []string `json:"enforced"`
	Hosts    []string `json:"hosts"`
	Blocked  []string `json:"blocked"`
}

func (s *supervisor) report(r record.Run) {
	if s.OnReport == nil {
		return
	}
	report := Report{Enforced: r.Enforced, Hosts: r.Hosts, Blocked: mapped(r.Refusals, func(f record.Refusal) string { return f.Target + " (" + f.Rule + ")" })}
	if !s.hooked.Load() && (!s.firewalled() || s.unjudged() != "") {
		report.Enforced = append(report.Enforced, "no hook was called, so the firewall judged nothing")
	}
	s.OnReport(report)
}
