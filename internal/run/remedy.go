package run

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

// scoped returns grants as they must be added to hold for this run, and for another like it.
func (p *plan) scoped(grants []grant.Grant) []grant.Grant {
	grants = slices.Clone(grants)
	for i, g := range grants {
		if g.Kind.LetsOut() && p.Profile.Unattended {
			grants[i].Profile = p.Profile.Name
		}
		if g.Kind.IsLocal() {
			grants[i].Workspace = p.Workspace
		}
	}
	return grants
}

func (p *plan) remedy(grants ...grant.Grant) string { return grant.Command(p.scoped(grants)...) }

// reword makes the remedy of a block by the firewall lift it in the sandbox too.
func (p *plan) reword(d *event.Decision) {
	if len(d.Grants) > 0 {
		d.Grants = p.scoped(d.Grants)
		d.Remedy = grant.Command(d.Grants...)
	}
}

// fileGrants returns what would lift the broker's refusal of a path, if anything would.
func (p *plan) fileGrants(path, why string) []grant.Grant {
	s := &p.secrets
	var g grant.Grant
	switch isSecret := s.has(path) && (!isInGitDir(path) || why == "a hidden secret file"); {
	case !safefile.Within(path, p.Workspace):
		return nil
	case isSecret && !p.Profile.ReadOnly:
		g = grant.Shown(s.rel(s.shownWith(path)))
	case slices.Contains(strings.Split(s.rel(path), "/"), ".git"), isInGitDir(path):
		return nil
	default:
		if path = p.broker.Unprotection(path, why); path == "" {
			return nil
		}
		g = grant.Grant{Kind: grant.Unprotect, Value: s.rel(path)}
	}
	if strings.ContainsAny(g.Value, `*?[\`) { // as a setting it would match more than itself
		return nil
	}
	return []grant.Grant{g}
}

// shownWith returns the hidden file or folder that has to be shown for path to be.
func (s *secretFiles) shownWith(path string) string {
	path = s.guard.Load().sourceOf(path)
	for _, f := range s.hidden {
		if safefile.Within(path, f.Path) || slices.Contains(f.links, path) {
			return cmp.Or(f.copyOf, f.Path)
		}
	}
	return path
}

// isLifted reports whether the user has since added all of a block's grants, so that its remedy is of no more use.
func (s *supervisor) isLifted(grants []grant.Grant) bool {
	now, _ := s.live.inForce()
	return len(grants) > 0 && !slices.ContainsFunc(grants, func(g grant.Grant) bool {
		port, _ := strconv.Atoi(g.Value)
		switch g.Kind {
		case grant.Host, grant.Request:
			return !now.opens(g)
		case grant.HostPort:
			return !slices.Contains(now.hostPorts, port)
		case grant.Read:
			return !withinAny(g.Value, mapped(slices.Concat(now.Read, now.Write), s.expand))
		case grant.Write:
			return !withinAny(g.Value, mapped(now.Write, s.expand))
		case grant.Show:
			return !slices.Contains(now.Show, g.Value)
		case grant.Unprotect:
			return !slices.Contains(now.Unprotect, g.Value)
		case grant.ProviderTool:
			return !slices.Contains(now.Tools, g.Value)
		}
		return true
	})
}

func (s *supervisor) hostPortRefused(port int) {
	s.proxy.Refused(host.Address{Name: "localhost", Port: port})
}

// serverStarted says how to reach a server inside.
func (s *supervisor) serverStarted(port int, reach network.Reach) {
	text := fmt.Sprintf("a server in the sandbox listens on port %d. ", port)
	switch reach {
	case network.Reachable:
		text += fmt.Sprintf("It can be reached from outside at localhost:%d", port)
	case network.Unpublished:
		text += fmt.Sprintf("To reach it at localhost:%d, run outside: cordon allow --run %s --publish %[1]d", port, s.Dirs.Run)
	case network.Taken:
		text += fmt.Sprintf("Outside, localhost:%d is another server, so this one needs a free port to be reached from there", port)
	}
	s.news.serverStarted(port, text)
}
