package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/firewall/shell"
)

const allowCall = "cordon allow --call "

// lift is one rule that would have to skip one subject for the event to pass.
type lift struct {
	rule    *policy.Rule
	subject *subject
}

// remedy returns one command that lifts all of an event's blocks. It names the
// host or the target where that is both enough and narrow, and else the call.
func remedy(lifts []lift, callID string) string {
	var targets []string
	onlyHosts, oneRule := true, true
	for _, l := range lifts {
		s := l.subject
		if s.Has(event.Changed) { // to be approved only after a look at the difference
			return "cordon pins"
		}
		isHost := s.Contact != nil && s.Contact.Address.Name == s.Target && !strings.HasPrefix(s.Target, "-")
		onlyHosts = onlyHosts && isHost && l.rule.Name == policy.UnknownHostRule
		// Such a target stands for more than this call: any code, any host, any secret.
		vague := s.Has(event.Opaque) || s.Has(event.CarriesSecret) || s.Has(event.CarriesPII) || s.Target == "" ||
			shell.HasHole(s.Target) || strings.Contains(s.Target, "REDACTED_") || strings.HasSuffix(s.Target, "…")
		oneRule = oneRule && l.rule.Name == lifts[0].rule.Name && !vague
		if target := shell.Quote(s.Target); !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
		if len(targets) > 4 {
			return allowCall + callID
		}
	}
	switch {
	case onlyHosts && oneRule:
		return "cordon allow " + strings.Join(targets, " ")
	case oneRule:
		return "cordon allow --rule " + shell.Quote(lifts[0].rule.Name) + " -- " + strings.Join(targets, " ")
	}
	return allowCall + callID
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
	for _, s := range subjects {
		text = append(text, string(s.Kind), s.Target, s.detail)
	}
	sum := sha256.Sum256([]byte(redact.WithoutFingerprints(strings.Join(text, "\x00"))))
	return hex.EncodeToString(sum[:policy.CallIDLength/2])
}
