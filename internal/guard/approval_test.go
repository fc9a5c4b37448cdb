package guard

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// desk is a Guard with approvals turned on, and the person who answers.
type desk struct {
	*Guard
	t         *testing.T
	workspace string
}

func newDesk(t *testing.T, policy string) desk {
	t.Parallel()
	d := desk{newGuard(t), t, t.TempDir()}
	must(t, os.WriteFile(d.Dirs.UserFile(), []byte(policy), 0o600))
	return d
}

const patient = "approvals: {wait: 5m}\n"

func (d desk) request(session string, e event.Event) Request {
	return Request{Session: session, Workspace: d.workspace, Events: []event.Event{e}}
}

func (d desk) want(verdict event.Verdict, session string, e event.Event) Reply {
	d.t.Helper()
	reply, err := d.Inspect(d.t.Context(), d.request(session, e))
	if err != nil || reply.Decisions[0].Verdict != verdict {
		d.t.Fatalf("%s %s in %s: want %s, got %+v, %v", e.Kind, e.Args, session, verdict, reply, err)
	}
	return reply
}

// await sends a call that may wait, and returns a way to get its decision.
func (d desk) await(ctx context.Context, e event.Event, change ...func(*Request)) func() event.Decision {
	req := d.request("s", e)
	req.AwaitApproval = true
	for _, f := range change {
		f(&req)
	}
	done := make(chan event.Decision, 1)
	go func() {
		reply, err := d.Inspect(ctx, req)
		if err != nil {
			reply.Decisions = []event.Decision{{Reason: err.Error()}}
		}
		done <- reply.Decisions[0]
	}()
	return func() event.Decision { return <-done }
}

func (d desk) pending(n int) []store.Approval {
	d.t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		approvals, err := d.Store.Approvals(d.t.Context())
		must(d.t, err)
		if len(approvals) == n {
			return approvals
		} else if time.Since(start) > time.Minute {
			d.t.Fatalf("%d approvals are pending, want %d", len(approvals), n)
		}
	}
}

func (d desk) answer(answer event.Answer) {
	d.t.Helper()
	must(d.t, d.Store.Answer(d.t.Context(), d.pending(1)[0].ID, answer, "ann"))
}

func (d desk) outcomes() string {
	var all []string
	for entry, err := range d.Store.Log(d.t.Context(), store.Query{}) {
		must(d.t, err)
		all = append(all, strings.TrimSpace(fmt.Sprint(entry.Outcome, " ", entry.Decision.Answer, " ", entry.Decision.AnsweredBy)))
	}
	return strings.Join(all, ", ")
}

func shell(command string) event.Event {
	args, _ := json.Marshal(map[string]string{"command": command})
	return event.Event{Kind: event.ToolCall, Tool: "Bash", Args: args, CallID: rand.Text()}
}

func TestEachAnswerReachesAsFarAsItSays(t *testing.T) {
	const askRules = `rules:
  - {name: notes, when: {effect: write, path: "notes/**"}, action: ask}
  - {name: lists, when: {effect: read, path: "lists/**"}, action: ask}
`
	// One call for each form of remedy, and a like one that no answer covers.
	for remedy, commands := range map[string][2]string{
		"cordon allow new":    {"curl https://new.example", "curl https://other.example"},
		"cordon allow --rule": {`touch "notes/it's \$HOME"`, "touch notes/other"},
		"cordon allow --call": {"cp lists/a notes/a", "cp lists/a notes/b"},
	} {
		for answer, want := range map[event.Answer]struct {
			now, later, elsewhere event.Verdict
			log                   string
		}{
			event.Refused:    {event.Deny, event.Ask, event.Ask, "ask, deny deny ann"},
			event.Once:       {event.Allow, event.Ask, event.Ask, "ask, approved once ann"},
			event.ForSession: {event.Allow, event.Allow, event.Ask, "ask, approved session ann"},
			event.Always:     {event.Allow, event.Allow, event.Allow, "ask, approved always ann"},
		} {
			t.Run(remedy+"/"+string(answer), func(t *testing.T) {
				d, call := newDesk(t, patient+askRules), shell(commands[0])
				decision := d.await(t.Context(), call)
				if asked := d.pending(1)[0].Decision; !strings.HasPrefix(asked.Remedy, remedy) {
					t.Fatalf("the question is %+v", asked)
				}
				d.want(event.Allow, "s", shell("ls")) // the session goes on meanwhile
				d.answer(answer)
				if got := decision(); got.Verdict != want.now || d.outcomes() != want.log {
					t.Fatalf("got %+v, and the log has: %s", got, d.outcomes())
				}
				d.want(event.Allow, "s", event.Event{Kind: event.ToolResult, Tool: "Bash", CallID: call.CallID, Content: "done"})
				for range 2 {
					d.want(want.later, "s", shell(commands[0]))
					d.want(event.Ask, "s", shell(commands[1]))
					d.Evict(time.Now().Add(time.Hour))
				}
				d.want(want.elsewhere, "another", shell(commands[0]))
			})
		}
	}
}

