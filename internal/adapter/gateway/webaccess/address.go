package webaccess

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// The keys below are in foldKey's form.
var (
	// textKeys hold words for the model, if they hold a string.
	textKeys = []string{
		"text", "content", "input", "output", "system", "instructions", "prompt", "thinking", "reasoning", "reasoningcontent", "refusal",
		"summary", "description", "title", "context", "code", "stdout", "stderr", "logs", "error", "query", "queries", "stop", "stopsequences",
	}
	// dataKeys hold schemas, labels, and what earlier calls took and gave.
	dataKeys = []string{
		"parameters", "inputschema", "outputschema", "inputexamples", "parametersjsonschema", "schema", "jsonschema", "responseschema", "responsejsonschema",
		"args", "arguments", "reasoningdetails", "response", "action", "actions", "operation", "results", "outputs", "citations", "annotations", "commands",
		"metadata", "clientmetadata", "internalchatmessagemetadatapassthrough", "alloweddomains", "blockeddomains",
		"mcpservers", "serverurl", // these need RemoteMCP instead
	}
	// payloadKeys hold base64 or an id, but some servers take an address there too.
	payloadKeys = []string{"data", "filedata", "fileid", "image", "images", "audio", "video"}

	uploadedToGemini = pattern(`^https://generativelanguage\.googleapis\.com/v1\w*/files/[a-z0-9-]+$`)
)

// hasURL reports whether n, the value of key, holds a URL outside the fields known to be plain text.
func hasURL(n *tree.Node, key string) bool {
	if n.IsString() {
		return !slices.Contains(textKeys, key) && isURL(key, n.Text())
	}
	kind := n.Get("type").Text()
	return slices.ContainsFunc(n.Items(), func(item *tree.Node) bool {
		if n.IsArray() {
			return hasURL(item, key)
		}
		switch inner := foldKey(item.Key()); {
		case slices.Contains(dataKeys, inner),
			inner == "input" && strings.HasSuffix(kind, "tool_use"),
			inner == "input" && key == "tooluse", inner == "json" && key == "content", // a call and its result in Converse
			inner == "data" && key == "source" && kind == "text",
			// These say where an earlier result came from.
			inner == "url" && key == "content" && (kind == "web_search_result" || kind == "web_fetch_result"),
			inner == "source" && item.IsString() && kind == "search_result":
			return false
		default:
			return hasURL(item, inner)
		}
	})
}

func isURL(key, value string) bool {
	switch {
	case value == "", strings.HasPrefix(value, "data:"), key == "fileuri" && uploadedToGemini().MatchString(value):
		return false
	case strings.HasSuffix(key, "url"), strings.HasSuffix(key, "uri"):
		return true
	case slices.Contains(payloadKeys, key):
		return strings.ContainsAny(value, ":.")
	}
	return startsAsURL(value)
}

// startsAsURL reads as leniently as browsers do, which skip blanks and need no slashes after "http:".
func startsAsURL(value string) bool {
	before, after, found := strings.Cut(value, ":")
	if !found {
		return false
	}
	scheme := strings.ToLower(strings.Join(strings.FieldsFunc(before, func(r rune) bool { return r <= ' ' }), ""))
	return scheme == "http" || scheme == "https" || strings.HasPrefix(after, "//") && !strings.Contains(strings.TrimSpace(before), " ")
}
