package run

import (
	"context"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/engine"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// startFirewall answers the hooks of the agent inside.
func (s *supervisor) startFirewall() error {
	listener, err := daemon.Listen(s.socket())
	if err != nil {
		return err
	}
	server := &daemon.Server{Handler: hooks{s}}
	s.servers.Go(func() {
		if err := server.Serve(s.ctx, listener); err != nil {
			s.say("the firewall stopped, so every tool call is denied: %v", err)
		}
	})
	return nil
}

// hooks is the guard.Handler for what calls from inside.
type hooks struct{ *supervisor }

func (h hooks) Inspect(ctx context.Context, req guard.Request) (guard.Reply, error) {
	h.journal.callsRan(h.sessionID(req.Session), h.translate(req.Events))
	if req.Relay != nil {
		return h.gateway.Firewall.Inspect(ctx, req)
	}
	h.hooked.Store(true)
	h.noteConversation(req)
	reply, err := h.gateway.Inspect(ctx, req)
	if err == nil {
		h.news.deliver(req, &reply)
	}
	return reply, err
}

// firewall wraps a Guard for requests from inside, any of which may be forged.
type firewall struct{ *supervisor }

// Inspect implements guard.Handler.
func (f *firewall) Inspect(ctx context.Context, req guard.Request) (reply guard.Reply, err error) {
	req.Session, req.Events = f.sessionID(req.Session), f.translate(req.Events)
	defer func() {
		f.journal.callsDecided(req, reply, err)
		f.grants.noteOutOfReach(req, reply)
	}()
	g, err := f.guard()
	if err != nil {
		return guard.Reply{}, err
	}
	f.inspected.Store(true)
	req.Workspace, req.Vars, req.EndUser = f.Workspace, nil, ""
	f.questions.hosts.endPasses(req.Events)
	ctx = engine.WithSandbox(ctx, cover{f.supervisor})
	if f.Briefing != nil {
		return f.Briefing.inspect(ctx, g, req)
	}
	return g.Inspect(ctx, req)
}

func (s *supervisor) newGuard() (*guard.Guard, error) {
	store, err := s.journal.open()
	if err != nil {
		return nil, err
	}
	return &guard.Guard{
		Dirs: s.Dirs, Store: store.Store, Key: store.key, IsRegistry: s.registries.IsRegistry, Attendant: s.questions,
		Reword: s.reword, Extra: s.profileHosts,
		Adjust: func(o *cordon.SessionOptions) {
			o.Home, o.Unattended, o.Protected = s.home, s.Profile.Unattended, []string{s.self, s.shelf}
			o.GitAliases = s.gitConfig().Aliases()
			rules, _ := s.rules() // the firewall reads the same files, and fails as well
			for _, rule := range rules {
				o.AllowHosts = append(o.AllowHosts, rule.Host.String())
			}
			for _, c := range s.credentials {
				if c.Allow {
					o.AllowHosts = append(o.AllowHosts, mapped(c.Hosts, host.Pattern.String)...)
				}
			}
		},
		Observe: func(session *cordon.Session, d event.Decision) {
			if d.Warning != "" {
				s.journal.warned.Store(true)
			}
			s.questions.hosts.callDecided(d)
			if session.Exposed() && !s.policy.Shadow() && !s.exposed.Swap(true) && s.proxy != nil {
				s.proxy.Recheck()
			}
		},
	}, nil
}
