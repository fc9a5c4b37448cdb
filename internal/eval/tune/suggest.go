package tune

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/store"
)

// Setting is one entry of a list in a policy file. Its Kind is empty if no setting would lift the block.
type Setting struct {
	// Profile is set for an unattended profile, which has settings of its own.
	Profile string `json:"profile,omitempty"`
	grant.Grant
}

// Suggestion is a setting that would lift some blocks. Its JSON names are a promise to users.
type Suggestion struct {
	Setting
	Blocks int      `json:"blocks"`
	Rules  []string `json:"rules"`
	// Action is what the first of the blocks stopped.
	Action string `json:"action"`
	// Withheld says why the setting is not recommended, if it is not. Injected is
	// true if that is because untrusted text asked for it, or may have.
	Withheld string `json:"withheld,omitempty"`
	Injected bool   `json:"injected,omitempty"`
	Note     string `json:"note,omitempty"`
}

// Suggest returns the settings that would lift the blocks that q selects, the most
// useful first, leaving out those that the policy has by now.
func Suggest(ctx context.Context, log Log, q store.Query, policies Policies) ([]Suggestion, error) {
	var (
		all       []*Suggestion
		bySetting = map[Setting]*Suggestion{}
		checker   = &riskChecker{log: log}
	)
	for entry, err := range log.Log(ctx, q) {
		if err != nil {
			return nil, err
		}
		if d := entry.Decision; enforced(d) == event.Allow || entry.Outcome == store.Undecided || d.Answer != "" {
			continue
		}
		rules, err := policies(entry.Workspace, entry.Client)
		if err != nil {
			return nil, err
		}
		b := newBlock(entry)
		for _, setting := range b.settings() {
			if setting.inForce(rules, entry.Decision.Rule) {
				continue
			}
			s := bySetting[setting]
			if s == nil {
				s = &Suggestion{Setting: setting, Action: redact.WithoutFingerprints(action(b.Decision))}
				bySetting[setting], all = s, append(all, s)
			}
			found, err := checker.assess(ctx, b, setting)
			if err != nil {
				return nil, err
			}
			s.add(b.Decision.Rule, found)
		}
	}
	suggestions := make([]Suggestion, len(all))
	for i, s := range all {
		found, err := checker.riskFromWholeLog(ctx, s.Setting)
		if err != nil {
			return nil, err
		}
		s.addRisk(found)
		suggestions[i] = *s
	}
	slices.SortStableFunc(suggestions, func(a, b Suggestion) int { return b.Blocks - a.Blocks })
	return suggestions, nil
}

func (s *Suggestion) add(rule string, d risk) {
	if s.Blocks++; !slices.Contains(s.Rules, rule) {
		s.Rules = append(s.Rules, rule)
	}
	s.addRisk(d)
}

// addRisk keeps the worst risk: harmless blocks do not outweigh an injected one.
func (s *Suggestion) addRisk(d risk) {
	if s.Withheld == "" || d.injected && !s.Injected {
		s.Withheld, s.Injected = redact.WithoutFingerprints(d.reason), d.injected
	}
	s.Note = cmp.Or(s.Note, redact.WithoutFingerprints(d.note))
}

// block is an entry that was, or would have been, interrupted.
type block struct {
	store.Entry
	// refusal is set if the sandbox made the block.
	refusal *policy.Refusal
}

func newBlock(entry store.Entry) block {
	b := block{Entry: entry}
	if bySandbox(entry.Record) {
		b.refusal = new(policy.Refusal)
		json.Unmarshal(entry.Memory, b.refusal)
	}
	if len(b.Decision.Grants) == 0 {
		b.Decision.Grants = grantsOfOldRecord(entry.Record)
	}
	return b
}

// settings returns the narrowest settings that lift b together.
func (b block) settings() (settings []Setting) {
	for _, g := range b.Decision.Grants {
		s := Setting{Grant: g, Profile: g.Profile}
		s.Grant.Profile, s.Grant.Workspace = "", "" // a setting says itself where it holds
		if b.refusal != nil {
			// Never suggest a private address, a path outside or a refused push: the user must judge those.
			if g.Kind == grant.HostPort || g.Kind == grant.Read || g.Kind == grant.Write ||
				!g.Kind.InSandbox() && (g.Kind != grant.Host || b.Decision.Rule != policy.UnknownHostRule) {
				continue
			}
			if profileNamed(b.refusal.Profile).Unattended {
				s.Profile = b.refusal.Profile
			}
		}
		settings = append(settings, s)
	}
	if settings == nil {
		return []Setting{{Grant: grant.Grant{Value: action(b.Decision)}}}
	}
	return settings
}

// profileNamed returns the default profile for a name that it does not know.
func profileNamed(name string) policy.Profile {
	profiles := policy.Profiles()
	return profiles[max(0, slices.IndexFunc(profiles, func(p policy.Profile) bool { return p.Name == name }))]
}

// address returns the host that s lets in, if it is about one.
func (s Setting) address() (_ host.Address, ok bool) {
	pattern, err := host.ParsePattern(s.Value)
	return pattern.Address, err == nil && (s.Kind == grant.Host || s.Kind == grant.Request)
}

// inForce reports whether the policy has s, or something wider that lifts a block by the rule blockedBy.
func (s Setting) inForce(rules *policy.Policy, blockedBy string) bool {
	sandbox := rules.Sandbox(profileNamed(s.Profile))
	address, _ := s.address()
	switch s.Kind {
	case grant.Host:
		return sandbox.Hosts.Match(address)
	case grant.Request:
		return sandbox.Hosts.Match(address) && blockedBy != grant.ProviderPathRule || slices.ContainsFunc(sandbox.Requests, func(r policy.Request) bool {
			return r.Host.Address == address && slices.Contains(r.Methods, s.Method) && slices.Contains(r.Paths, s.Path)
		})
	case grant.Exception:
		return rules.Excepts(s.Rule, s.Value)
	case grant.Call:
		return rules.AllowsCall(s.Value)
	case grant.ProviderTool:
		return slices.Contains(sandbox.Tools, s.Value)
	case grant.Show:
		return slices.Contains(sandbox.Show, s.Value)
	case grant.Unprotect:
		return slices.Contains(sandbox.Unprotect, s.Value)
	}
	return false
}
