package serve

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

func (r *replica) wantAnswer(verdict event.Verdict, session string, e event.Event, answer event.Answer, headers ...string) (d event.Decision) {
	r.t.Helper()
	body, _ := json.Marshal(answerRequest{Session: session, Event: e, Answer: answer, By: "ann"})
	status, text := r.send("/api/v1/answer", string(body), headers...)
	if json.Unmarshal([]byte(text), &d); status != http.StatusOK || d.Verdict != verdict {
		r.t.Fatalf("%s to %s: want %s, got %d %s", answer, e.Args, verdict, status, text)
	}
	return d
}

func TestAnswerHoldsOnlyForTheCallThatWasAskedAbout(t *testing.T) {
	location := newStore(t)
	r, other := start(t, location), start(t, location)
	call := shell("curl https://new.example")
	r.wantAnswer(event.Deny, "s", call, event.Once)
	r.wantAnswer(event.Deny, "s", shell("ls"), event.Once)

	r.want(event.Ask, "s", call)
	r.wantAnswer(event.Deny, "s", shell("curl https://new.example/other"), event.Once)
	r.wantAnswer(event.Deny, "t", call, event.Once)
	r.wantAnswer(event.Deny, "s", call, event.Once, bearer(r.token("stranger", store.Agent)))
	if d := other.wantAnswer(event.Allow, "s", call, event.Once); d.Answer != event.Once || d.AnsweredBy != "ann via local" {
		t.Errorf("got %+v", d)
	}
	r.wantAnswer(event.Deny, "s", call, event.Once)

	r.want(event.Ask, "s", call)
	r.wantAnswer(event.Deny, "s", call, event.Refused)
	r.wantAnswer(event.Deny, "s", call, event.Once)

	r.want(event.Ask, "s", call)
	r.wantAnswer(event.Allow, "s", call, event.ForSession)
	other.want(event.Allow, "s", call)
}

func TestAnswerDoesNotLiftADenial(t *testing.T) {
	r := start(t, newStore(t))
	call := shell("curl https://new.example")
	r.want(event.Ask, "s", call)
	r.policy("rules: [{name: no-shell, when: {tool: Bash}, action: deny}]")
	r.wantAnswer(event.Deny, "s", call, event.Once)
}
