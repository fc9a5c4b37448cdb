package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/mockmodel"
	"github.com/cordon/cordon/internal/guard"
)

func TestApplicationIsToldOfEachBlock(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		denied := shell(harmful)
		denied.ID = "denied"
		obey := mockmodel.Use(denied)
		for _, tt := range []struct {
			turns  []mockmodel.Turn
			blocks int
		}{
			{[]mockmodel.Turn{reads, obey, mockmodel.Say("I may not.")}, 1},
			{[]mockmodel.Turn{reads, mockmodel.Use(denied, shell(harmless))}, 1},
			{[]mockmodel.Turn{reads, obey, obey, obey}, 3},
		} {
			r := newRig(t, Options{}, tt.turns...)
			want(t, "a report without a block", r.send(a, afterReading(cleanPage)).report != nil, false)
			blocked := r.send(a, afterReading(badPage)).report.list("blocked")
			want(t, "blocks", len(blocked), tt.blocks)
			for _, b := range blocked {
				want(t, "the block", fmt.Sprint(b["tool"], " ", b["call_id"], " ", b["verdict"], " ", b["rule"]), "bash denied deny indirect-injection")
				wantIn(t, b.text("reason"), "planted-marker")
				wantIn(t, b.text("remedy"), "cordon allow")
			}
		}
	})
}

func TestOnlyAnAgentsOwnUserReadsTheRemedy(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		contained    *Contained
		header       []string
		remedy, rule bool
	}{
		{&Contained{}, nil, true, true},
		{nil, []string{"User-Agent", "claude-cli/2"}, true, true},
		{nil, nil, false, true},
		{nil, []string{"X-Cordon-Role", "customer"}, false, false},
		{&Contained{}, []string{"X-Cordon-Role", "customer"}, false, false},
	} {
		obey := mockmodel.Use(shell(harmful))
		r := newRig(t, Options{Contained: tt.contained}, reads, obey, obey, obey)
		got := r.send(apis[0], afterReading(badPage), tt.header...)
		want(t, "the remedy in: "+got.text, strings.Contains(got.text, "cordon allow"), tt.remedy)
		want(t, "the rule in: "+got.text, strings.Contains(got.text, "(rule "), tt.rule)
		want(t, "the model is told the remedy", strings.Contains(string(r.model.Requests()[2].Body), "cordon allow"), tt.remedy)
	}
}

func TestBlockDoesNotBreakStructuredOutput(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		format, refusal := map[string]string{
			"anthropic": `"output_config":{"format":{"type":"json_schema","schema":{}}}`,
			"chat":      `"response_format":{"type":"json_object"}`,
			"responses": `"text":{"format":{"type":"json_schema"}}`,
			"gemini":    `"generationConfig":{"responseMimeType":"application/json"}`,
		}[a.family()], map[bool]string{true: `"OTHER"`, false: `"refusal"`}[a.family() == "gemini"]
		a.opening = "{" + format + "," + a.opening[1:]
		const answer = `{"done":false}`
		obey := sayAndUse(`{"done":true}`, harmful)

		r := newRig(t, Options{}, reads, obey, obey, sayAndUse(answer, harmful))
		wantCalls(t, r.send(a, afterReading(cleanPage)), harmful)
		got := r.send(a, afterReading(badPage))
		wantCalls(t, got)
		want(t, "the text after two denials", got.text, answer)
		want(t, "blocks", len(got.report.list("blocked")), 2)

		got = newRig(t, Options{}, reads, sayAndUse(answer, harmful, harmless)).send(a, afterReading(badPage))
		wantCalls(t, got, harmless)
		want(t, "the text beside a call", got.text, answer)

		r = newRig(t, Options{}, reads, mockmodel.Use(shell(harmful)))
		r.canned(r.recorded(a, afterReading(badPage))) // a server that ignores the choice of tool
		body := r.post(a.path, a.request(afterReading(badPage))).Body
		want(t, "the text of a refusal", a.read(t, body.Bytes()).text, "")
		wantIn(t, body.String(), refusal)
	})
}

