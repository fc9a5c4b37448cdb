// Package webaccess finds the ways in which a request could make a model's provider reach the web.
//
// It works from allow lists of what is known to be safe. Anything else is an ability that the user can
// allow by name: one of the constants, or KIND:NAME, such as "tool:openrouter:web_fetch" or
// "suffix:online".
package webaccess

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// The abilities that several providers have.
const (
	// WebFetch reaches an address that the model or the request picks.
	WebFetch  = "web_fetch"
	WebSearch = "web_search"
	RemoteMCP = "remote_mcp"
)

// API is one form of request.
type API struct {
	// fields are the safe top-level keys, in addition to commonFields.
	fields []string
	// abilities maps other top-level keys to the ability that they need.
	abilities map[string]string
	// envelopes are keys that hold a whole request.
	envelopes []string
	// before, if set, matches what may stand between a base URL and the path's ending.
	before func() *regexp.Regexp
	// inspect, if set, checks what is specific to this API, mainly its tools.
	inspect func(*checker, *tree.Node)
	// searches, if set, returns the settings of each search that Codex could have asked for.
	searches func(request *tree.Node) []*tree.Node
}

// checker finds the first ability of a request that is not allowed.
type checker struct {
	allows  func(ability string) bool
	allowed []string
	refused string // the first
	// firstParty is true if the request goes to one of firstPartyHosts.
	firstParty bool
}

func (c *checker) add(ability string) {
	switch {
	case c.refused != "", slices.Contains(c.allowed, ability):
	case c.allows(ability):
		c.allowed = append(c.allowed, ability)
	default:
		c.refused = ability
	}
}

// unknown adds an ability under the request's own name for it.
func (c *checker) unknown(kind, name string) {
	const longest = 100
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:longest], "") + "..."
	}
	c.add(kind + ":" + name)
}

// FirstRefused returns an ability that a request needs and allows rejects, or "" if there is none.
func (api *API) FirstRefused(r *http.Request, body *tree.Node, allows func(ability string) bool) string {
	c := &checker{allows: allows, firstParty: slices.Contains(firstPartyHosts, r.URL.Hostname()) || cloudHost().MatchString(r.URL.Hostname())}
	c.request(api, body)
	if _, model, ok := strings.Cut(r.URL.Path, "/models/"); ok {
		model, _, _ = strings.Cut(model, ":")
		c.model(model)
	}
	if model, _ := BedrockMethod(r); strings.HasPrefix(strings.ToLower(model), "arn:") && !plainARN().MatchString(model) {
		c.unknown("model", model)
	}
	if hasURL(body, "") {
		c.add(WebFetch)
	}
	c.headers(r.Header)
	return c.refused
}

// UseCachedSearch switches a request's searches to cached mode, in which they open no page.
func (api *API) UseCachedSearch(request *tree.Node) {
	if api.searches == nil {
		return
	}
	for _, search := range api.searches(request) {
		if !isCached(search) {
			search.Set("external_web_access", tree.Build("false")).Delete("indexed_web_access")
		}
	}
}

func isCached(search *tree.Node) bool {
	indexed := search.Get("indexed_web_access")
	return search.Get("external_web_access").IsFalse() && (!indexed.Exists() || indexed.IsFalse())
}

// firstPartyHosts reach the web only through tools, URLs and the keys in API.abilities. Their agents
// send new keys with most releases, so unknown keys pass. Routers and other servers enable the web
// with keys of their own, so there an unknown key is refused.
var firstPartyHosts = []string{
	"api.anthropic.com", "api.openai.com", "chatgpt.com",
	"generativelanguage.googleapis.com", "aiplatform.googleapis.com", "cloudcode-pa.googleapis.com",
}

func (c *checker) request(api *API, body *tree.Node) {
	for _, field := range body.Items() {
		switch key := field.Key(); {
		case !field.Exists(), field.IsFalse(), field.IsArray() && len(field.Items()) == 0:
		case slices.Contains(api.envelopes, key):
			for _, inner := range field.List() {
				c.request(api, inner)
			}
		case key == "model", key == "models":
			for _, model := range field.List() {
				c.model(model.Text())
			}
		case key == "plugins":
			c.plugins(field)
		case api.abilities[key] != "":
			c.add(api.abilities[key])
		case !c.firstParty && !slices.Contains(api.fields, key) && !slices.Contains(commonFields, key):
			c.unknown("field", key)
		}
	}
	if api.inspect != nil {
		api.inspect(c, body)
	}
}

func (c *checker) plugins(list *tree.Node) {
	for _, plugin := range list.List() {
		id := plugin.Get("id").Text()
		if !plugin.Get("enabled").IsFalse() && !slices.Contains([]string{"file-parser", "response-healing", "context-compression"}, id) {
			c.unknown("plugin", id)
		}
	}
}

// headers finds those by which a router could be told to use another upstream.
func (c *checker) headers(h http.Header) {
	for name, values := range h {
		name = strings.ToLower(name)
		describes := slices.Contains([]string{"user-agent", "origin", "referer", "http-referer", "x-codex-turn-metadata"}, name)
		if !describes && slices.ContainsFunc(values, func(v string) bool { return strings.Contains(strings.ReplaceAll(v, `\`, ""), "://") }) {
			c.unknown("header", name)
		}
	}
}

// foldKey drops underscores and case, as Google's servers and Go's respectively do when they compare keys.
func foldKey(key string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(key, "_", "")))
}
