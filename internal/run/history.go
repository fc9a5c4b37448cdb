package run

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// newHistory returns what knows which content of protected files is the user's.
// It must be closed after the command has ended, and before the scratch folder goes.
func (p *plan) newHistory() *history.History {
	h := history.New(history.Options{
		StateDir: p.Dirs.State, Scratch: p.scratch, Trusts: p.trusts,
		Protects: func(rel string) bool { return rules.Obeyed(rel) != "" },
		Git:      func() string { return p.findTrusted("git", p.trustedEnviron()) },
	})
	if !p.dryRun && !p.Profile.ReadOnly {
		h.Enter(p.Workspace)
	}
	return h
}

// gitServers connects the history with the proxy.
type gitServers struct {
	*supervisor
	layout rules.Layout
}

// watchGitServers returns the proxy's BeforeContact. A command with the host's
// network can write to a server unseen, so then no server is believed.
func (s *supervisor) watchGitServers() func(egress.Contact) error {
	layout, _ := rules.FindLayout(s.Workspace) // the broker reports its error
	g := gitServers{s, layout}
	if !s.settings.AllowNetwork {
		s.history.UseServers(g)
	}
	return g.contacted
}

func (g gitServers) contacted(c egress.Contact) error {
	server := g.name(c.Host)
	if server == "" {
		return nil
	}
	if g.layout.Common != "" {
		g.history.Begin(g.layout.Common) // a push need not change a file
	}
	var err error
	switch {
	case len(c.Pushes) > 0:
		var tips []gitobject.ID
		for _, id := range c.Pushes {
			tips = append(tips, gitobject.ID(id))
		}
		err = g.history.Pushing(server, tips)
	case c.MayWrite:
		err = g.history.Writing(server)
	default:
		g.history.Fetching(server, c.StartsFetch)
	}
	if err != nil {
		return fmt.Errorf("it could move a branch, and Cordon cannot note that: %w", err)
	}
	return nil
}

// name gives a server one spelling. The model's host has none, and is not watched.
func (g gitServers) name(a host.Address) string {
	if slices.Contains(g.model, a) {
		return ""
	}
	if slices.ContainsFunc(g.git.ssh, func(u gitremote.URL) bool { return u.Host().Name == a.Name }) {
		a.Port = 0 // what is written over HTTPS is read over SSH
	}
	if host.IsLoopback(a.Name) {
		a.Name = "localhost"
	}
	return a.String()
}

// overSSH reports whether the SSH broker serves a remote.
func (g gitServers) overSSH(remote string) (gitremote.URL, bool) {
	u, ok := gitremote.Parse(remote)
	return u, ok && slices.ContainsFunc(g.git.ssh, u.Same)
}

func (g gitServers) Name(remote string) string {
	if u, ok := g.overSSH(remote); ok {
		return g.name(u.Host())
	}
	u := host.SplitURL(g.repository.rewrite(remote))
	a, err := u.Address()
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return ""
	}
	return g.name(a)
}

func (g gitServers) Get(remote string, n int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if u, ok := g.overSSH(strings.TrimSuffix(remote, "/info/refs?service=git-upload-pack")); ok {
		refs, err := g.ssh.Advertisement(ctx, u, n)
		return append([]byte("001e# service=git-upload-pack\n0000"), refs...), err // as it is over HTTP
	}
	u, err := url.Parse(g.repository.rewrite(remote))
	if err != nil {
		return nil, err
	}
	start, err := g.proxy.Get(ctx, u, n)
	if errors.Is(err, egress.ErrPrivate) {
		err = history.ErrPrivate
	}
	return start, err
}
