package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// ruleMatch is one rule that would have to skip one subject for the event to pass.
type ruleMatch struct {
	rule    *policy.Rule
	subject *subject
}

// grantsFor returns what lifts all of an event's blocks. They name the hosts or the
// targets where that is both enough and narrow, and else the call.
func grantsFor(matches []ruleMatch, callID string) (grants []grant.Grant) {
	const mostTargets = 4
	theCall := []grant.Grant{{Kind: grant.Call, Value: callID}}
	onlyHosts := true
	for _, l := range matches {
		s := l.subject
		// Such a target stands for more than this call: any code, any host, any secret.
		vague := s.Has(event.Opaque) || s.Has(event.CarriesSecret) || s.Has(event.CarriesPII) || s.Target == "" ||
			shell.HasHole(s.Target) || strings.Contains(s.Target, "REDACTED_") || strings.HasSuffix(s.Target, "…") || shorten(s.Target) != s.Target && s.Value != ""
		if g := (grant.Grant{Kind: grant.Exception, Rule: l.rule.Name, Value: s.Target}); !slices.Contains(grants, g) {
			grants = append(grants, g)
		}
		if vague || l.rule.ReadsArguments() || l.rule.Name != matches[0].rule.Name || len(grants) > mostTargets {
			return theCall
		}
		isHost := s.Contact != nil && s.Contact.Address.Name == s.Target && !strings.HasPrefix(s.Target, "-")
		onlyHosts = onlyHosts && isHost && l.rule.Name == policy.UnknownHostRule
	}
	if !onlyHosts {
		return grants
	}
	grants = nil
	for _, l := range matches {
		if g := hostGrant(l.subject.Contact.Address); !slices.Contains(grants, g) {
			grants = append(grants, g)
		}
	}
	return grants
}

// hostGrant names any port but the web's, as the sandbox opens no other for a bare host.
func hostGrant(a host.Address) grant.Grant {
	if a.Port == 0 || a.Port == 80 || a.Port == 443 {
		return grant.Grant{Kind: grant.Host, Value: a.Name}
	}
	return grant.Grant{Kind: grant.Host, Value: a.String()}
}

// setRemedy says in a decision how to lift it.
func setRemedy(d *event.Decision, matches []ruleMatch, grants []grant.Grant) {
	if slices.ContainsFunc(matches, func(l ruleMatch) bool { return l.subject.Has(event.Changed) }) {
		d.Remedy = "cordon pins" // to be approved only after a look at the difference
		return
	}
	d.Grants, d.Remedy = grants, grant.Command(grants...)
}

// callID names an event by all that decides what it does, so that the same call
// made again has the same id, and one that runs a changed script has not.
func (d *deciding) callID(subjects []*subject) string {
	e := d.Event
	var args map[string]json.RawMessage
	if json.Unmarshal(e.Args, &args) == nil && args["command"] != nil {
		delete(args, "description") // a model words it anew each time
		delete(args, "timeout")
		e.Args, _ = json.Marshal(args)
	}
	e.CallID, e.Agent, e.Dir = "", "", ""
	whole, _ := json.Marshal(e)
	text := []string{d.options.Workspace, string(whole)}
	if len(d.vars) > 0 { // allowing one customer's call must not allow another's
		text = append(text, d.redact(fmt.Sprint(d.vars)))
	}
	for _, s := range subjects {
		text = append(text, string(s.Kind), s.Target, s.detail)
	}
	sum := sha256.Sum256([]byte(redact.WithoutFingerprints(strings.Join(text, "\x00"))))
	return hex.EncodeToString(sum[:policy.CallIDLength/2])
}
