package run

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/daemon"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/gateway"
)

// startGateway prepares the gateway, through which both the model's traffic and
// the hooks reach the firewall.
func (s *supervisor) startGateway() (err error) {
	s.gateway, err = gateway.New(gateway.Options{
		Firewall: &firewall{s, sync.OnceValues(s.newGuard)}, Workspace: s.Workspace, Home: s.home,
		Contained: &gateway.Contained{Allows: s.providerMay, Refused: s.journal.providerRefused},
	})
	return err
}

// providerMay reports whether the model's provider may use a tool of its own. A
// search reaches no host that the model picks, so an attended run keeps it.
func (s *supervisor) providerMay(tool string) bool {
	plain := func(name string) string {
		return strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(name, "_", "")), "google")
	}
	return s.settings.AllowNetwork || tool == gateway.WebSearch && !s.Profile.Unattended ||
		slices.ContainsFunc(s.settings.Tools, func(kept string) bool { return plain(kept) == plain(tool) })
}

func (j *journal) providerRefused(tool string) {
	j.refused("network", event.Fetch, &block{
		Decision: event.Decision{Rule: "provider-tool", Reason: "the model's provider would reach the web for the command", OWASP: "LLM02"},
		target:   tool, setting: [2]string{"tools", tool},
	})
}

// sessionID lets a session resume in a later run, and keeps the command from
// writing into a session that is not this workspace's.
func (f *firewall) sessionID(name string) string { return name + "@" + filepath.Base(f.home) }

// Records implements gateway.Firewall.
func (f *firewall) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	guard, err := f.guard()
	if err != nil {
		return func(yield func(event.Record, error) bool) { yield(event.Record{}, err) }
	}
	return guard.Records(ctx, f.sessionID(session), after)
}

// LogUninspected implements gateway.Firewall.
func (f *firewall) LogUninspected(ctx context.Context, req daemon.Request, verdict event.Verdict, cause string) {
	if guard, err := f.guard(); err == nil { // else every call is denied, and says why
		req.Session = f.sessionID(req.Session)
		guard.LogUninspected(ctx, req, verdict, cause)
	}
}
