package gateway

import (
	"testing"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// The first reply has only a denied call, so the gateway asks again, and the user pays for both.
func TestEveryReplysTokensAreCounted(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		if a.name == "chat-stream" {
			a.opening = `{"stream_options":{"include_usage":true},` + a.opening[1:]
		}
		var used []Usage
		r := newRig(t, Options{Contained: &Contained{Used: func(u Usage) { used = append(used, u) }}}, mockmodel.Use(shell("rm -rf ~")), mockmodel.Say("Done."))
		r.send(a, []step{{prompt: task}})
		want(t, "the replies", len(used), 2)
		for _, u := range used {
			want(t, "the usage", u, Usage{Model: "m", Input: 10, Output: 10})
		}
	})
}

func TestUsageInEachSpelling(t *testing.T) {
	for name, events := range map[string][]string{
		"anthropic": {
			`{"message":{"usage":{"input_tokens":10,"cache_read_input_tokens":70,"cache_creation_input_tokens":20,"output_tokens":1}}}`,
			`{"usage":{"output_tokens":5}}`,
		},
		"chat":      {`{"usage":null}`, `{"usage":{"prompt_tokens":100,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":70}}}`},
		"responses": {`{"response":{"usage":{"input_tokens":100,"output_tokens":5,"input_tokens_details":{"cached_tokens":70}}}}`},
		"gemini":    {`{"response":{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":70,"candidatesTokenCount":2,"thoughtsTokenCount":3}}}`},
		"converse":  {`{"usage":{"inputTokens":10,"cacheReadInputTokens":70,"cacheWriteInputTokens":20,"outputTokens":5}}`, `{"usage":{"outputTokens":-9}}`},
	} {
		var u Usage
		for _, event := range events {
			doc, err := tree.Parse([]byte(event))
			must(t, err)
			u.read(doc)
		}
		want(t, name, u, Usage{Input: 100, Cached: 70, Output: 5})
	}
}
