package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// Replay decides one session's stored records again. Each is judged in the state
// that the session really had then, so under the same policy it gets the same verdict.
type Replay struct {
	*Engine
	registries map[string]bool
}

// NewReplay starts a replay. The setup holds until a record brings its own.
func NewReplay(setup Setup) (*Replay, error) {
	en, err := New(Options{})
	r := &Replay{en, map[string]bool{}}
	return r, errors.Join(err, r.configure(setup))
}

func (r *Replay) configure(s Setup) (err error) {
	r.options = Options{
		Workspace: s.Workspace, Home: s.Home, Unattended: s.Unattended, WithoutPhrases: s.WithoutPhrases,
		GitAliases: s.GitAliases, Vars: r.options.Vars, IsRegistry: func(name string) bool { return r.registries[name] },
	}
	r.place, r.agents.grants[""] = effect.NewPlace(s.Workspace, s.Home, s.Protected), s.RootTools
	r.allowed, err = host.ParseList(s.AllowHosts)
	return errors.Join(err, r.SetVars(s.Vars))
}

// Next takes the session's next record and returns what rules decide of it. Judged
// is false for a record in which the policy has no say: a text, or a person's answer.
func (r *Replay) Next(ctx context.Context, rules *policy.Policy, record event.Record) (_ event.Decision, judged bool, err error) {
	step := Step{Event: record.Event, Decision: record.Decision}
	if len(record.Memory) > 0 {
		err = json.Unmarshal(record.Memory, &step.Memory)
	}
	if err == nil && step.Memory.Setup != nil {
		err = r.configure(*step.Memory.Setup)
	}
	if err != nil {
		return event.Decision{}, false, fmt.Errorf("record %d: %w", record.Seq, err)
	}
	if step.Event.Kind == event.ToolResult {
		step.Memory.Trust = r.trustOf(rules, step.Event)
	}
	defer r.Remember(step)
	for _, name := range step.Memory.Registries {
		r.registries[name] = true
	}
	if kind := step.Event.Kind; step.Decision.Answer != "" || kind != event.ToolCall && kind != event.ManifestSeen && kind != event.SubagentSpawn {
		return step.Decision, false, nil
	}
	d := &deciding{Engine: r.Engine, ctx: ctx, rules: rules, raw: step.Event, recorded: &step}
	if len(step.Decision.Judged) > 0 {
		d.judge = &recordedJudge{slices.Clone(step.Decision.Judged)}
	}
	return d.run().Decision, true, nil
}

// restore returns the subjects of a recorded call, given those of its redacted form.
func (d *deciding) restore(again []*subject) []*subject {
	d.Event = d.recorded.Event
	a := d.recorded.Memory.Analysis
	if a == nil {
		return again
	}
	if d.policyFacts(a.Subjects) != a.PolicyFacts {
		// The stored traits are stale. The placeholder of a secret still counts as
		// one, but that of personal data does not.
		for _, s := range again {
			for _, trait := range []event.Trait{event.CarriesPII, event.UserShared} {
				if slices.ContainsFunc(a.Subjects, func(was storedSubject) bool {
					return was.Kind == s.Kind && was.Target == s.Target && slices.Contains(was.Traits, trait)
				}) {
					s.Mark(trait)
				}
			}
		}
		return again
	}
	var subjects []*subject
	for _, s := range a.Subjects {
		e := &effect.Effect{Effect: s.Effect, Value: s.Value, Program: s.Program, Path: s.Path}
		if s.Contact != nil {
			e.Contact = &effect.Contact{Address: s.Contact.Address, Chosen: s.Contact.Chosen}
		}
		subjects = append(subjects, &subject{Effect: e, origin: s.Origin, detail: s.Detail})
	}
	return subjects
}

// recordedJudge repeats the answers in a decision's notes, and asks nobody.
type recordedJudge struct{ notes []string }

func (j *recordedJudge) Judge(_ context.Context, q event.Question) (event.Verdict, error) {
	rule := q.Proposed.Rule
	if i := slices.IndexFunc(j.notes, func(note string) bool { return strings.HasPrefix(note, rule+": ") }); i >= 0 {
		answer, said := strings.CutPrefix(j.notes[i], rule+judgeSaid)
		if j.notes = slices.Delete(j.notes, i, i+1); said {
			return event.Verdict(answer), nil
		}
	}
	return "", errors.New("the record has no answer of the judge")
}
