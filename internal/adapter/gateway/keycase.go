package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// pathKeys lead to the calls in a reply. callKeys adds those that hold a call's parts.
var (
	pathKeys = []string{
		"content", "content_block", "delta", "message", "choices", "tool_calls", "function", "function_call", "custom",
		"response", "output", "item", "candidates", "parts", "functionCall", "start", "toolUse",
	}
	callKeys = slices.Concat(pathKeys, []string{
		"type", "index", "output_index", "contentBlockIndex", "name", "namespace", "input", "args", "arguments", "partial_json", "action", "operation",
	})
)

// checkKeyCase refuses a reply in which a client that ignores the case of keys,
// as Go's do, could find a call that the gateway does not.
func checkKeyCase(n *tree.Node) error {
	for _, item := range n.Items() {
		key := item.Key()
		for _, known := range callKeys {
			if key != known && strings.EqualFold(key, known) {
				return fmt.Errorf("it spells the key %s as %q", known, key)
			}
		}
		if n.IsArray() || slices.Contains(pathKeys, key) {
			if err := checkKeyCase(item); err != nil {
				return err
			}
		}
	}
	return nil
}
