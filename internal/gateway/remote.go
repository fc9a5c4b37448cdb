package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/gateway/tree"
)

// Contained is how the gateway serves a command in the sandbox, for which a
// provider that fetches an address would be a way out.
type Contained struct {
	// Allows reports whether the provider may use one of WebFetch, WebSearch and RemoteMCP.
	Allows func(tool string) bool
	// Refused is told of each request that wanted one in vain.
	Refused func(tool string)
}

// What a provider can do on the web.
const (
	// WebFetch reaches an address that the model or the request picks.
	WebFetch  = "web_fetch"
	WebSearch = "web_search"
	RemoteMCP = "remote_mcp"
)

func (x *exchange) checkRemote(request *tree.Node) error {
	if x.Contained == nil {
		return nil
	}
	if x.client.agent == codex && !x.Contained.Allows(WebFetch) {
		// It offers its search in every request, and works as well with one that opens no page.
		for _, t := range responsesTools(request) {
			if t.Get("type").Text() == "web_search" && !t.Get("external_web_access").IsFalse() {
				t.Set("external_web_access", tree.Build("false"))
			}
		}
	}
	wanted := x.dialect.remoteTools(request)
	if i := slices.IndexFunc(wanted, func(tool string) bool { return !x.Contained.Allows(tool) }); i >= 0 {
		x.Contained.Refused(wanted[i])
		return unlogged{refusal{http.StatusForbidden, fmt.Sprintf(
			"this request lets the provider reach the web, around the sandbox. The user can allow that by adding %s to sandbox.tools in cordon.yaml", wanted[i])}}
	}
	return nil
}

// fetchesMedia reports whether content has the provider load an address that
// stands under one of keys. It does not look into the arguments and results of
// calls, where such a key is just data.
func fetchesMedia(content *tree.Node, keys ...string) (found bool) {
	content.Walk(func(n *tree.Node) bool {
		if key := n.Key(); slices.Contains(keys, key) {
			address := n.Get("url").Text()
			if key != "source" { // which, as a string, is only a label
				address += n.Text()
			}
			found = found || address != "" && !strings.HasPrefix(address, "data:") && !strings.HasPrefix(address, "https://generativelanguage.googleapis.com/")
		} else if key == "input" && n.IsObject() || key == "args" || key == "response" || key == "citations" || key == "tools" {
			return false
		}
		return !found
	})
	return found
}
