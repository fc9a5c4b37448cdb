package launch

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/safefile"
)

const (
	claudeLoginFile = ".claude/.credentials.json"
	codexLoginFile  = ".codex/auth.json"
	geminiLoginFile = ".gemini/oauth_creds.json"
)

// A login is a subscription's tokens. Only the agent knows how to refresh them,
// so it gets a copy for the length of the run. A refresh may void the old tokens,
// so the new ones must go back, or the user is logged out.
type login struct {
	agent         string
	real, private string
	// section is the object that holds the tokens, and refreshKey one of its keys.
	section, refreshKey string
	// changes lists the keys of section that a refresh changes, with refreshKey.
	changes []string
	// due is when the agent may first have cause to refresh.
	due time.Time
	// given is section at the start.
	given tree
	// accept, if set, makes further checks on the new tokens and edits of the file.
	accept func(file, tokens tree) bool
}

// copyLogin gives the agent content as its login file.
func (p *plan) copyLogin(name string, content tree, hosts ...string) {
	p.Model = append(p.Model, hosts...)
	p.note("%s's subscription login cannot be brokered: its tokens are readable in the sandbox during this run; an API key would not be", p.Agent)
	if p.home.root == nil {
		return
	}
	p.home.inUse.TryRLock()
	// A copy that is still here is in use by another run, which may have refreshed it.
	if other, _ := parseTree(name, p.home.read(name)); !hasRefreshToken(other) {
		p.writeJSON(name, content)
	}
}

func hasRefreshToken(t tree) bool {
	return get[string](t, "claudeAiOauth", "refreshToken")+get[string](t, "tokens", "refresh_token")+get[string](t, "refresh_token") != ""
}

// writeBack stores refreshed tokens in the user's file. They come from the
// sandbox, so it takes only values that look like tokens, only when a refresh was
// due, and only if the user's login is still the one that was copied.
func (l *login) writeBack(h *home) error {
	if l == nil {
		return nil
	}
	private, _ := parseTree(l.private, h.read(l.private))
	tokens := get[tree](private, l.section)
	refresh, old := get[string](tokens, l.refreshKey), get[string](l.given, l.refreshKey)
	if refresh == "" || refresh == old {
		return nil
	}
	file, err := readTree(l.real)
	if err != nil || get[string](file, l.section, l.refreshKey) != old {
		return err // the user has logged in or out meanwhile, which stands
	}
	valid := !time.Now().Before(l.due)
	for _, key := range l.changes {
		valid = valid && sameKind(l.given[key], tokens[key])
		set(file, tokens[key], l.section, key)
	}
	if !valid || l.accept != nil && !l.accept(file, tokens) {
		return fmt.Errorf("%s's login changed in the sandbox in a way that no refresh explains, so yours was left as it was; log in again if it asks", l.agent)
	}
	content, _ := json.MarshalIndent(file, "", "  ")
	if err := safefile.Replace(l.real, content); err != nil {
		return fmt.Errorf("saving %s's refreshed login: %w", l.agent, err)
	}
	return nil
}

// sameKind reports whether both are numbers, or else whether now is a token.
func sameKind(was, now any) bool {
	if _, ok := was.(json.Number); ok {
		_, ok = now.(json.Number)
		return ok
	}
	token, _ := now.(string)
	return token != "" && len(token) <= 16<<10 && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}

// claims decodes a JSON Web Token without checking its signature.
func claims(token string) (t tree) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		body, _ := base64.RawURLEncoding.DecodeString(parts[1])
		t, _ = parseTree("", body)
	}
	return t
}

func number(t tree, key string) int64 {
	n, _ := get[json.Number](t, key).Int64()
	return n
}
