package run

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/secrets/toolsecret"
)

// gitHubLimit is what any token for GitHub is held to.
type gitHubLimit struct {
	server string
	// token has a Scope if the workspace has a repository, and a Secret if the user has a token for it.
	token egress.Credential
}

// brokerLogins waits for the search, and has the proxy honour the placeholders of
// the logins in the workspace's settings, each at the host that stands beside it.
//
// An earlier run may have written those files. So a login opens no host, and is
// not taken for one where the proxy lets only the user's own credential pass.
func (p *plan) brokerLogins() error {
	s := &p.secrets
	if s.search.Wait(); s.err != nil {
		return fmt.Errorf("looking for secret files: %w", s.err)
	}
	own := slices.Clone(p.credentials)
	for _, f := range s.hidden {
		if f.settings == nil {
			continue
		}
		for _, login := range f.settings.Logins {
			for _, to := range login.Hosts {
				c, err := p.credentialFor(login, to, own)
				if c.Name = "the login in " + s.rel(f.Path); err != nil {
					p.noteOnce("%s will not work for %s: %v", c.Name, to.Name, err)
				} else {
					p.credentials = append(p.credentials, c)
				}
			}
		}
	}
	return nil
}

func (p *plan) credentialFor(login toolsecret.Login, to host.Address, own []egress.Credential) (egress.Credential, error) {
	c := egress.Credential{Secret: login.Secret, Placeholder: login.Placeholder, Hosts: host.List{{Address: to}}}
	switch granted := p.gitHub.token; {
	case strings.ContainsFunc(login.Secret, unicode.IsControl):
		return c, errors.New("it holds a control character")
	case granted.Scope != nil && granted.Hosts.Match(to):
		// With a token of a stranger's, the command could write to that stranger.
		if c.Scope = granted.Scope; granted.Secret != "" && login.IsEncoded {
			c.Secret = base64.StdEncoding.EncodeToString([]byte("x-access-token:" + granted.Secret))
		} else if granted.Secret != "" {
			c.Secret = granted.Secret
		}
	case slices.Contains(p.model, to), slices.ContainsFunc(own, func(c egress.Credential) bool { return c.Hosts.Match(to) && (c.Under == "" || c.Scope == nil) }):
		return c, errors.New("that host takes only the credential from your own settings")
	case to.Name != p.gitHub.server && !strings.HasSuffix(to.Name, "."+p.gitHub.server) && !isGitHubToken(login):
	case login.ForPackages && to.Name != p.gitHub.server && to.Name != "api."+p.gitHub.server:
		c.Scope = downloadsOnly{}
	default:
		return c, errors.New("a GitHub token serves only the workspace's repository")
	}
	return c, nil
}

func isGitHubToken(login toolsecret.Login) bool {
	token := login.Secret
	if decoded, err := base64.StdEncoding.DecodeString(token); login.IsEncoded && err == nil {
		_, token, _ = strings.Cut(string(decoded), ":")
	}
	return slices.ContainsFunc([]string{"github_pat_", "ghp_", "gho_", "ghu_", "ghs_"}, func(prefix string) bool { return strings.HasPrefix(token, prefix) })
}

// downloadsOnly is the scope of a GitHub token at a package registry.
type downloadsOnly struct{}

func (downloadsOnly) Check(r *http.Request) (egress.Permit, error) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return egress.Permit{}, errors.New("with a GitHub token, packages can only be downloaded")
	}
	return egress.Permit{}, nil
}
