package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/mockmodel"
	"github.com/cordon/cordon/internal/guard"
)

const doubtListing = "rules: [{name: doubt, when: {program: ls}, action: escalate, fallback: ask, judge_may_clear: true}]\n"

// judgeSays has a scripted model answer the judge's questions, which it returns.
func (r *rig) judgeSays(word string) *[]string {
	judge, err := mockmodel.Start(mockmodel.Script{Cue: "Answer allow, ask or deny.", Aside: true, Turns: []mockmodel.Turn{mockmodel.Say(word)}})
	must(r.t, err)
	r.t.Cleanup(func() { judge.Close() })
	var asked []string
	provider := r.transport
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		in, _ := req.GetBody()
		if body, _ := io.ReadAll(in); strings.Contains(string(body), "You check one tool call") {
			asked = append(asked, req.Header.Get("Authorization")+" "+string(body))
			req.URL.Host = strings.TrimPrefix(judge.URL, "http://")
		}
		return provider.RoundTrip(req)
	})
	return &asked
}

func TestTheAgentsOwnModelJudges(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, tt := range []struct {
			setting, says string
			passes        []string
		}{
			{"judge: {api: agent}", "allow", []string{harmless}},
			{"judge: {api: agent}", "ask", nil},
			{"", "allow", nil},
		} {
			r := newRig(t, Options{}, mockmodel.Use(shell("cat notes.md")), mockmodel.Use(shell(harmless)))
			r.policy(doubtListing + tt.setting)
			asked := r.judgeSays(tt.says)
			wantCalls(t, r.send(a, afterReading(cleanPage)), tt.passes...)
			if want(t, "asked", len(*asked) > 0, tt.setting != ""); len(*asked) > 0 {
				wantIn(t, (*asked)[0], "Bearer made-up", task, harmless)
				wantNotIn(t, (*asked)[0], cleanPage, `"tools"`)
			}
		}
	})
}

func TestAccountsShareNoAnswerOfTheJudge(t *testing.T) {
	r := newRig(t, Options{}, mockmodel.Use(shell(harmless)))
	r.policy(doubtListing + "judge: {api: agent}")
	asked := r.judgeSays("allow")
	for _, key := range []string{"one", "one", "another"} {
		wantCalls(t, r.send(apiNamed("chat"), []step{{prompt: task}}, "Authorization", "Bearer "+key), harmless)
	}
	want(t, "questions", len(*asked), 2)
}

func TestAHookBorrowsTheModelOfTheLatestCall(t *testing.T) {
	r := newRig(t, Options{Contained: &Contained{Allows: func(string) bool { return true }}}, mockmodel.Use(shell("pwd")))
	r.policy(doubtListing + "judge: {api: agent}")
	r.judgeSays("allow")
	hook := func() event.Verdict {
		call := event.Event{Kind: event.ToolCall, Tool: "Bash", Args: []byte(`{"command":"ls"}`)}
		reply, err := r.Inspect(t.Context(), guard.Request{Session: "s", Workspace: r.Workspace, Events: []event.Event{call}})
		must(t, err)
		return reply.Decisions[0].Verdict
	}
	want(t, "before the model is known", hook(), event.Ask)
	r.send(apiNamed("anthropic"), []step{{prompt: task}}, "X-Cordon-Session", "s")
	want(t, "afterwards", hook(), event.Allow)
}
