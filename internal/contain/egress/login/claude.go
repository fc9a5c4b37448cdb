package login

import (
	"cmp"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
)

// claude is the login in Claude Code's .credentials.json.
type claude struct{}

func (claude) read(d document) tokens {
	return tokens{
		access: get[string](d, "/claudeAiOauth/accessToken"), refresh: get[string](d, "/claudeAiOauth/refreshToken"),
		expiry: d.timeAt("/claudeAiOauth/expiresAt", time.Millisecond),
	}
}

func (claude) request(d document, t tokens, _ fetcher) (*http.Request, error) {
	body := map[string]string{
		"grant_type": "refresh_token", "refresh_token": t.refresh,
		"client_id": cmp.Or(get[string](d, "/claudeAiOauth/clientId"), "9d1c250a-e61b-44d9-88ed-5944d1962f5e"),
	}
	if scopes := get[[]string](d, "/claudeAiOauth/scopes"); len(scopes) > 0 {
		body["scope"] = strings.Join(scopes, " ")
	}
	return postJSON("https://platform.claude.com/v1/oauth/token", body)
}

func (claude) changes(_ document, g tokenResponse) map[string]any {
	return map[string]any{"/claudeAiOauth/accessToken": g.Access, "/claudeAiOauth/refreshToken": g.Refresh, "/claudeAiOauth/expiresAt": g.expiry.UnixMilli()}
}

func (claude) locks(path string) (refresh, write locks) {
	dir := filepath.Dir(path)
	refresh.folders = []string{filepath.Join(dir, ".oauth_refresh.lock"), safefile.Resolve(dir) + ".lock"}
	write.folders = []string{filepath.Join(dir, ".storage-write.lock")}
	return refresh, write
}

// mask gives no refresh token, so Claude Code never calls the issuer.
func (claude) mask(d document, key string) Masked {
	access := "sk-ant-oat01-" + placeholder(key, "claude")
	copied := d.pick("/claudeAiOauth", "scopes", "subscriptionType", "rateLimitTier", "refreshTokenExpiresAt")
	copied["accessToken"], copied["refreshToken"], copied["expiresAt"] = access, nil, farFuture*1000
	return Masked{Placeholder: access, File: map[string]any{"claudeAiOauth": copied}}
}
