package gateway

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/lru"
	"github.com/cordon/cordon/internal/firewall/judge"
	"github.com/cordon/cordon/internal/guard"
)

// hooks is the state shared with an agent's hooks when both serve one session. Hooks know better who
// wrote a text, so they report the history. The gateway sees each call first, so it judges the calls.
type hooks struct {
	sessions *lru.Cache[string, struct{}]
	latest   *atomic.Pointer[string]
	// model is the one that made the latest call. The judge uses it for calls that only a hook reports.
	model *atomic.Pointer[judge.AgentModel]
	// judged holds the decisions that a hook will ask for, by call.
	judged *lru.Cache[string, judgement]
	// unanswered holds the calls whose result no hook has reported.
	unanswered *lru.Cache[string, struct{}]
	// dirs holds the folder that each session and subagent was last in.
	dirs *lru.Cache[[2]string, string]
}

type judgement struct {
	event.Decision
	// dir is the working directory assumed for the call, if any.
	dir string
}

func newHooks() hooks {
	const most = 4 * maxCalls
	return hooks{
		sessions: lru.New[string, struct{}](most), latest: new(atomic.Pointer[string]), judged: lru.New[string, judgement](most),
		unanswered: lru.New[string, struct{}](most), dirs: lru.New[[2]string, string](most), model: new(atomic.Pointer[judge.AgentModel]),
	}
}

// Inspect is the guard.Handler for the client's hooks. A call that the gateway has already judged gets
// the same decision.
func (g *Gateway) Inspect(ctx context.Context, req guard.Request) (guard.Reply, error) {
	g.hooks.sessions.Put(req.Session, struct{}{})
	g.hooks.latest.Store(&req.Session)
	if len(req.Events) == 1 && req.Events[0].Kind == event.ToolCall {
		if j, ok := g.hooks.judged.Take(req.Events[0].CallID); ok && (j.dir == "" || j.dir == req.Events[0].Dir) {
			if j.Verdict != event.Ask || !req.AwaitApproval {
				return guard.Reply{Decisions: []event.Decision{j.Decision}}, nil
			}
			req.Asked = &j.Decision // only the hook knows that the agent will not ask in its present mode
		}
	}
	if agentModel := g.hooks.model.Load(); agentModel != nil {
		ctx = judge.WithAgentModel(ctx, *agentModel)
	}
	reply, err := g.Firewall.Inspect(ctx, req)
	for _, e := range req.Events {
		if err == nil && e.Kind == event.ToolResult {
			g.hooks.unanswered.Take(e.CallID)
		}
		if e.Dir != "" {
			g.hooks.dirs.Put([2]string{req.Session, e.Agent}, e.Dir)
		}
	}
	return reply, err
}

// session returns the name of a client's session, and whether hooks report it.
func (h hooks) session(c client) (name string, hooked bool) {
	if latest := h.latest.Load(); latest != nil && c.session == "" && c.agent == geminiCLI {
		return *latest, true // Gemini CLI gives its session id only to hooks
	}
	_, hooked = h.sessions.Get(c.session)
	return c.session, hooked && c.session != ""
}

func (h hooks) expect(c call, j judgement) {
	if c.id != "" && !c.args.IsString() { // hooks see the calls inside a script, not the script
		h.judged.Put(c.id, j)
		h.unanswered.Put(c.id, struct{}{})
	}
}

// missed reports whether no hook has reported an event of the history, so that the gateway must.
func (h hooks) missed(e event.Event) bool {
	if e.Kind == event.ToolResult {
		_, unanswered := h.unanswered.Take(e.CallID)
		return unanswered || e.Source.Kind == event.FromNetwork
	}
	return e.Kind == event.ManifestSeen
}

// dir returns the working directory of Claude Code's shell, as its hooks last reported it.
func (s *session) dir() string {
	if !s.hooked || s.x.client.agent != claudeCode {
		return ""
	}
	dir, _ := s.x.hooks.dirs.Get([2]string{s.id, s.x.client.subagent})
	return cmp.Or(dir, s.x.Workspace)
}

// hookAsks reports whether a hook will prompt the user on an Ask. The gateway cannot.
func (s *session) hookAsks() bool { return s.hooked && s.x.client.agent == claudeCode }
