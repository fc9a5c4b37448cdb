// Package logintest stands in for the services that issue the agents' logins.
package logintest

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Agents lists those that have a login.
var Agents = []string{"claude", "codex", "gemini"}

// Issuer keeps one user's login. Only its latest tokens work, so a refresh token works once.
type Issuer struct {
	Agent string
	// MCP makes it the sign-in to the server "demo" at ServerURL, not the subscription's login.
	MCP bool
	// OnRefresh, if set, is called before each refresh is answered.
	OnRefresh func()

	mu                  sync.Mutex
	access, refresh, id string
	issued              []string
	requests            []url.Values
}

// ServerURL is the MCP server's address.
const ServerURL = "https://mcp.example/mcp"

// serverKey is how Claude Code and Codex name that server: with a hash of its settings.
const serverKey = "demo|7f6cd1276c703540"

// Path is where the agent keeps its login, from the home folder.
func (i *Issuer) Path() string {
	if i.MCP {
		return map[string]string{"claude": ".claude/.credentials.json", "codex": ".codex/.credentials.json", "gemini": ".gemini/mcp-oauth-tokens.json"}[i.Agent]
	}
	return map[string]string{"claude": ".claude/.credentials.json", "codex": ".codex/auth.json", "gemini": ".gemini/oauth_creds.json"}[i.Agent]
}

// LogIn starts a login whose access token has that long to live, and returns its file.
func (i *Issuer) LogIn(life time.Duration) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	expiry := time.Now().Add(life)
	if i.issue(expiry); i.MCP {
		return fmt.Sprintf(map[string]string{
			"claude": `{"mcpOAuth": {%[1]q: {"serverName": "demo", "serverUrl": %[2]q, "clientId": "client-1", "clientSecret": "its-secret", "accessToken": %[3]q, "refreshToken": %[4]q, "expiresAt": %[5]d}}, ` + Other + `}`,
			"codex":  `{%[1]q: {"server_name": "demo", "server_url": %[2]q, "issuer": "https://sso.example/org", "client_id": "client-1", "access_token": %[3]q, "refresh_token": %[4]q, "expires_at": %[5]d, ` + Other + `}}`,
			"gemini": `[{"serverName": "demo", "mcpServerUrl": %[2]q, "clientId": "client-1", "tokenUrl": "https://sso.example/renew", "token": {"tokenType": "Bearer", "accessToken": %[3]q, "refreshToken": %[4]q, "expiresAt": %[5]d}, "updatedAt": 1, ` + Other + `}]`,
		}[i.Agent], serverKey, ServerURL, i.access, i.refresh, expiry.UnixMilli())
	}
	return fmt.Sprintf(map[string]string{
		"claude": `{"claudeAiOauth": {"accessToken": %[1]q, "refreshToken": %[2]q, "expiresAt": %[4]d, "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}, ` + Other + `}`,
		"codex":  `{"tokens": {"id_token": %[3]q, "access_token": %[1]q, "refresh_token": %[2]q, "account_id": "account-1"}, "last_refresh": "2026-01-01T00:00:00Z", ` + Other + `}`,
		"gemini": `{"access_token": %[1]q, "refresh_token": %[2]q, "id_token": %[3]q, "expiry_date": %[4]d, "scope": "openid", "token_type": "Bearer", ` + Other + `}`,
	}[i.Agent], i.access, i.refresh, i.id, expiry.UnixMilli())
}

// Other is a member of each file that has nothing to do with the login.
const Other = `"other": {"z": 12345678901234567890, "a": "<é>"}`

func (i *Issuer) issue(expiry time.Time) {
	signed := func() string {
		body, _ := json.Marshal(map[string]any{"sub": "me", "email": "me@corp.example", "exp": expiry.Unix(),
			"https://api.openai.com/auth": map[string]string{"chatgpt_account_id": "account-1", "chatgpt_user_id": "user-1", "chatgpt_plan_type": "plus"}})
		return "e30." + base64.RawURLEncoding.EncodeToString(body) + "." + rand.Text()
	}
	i.access, i.refresh, i.id = signed(), "refresh-"+rand.Text(), signed()
	i.issued = append(i.issued, i.access, i.refresh, i.id)
}

// Revoke voids the access token before its time.
func (i *Issuer) Revoke() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.access = rand.Text()
}

// Accepts reports whether r holds the latest access token.
func (i *Issuer) Accepts(r *http.Request) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return r.Header.Get("Authorization") == "Bearer "+i.access
}

// IsCurrent reports whether a file holds the latest tokens.
func (i *Issuer) IsCurrent(file string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return strings.Contains(file, i.access) && strings.Contains(file, i.refresh)
}

// Issued returns every token so far.
func (i *Issuer) Issued() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.issued)
}

// Refreshes returns the fields of each request for a refresh, good or bad.
func (i *Issuer) Refreshes() []url.Values {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.requests)
}

// Answer reports whether r was for the issuer, and answers it if so.
func (i *Issuer) Answer(w http.ResponseWriter, r *http.Request) bool {
	endpoint := map[string]string{"claude": "platform.claude.com/v1/oauth/token", "codex": "auth.openai.com/oauth/token", "gemini": "oauth2.googleapis.com/token"}
	w.Header().Set("Content-Type", "application/json")
	switch asked := r.Host + r.URL.Path; {
	case i.MCP && asked == "mcp.example/.well-known/oauth-protected-resource/mcp":
		fmt.Fprintf(w, `{"resource": %q, "authorization_servers": ["https://sso.example/org"]}`, ServerURL)
		return true
	case i.MCP && asked == "sso.example/.well-known/oauth-authorization-server/org":
		io.WriteString(w, `{"issuer": "https://sso.example/org", "authorization_endpoint": "https://sso.example/ask", "token_endpoint": "https://sso.example/renew",
			"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}`)
		return true
	case i.MCP && asked != "sso.example/renew", !i.MCP && asked != endpoint[i.Agent]:
		return false
	}
	body, _ := io.ReadAll(r.Body)
	form, fields := url.Values{}, map[string]string{}
	if r.Header.Get("Content-Type") != "application/json" {
		form, _ = url.ParseQuery(string(body))
	}
	json.Unmarshal(body, &fields)
	for name, value := range fields {
		form.Set(name, value)
	}
	if client, secret, ok := r.BasicAuth(); ok {
		form.Set("basic", client+":"+secret)
	}
	if i.OnRefresh != nil {
		i.OnRefresh()
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests = append(i.requests, form)
	if form.Get("grant_type") != "refresh_token" || form.Get("refresh_token") != i.refresh {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error": "invalid_grant", "error_description": %q}`, form.Get("refresh_token"))
		return true
	}
	kept := i.refresh
	i.issue(time.Now().Add(time.Hour))
	reply := map[string]any{"access_token": i.access, "refresh_token": i.refresh, "id_token": i.id, "token_type": "Bearer", "expires_in": 3600, "scope": "user:inference user:profile"}
	if i.Agent == "gemini" && !i.MCP { // Google's outlasts a refresh
		i.refresh = kept
		delete(reply, "refresh_token")
	}
	json.NewEncoder(w).Encode(reply)
	return true
}
