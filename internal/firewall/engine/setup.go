package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// A decision follows from the policy, the session's earlier records, its options
// and the event. This file puts the last two in the records, as far as redaction
// allows, so that a Replay can make the decision again.

// Setup is the stored form of a session's Options. A step has it when it changes.
type Setup struct {
	Workspace string   `json:"workspace,omitempty"`
	Home      string   `json:"home,omitempty"`
	Protected []string `json:"protected,omitempty"`
	RootTools []string `json:"root_tools,omitzero"`
	// AllowHosts leaves out those that the policy lists too: another policy may not.
	AllowHosts     []string          `json:"allow_hosts,omitempty"`
	GitAliases     map[string]string `json:"git_aliases,omitempty"`
	Vars           json.RawMessage   `json:"vars,omitempty"`
	Unattended     bool              `json:"unattended,omitempty"`
	WithoutPhrases bool              `json:"without_phrases,omitempty"`
}

// setups tells whether the latest stored Setup still holds.
type setups struct {
	rules           *policy.Policy // under which current was worked out
	current, stored *Setup
}

func (d *deciding) noteSetup() {
	s := &d.setups
	if s.rules != d.rules {
		s.rules, s.current = d.rules, d.setupUnder(d.rules)
	}
	if s.stored != s.current && !reflect.DeepEqual(s.stored, s.current) {
		d.Memory.Setup = s.current
	}
}

func (en *Engine) setupUnder(rules *policy.Policy) *Setup {
	o := en.options
	s := &Setup{Workspace: en.redact(o.Workspace), Home: en.redact(o.Home), Unattended: o.Unattended, WithoutPhrases: o.WithoutPhrases}
	for _, path := range o.Protected {
		s.Protected = append(s.Protected, en.redact(path))
	}
	if len(o.GitAliases) > 0 {
		s.GitAliases = map[string]string{}
	}
	for name, expansion := range o.GitAliases {
		s.GitAliases[en.redact(name)] = en.redact(expansion)
	}
	s.RootTools, s.Vars = slices.Clone(o.RootTools), en.redactJSON(o.Vars)
	for _, pattern := range en.allowed {
		if !slices.Contains(rules.Hosts(), pattern) {
			s.AllowHosts = append(s.AllowHosts, pattern.String())
		}
	}
	return s
}

// Analysis holds the findings about a call that redaction would erase, such as those
// from a card's number or an encoded script.
type Analysis struct {
	Subjects []storedSubject `json:"subjects"`
	// PolicyFacts is what the policy had said of the call's hosts and server.
	PolicyFacts string `json:"standing"`
}

type storedSubject struct {
	event.Effect
	Value   string         `json:"value,omitempty"`
	Program string         `json:"program,omitempty"`
	Path    string         `json:"path,omitempty"`
	Contact *storedContact `json:"contact,omitempty"`
	Detail  string         `json:"detail,omitempty"`
	Origin  *event.Origin  `json:"origin,omitempty"`
}

type storedContact struct {
	Address host.Address `json:"address"`
	Chosen  bool         `json:"chosen,omitempty"`
}

// keepAnalysis stores a call's subjects if redaction has touched it.
func (d *deciding) keepAnalysis(subjects []*subject) {
	const most = 1000 // bounds the record
	touched := len(d.Decision.Findings) > 0 || !bytes.Equal(d.Event.Args, d.raw.Args) || d.Event.Dir != d.raw.Dir ||
		slices.ContainsFunc(subjects, func(s *subject) bool { return redact.HasPlaceholder(s.Target) })
	if !touched || len(subjects) > most {
		return
	}
	a := new(Analysis)
	for _, s := range subjects {
		a.Subjects = append(a.Subjects, d.store(s))
	}
	a.PolicyFacts, d.Memory.Analysis = d.policyFacts(a.Subjects), a
}

// store drops a host's or a program's name that may hold a secret. Those names are in
// lower case, which would hide the secret from redaction.
func (d *deciding) store(s *subject) storedSubject {
	stored := storedSubject{Effect: s.Effect.Effect, Value: s.Value, Program: d.redact(s.Program), Path: d.redact(s.Path), Detail: s.detail, Origin: s.origin}
	hidden := redact.HasPlaceholder(s.Target)
	if hidden && !bytes.Contains(d.Event.Args, []byte(s.Program)) {
		stored.Program = ""
	}
	if c := s.Contact; c != nil {
		stored.Contact = &storedContact{Address: c.Address, Chosen: c.Chosen}
		if name := &stored.Contact.Address.Name; hidden && *name != "" && !strings.Contains(s.Target, *name) {
			*name, _, _ = strings.Cut(strings.ToLower(s.Target[strings.LastIndex(s.Target, "@")+1:]), ":")
		} else {
			*name = d.redact(*name)
		}
	}
	return stored
}

// policyFacts spells out all of the policy that bears on a call's traits.
func (d *deciding) policyFacts(subjects []storedSubject) string {
	var marks strings.Builder
	mark := func(holds bool) {
		if holds {
			marks.WriteByte('1')
		} else {
			marks.WriteByte('0')
		}
	}
	declared := d.tools.find(effect.SplitTool(d.Event))
	mark(declared != nil && d.rules.TrustsServer(declared.server))
	for _, s := range subjects {
		if s.Contact != nil {
			mark(d.rules.Hosts().Match(s.Contact.Address))
			mark(d.rules.Hosts().Excludes(s.Contact.Address))
		}
	}
	if c := d.contractOf(d.rules, d.Event); c != nil {
		fmt.Fprint(&marks, *c)
	}
	return marks.String()
}
