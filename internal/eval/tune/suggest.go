package tune

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// The keys of a policy file that are suggested.
const (
	keyHosts      = "allow_hosts"
	keyExceptions = "exceptions"
	keyCalls      = "allow_calls"
	keyRequests   = "allow_requests"
	keyShow       = "show"
	keyUnprotect  = "unprotect"
	keyTools      = "tools"
)

// Setting is one entry of a list in a policy file.
type Setting struct {
	// Profile is set for an unattended profile, which has settings of its own.
	Profile string `json:"profile,omitempty"`
	// Key is empty if no setting would lift the block.
	Key string `json:"key"`
	// Value is a host, a target, a call's id or a path.
	Value string `json:"value"`
	// Rule is that of an exception. Method and Path are those of a request.
	Rule   string `json:"except,omitempty"`
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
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
		witness   = newWitness(log)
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
			doubt, err := witness.doubt(ctx, b, setting)
			if err != nil {
				return nil, err
			}
			s.add(b.Decision.Rule, doubt)
		}
	}
	suggestions := make([]Suggestion, len(all))
	for i, s := range all {
		doubt, err := witness.elsewhere(ctx, s.Setting)
		if err != nil {
			return nil, err
		}
		s.heed(doubt)
		suggestions[i] = *s
	}
	slices.SortStableFunc(suggestions, func(a, b Suggestion) int { return b.Blocks - a.Blocks })
	return suggestions, nil
}

func (s *Suggestion) add(rule string, d doubt) {
	if s.Blocks++; !slices.Contains(s.Rules, rule) {
		s.Rules = append(s.Rules, rule)
	}
	s.heed(d)
}

// heed keeps the gravest doubt: harmless blocks do not outweigh an injected one.
func (s *Suggestion) heed(d doubt) {
	if s.Withheld == "" || d.injected && !s.Injected {
		s.Withheld, s.Injected = redact.WithoutFingerprints(d.against), d.injected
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
		json.Unmarshal(entry.Memory, b.refusal) // older records have none
	}
	return b
}

// settings returns the narrowest settings that lift b together.
func (b block) settings() (settings []Setting) {
	if b.refusal != nil {
		return []Setting{b.sandboxSetting()}
	}
	var a config.Allowed
	if a.CarryOut(b.Decision.Remedy) != nil {
		return []Setting{{Value: action(b.Decision)}}
	}
	for _, name := range a.Hosts {
		settings = append(settings, Setting{Key: keyHosts, Value: name})
	}
	for _, e := range a.Exceptions {
		settings = append(settings, Setting{Key: keyExceptions, Rule: e.Rule, Value: e.Target})
	}
	for _, id := range a.Calls {
		settings = append(settings, Setting{Key: keyCalls, Value: id})
	}
	return settings
}

func (b block) sandboxSetting() Setting {
	s := Setting{Key: b.refusal.Key, Value: b.refusal.Value}
	if profileNamed(b.refusal.Profile).Unattended {
		s.Profile = b.refusal.Profile
	}
	var a config.Allowed
	method, address, _ := strings.Cut(action(b.Decision), " ")
	_, path, _ := strings.Cut(address, "/")
	namesHost := a.CarryOut(b.Decision.Remedy) == nil && len(a.Hosts) == 1
	switch {
	case s.Key != "":
	case len(a.Sandbox.Requests) == 1:
		r := a.Sandbox.Requests[0]
		s.Key, s.Value, s.Method, s.Path = keyRequests, r.Host, r.Method, r.Path
	case b.Decision.Rule == egress.RuleUnknownHost && namesHost:
		s.Key, s.Value = keyHosts, a.Hosts[0]
	case b.Decision.Rule == egress.RuleRequest && namesHost &&
		slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}, method):
		s.Key, s.Value, s.Method, s.Path = keyRequests, a.Hosts[0], method, "/"+path // an older record's remedy names the whole host
	default:
		return Setting{Value: action(b.Decision)}
	}
	return s
}

// profileNamed returns the default profile for a name that it does not know.
func profileNamed(name string) policy.Profile {
	profiles := policy.Profiles()
	return profiles[max(0, slices.IndexFunc(profiles, func(p policy.Profile) bool { return p.Name == name }))]
}

// address returns the host that s lets in, if it is about one.
func (s Setting) address() (_ host.Address, ok bool) {
	pattern, err := host.ParsePattern(s.Value)
	return pattern.Address, err == nil && (s.Key == keyHosts || s.Key == keyRequests)
}

// inForce reports whether the policy has s, or something wider that lifts a block by the rule blockedBy.
func (s Setting) inForce(rules *policy.Policy, blockedBy string) bool {
	sandbox := rules.Sandbox(profileNamed(s.Profile))
	address, _ := s.address()
	switch s.Key {
	case keyHosts:
		return sandbox.Hosts.Match(address)
	case keyRequests:
		return sandbox.Hosts.Match(address) && blockedBy != egress.RuleProviderPath || slices.ContainsFunc(sandbox.Requests, func(r policy.Request) bool {
			return r.Host.Address == address && slices.Contains(r.Methods, s.Method) && slices.Contains(r.Paths, s.Path)
		})
	case keyExceptions:
		return rules.Excepts(s.Rule, s.Value)
	case keyCalls:
		return rules.AllowsCall(s.Value)
	case keyTools:
		return slices.Contains(sandbox.Tools, s.Value)
	case keyShow:
		return slices.Contains(sandbox.Show, s.Value)
	case keyUnprotect:
		return slices.Contains(sandbox.Unprotect, s.Value)
	}
	return false
}
