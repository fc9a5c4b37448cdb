package run

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/git/gitdeps"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/contain/git/history"
)

const maxLockFile = 32 << 20

// findDependencies lets the command fetch the git dependencies that the project names now. An earlier
// run may have written that, so each counts only once it is found in a version that is the user's.
func (p *plan) findDependencies() {
	if !p.usesOrigin() || p.settings.AllowNetwork {
		return
	}
	origin, top := "", p.gitConfig().Top
	if len(p.git.origin) > 0 {
		origin = p.git.origin[0].String()
	}
	for _, dir := range distinct([]string{top, p.Workspace}) {
		for _, name := range gitdeps.Files() {
			path := filepath.Join(dir, name)
			content, err := safefile.ReadNoLink(path, maxLockFile)
			if err != nil {
				continue
			}
			users := sync.OnceValue(func() []gitdeps.Dependency { return p.usersDependencies(path, content, origin) })
			for _, d := range gitdeps.Find(name, content, origin) {
				p.addDependency(d, users)
			}
		}
	}
}

func (p *plan) addDependency(d gitdeps.Dependency, users func() []gitdeps.Dependency) {
	const most = 200 // settings become variables, and those have a limit
	isOwn := func(u gitremote.URL) bool {
		return u.Host().Name == d.URL.Host().Name && strings.EqualFold(u.Repository(), d.URL.Repository())
	}
	if slices.ContainsFunc(p.git.origin, isOwn) || len(p.git.dependencies) >= most {
		return
	}
	p.git.dependencies = append(p.git.dependencies, egress.Dependency{URL: d.URL.Web(), Confirm: func() (commits []string, ok bool) {
		for _, named := range users() {
			if named.URL.Web().String() == d.URL.Web().String() {
				commits, ok = append(commits, named.Commits...), true
			}
		}
		return commits, ok
	}})
	for _, archive := range d.Archives() {
		if u, err := url.Parse(archive); err == nil {
			p.git.dependencies = append(p.git.dependencies, egress.Dependency{URL: u, IsArchive: true, Confirm: func() ([]string, bool) {
				return nil, slices.ContainsFunc(users(), func(named gitdeps.Dependency) bool { return slices.Contains(named.Archives(), archive) })
			}})
		}
	}
	// Git rewrites by prefix, so a rewrite must not fit origin too.
	hidesOrigin := slices.ContainsFunc(p.git.origin, func(u gitremote.URL) bool {
		return u.Host().Name == d.URL.Host().Name && strings.HasPrefix(u.Repository()+".git", strings.Trim(d.URL.Path(), "/"))
	})
	// Where the user has opened the SSH port, the command may have a key of its own.
	portIsOpen := slices.ContainsFunc(p.rulesUnder(p.policy), func(r egress.Rule) bool { return r.Host.Port != 0 && r.Host.Match(d.URL.Host()) })
	if d.URL.IsSSH() && !hidesOrigin && !portIsOpen {
		p.git.settings = append(p.git.settings, gitSetting{"url." + d.URL.Web().String() + ".insteadOf", d.Written})
	}
}

// usersDependencies returns what the user's own versions of a file name. content is the present one.
func (p *plan) usersDependencies(path string, content []byte, origin string) (named []gitdeps.Dependency) {
	c := p.gitConfig()
	rel, _ := filepath.Rel(c.Top, path)
	p.history.Begin(c.Common)
	isUsers := func(content []byte) bool {
		return p.history.Had(c.Common, rel, history.Version{Kind: history.File, Content: content})
	}
	if isUsers(content) {
		return gitdeps.Find(filepath.Base(path), content, origin)
	}
	for _, version := range p.history.Candidates(c.Common, rel) { // the newest first
		if isUsers(version) {
			return gitdeps.Find(filepath.Base(path), version, origin)
		}
	}
	return nil
}
