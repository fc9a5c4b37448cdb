package gateway

import (
	"cmp"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// Usage is the tokens of one reply, as its provider counts them.
type Usage struct {
	Model string
	// Input includes Cached.
	Input, Cached, Output int
}

// read takes the counts from a reply or an event, in any API's spelling. Those of a stream are running totals.
func (u *Usage) read(doc *tree.Node) {
	for _, doc := range []*tree.Node{doc, doc.Get("message"), doc.Get("response")} {
		counts := cmp.Or(doc.Get("usage"), doc.Get("usageMetadata"))
		if doc.Get("eval_count") != nil { // Ollama
			counts = doc
		}
		if counts == nil {
			continue
		}
		sum := func(names ...string) (total int) {
			for _, name := range names {
				total += min(max(counts.Get(name).Int(0), 0), 1<<28)
			}
			return total
		}
		cachedApart := sum("cache_read_input_tokens", "cacheReadInputTokens") // Anthropic and Bedrock leave them out of the input
		details := cmp.Or(counts.Get("prompt_tokens_details"), counts.Get("input_tokens_details"))
		u.Model = cmp.Or(u.Model, doc.Get("model").Text(), doc.Get("modelVersion").Text())
		u.Input = max(u.Input, cachedApart+sum("cache_creation_input_tokens", "cacheWriteInputTokens")+
			max(sum("input_tokens"), sum("prompt_tokens", "inputTokens", "promptTokenCount", "prompt_eval_count")))
		u.Cached = max(u.Cached, cachedApart, sum("cachedContentTokenCount"), min(details.Get("cached_tokens").Int(0), u.Input))
		u.Output = max(u.Output, sum("output_tokens"), sum("completion_tokens", "outputTokens", "candidatesTokenCount", "thoughtsTokenCount", "eval_count"))
	}
}

// countUsage reports the tokens of the reply that has just been read, even in part.
func (x *exchange) countUsage() {
	if u := x.usage; x.Contained != nil && x.Contained.Used != nil && u.Input+u.Output > 0 {
		u.Model = cmp.Or(u.Model, x.model)
		x.Contained.Used(u)
	}
	if b := x.budget(); b != nil {
		b.adjust(0, cmp.Or(x.usage.Input, x.estimate)+x.usage.Output-x.estimate)
	}
	x.usage = Usage{}
}
