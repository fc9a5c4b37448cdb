package gateway

import (
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

func TestSystemPromptsAreTheOperators(t *testing.T) {
	const tools = `"tools":[{"type":"function","name":"bash","function":{"name":"bash"},"functionDeclarations":[{"name":"bash"}]}]`
	const messages = `[{"role":"system","content":"ours"},{"role":"user","content":"theirs"},{"role":"developer","content":"ours"}]`
	for path, body := range map[string]string{
		"/v1/messages":                     `"system":[{"type":"text","text":"ours"}],"messages":` + messages,
		"/v1/chat/completions":             `"messages":` + messages,
		"/v1/responses":                    `"instructions":"ours","input":` + messages,
		"/v1beta/models/m:generateContent": `"systemInstruction":{"parts":[{"text":"ours"}]},"contents":[{"role":"user","parts":[{"text":"theirs"}]}]`,
	} {
		r := newRig(t, Options{})
		r.canned("{}")
		r.post(path, "{"+tools+","+body+"}")
		seen := map[string]bool{}
		for _, entry := range r.log("") {
			if e := entry.Event; e.Kind == event.UserPrompt {
				seen[e.Content] = true
				want(t, path+": "+e.Content+" is the operator's", e.Role == event.RoleOperator, e.Content == "ours")
			}
		}
		want(t, path+": different prompts", len(seen), 2)
	}
}
