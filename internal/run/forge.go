package run

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/forge"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
)

// forgeToken says where a forge's own tools keep its token. The user's variables name the server: a
// repository may have come from anyone, and must not choose where a token goes.
type forgeToken struct {
	variable    string
	servers     []string
	usualServer string
}

var forgeTokens = []forgeToken{
	{"GITLAB_TOKEN", []string{"GITLAB_HOST", "GL_HOST", "CI_SERVER_URL"}, "gitlab.com"},
	{"GITEA_TOKEN", []string{"GITEA_SERVER_URL", "GITEA_HOST"}, ""},
	{"FORGEJO_TOKEN", []string{"FORGEJO_SERVER_URL", "FORGEJO_HOST"}, ""},
}

// brokerForges brokers each forge's token for git in the workspace's repository, if that is there.
func (p *plan) brokerForges() {
	for _, f := range forgeTokens {
		token, server := p.getenv(f.variable), f.usualServer
		if i := slices.IndexFunc(f.servers, func(name string) bool { return p.getenv(name) != "" }); i >= 0 {
			server = p.getenv(f.servers[i])
		}
		if token == "" || !p.usesOrigin() || slices.Contains(p.settings.KeepEnv, f.variable) {
			continue
		} else if server == "" {
			p.noteOnce("%s is not brokered, since %s does not name its server", f.variable, f.servers[0])
			continue
		} else if !strings.Contains(server, "://") {
			server = "https://" + server
		}
		at, err := host.SplitURL(server).Address()
		if err != nil {
			p.noteOnce("%s is not brokered, since its server is not a host or URL", f.variable)
			continue
		}
		taken := func(c egress.Credential) bool { return c.Name == f.variable || c.Hosts.Match(at) } // by sandbox.credentials
		if slices.ContainsFunc(p.credentials, taken) {
			continue
		}
		isThere := func(u gitremote.URL) bool { return !u.IsSSH() && u.Host() == at }
		if i := slices.IndexFunc(p.git.origin, isThere); i >= 0 {
			p.addForgeToken(f.variable, token, p.git.origin[i])
		}
		p.noteOtherOrigin(f.variable, isThere)
	}
}

// addForgeToken limits the token to the repository's own paths, so that the rest of the host, such as
// a package registry, is judged as if there were none.
func (p *plan) addForgeToken(variable, token string, u gitremote.URL) {
	placeholder, web := egress.Placeholder(token), u.Web()
	for _, path := range distinct([]string{web.Path, "/" + u.Repository() + ".git"}) { // LFS always adds ".git"
		p.credentials = append(p.credentials, egress.Credential{
			Name: variable, Secret: token, Placeholder: placeholder, Hosts: host.List{{Address: u.Host()}}, Allow: true,
			Under: path, Scope: forge.Scope{Name: u.Name(), Path: path, ReadOnly: p.settings.GitHub == "read"},
		})
	}
	p.env = environ.With(p.env, variable+"="+placeholder)
	p.git.settings = append(p.git.settings,
		gitSetting{"credential." + web.Scheme + "://" + web.Host + ".helper", `!f() { echo username=oauth2; echo "password=$` + variable + `"; }; f`})
}

// scopeName names the repository to which a credential's Scope limits it.
func (p *plan) scopeName(c egress.Credential) string {
	if s, ok := c.Scope.(forge.Scope); ok {
		return s.Name
	}
	return p.repository.name
}
