package gateway

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/adapter/gateway/webaccess"
)

// Contained configures the gateway for a sandboxed command, which could use a provider's web tools to get out.
type Contained struct {
	// Bases are the base URLs of the model, as the user set them.
	Bases []*url.URL
	// Agent is set if the command is an agent that has no hooks.
	Agent *Described
	// Allows reports whether the user permits an ability of package webaccess.
	Allows func(ability string) bool
	// Refused is called with each ability that is refused. It returns the setting that would allow it.
	Refused func(ability string) (setting string)
	// Used, if set, is told the tokens of each reply.
	Used func(Usage)
	// Budget, if set, limits the models, turns and tokens.
	Budget *Budget
}

// Admits reports whether the sandbox may use r's method and path by default. r.URL is absolute.
func (g *Gateway) Admits(r *http.Request) bool {
	needs, known := webaccess.Path(r, g.Contained.Bases)
	return known && (needs == "" || g.Contained.Allows(needs))
}

// Handles reports whether a request is part of inference, and so is for Relay.
func (g *Gateway) Handles(r *http.Request) bool {
	purpose := routeOf(r).purpose
	return purpose == generation || purpose == auxiliary || webaccess.APIOf(r) != nil
}

// checkAbilities refuses a request with which the provider might reach the web.
func (x *exchange) checkAbilities(request *tree.Node) error {
	if x.Contained == nil {
		return nil
	}
	api := webaccess.APIOf(x.r)
	if api == nil { // an unusual path that a user's rule has allowed
		api = webaccess.Unknown
	}
	// Codex searches live whenever its own sandbox is off, whatever it is set to.
	if x.client.agent == codex && !x.Contained.Allows(webaccess.WebFetch) {
		api.UseCachedSearch(request)
	}
	refused := api.FirstRefused(x.r, request, x.Contained.Allows)
	if refused == "" {
		return nil
	}
	return unlogged{refusal{http.StatusForbidden, fmt.Sprintf(
		"this request could let the provider reach the web, around the sandbox. The user can allow that by adding %q to %s in cordon.yaml",
		refused, x.Contained.Refused(refused))}}
}
