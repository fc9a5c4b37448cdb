package gateway

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"io"
	"net/http"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// Anthropic binds a thinking block to the system prompt, the tools and all that precedes it, and
// refuses a request in which any of that has changed. The gateway changes them when it withholds a
// tool in mid-conversation, or offers one again.

func isThinking(block *tree.Node) bool {
	kind := block.Get("type").Text()
	return kind == "thinking" || kind == "redacted_thinking"
}

// dropThinking removes the thinking blocks that drop picks, by a hash of their signature.
func (x *exchange) dropThinking(request *tree.Node, drop func(signature uint64) bool) {
	request.Get("messages").Filter(func(message *tree.Node) bool {
		content := message.Get("content")
		content.Filter(func(block *tree.Node) bool {
			if !isThinking(block) {
				return true
			}
			signature := cmp.Or(block.Get("signature"), block.Get("data")).Hash(x.seed)
			return !drop(maphash.Comparable(x.seed, stateKey{client: x.client.id, history: signature}))
		})
		return !content.IsArray() || !content.Changed() || len(content.Items()) > 0
	})
}

// dropUnboundThinking removes what an earlier request went without. Later blocks are bound to its absence.
func (x *exchange) dropUnboundThinking(request *tree.Node) {
	if x.provider == anthropicAPI || x.provider == bedrockAPI {
		x.dropThinking(request, func(signature uint64) bool {
			_, unbound := x.unbound.Get(signature)
			return unbound
		})
	}
}

// unbindThinking takes the thinking out of x.body if response refuses it, and reports whether it did.
// A client that says what to do with such blocks gets its way. The response stays readable.
func (x *exchange) unbindThinking(response *http.Response) bool {
	if x.provider != anthropicAPI && x.provider != bedrockAPI || response.StatusCode != http.StatusBadRequest {
		return false
	}
	const longestError = 16 << 10
	head, _ := io.ReadAll(io.LimitReader(response.Body, longestError))
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), response.Body), response.Body}
	plain, err := x.decompress(bytes.NewReader(head), response.Header)
	if err != nil {
		return false
	}
	if message, _ := io.ReadAll(io.LimitReader(plain, longestError)); !bytes.Contains(message, []byte("bound to a different conversation")) {
		return false
	}
	request, err := tree.Parse(x.body)
	if err != nil || request.Get("thinking", "block_binding", "prefix_mismatch_behavior").Exists() {
		return false
	}
	x.dropThinking(request, func(signature uint64) bool {
		x.unbound.Put(signature, struct{}{})
		return true
	})
	x.body = request.Bytes()
	return request.Changed()
}
