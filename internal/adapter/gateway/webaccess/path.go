package webaccess

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// inference lists how the path of each POST for inference ends.
var inference = []struct {
	api     *API
	endings []string
}{
	{messages, []string{"/messages", "/messages/count_tokens"}},
	{chat, []string{"/chat/completions"}},
	{responses, []string{"/responses", "/responses/compact", "/responses/input_tokens"}},
	{codexSearch, []string{"/alpha/search"}},
	{gemini, []string{":generateContent", ":streamGenerateContent", ":countTokens", ":embedContent", ":batchEmbedContents"}},
	{invoke, []string{"/invoke", "/invoke-with-response-stream"}},
	{converse, []string{"/converse", "/converse-stream"}},
	{bedrockCount, []string{"/count-tokens"}},
	{rawPredict, []string{":rawPredict", ":streamRawPredict"}},
	{ollama, []string{"/api/chat", "/api/generate", "/api/embed", "/api/embeddings", "/api/show"}},
	{plainText, []string{"/completions", "/completion", "/tokenize"}},
	{noTools, []string{"/embeddings", "/images/generations", "/images/edits"}},
}

// APIOf returns the form of a request's body, or nil if it is no request for inference in JSON.
func APIOf(r *http.Request) *API {
	api, _ := split(r)
	return api
}

// split also returns the path without its ending.
func split(r *http.Request) (_ *API, start string) {
	if r.Method != http.MethodPost || strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return nil, ""
	}
	for _, form := range inference {
		for _, ending := range form.endings {
			if start, ok := strings.CutSuffix(r.URL.EscapedPath(), ending); ok {
				return form.api, start
			}
		}
	}
	return nil, ""
}

const version = `(/v1(alpha|beta1?)?)?`

var (
	// These match what may follow a base URL.
	beforeEnding       = pattern(`^` + version + `(/openai|/endpoints/openapi)?(/deployments/[\w.-]+)?$`)
	beforeGeminiMethod = pattern(`^(/v1internal|` + version + `(/publishers/google)?/models/[\w.-]+)$`)
	listsModels        = pattern(`^` + version + `(/openai)?/models(/[\w.:-]+)?$`)
)

// accountPaths lists what the agents ask about the user's account, among it the
// settings that an organisation manages. None of it stores content.
var accountPaths = []string{
	"GET /api/claude_code/settings", "GET /api/claude_code/policy_limits", "GET /api/claude_code/organizations/metrics_enabled",
	"GET /api/claude_cli/bootstrap", "GET /api/claude_cli_profile", "GET /api/claude_code_grove", "GET /api/claude_code_penguin_mode",
	"GET /api/oauth/profile", "GET /api/oauth/usage", "GET /api/oauth/account/settings", "GET /api/oauth/claude_cli/roles",
	"GET /api/hello", "HEAD /api/hello",

	"GET /backend-api/wham/config/bundle", "GET /backend-api/wham/accounts/check", "GET /backend-api/wham/usage",
	"GET /backend-api/wham/profiles/me", "GET /backend-api/wham/settings/user", "GET /backend-api/wham/workspace-messages",
	"GET /backend-api/wham/rate-limit-reset-credits", "GET /backend-api/wham/security-setup",

	"POST /v1internal:loadCodeAssist", "POST /v1internal:onboardUser", "POST /v1internal:fetchAdminControls", "POST /v1internal:listExperiments",
	"POST /v1internal:retrieveUserQuota", "POST /v1internal:recordCodeAssistMetrics", "GET /v1internal:getCodeAssistGlobalUserSetting",
}

// connectors lead to the MCP servers of the user's account.
var connectors = []string{"/v1/mcp_servers", "/backend-api/wham/apps", "/backend-api/ps/mcp"}

// Path reports whether r's method and path are known under one of bases, and which ability they need,
// if any. r.URL is absolute and normalised. The whole path must match: providers store data under
// paths with the same endings, and a router's path can name someone else's account.
func Path(r *http.Request, bases []*url.URL) (needs string, known bool) {
	path := r.URL.EscapedPath()
	if slices.Contains(accountPaths, r.Method+" "+path) {
		return "", true
	} else if slices.Contains(connectors, path) {
		return RemoteMCP, true
	}
	follows := func(below string) bool {
		return r.Method == http.MethodGet && (listsModels().MatchString(below) || listsProfiles().MatchString(below)) || asksLocalServer(r, below)
	}
	if api, start := split(r); api != nil && api.before != nil {
		path, follows = start, api.before().MatchString
	} else if api != nil {
		path, follows = start, beforeEnding().MatchString
	}
	return "", slices.ContainsFunc(bases, func(base *url.URL) bool {
		below, ok := strings.CutPrefix(path, strings.TrimSuffix(strings.TrimSuffix(base.EscapedPath(), "/"), "/v1"))
		return ok && sameHost(base, r.URL) && follows(below)
	})
}

func sameHost(a, b *url.URL) bool {
	name := func(u *url.URL) string {
		if name := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."); name != "127.0.0.1" && name != "::1" {
			return name
		}
		return "localhost"
	}
	return name(a) == name(b)
}