func TestNoAnswerIsADenial(t *testing.T) {
	for name, c := range map[string]struct {
		policy string
		change func(*Request)
		end    func(desk, context.CancelFunc)
	}{
		"the policy's time": {policy: "approvals: {wait: 50ms}"},
		"the caller's time": {policy: patient, change: func(r *Request) { r.Deadline = time.Now().Add(answerMargin + 3*time.Second) }},
		"the caller leaves": {policy: patient, end: func(_ desk, leave context.CancelFunc) { leave() }},
		"the server stops":  {policy: patient, end: func(d desk, _ context.CancelFunc) { d.Drain() }},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, c.policy)
			d.want(event.Allow, "s", shell("ls"))
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			decision := d.await(ctx, shell("curl https://new.example"), func(r *Request) {
				if c.change != nil {
					c.change(r)
				}
			})
			if c.end != nil {
				d.pending(1)
				c.end(d, leave)
			}
			if got := decision(); got.Verdict != event.Deny || got.Remedy == "" || d.outcomes() != "ask, deny unanswered" {
				t.Errorf("got %+v, and the log has: %s", got, d.outcomes())
			}
			d.pending(0)
		})
	}
}

func TestOnlyAnAskWaitsAndOnlyIfTheUserSaysSo(t *testing.T) {
	d := newDesk(t, "")
	must(t, os.WriteFile(filepath.Join(d.workspace, ".cordon.yaml"), []byte(patient), 0o600))
	if got := d.await(t.Context(), shell("curl https://new.example"))(); got.Verdict != event.Ask {
		t.Errorf("with approvals on in an untrusted file: %+v", got)
	}
	must(t, os.WriteFile(d.Dirs.UserFile(), []byte(patient+"rules: [{name: never, when: {host: new.example}, action: deny}]"), 0o600))
	if got := d.await(t.Context(), shell("curl https://new.example"))(); got.Verdict != event.Deny || got.Answer != "" {
		t.Errorf("a denial: %+v", got)
	}
}

func TestAnAskThatReachesNobodyIsLoggedAsADenial(t *testing.T) {
	d := newDesk(t, "")
	d.want(event.Ask, "s", shell("curl https://new.example")) // this caller asks its user
	if got := d.await(t.Context(), shell("curl https://new.example"))(); got.Verdict != event.Ask || d.outcomes() != "ask, deny" {
		t.Errorf("got %+v, and the log has: %s", got, d.outcomes())
	}
}

func TestApprovalDoesNotCoverAScriptThatChangedMeanwhile(t *testing.T) {
	for host, want := range map[string]event.Verdict{"new.example": event.Allow, "other.example": event.Deny} {
		t.Run(host, func(t *testing.T) {
			d := newDesk(t, patient)
			d.want(event.Allow, "s", shell("echo 'curl https://new.example' > get.sh"))
			decision := d.await(t.Context(), shell("sh get.sh"))
			id := d.pending(1)[0].ID
			d.want(event.Allow, "s", shell("echo 'curl https://"+host+"' > get.sh"))
			d.answer(event.Always)
			got := decision()
			if allowed, err := config.ReadAllowed(d.Dirs.AllowedFile()); err != nil || got.Verdict != want || (len(allowed) == 1) != (want == event.Allow) {
				t.Errorf("got %+v, and %+v, %v", got, allowed, err)
			}
			result := map[event.Verdict]event.Answer{event.Allow: event.Always, event.Deny: event.Refused}[want]
			if a, err := d.Store.AwaitResult(t.Context(), id); err != nil || a.Result != result || strings.Contains(a.Cause, "changed") != (want == event.Deny) {
				t.Errorf("the result is %q (%s), %v", a.Result, a.Cause, err)
			}
		})
	}
}

func TestPendingCallIsRedacted(t *testing.T) {
	d := newDesk(t, patient+"rules: [{name: notes, when: {effect: write}, action: ask}]")
	secret := (rand.Text() + strings.ToLower(rand.Text()))[8:44]
	decision := d.await(t.Context(), shell("echo landmark ghp"+"_"+secret+" > notes"))
	if shown, _ := json.Marshal(d.pending(1)); strings.Contains(string(shown), secret) || !strings.Contains(string(shown), "landmark") {
		t.Errorf("got %s", shown)
	}
	d.Drain()
	decision()
}

