package gateway

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/webaccess"
)

type provider string

const (
	anthropicAPI provider = "Anthropic"
	openAIAPI    provider = "OpenAI"
	geminiAPI    provider = "Gemini"
	// These are served only to a sandboxed command.
	bedrockAPI provider = "Bedrock"
	ollamaAPI  provider = "Ollama"
)

// purpose is what a request is for.
type purpose int

const (
	unknown        purpose = iota // passes, and is logged as not inspected
	generation                    // asks for a turn of the model
	auxiliary                     // counts tokens, lists models and the like: no call can come of it
	webSocket                     // asks for a WebSocket
	uninspectable                 // could bring calls in a form that the gateway does not read
	interaction                   // is for Gemini's Interactions API, which is one such form
	otherOnBedrock                // is for InvokeModel with a model that is not Anthropic's, which is another
)

type route struct {
	provider provider
	purpose  purpose
	dialect  dialect // set if the body is a conversation
}

// routeOf matches the end of the path, since providers differ in the prefix.
func routeOf(r *http.Request) route {
	clean := strings.ToLower(path.Clean("/" + r.URL.Path))
	segments := strings.FieldsFunc(clean, func(r rune) bool { return r == '/' || r == ':' })
	ends := func(suffixes ...string) bool {
		return r.Method == http.MethodPost && slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(clean, s) })
	}
	has := func(names ...string) bool {
		return slices.ContainsFunc(segments, func(s string) bool { return slices.Contains(names, s) })
	}
	p := providerOf(r, has("v1beta", "v1alpha") && !has("openai"))
	model, method := webaccess.BedrockMethod(r)
	switch {
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		return route{p, webSocket, nil}
	case method != "":
		return bedrockRoute(model, method)
	case ends("/publishers/anthropic/models/count-tokens:rawpredict"):
		return route{anthropicAPI, auxiliary, vertex{}}
	case ends(":rawpredict", ":streamrawpredict") && strings.HasSuffix(path.Dir(clean), "/publishers/anthropic/models"):
		return route{anthropicAPI, generation, vertex{}}
	case ends("/api/chat", "/api/generate"):
		return route{ollamaAPI, generation, ollama{generate: ends("/api/generate")}}
	case ends("/api/show", "/api/embed"):
		return route{ollamaAPI, auxiliary, nil}
	case ends("/v1internal:generatecontent", "/v1internal:streamgeneratecontent"):
		return route{geminiAPI, generation, gemini{codeAssist: true}}
	case ends("/v1internal:counttokens"):
		return route{geminiAPI, auxiliary, gemini{codeAssist: true}}
	case has("interactions"):
		return route{geminiAPI, interaction, nil}
	case has("batches", "batchgeneratecontent", "threads", "realtime", "v1internal", "conversations", "rawpredict", "streamrawpredict") && !ends("/conversations"):
		return route{p, uninspectable, nil}
	case ends("/messages"):
		return route{anthropicAPI, generation, anthropic{}}
	case ends("/messages/count_tokens"):
		return route{anthropicAPI, auxiliary, anthropic{}}
	case ends("/chat/completions"):
		return route{openAIAPI, generation, chat{}}
	case ends("/responses"):
		return route{openAIAPI, generation, responses{}}
	case ends("/responses/compact", "/responses/input_tokens"):
		return route{openAIAPI, auxiliary, responses{}}
	case ends(":generatecontent", ":streamgeneratecontent"):
		return route{geminiAPI, generation, gemini{}}
	case ends(":counttokens"):
		return route{geminiAPI, auxiliary, gemini{}}
	case r.Method == http.MethodGet && has("models"), ends("/embeddings", ":embedcontent", ":batchembedcontents"):
		return route{p, auxiliary, nil}
	case has("responses", "chat") && r.Method != http.MethodDelete: // a stored reply
		return route{p, uninspectable, nil}
	case !strings.HasPrefix(clean, "/v1") && !strings.HasPrefix(clean, "/upload/"):
		p = "" // more likely a mistyped path of Cordon's own API
	}
	return route{p, unknown, nil}
}

// providerOf infers the provider from the headers, for a path that does not identify it.
func providerOf(r *http.Request, geminiPath bool) provider {
	switch h := r.Header; {
	case h.Get("Anthropic-Version") != "" || h.Get("X-Api-Key") != "":
		return anthropicAPI
	case geminiPath || h.Get("X-Goog-Api-Key") != "" || r.URL.Query().Has("key"):
		return geminiAPI
	case h.Get("Authorization") != "" || h.Get("Api-Key") != "" || strings.HasPrefix(r.URL.Path, "/v1/"):
		return openAIAPI
	}
	return ""
}

// target puts a request's path under base. Whether the version stands in the
// base, in the path or in both, it is sent once.
func (p provider) target(base, asked *url.URL) *url.URL {
	prefix, rest := strings.TrimSuffix(base.Path, "/"), path.Clean("/"+asked.Path)
	version, after, _ := strings.Cut(rest[1:], "/")
	if path.Base(prefix) == version || p == openAIAPI && version == "v1" && strings.Contains(prefix, "/v1") {
		rest = "/" + after
	}
	query := strings.Trim(base.RawQuery+"&"+asked.RawQuery, "&")
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: prefix + rest, RawQuery: query}
}
