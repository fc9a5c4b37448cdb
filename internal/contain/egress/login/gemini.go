package login

import (
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
)

// gemini is the Google login in Gemini CLI's oauth_creds.json. Its refresh token
// outlasts a refresh, and Gemini CLI has no lock.
type gemini struct {
	// clientSecret is built into Gemini CLI, and Google may change it, so it is taken from the agent's own
	// request. A false one only makes the refresh fail.
	clientSecret atomic.Pointer[string]
}

const (
	geminiIssuer = "oauth2.googleapis.com"
	geminiClient = "681255809395-oo8ft2oprdrnp9e3aqf6av3hmdib135j.apps.googleusercontent.com"
)

func (*gemini) read(d document) tokens {
	return tokens{
		access: get[string](d, "/access_token"), refresh: get[string](d, "/refresh_token"), id: get[string](d, "/id_token"),
		expiry: d.timeAt("/expiry_date", time.Millisecond),
	}
}

func (g *gemini) request(_ document, t tokens, _ fetcher) (*http.Request, error) {
	secret := g.clientSecret.Load()
	if secret == nil {
		return nil, errors.New("the agent has not yet asked for a token")
	}
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {t.refresh}, "client_id": {geminiClient}, "client_secret": {*secret}}
	return postForm("https://"+geminiIssuer+"/token", form)
}

func (*gemini) changes(_ document, g tokenResponse) map[string]any {
	return map[string]any{"/access_token": g.Access, "/refresh_token": g.Refresh, "/id_token": g.ID, "/expiry_date": g.expiry.UnixMilli()}
}

func (*gemini) locks(string) (refresh, write locks) { return }

// mask gives a token that is always about to expire, so that each Gemini CLI that reads the shared
// file asks its own run for another.
func (g *gemini) mask(d document, key string) Masked {
	access, refresh := "ya29."+placeholder(key, "gemini"), placeholder(key, "gemini refresh")
	scope := get[string](d, "/scope")
	issuer := func(r *http.Request, body []byte) any {
		form, _ := url.ParseQuery(string(body))
		switch secret := form.Get("client_secret"); {
		case r.URL.Path == "/token" && form.Get("refresh_token") == refresh:
			if form.Get("client_id") == geminiClient && isToken(secret) && len(secret) <= 64 {
				g.clientSecret.CompareAndSwap(nil, &secret)
			}
		case r.URL.Path != "/tokeninfo" || r.Header.Get("Authorization") != "Bearer "+access:
			return nil
		}
		return map[string]any{"access_token": access, "token_type": "Bearer", "scope": scope, "expires_in": 60}
	}
	profile := func(r *http.Request, _ []byte) any {
		if r.URL.Path != "/oauth2/v2/userinfo" || r.Header.Get("Authorization") != "Bearer "+access {
			return nil
		}
		return claims(g.read(d).id).pick("", "email")
	}
	return Masked{
		Placeholder: access, Stubs: []egress.Stub{{Host: geminiIssuer, Answer: issuer}, {Host: "www.googleapis.com", Answer: profile}},
		File: map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "scope": scope, "expiry_date": 1},
	}
}
