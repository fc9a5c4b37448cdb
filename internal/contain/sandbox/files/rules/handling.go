package rules

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

// A Handling says what happens to a change that the other rules refuse.
type Handling int

const (
	// Refused changes fail.
	Refused Handling = iota
	// HeldInCheckout changes fail too, unless git is checking files out and
	// would stop half way. Then they are kept as proposals.
	HeldInCheckout
	// Held changes are kept as proposals.
	Held
	// HeldUnlessKnown is Held, except that content which the user already had there is allowed.
	HeldUnlessKnown
)

// Handling says what happens to a refused change at p.
func (r *Rules) Handling(p string) Handling {
	names := strings.Split(Fold(p), "/")
	inGit := r.Common != "" && safefile.Within(p, r.Common) || slices.Contains(names, ".git")
	switch v := r.classify(p); {
	case r.ReadOnly, inGit, len(p) >= maxPath, r.Secret != nil && r.Secret(p):
		return Refused
	case v.class != protected || !safefile.Within(p, r.Workspace) || r.classifyByName(p).gitDir != "":
		return HeldInCheckout
	case slices.Contains(names, policyName):
		return Held // the firewall reads it anew for each call, so an older one could loosen this very run
	}
	return HeldUnlessKnown
}

// Repositories returns the checkouts that were there at the start.
func (r *Rules) Repositories() []Layout { return r.found }

// CheckoutAround returns the innermost checkout that holds p now. Without one it is empty.
func (r *Rules) CheckoutAround(p string) Layout {
	for top := range upward(path.Dir(p)) {
		if top == r.Top || !safefile.Within(top, r.Workspace) {
			break
		}
		if exists(top + "/.git") {
			dir := gitDirOf(top)
			return Layout{top, dir, commonDirOf(dir)}
		}
	}
	return r.Layout
}

// Exposed lists the files and links that are not protected now, but that would
// be obeyed through a link at the protected path p. It fails if it cannot tell.
func (r *Rules) Exposed(p, target string) (paths []string, err error) {
	const most = 2000
	seen := map[string]bool{}
	for todo := []string{absFrom(path.Dir(p), target)}; len(todo) > 0; todo = todo[1:] {
		end, links, _ := trace(todo[0])
		for _, q := range append(links, end) {
			// As at the start, a link to the whole project does not protect all of it.
			if seen[q] || q == r.Workspace || !safefile.Within(q, r.Workspace) || r.classify(q).class == protected {
				continue
			}
			if seen[q] = true; len(seen) > most {
				return nil, &Refusal{p, "leads to too many files to check"}
			}
			info, err := os.Lstat(q)
			if err != nil {
				continue
			}
			if !info.IsDir() {
				paths = append(paths, q)
				continue
			}
			entries, err := os.ReadDir(q)
			if err != nil {
				return nil, err
			}
			for _, e := range entries {
				todo = append(todo, q+"/"+e.Name())
			}
		}
	}
	return paths, nil
}

// Installed records that the user's own content was put at the protected path p.
// What it links to is protected from now on, and what it mentions is reported.
func (r *Rules) Installed(p string, kind fs.FileMode) { r.surveyProtected(p, kind, r.classify(p).why) }
