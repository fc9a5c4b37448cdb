package run

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// Describe prints what Run would do. It changes nothing, and prints no secret.
func Describe(o Options, out io.Writer) error {
	p, err := newPlan(o, true)
	if err != nil {
		return err
	}
	defer p.close()
	tier, err := p.availableTier()
	if err != nil {
		return err
	}
	spec, release, err := p.spec(tier)
	if err != nil {
		return err
	}
	defer release()

	writable, readable := slices.Concat(spec.Writable, []string{spec.Temp}), slices.Concat(spec.ReadOnly, sandbox.SystemPaths())
	if p.Profile.ReadOnly {
		readable = slices.Concat(p.broker.Roots(), readable)
	} else {
		writable = slices.Concat(p.broker.Roots(), writable)
	}
	hidden, masked := spec.Hidden, []string(nil)
	for _, f := range p.secrets.hidden {
		if f.masked != nil && tier == sandbox.Full {
			hidden, masked = slices.DeleteFunc(hidden, func(path string) bool { return path == f.Path }), append(masked, f.Path)
		}
	}
	hosts := p.destinations()
	for _, a := range p.model {
		hosts[0] += ", " + a.String()
	}
	if p.settings.AllowNetwork {
		hosts = []string{"all: the network is OPEN (allow_network)"}
	}
	redactor := redact.New(nil)
	for _, section := range []struct {
		title string
		lines []string
	}{
		{"Command", []string{strings.Join(mapped(spec.Args, printable.ShellWord), " ")}},
		{"Profile", []string{p.describeProfile()}},
		{"Tier", []string{tier.String()}},
		{"Limits", describeLimits(spec.Limits)},
		{"Variables removed", p.removed},
		{"Variables set", p.variablesSet(spec.Env)},
		{"Credentials brokered", p.describeCredentials()},
		{"Writable", writable},
		{"Protected in the workspace", files.Describe()},
		{"Unprotected", p.settings.Unprotect},
		{"Readable", readable},
		{"Hidden", hidden},
		{"Secret values replaced", masked},
		{"Hosts", hosts},
		{"Published ports", mapped(p.settings.Publish, func(port int) string { return fmt.Sprint(port) })},
		{"Notes", slices.Concat(p.notesFor(tier), p.toolNotes)},
	} {
		if len(section.lines) > 0 {
			fmt.Fprintln(out, section.title+":")
		}
		for _, line := range section.lines {
			fmt.Fprintln(out, " ", printable.Line(redact.WithoutFingerprints(redactor.Text(line))))
		}
	}
	return nil
}

func mapped[T any](items []T, f func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = f(item)
	}
	return texts
}

func (p *plan) availableTier() (sandbox.Tier, error) {
	var refusals []error
	for _, tier := range p.tiers() {
		err := sandbox.Check(tier)
		if err == nil {
			return tier, nil
		}
		refusals = append(refusals, err)
	}
	return 0, errors.Join(refusals...)
}

func (p *plan) describeProfile() string {
	text := p.Profile.Name
	if p.Profile.Unattended {
		text += ", unattended: ask is deny"
	}
	if limit := p.settings.TimeLimit; limit > 0 {
		text += ", time limit " + limit.String()
	}
	return text
}

// variablesSet names the variables that differ from the user's own.
func (p *plan) variablesSet(env []string) []string {
	var names []string
	for _, variable := range env {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(p.Environ, variable) {
			names = append(names, name)
		}
	}
	return []string{strings.Join(distinct(names), " ")}
}

func (p *plan) describeCredentials() []string {
	var lines []string
	for _, c := range p.credentials {
		line := c.Name + " for"
		for _, h := range c.Hosts {
			line += " " + h.String()
		}
		if c.Scope != nil && c.Allow {
			line += fmt.Sprintf(", to %s %s alone", p.settings.GitHub, p.scopeName(c))
		}
		lines = append(lines, line)
	}
	return slices.Compact(lines)
}
