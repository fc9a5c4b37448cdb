package login

import (
	"bytes"
	"net/http"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
)

// codex is the ChatGPT login in Codex's auth.json. Codex has no lock, but reads
// the file again before it refreshes.
type codex struct{}

const codexIssuer = "auth.openai.com"

func (codex) read(d document) tokens {
	access := get[string](d, "/tokens/access_token")
	return tokens{
		access: access, refresh: get[string](d, "/tokens/refresh_token"), id: get[string](d, "/tokens/id_token"),
		account: get[string](d, "/tokens/account_id"), expiry: claims(access).timeAt("/exp", time.Second),
	}
}

func (codex) request(_ document, t tokens, _ fetcher) (*http.Request, error) {
	return postJSON("https://"+codexIssuer+"/oauth/token",
		map[string]string{"grant_type": "refresh_token", "refresh_token": t.refresh, "client_id": "app_EMoamEEZ73f0CkXaXp7hrann"})
}

func (codex) changes(_ document, g tokenResponse) map[string]any {
	return map[string]any{
		"/tokens/access_token": g.Access, "/tokens/refresh_token": g.Refresh, "/tokens/id_token": g.ID,
		"/last_refresh": time.Now().UTC().Format(time.RFC3339),
	}
}

func (codex) locks(string) (refresh, write locks) { return }

// mask keeps the claims from which Codex reads the account and its plan.
func (c codex) mask(d document, key string) Masked {
	t, refresh := c.read(d), "not a token "+placeholder(key, "codex refresh")
	identity := claims(t.id).pick("", "sub", "email", "https://api.openai.com/auth", "https://api.openai.com/profile")
	access := unsignedToken(map[string]any{"exp": farFuture}, placeholder(key, "codex"))
	copied := d.pick("/tokens", "account_id")
	copied["access_token"], copied["refresh_token"], copied["id_token"] = access, refresh, unsignedToken(identity, "none")
	// Codex tries a refresh of its own after a 401 that the proxy could not fix.
	renew := func(r *http.Request, body []byte) any {
		if r.URL.Path != "/oauth/token" || !bytes.Contains(body, []byte(refresh)) {
			return nil
		}
		return copied
	}
	return Masked{
		Placeholder: access, Stubs: []egress.Stub{{Host: codexIssuer, Answer: renew}},
		File: map[string]any{"auth_mode": "chatgpt", "tokens": copied, "last_refresh": time.Now().UTC().Format(time.RFC3339)},
	}
}
