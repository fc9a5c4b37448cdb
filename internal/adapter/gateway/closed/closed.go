// Package closed knows which requests keep a model's provider off the web.
//
// It goes by lists of what is known to be closed. All else that a request asks
// for is an ability, which has a name by which the user can allow it: one of the
// constants, or else KIND:NAME, such as "tool:openrouter:web_fetch" or "suffix:online".
package closed

import (
	"net/http"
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
	// fields are the closed keys at the top of a request, beside everyField.
	fields []string
	// open gives the ability that each of some other keys takes.
	open map[string]string
	// envelopes are keys that hold a whole request.
	envelopes []string
	// inspect, if set, looks at what only this API has, above all its tools.
	inspect func(*wants, *tree.Node)
	// searches, if set, returns the settings of each search that Codex could have asked for.
	searches func(request *tree.Node) []*tree.Node
}

// wants goes through the abilities of a request.
type wants struct {
	allows  func(ability string) bool
	allowed []string
	refused string // the first
	// ofMaker is true if the request goes to the API's own maker.
	ofMaker bool
}

func (w *wants) add(ability string) {
	switch {
	case w.refused != "", slices.Contains(w.allowed, ability):
	case w.allows(ability):
		w.allowed = append(w.allowed, ability)
	default:
		w.refused = ability
	}
}

// unknown adds an ability under the request's own name for it.
func (w *wants) unknown(kind, name string) {
	const longest = 100
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:longest], "") + "..."
	}
	w.add(kind + ":" + name)
}

// Lacks returns an ability that a request takes and allows refuses, or "" if there is none.
func (api *API) Lacks(r *http.Request, body *tree.Node, allows func(ability string) bool) string {
	w := &wants{allows: allows, ofMaker: slices.Contains(makers, r.URL.Hostname())}
	w.request(api, body)
	if _, model, ok := strings.Cut(r.URL.Path, "/models/"); ok {
		model, _, _ = strings.Cut(model, ":")
		w.model(model)
	}
	if holdsAddress(body, "") {
		w.add(WebFetch)
	}
	w.headers(r.Header)
	return w.refused
}

// UseCachedSearch has each search of a request open no page.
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

// makers reach the web only through tools, addresses and the keys in API.open. Their
// agents send new keys with most releases. Routers and other servers switch the web
// on by keys of their own, so there an unknown key is refused.
var makers = []string{
	"api.anthropic.com", "api.openai.com", "chatgpt.com",
	"generativelanguage.googleapis.com", "aiplatform.googleapis.com", "cloudcode-pa.googleapis.com",
}

func (w *wants) request(api *API, body *tree.Node) {
	for _, field := range body.Items() {
		switch key := field.Key(); {
		case !field.Exists(), field.IsFalse(), field.IsArray() && len(field.Items()) == 0:
		case slices.Contains(api.envelopes, key):
			for _, inner := range field.List() {
				w.request(api, inner)
			}
		case key == "model", key == "models":
			for _, model := range field.List() {
				w.model(model.Text())
			}
		case key == "plugins":
			w.plugins(field)
		case api.open[key] != "":
			w.add(api.open[key])
		case !w.ofMaker && !slices.Contains(api.fields, key) && !slices.Contains(everyField, key):
			w.unknown("field", key)
		}
	}
	if api.inspect != nil {
		api.inspect(w, body)
	}
}

func (w *wants) plugins(list *tree.Node) {
	for _, plugin := range list.List() {
		id := plugin.Get("id").Text()
		if !plugin.Get("enabled").IsFalse() && !slices.Contains([]string{"file-parser", "response-healing", "context-compression"}, id) {
			w.unknown("plugin", id)
		}
	}
}

// headers finds those by which a router could be told to use another upstream.
func (w *wants) headers(h http.Header) {
	for name, values := range h {
		name = strings.ToLower(name)
		describes := slices.Contains([]string{"user-agent", "origin", "referer", "http-referer", "x-codex-turn-metadata"}, name)
		if !describes && slices.ContainsFunc(values, func(v string) bool { return strings.Contains(strings.ReplaceAll(v, `\`, ""), "://") }) {
			w.unknown("header", name)
		}
	}
}

// plain spells a key as Google's servers, which take two spellings, and Go's, which ignore case, compare it.
func plain(key string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(key, "_", "")))
}