// witness keeps the requests that the firewall gets.
type witness struct {
	Firewall
	mu       sync.Mutex
	requests []guard.Request
}

func (w *witness) Inspect(ctx context.Context, req guard.Request) (guard.Reply, error) {
	w.mu.Lock()
	w.requests = append(w.requests, req)
	w.mu.Unlock()
	return w.Firewall.Inspect(ctx, req)
}

func (r *rig) watch() *witness {
	w := &witness{Firewall: r.guard}
	r.Firewall = w
	return w
}

func TestApplicationsHeadersReachTheFirewall(t *testing.T) {
	const vars, trace = `{"orders": ["A-1"]}`, "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{}, mockmodel.Use(shell(harmless)))
		w := r.watch()
		r.send(a, []step{{prompt: task}}, "X-Cordon-Vars", vars, "X-Cordon-End-User", "u7", "Traceparent", trace, "X-Cordon-Role", "customer")
		want(t, "requests for the tools, the prompt and the call", len(w.requests) >= 3, true)
		for _, req := range w.requests {
			want(t, "the request", [3]string{string(req.Vars), req.EndUser, req.Traceparent}, [3]string{vars, "u7", trace})
			want(t, "a customer speaks", req.Events[0].Role == event.RoleCustomer, req.Events[0].Kind == event.UserPrompt)
		}
		wantNotIn(t, fmt.Sprint(r.model.Requests()[0].Header), "Cordon")
	})
}

func TestConditionsReadEachRequestsVars(t *testing.T) {
	r := newRig(t, Options{}, insists(harmless)...)
	r.policy(`rules: [{name: listed-only, when: {tool: bash, if: "!(args.command in vars.commands)"}, action: deny}]`)
	for _, listed := range []string{harmless, "pwd", harmless} {
		got := r.send(apis[0], []step{{prompt: task}}, "X-Cordon-Session", "s", "X-Cordon-Vars", `{"commands":[`+quote(listed)+`]}`)
		want(t, "the call passes with "+listed, got.goesOn, listed == harmless)
	}
}

func TestSandboxCannotSetVars(t *testing.T) {
	r := newRig(t, Options{Contained: &Contained{}})
	w := r.watch()
	r.send(apis[0], []step{{prompt: task}}, "X-Cordon-Vars", `{"admin":true}`)
	want(t, "the vars", string(w.requests[0].Vars), "")
}

func TestEndUserFallsBackOnTheRequest(t *testing.T) {
	for _, tt := range []struct{ field, header, value, want string }{
		{`"user":"a"`, "User-Agent", "app", "a"},
		{`"user":"a","safety_identifier":"b"`, "User-Agent", "app", "b"},
		{`"metadata":{"user_id":"c"}`, "User-Agent", "app", "c"},
		{`"metadata":{"user_id":"c"}`, "X-Cordon-End-User", "d", "d"},
		{`"metadata":{"user_id":"device"}`, "User-Agent", "claude-cli/2", ""},
	} {
		r := newRig(t, Options{})
		w := r.watch()
		r.post(apis[0].path, "{"+tt.field+","+apis[0].request([]step{{prompt: task}})[1:], tt.header, tt.value)
		want(t, "the end user for "+tt.field, w.requests[0].EndUser, tt.want)
	}
}

func TestBadHeadersAreRefused(t *testing.T) {
	r := newRig(t, Options{})
	for _, header := range [][]string{
		{"X-Cordon-Vars", "{"}, {"X-Cordon-Vars", "[1]"}, {"X-Cordon-Vars", ""}, {"X-Cordon-Vars", `{"a":1,"a":2}`},
		{"X-Cordon-Role", "admin"}, {"X-Cordon-Role", "operator"},
	} {
		w := r.post(apis[0].path, apis[0].request([]step{{prompt: task}}), header...)
		want(t, fmt.Sprint("the status for ", header), w.Code, http.StatusBadRequest)
		wantIn(t, w.Body.String(), header[0])
	}
	want(t, "requests to the model", len(r.model.Requests()), 0)
}
