package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

func TestTurnsAreLimitedInEachAPI(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		b := &Budget{Turns: 2}
		r := newRig(t, Options{Contained: &Contained{Budget: b}}, mockmodel.Use(shell("rm -rf ~")), mockmodel.Say("Done."))
		r.send(a, []step{{prompt: task}}) // the gateway's own retry is the second turn
		want(t, "the limit that was reached", b.Spent().Reached, "")
		wantIn(t, r.post(a.path, a.request([]step{{prompt: task}})).Body.String(), "its limit of 2 turns")
		want(t, "the turns", b.Spent().Turns, 2)
	})
}

func TestTokensAreLimited(t *testing.T) {
	const path = "https://router.example/v1/chat/completions"
	long := `{"messages":[{"role":"user","content":"` + strings.Repeat("word ", 320) + `"}]}`
	for name, c := range map[string]struct{ request, reply string }{
		"as the provider counts": {`{}`, `{"usage":{"prompt_tokens":400,"completion_tokens":100}}`},
		"without a count":        {long, `{}`},
	} {
		s := newSandboxed(t)
		s.Contained.Budget = &Budget{Tokens: 1000}
		asked := s.canned(c.reply)
		for _, status := range []int{http.StatusOK, http.StatusOK, http.StatusBadRequest} {
			want(t, name, s.relay(path, c.request).Code, status)
		}
		want(t, name, len(*asked), 2)
		want(t, name, s.Contained.Budget.Spent().Reached, "1000 tokens")
	}
}

func TestOnlyTheBudgetsModelsAreAsked(t *testing.T) {
	const base = "https://router.example/v1"
	s := newSandboxed(t)
	s.Contained.Budget, s.Contained.Allows = &Budget{Models: []string{"small"}}, func(string) bool { return true }
	s.canned("{}")
	for _, c := range [][2]string{
		{"/messages", `{"model":"NAME"}`},
		{"/messages", `{"model":"small","tools":[{"type":"advisor_20260301","model":"NAME"}]}`},
		{"/chat/completions", `{"model":"small","models":["NAME"]}`},
		{"/responses/compact", `{"model":"NAME"}`},
		{"/models/NAME:generateContent", `{"model":"small"}`},
		{"/deployments/NAME/chat/completions", `{"model":"small"}`},
	} {
		for model, status := range map[string]int{"small": http.StatusOK, "large": http.StatusBadRequest} {
			named := strings.NewReplacer("NAME", model).Replace
			want(t, named(c[0]+c[1]), s.relay(base+named(c[0]), named(c[1])).Code, status)
		}
	}
	want(t, "the refused model", s.Contained.Budget.Spent().Refused, `"large"`)
	want(t, "a request that names none", s.relay(base+"/messages", "{}").Code, http.StatusBadRequest)
}
