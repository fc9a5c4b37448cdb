package run

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/adapter/gateway/webaccess"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/guard"
)

// startGateway prepares the gateway, through which both the model's traffic and
// the hooks reach the firewall.
func (s *supervisor) startGateway() (err error) {
	contained := &gateway.Contained{Agent: s.describeAgent(), Allows: s.providerMayUse, Refused: s.providerRefused, Used: s.journal.tokensUsed, Budget: s.Budget}
	for _, base := range s.launch.Model {
		u, err := url.Parse(base)
		if err != nil {
			return errors.New("the model's URL cannot be read")
		}
		contained.Bases = append(contained.Bases, u)
	}
	s.gateway, err = gateway.New(gateway.Options{
		Firewall: &firewall{s}, Workspace: s.Workspace, Home: s.home, Contained: contained,
	})
	return err
}

// providerMayUse reports whether the model's provider may use an ability of its own. A
// search reaches no host that the model picks, so an attended run keeps it.
func (s *supervisor) providerMayUse(ability string) bool {
	if s.settings.AllowNetwork || ability == webaccess.WebSearch && !s.Profile.Unattended {
		return true
	}
	plain := func(name string) string { // each agent spells its web tools in its own way
		return strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(name, "_", "")), "google")
	}
	now, _ := s.live.inForce() // a broken file grants nothing
	return slices.ContainsFunc(now.Tools, func(kept string) bool {
		return kept == ability || plain(kept) == plain(ability) && !strings.Contains(ability, ":")
	})
}

func (s *supervisor) providerRefused(ability string) (setting string) {
	s.journal.refused("network", event.Fetch, &block{
		Decision: event.Decision{Grants: []grant.Grant{{Kind: grant.ProviderTool, Value: ability}}, Rule: "provider-tool", Reason: "the model's provider could reach the web for the command", OWASP: "LLM02"},
		target:   ability,
	})
	if s.Profile.Unattended {
		return "profiles." + s.Profile.Name + ".tools"
	}
	return "sandbox.tools"
}

// sessionID lets a session resume in a later run, and keeps the command from
// writing into a session that is not this workspace's.
func (p *plan) sessionID(name string) string { return name + "@" + filepath.Base(p.home) }

// Records implements gateway.Firewall.
func (f *firewall) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	guard, err := f.guard()
	if err != nil {
		return func(yield func(event.Record, error) bool) { yield(event.Record{}, err) }
	}
	return guard.Records(ctx, f.sessionID(session), after)
}

// LogUninspected implements gateway.Firewall.
func (f *firewall) LogUninspected(ctx context.Context, req guard.Request, verdict event.Verdict, cause string) {
	if req.Session = f.sessionID(req.Session); verdict == event.Deny {
		f.journal.callUninspected(req, cause)
	}
	if guard, err := f.guard(); err == nil { // else every call is denied, and says why
		guard.LogUninspected(ctx, req, verdict, cause)
	}
}
