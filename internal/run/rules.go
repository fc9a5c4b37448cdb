package run

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
)

// liveRules says where the command may connect. It follows the user's files, which
// the command cannot reach, so "cordon allow" works from outside and only there.
type liveRules struct {
	plan    *plan
	started time.Time

	mu      sync.Mutex
	files   []config.File
	current allowed
	broken  error // what is wrong with files
}

// allowed is the part of the settings that a run follows.
type allowed struct {
	rules []egress.Rule
	tools []string
}

func newLiveRules(p *plan) *liveRules {
	return &liveRules{plan: p, started: time.Now(), files: p.files, current: p.allowedUnder(p.policy)}
}

// inForce allows nothing while a file is broken: the edit may have been meant to take something back.
func (g *liveRules) inForce() (allowed, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	files, err := g.plan.Dirs.Files(g.plan.Workspace)
	if err != nil {
		return allowed{}, err
	}
	if !slices.Equal(files, g.files) {
		now, err := config.Settings(files)
		if g.files, g.current, g.broken = files, (allowed{}), err; err == nil {
			g.current = g.plan.allowedUnder(now)
		}
	}
	return g.current, g.broken
}

// watchPolicy cuts the open connections that an edit takes back.
func (s *supervisor) watchPolicy() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	last, wasBroken := s.rulesUnder(s.policy), false
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		if rules, err := s.openRules(); (err != nil) != wasBroken || !reflect.DeepEqual(rules, last) {
			last, wasBroken = rules, err != nil
			s.proxy.Recheck()
		}
	}
}

// rules returns the rules in force, and keeps a fault for the summary.
func (s *supervisor) rules() ([]egress.Rule, error) {
	now, err := s.live.inForce()
	if err != nil {
		s.journal.policyBroke(err)
	}
	return now.rules, err
}

func (p *plan) allowedUnder(now *policy.Policy) allowed {
	return allowed{p.rulesUnder(now), now.Sandbox(p.Profile).Tools}
}

func (p *plan) rulesUnder(now *policy.Policy) []egress.Rule {
	settings := now.Sandbox(p.Profile)
	// An unattended run does not inherit the user's hosts and requests, but one that
	// is allowed while it runs is meant for it.
	hosts := slices.Concat(settings.Hosts, p.Hosts, added(p.policy.Hosts(), now.Hosts()))
	attended := policy.Profile{}
	requests := slices.Concat(settings.Requests, added(p.policy.Sandbox(attended).Requests, now.Sandbox(attended).Requests))
	var rules []egress.Rule
	for _, r := range requests {
		rules = append(rules, egress.Rule(r))
	}
	for _, h := range hosts {
		rules = append(rules, egress.Rule{Host: h})
	}
	return rules
}

func added[T any](before, now []T) []T {
	return slices.DeleteFunc(slices.Clone(now), func(item T) bool {
		return slices.ContainsFunc(before, func(old T) bool { return reflect.DeepEqual(old, item) })
	})
}

func (g *liveRules) maySend(to host.Address) bool {
	return guard.Grants{Dirs: g.plan.Dirs}.MaySend(to, g.started)
}
