package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/record"
)

// callLog is what the journal keeps of the agent's calls and its model.
type callLog struct {
	sessions []string          // as the log spells them
	stored   map[string]string // that spelling, by a session's name
	// asked holds the asks that the agent may still put to its user. Each counts as refused until its result comes.
	asked    map[callID]*block
	approved int
	tokens   []record.Tokens
}

// callID tells a session's calls apart as far as its agent does.
type callID struct{ session, id, tool string }

func callOf(session string, e event.Event) callID {
	if e.CallID != "" {
		return callID{session: session, id: e.CallID}
	}
	return callID{session: session, tool: e.Tool}
}

// callsDecided notes the firewall's last word on a request, which it has logged already.
func (j *journal) callsDecided(req guard.Request, reply guard.Reply, failure error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	session := j.sessionOf(req.Session)
	for i, e := range req.Events {
		if failure != nil {
			if e.Kind == event.ToolCall {
				j.undecided(session, e.Tool, failure.Error())
			}
			continue
		}
		if b := j.calls.asked[callOf(req.Session, e)]; b != nil && req.Asked != nil && reply.Decisions[i].Answer != "" {
			delete(j.calls.asked, callOf(req.Session, e)) // Cordon has put the question in the agent's stead
			b.count--
			j.changed()
		}
		switch d := reply.Decisions[i]; {
		case d.Verdict == event.Deny, d.Verdict == event.Ask && (e.Kind == event.ToolCall || e.Screen != nil):
			j.callRefused(session, callOf(req.Session, e), e.Tool, d, d.Verdict == event.Ask && !req.AwaitApproval)
		case d.Answer.Approves():
			j.calls.approved++
		}
	}
}

func (j *journal) callRefused(session string, call callID, tool string, d event.Decision, mayBeApproved bool) {
	b := &block{Decision: d, byFirewall: true, session: session}
	b.Rule = cmp.Or(d.Rule, "undecided")
	b.target = cmp.Or(d.Target, "A call of "+j.clean(tool))
	if outcome, why, found := strings.Cut(d.Reason, b.target+": "); found {
		b.Reason = strings.TrimSpace(why + " " + outcome) // such as "The user refused this."
	}
	if earlier := j.calls.asked[call]; call.id != "" && earlier != nil && earlier == j.byTarget[b.key()] {
		return // the gateway and a hook have both judged it
	}
	if j.add(b); mayBeApproved && len(j.calls.asked) < 100*maxBlocks {
		j.calls.asked[call] = j.byTarget[b.key()]
	}
}

// callsRan notes each ask whose result the agent's hook or MCP proxy reports. Its user said yes, or the result is forged.
func (j *journal) callsRan(session string, events []event.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, e := range events {
		if b := j.calls.asked[callOf(session, e)]; b != nil && e.Kind == event.ToolResult {
			delete(j.calls.asked, callOf(session, e))
			b.count--
			b.claimed++
			j.changed()
		}
	}
}

// callUninspected notes a call that the gateway refused since it could not read it.
func (j *journal) callUninspected(req guard.Request, cause string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.undecided(j.sessionOf(req.Session), req.Events[0].Tool, cause)
}

func (j *journal) undecided(session, tool, cause string) {
	j.add(&block{
		Decision:   event.Decision{Verdict: event.Deny, Rule: "undecided", Reason: j.clean(cause)},
		byFirewall: true, session: session, target: "A call of " + j.clean(tool),
	})
}

func (j *journal) sessionOf(name string) string {
	if _, known := j.calls.stored[name]; !known && len(j.calls.sessions) < maxBlocks {
		db, _ := j.open() // the firewall has reported the error
		j.calls.stored[name] = redact.New(db.key).ID(name)
		j.calls.sessions = append(j.calls.sessions, j.calls.stored[name])
		j.changed()
	}
	return j.calls.stored[name]
}

func (j *journal) tokensUsed(u gateway.Usage) {
	const mostModels = 20
	j.mu.Lock()
	defer j.mu.Unlock()
	all, model := &j.calls.tokens, cmp.Or(j.clean(u.Model), "unnamed")
	of := func(t record.Tokens) bool { return t.Model == model }
	if len(*all) >= mostModels && !slices.ContainsFunc(*all, of) {
		model = "others"
	}
	if !slices.ContainsFunc(*all, of) {
		*all = append(*all, record.Tokens{Model: model})
	}
	t := &(*all)[slices.IndexFunc(*all, of)]
	t.Replies, t.Input, t.Cached, t.Output = t.Replies+1, t.Input+u.Input, t.Cached+u.Cached, t.Output+u.Output
}
