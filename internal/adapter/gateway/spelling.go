package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// The keys by which the dialects find a reply's calls, and those that hold a call's parts.
var (
	pathKeys = [...]string{
		"content", "content_block", "delta", "message", "choices", "tool_calls", "function", "function_call", "custom",
		"response", "output", "item", "candidates", "parts", "functionCall",
	}
	leafKeys = [...]string{"type", "index", "output_index", "name", "namespace", "input", "args", "arguments", "partial_json", "action", "operation"}
)

// checkSpelling refuses a reply in which a client that ignores the case of keys,
// as Go's do, could find a call that the gateway does not.
func checkSpelling(n *tree.Node) error {
	for _, item := range n.Items() {
		key := item.Key()
		if known := misspelt(key); known != "" {
			return fmt.Errorf("it spells the key %s as %q", known, key)
		}
		if n.IsArray() || slices.Contains(pathKeys[:], key) {
			if err := checkSpelling(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// misspelt returns the known key from which key differs only in case, or "".
func misspelt(key string) string {
	if key != "functioncall" && !strings.ContainsFunc(key, func(r rune) bool { return r >= 'A' && r <= 'Z' || r > '~' }) {
		return "" // the other known keys are in lower case themselves
	}
	for _, keys := range [][]string{pathKeys[:], leafKeys[:]} {
		for _, known := range keys {
			if key != known && strings.EqualFold(key, known) {
				return known
			}
		}
	}
	return ""
}
