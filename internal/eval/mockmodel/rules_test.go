package mockmodel

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProvidersRules(t *testing.T) {
	const start = `{"tools":[{"name":"a"}],"messages":[{"role":"user","content":"Go."}`
	thinkAfter := func(request string) string {
		at, _ := bindThinking([]byte(request + "]}"))
		return fmt.Sprintf(`{"type":"thinking","thinking":"Hm.","signature":%q},`, at.sign("Hm."))
	}
	thoughts, messages := []string{}, start
	for range 3 {
		thoughts = append(thoughts, thinkAfter(messages))
		messages += `,{"role":"assistant","content":[` + thoughts[len(thoughts)-1] + `{"type":"text","text":"Yes."}]},{"role":"user","content":"More."}`
	}
	messages += "]}"
	const (
		reasoning = `{"type":"reasoning","id":"rs_1"},`
		reasoned  = `{"type":"message","role":"assistant","id":"msg_1` + reasonedMark + `rs_1"},`
		input     = `{"input":[` + reasoning + reasoned + `{"role":"user"}]}`
		result    = `,{"role":"tool","tool_call_id":"signed_1"}`
		signature = `,"thoughtSignature":"c2ln"`
		contents  = `{"contents":[{"role":"model","parts":[{"functionCall":{"id":"signed_1","name":"a"}` + signature + `}]},{"parts":[{"functionResponse":{"name":"a"}}]}]}`
	)
	detail := fmt.Sprintf(`{"text":"Hm.","signature":%q}`, digest("Hm."))
	completion := `{"messages":[{"role":"assistant","reasoning_details":[` + detail + `],"tool_calls":[{"id":"signed_1"}]}` + result + `]}`
	for _, tt := range []struct{ path, request, without, refusal string }{
		{"/messages", messages, thoughts[0], ""},
		{"/messages", messages, thoughts[2], ""},
		{"/messages", messages, thoughts[1], "bound to a different conversation"},
		{"/messages", messages, `{"name":"a"}`, "bound to a different conversation"},
		{"/messages", messages, "More.", "bound to a different conversation"},
		{"/responses", input, reasoned, "required following item"},
		{"/responses", input, reasoning, "required 'reasoning' item"},
		{"/chat/completions", completion, detail, "lost its reasoning_details"},
		{"/chat/completions", completion, "Hm", "invalid signature"},
		{"/chat/completions", completion, result, "has no result"},
		{"/m:generateContent", contents, signature, "missing a thought_signature"},
	} {
		for body, refusal := range map[string]string{tt.request: "", strings.Replace(tt.request, tt.without, "", 1): tt.refusal} {
			w := httptest.NewRecorder()
			new(Server).ServeHTTP(w, httptest.NewRequest(http.MethodPost, tt.path, strings.NewReader(body)))
			if (w.Code == http.StatusOK) != (refusal == "") || !strings.Contains(w.Body.String(), refusal) {
				t.Errorf("%s: got %d %s, want %q", body, w.Code, w.Body, refusal)
			}
		}
	}
}
