package gateway

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/cordon/cordon/internal/adapter/gateway/closed"
	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// Contained is how the gateway serves a command in the sandbox, for which a
// provider that reaches the web would be a way out.
type Contained struct {
	// Bases are the base URLs of the model, as the user set them.
	Bases []*url.URL
	// Allows reports whether the user lets the provider have an ability, as package closed names it.
	Allows func(ability string) bool
	// Refused is told of each that a request wanted in vain. It returns the setting that would allow it.
	Refused func(ability string) (setting string)
}

// Admits reports whether the sandbox may use the method and path of r, whose URL
// is absolute, without a rule of the user's.
func (g *Gateway) Admits(r *http.Request) bool {
	needs, known := closed.Path(r, g.Contained.Bases)
	return known && (needs == "" || g.Contained.Allows(needs))
}

// Handles reports whether a request is part of inference, and so is for Relay.
func (g *Gateway) Handles(r *http.Request) bool {
	use := routeOf(r).use
	return use == generates || use == assists || closed.APIOf(r) != nil
}

// checkAbilities refuses a request with which the provider might reach the web.
func (x *exchange) checkAbilities(request *tree.Node) error {
	if x.Contained == nil {
		return nil
	}
	api := closed.APIOf(x.r)
	if api == nil { // an odd spelling of a path, which a rule of the user's has let in
		api = closed.Unknown
	}
	// Codex searches live whenever its own sandbox is off, whatever it is set to.
	if x.client.agent == codex && !x.Contained.Allows(closed.WebFetch) {
		api.UseCachedSearch(request)
	}
	lacking := api.Lacks(x.r, request, x.Contained.Allows)
	if lacking == "" {
		return nil
	}
	return unlogged{refusal{http.StatusForbidden, fmt.Sprintf(
		"this request could let the provider reach the web, around the sandbox. The user can allow that by adding %q to %s in cordon.yaml",
		lacking, x.Contained.Refused(lacking))}}
}
