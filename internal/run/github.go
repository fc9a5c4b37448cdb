package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/github"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/guard"
)

// repository is the one GitHub repository that the brokered token is good for.
type repository struct {
	name     string // OWNER/NAME
	server   *url.URL
	readOnly bool
}

// grantedRepository returns the repository that the workspace had before any
// agent could edit its remotes. A folder inside another workspace has none until
// the user says so, since an agent may have made it.
func (p *plan) grantedRepository(server *url.URL) (string, error) {
	current := p.originRepository(server.Hostname())
	granted, found := "", false
	for dir := p.Workspace; !found && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		note, err := guard.Grants{Dirs: p.Dirs}.Repository(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if strings.Contains(note, ":") { // the user allowed an address
			note = repositoryOn(server.Hostname(), note)
		}
		if found = err == nil; dir == p.Workspace || note == current {
			granted = note
		}
	}
	isCurrent := func(u gitremote.URL) bool {
		return strings.EqualFold(repositoryOn(server.Hostname(), u.String()), current)
	}
	if !found && (!p.git.originWasSettled || slices.ContainsFunc(p.git.origin, isCurrent)) { // or a run in another of its folders may have set it
		granted = current
	}
	if !found && !p.dryRun {
		if err := (guard.Grants{Dirs: p.Dirs}).SetRepository(p.Workspace, granted); err != nil {
			return "", err
		}
	}
	if current != "" && !strings.EqualFold(current, granted) {
		p.notes = append(p.notes, fmt.Sprintf("origin is now %s, but the GitHub token is limited to %s. If that is right: %s",
			current, cmp.Or(granted, "no repository"), grant.Command(grant.Grant{Kind: grant.Repository, Value: current, Workspace: p.Workspace})))
	}
	return granted, nil
}

func (p *plan) brokerGitHub() error {
	server, err := origin(cmp.Or(p.getenv("GITHUB_SERVER_URL"), "https://"+cmp.Or(p.getenv("GH_HOST"), "github.com")))
	if err != nil {
		return fmt.Errorf("GITHUB_SERVER_URL or GH_HOST: %w", err)
	}
	p.gitHub.server = server.Hostname()
	if err := p.settleOrigin(server.Hostname()); err != nil {
		return err
	}
	name, err := p.grantedRepository(server) // granted even if this run has no use for it
	withheld := 0
	if b := p.Briefing; b != nil {
		name, withheld = b.Repository, b.Thread
	}
	if err != nil || name == "" || p.settings.GitHub == "none" {
		return err
	}
	token, readOnly := p.gitHubToken(server), p.settings.GitHub == "read" || p.Briefing != nil
	scope, err := github.Scope(github.Config{
		Repository: name, Server: server.String(), API: p.getenv("GITHUB_API_URL"), ReadOnly: readOnly, Withheld: withheld,
	})
	if err == nil {
		p.gitHub.token = egress.Credential{Name: "the GitHub token", Secret: token, Hosts: scope.Hosts(), Scope: scope}
	}
	if token == "" {
		return nil
	} else if err != nil {
		return err
	}
	p.repository = &repository{name, server, readOnly}
	for _, h := range scope.Hosts() { // clients go to a loopback server directly, and the scope judges that way too
		if p.Briefing != nil && host.IsLoopback(h.Name) {
			p.settings.HostPorts = distinct(p.settings.HostPorts, []int{h.Port})
		}
	}
	variables := []string{"GH_TOKEN"}
	if server.Host != "github.com" {
		variables = append(variables, "GH_ENTERPRISE_TOKEN")
	}
	p.addCredential(p.gitHub.token, variables...)
	return nil
}

// gitHubToken returns the token meant for agents, or else the user's own. It
// never takes ADMIN_GH_TOKEN.
func (p *plan) gitHubToken(server *url.URL) string {
	if token := cmp.Or(p.getenv("AGENT_GH_TOKEN"), p.getenv("GH_TOKEN"), p.getenv("GITHUB_TOKEN")); token != "" {
		return token
	}
	settings := cmp.Or(p.getenv("GH_CONFIG_DIR"), filepath.Join(cmp.Or(p.getenv("XDG_CONFIG_HOME"), filepath.Join(p.realHome, ".config")), "gh"))
	if _, err := os.Stat(filepath.Join(settings, "hosts.yml")); err != nil {
		return ""
	}
	env := p.trustedEnviron()
	gh := p.findTrusted("gh", env)
	if gh == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, gh, "auth", "token", "--hostname", server.Host) // it may be in a keyring
	cmd.Dir, cmd.Env = "/", env
	token, _ := cmd.Output()
	return string(bytes.TrimSpace(token))
}

// gitSettings has git reach the repository over HTTPS, with the placeholder.
func (r *repository) gitSettings() []gitSetting {
	if r == nil {
		return nil
	}
	base, name := r.server.String(), r.server.Hostname()
	return []gitSetting{
		{"credential." + base + ".helper", `!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f`},
		{"url." + base + "/.insteadOf", "git@" + name + ":"},
		{"url." + base + "/.insteadOf", "ssh://git@" + name + "/"},
	}
}

// rewrite returns the URL that git uses inside in place of an SSH one.
func (r *repository) rewrite(remote string) string {
	for _, s := range r.gitSettings() {
		base, isRewrite := strings.CutSuffix(strings.TrimPrefix(s.key, "url."), ".insteadOf")
		if rest, ok := strings.CutPrefix(remote, s.value); isRewrite && ok {
			return base + rest
		}
	}
	return remote
}

// originRepository returns the OWNER/NAME of origin, if that is on the server.
func (p *plan) originRepository(server string) string {
	for _, s := range p.gitConfig().Settings {
		if s.Key() != "remote.origin.url" || s.Scope != gitsettings.Repository || len(s.Files) > 1 {
			continue
		}
		if name := repositoryOn(server, s.Value); name != "" {
			return name
		}
	}
	return ""
}

// repositoryOn returns the OWNER/NAME in a remote's address, if that is on the server.
func repositoryOn(server, address string) string {
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u := host.SplitURL(address)
	name := strings.TrimSuffix(strings.Trim(u.Rest, "/"), ".git")
	if a, err := u.Address(); err == nil && strings.EqualFold(a.Name, server) && strings.Count(name, "/") == 1 {
		return name
	}
	return ""
}
