package engine

import (
	"context"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// Reply is what came of putting the decision Asked to a person.
type Reply struct {
	Asked  event.Decision
	Answer event.Answer
	By     string
}

// Conclude judges a call again in the light of a person's reply. The session went
// on while the call waited, so the call may no longer be what was approved.
func (en *Engine) Conclude(ctx context.Context, rules *policy.Policy, judge Judge, call event.Event, reply Reply) Step {
	d := &deciding{Engine: en, ctx: ctx, rules: rules, judge: judge, raw: call, reply: &reply}
	d.Decision.Verdict = event.Allow
	d.call()
	d.Memory.Secrets = en.unsaved
	return d.Step
}

// RedactCall implements cordon.Session.Redact.
func (en *Engine) RedactCall(call event.Event) event.Event {
	d := &deciding{Engine: en, raw: call}
	clean := d.redactEvent(call)
	clean.Content = d.redact(call.Content)
	return clean
}

// applyReply changes a call's decision by the reply to it, if there is one.
func (d *deciding) applyReply() {
	if d.reply == nil {
		return
	}
	now, asked, answer := &d.Decision, d.reply.Asked, d.reply.Answer
	switch {
	case !answer.Approves():
		*now = asked
		now.Verdict, now.Reason = event.Deny, "Nobody approved this in time. "+asked.Reason
		if answer == event.Refused {
			now.Reason = "The user refused this. " + asked.Reason
		}
	case now.Verdict == event.Allow:
	case now.Verdict == event.Ask && now.Rule == asked.Rule && (now.Remedy == asked.Remedy || now.Remedy != "" && asked.Remedy != "" && slices.Equal(now.Grants, asked.Grants)): // a guard may reword the remedy
		now.Verdict = event.Allow
		if answer == event.ForSession || answer == event.Always { // a session can outlive a run
			d.Memory.Granted = d.grantable
		}
	default:
		now.Verdict, now.Reason = event.Deny, "The approval does not hold, because the call's effects changed while it waited. "+now.Reason
	}
	now.Answer, now.AnsweredBy = answer, d.redact(d.reply.By)
	d.Memory.Asked = nil // a result must not turn "once" into "for the session"
}

// sessionKeys spells grants as a session's memory stores them.
func sessionKeys(grants []grant.Grant) (keys []string) {
	for _, g := range grants {
		switch g.Kind {
		case grant.Call:
			keys = append(keys, g.Value)
		case grant.Host:
			keys = append(keys, policy.UnknownHostRule+"\n"+g.Value)
		default:
			keys = append(keys, g.Rule+"\n"+g.Value)
		}
	}
	slices.Sort(keys)
	return keys
}

func (en *Engine) hasGranted(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !en.granted[name] })
}

// rememberAnswer drops the call that was asked about, whose place step takes.
func (en *Engine) rememberAnswer(step Step) {
	for _, name := range step.Memory.Granted {
		en.granted[name] = true
	}
	e := step.Event
	for i, c := range slices.Backward(en.calls.calls) {
		if c.id == e.CallID && c.tool == e.Tool && c.arguments == string(e.Args) {
			en.calls.calls = slices.Delete(en.calls.calls, i, i+1)
			return
		}
	}
}
