package github

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/forge"
)

func isGitPath(u *url.URL) bool { return matchAny(u, "*/*/info/**", "*/*/git-*-pack") }

// checkGit judges a request to the web host: git's smart HTTP, LFS, a download or a page.
func (s *Repository) checkGit(r *http.Request, u *url.URL) (egress.Permit, error) {
	owner, u := cutSegment(u)
	name, u := cutSegment(u)
	ours := s.is(owner, strings.TrimSuffix(name, ".git"))
	use, err := forge.Classify(r, u)
	switch notGit := errors.Is(err, forge.ErrNotGit); {
	case notGit && isRead(r):
		download := ours && u.RawQuery == "" && matchAny(u, "archive/**", "releases/download/**", "releases/latest/download/*")
		return egress.Permit{Anonymous: !download, Redirects: download}, nil
	case notGit, err == nil && use.Writes && !ours:
		return egress.Permit{}, notAllowed(r)
	case err != nil:
		return egress.Permit{}, err
	case !ours:
		return egress.Permit{Anonymous: true}, nil
	case use.Writes && s.readOnly:
		return egress.Permit{}, errReadOnly
	case use.Pushes:
		return egress.Permit{Repository: s.owner + "/" + s.name}, nil
	}
	return egress.Permit{LFS: use.LFS}, nil
}