func TestASessionCannotFloodThePerson(t *testing.T) {
	d := newDesk(t, patient)
	for i := range maxWaitingInSession {
		defer d.await(t.Context(), shell(fmt.Sprintf("curl https://host%d.example", i)))()
	}
	defer d.Drain()
	d.pending(maxWaitingInSession)
	if got := d.await(t.Context(), shell("curl https://more.example"))(); got.Verdict != event.Ask || !strings.Contains(got.Reason, "queue is full") {
		t.Errorf("got %+v", got)
	}
	logged := 0
	for _, err := range d.Store.Log(t.Context(), store.Query{Rule: queueFullRule}) {
		must(t, err)
		logged++
	}
	if logged != 1 {
		t.Errorf("the full queue was logged %d times", logged)
	}
}

func TestAClientCannotTakeEveryPlace(t *testing.T) {
	var g Guard
	for range maxWaitingOfClient {
		if !g.startWaiting(new(session), "ann") {
			t.Fatal("no place within the limit")
		}
	}
	if g.startWaiting(new(session), "ann") || !g.startWaiting(new(session), "bob") {
		t.Error("want a further place for bob alone")
	}
	if g.stopWaiting(new(session), "ann"); !g.startWaiting(new(session), "ann") {
		t.Error("a place that was given back is still taken")
	}
}

// An agent runs a call whose hook has crashed, and the proxy is then all that is left.
func TestProxyDoesNotTakeARefusedCallForApproved(t *testing.T) {
	d := newDesk(t, patient+"rules: [{name: mail, when: {effect: send}, action: ask}]")
	for answer, want := range map[event.Answer]event.Verdict{event.Refused: event.Ask, event.Once: event.Allow} {
		call := event.Event{Kind: event.ToolCall, Server: "mail", Tool: "send_email", CallID: rand.Text(), Args: fmt.Appendf(nil, `{"to":"%s@corp.example"}`, answer)}
		decision := d.await(t.Context(), call)
		d.answer(answer)
		decision()
		relayed := d.request("proxy", call)
		relayed.Relay = &Relay{ClientCallID: call.CallID}
		if reply, err := d.Inspect(t.Context(), relayed); err != nil || reply.Decisions[0].Verdict != want {
			t.Errorf("after %q: want %s, got %+v, %v", answer, want, reply, err)
		}
	}
}

func TestAWaitSendsHeartbeatsAndEndsIfOneFails(t *testing.T) {
	d := newDesk(t, patient)
	beats := 0
	ctx, leave := WithHeartbeat(t.Context(), func() error {
		if beats++; beats == 2 {
			return os.ErrClosed
		}
		return nil
	})
	defer leave()
	if got := d.await(ctx, shell("curl https://new.example"))(); got.Answer != event.Unanswered || beats != 2 {
		t.Errorf("after %d heartbeats: %+v", beats, got)
	}
	d.pending(0)
}

func TestIdleTimeoutEnds(t *testing.T) {
	ctx, cancel := WithIdleTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if <-ctx.Done(); context.Cause(ctx).Error() != "gave up after 1ms" {
		t.Error(context.Cause(ctx))
	}
}

func TestRetentionForgetsNoSessionUnnoticed(t *testing.T) {
	d := newDesk(t, "retention: 30d")
	must(t, d.Store.Append(t.Context(), event.Record{Session: "old", Seq: 1, Time: time.Now().AddDate(0, 0, -31), Decision: event.Decision{Verdict: event.Allow}}))
	d.want(event.Allow, "new", shell("ls"))
	ctx, cancel := context.WithCancel(t.Context())
	d.Retain(ctx, func(p store.Pruned, err error) {
		if cancel(); err != nil || p.Sessions != 1 {
			t.Errorf("got %+v, %v", p, err)
		}
	})
	d.Evict(time.Now().Add(time.Hour))
	d.want(event.Allow, "new", shell("ls"))
	d.want(event.Ask, "old", shell("ls"))
	if reply := d.want(event.Allow, "old", event.Event{Kind: event.UserPrompt, Content: "Go on."}); !strings.Contains(fmt.Sprint(reply.Notices), "retention") {
		t.Errorf("the user is told: %q", reply.Notices)
	}
	d.want(event.Allow, "old", shell("ls"))
}

func TestStoreThatCannotBeWrittenStopsCalls(t *testing.T) {
	d := newDesk(t, "")
	d.want(event.Allow, "s", shell("ls"))
	reader, err := store.OpenReadOnly(d.Dirs.StoreFile())
	must(t, err)
	defer reader.Close()
	g := &Guard{Dirs: d.Dirs, Store: reader, Key: d.Key}
	if reply, err := g.Inspect(t.Context(), d.request("s", shell("ls"))); err == nil {
		t.Errorf("got %+v", reply)
	}
}
