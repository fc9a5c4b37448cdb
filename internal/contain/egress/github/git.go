package github

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress"
)

func isGitPath(u *url.URL) bool { return matchAny(u, "*/*/info/**", "*/*/git-*-pack") }

// checkGit judges a request to the web host: git's smart HTTP, LFS, or a page.
func (s *Repository) checkGit(r *http.Request, u *url.URL) (egress.Permit, error) {
	owner, u := cutSegment(u)
	name, u := cutSegment(u)
	ours := s.is(owner, strings.TrimSuffix(name, ".git"))
	post := r.Method == http.MethodPost
	var writes bool
	switch {
	case isRead(r) && u.Path == "/info/refs":
		writes = u.RawQuery != "service=git-upload-pack"
	case post && u.Path == "/git-upload-pack":
	case post && u.Path == "/git-receive-pack":
		writes = true
	case post && u.Path == "/info/lfs/objects/batch":
		body, err := readJSON(r)
		if err != nil {
			return egress.Permit{}, err
		}
		writes = body["operation"] != "download"
	case isRead(r) && matchAny(u, "info/lfs/**"):
	case (post || r.Method == http.MethodPut) && matchAny(u, "info/lfs/objects/**", "info/lfs/locks/**"):
		writes = true
	case isRead(r):
		ours = false
	default:
		return egress.Permit{}, notAllowed(r)
	}
	switch {
	case writes && !ours:
		return egress.Permit{}, notAllowed(r)
	case writes && s.readOnly:
		return egress.Permit{}, errReadOnly
	case post && u.Path == "/git-receive-pack":
		return egress.Permit{Repository: s.owner + "/" + s.name}, nil
	}
	return egress.Permit{Anonymous: !ours}, nil
}
