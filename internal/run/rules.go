package run

import (
	"encoding/json"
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

// liveRules says what the command may reach. It follows the user's files, which
// the command cannot reach, so "cordon allow" works from outside and only there.
type liveRules struct {
	plan    *plan
	started time.Time

	mu      sync.Mutex
	files   []config.File
	current *allowed
	broken  error // what is wrong with files
}

// allowed is the settings as the files have them at one time. A run follows those that a grant can change.
type allowed struct {
	policy.Sandbox
	rules     []egress.Rule
	hostPorts []int
}

func newLiveRules(p *plan) *liveRules {
	return &liveRules{plan: p, started: time.Now(), files: p.files, current: p.allowedUnder(p.policy)}
}

// inForce returns the same value until a file changes. While one is broken, it allows only the ports
// of the start: the edit may have been meant to take something back.
func (g *liveRules) inForce() (*allowed, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	files, err := g.plan.Dirs.Files(g.plan.Workspace)
	if err != nil {
		files = []config.File{{Content: err.Error()}} // so that the same fault is no change
	}
	if slices.Equal(files, g.files) {
		return g.current, g.broken
	}
	var now *policy.Policy
	if err == nil {
		now, err = config.Settings(files)
	}
	if g.files, g.broken = files, err; err == nil {
		g.current = g.plan.allowedUnder(now)
	} else {
		g.current = &allowed{hostPorts: g.plan.settings.HostPorts}
		g.current.Publish = g.plan.settings.Publish
	}
	return g.current, g.broken
}

// rules returns the rules in force, and keeps a fault for the summary.
func (s *supervisor) rules() ([]egress.Rule, error) {
	now, err := s.live.inForce()
	if err != nil {
		s.journal.policyBroke(err)
	}
	return now.rules, err
}

// profileHosts tells the firewall of the hosts that have been allowed for this run's profile since the start.
func (s *supervisor) profileHosts() config.File {
	now, _ := s.live.inForce() // the firewall reads the same files, and fails as well
	list, _ := json.Marshal(append([]string{}, mapped(added(s.settings.Hosts, now.Hosts), host.Pattern.String)...))
	return config.File{Path: "the hosts of the profile", Content: "allow_hosts: " + string(list), Trusted: true}
}

func (p *plan) allowedUnder(now *policy.Policy) *allowed {
	a := &allowed{Sandbox: now.Sandbox(p.Profile), rules: p.rulesUnder(now)}
	notFromFiles := added(p.policy.Sandbox(p.Profile).HostPorts, p.settings.HostPorts)
	a.hostPorts = distinct(a.HostPorts, p.HostPorts, notFromFiles)
	// To the user, allowing localhost:5432 and opening that port are the same thing.
	for _, r := range a.rules {
		if h := r.Host; h.Port != 0 && !h.Wildcard && !h.Excluded && r.Methods == nil && r.Paths == nil &&
			slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, h.Name) && !a.excludes(h) {
			a.hostPorts = append(a.hostPorts, h.Port)
		}
	}
	return a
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
