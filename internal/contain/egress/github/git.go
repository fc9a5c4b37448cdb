package github

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress"
)

func isGitPath(u *url.URL) bool { return matchAny(u, "*/*/info/**", "*/*/git-*-pack") }

// checkGit judges a request to the web host: git's smart HTTP, LFS, or a page.
func (s *Repository) checkGit(r *http.Request, u *url.URL) (egress.Grant, error) {
	owner, u := shift(u)
	name, u := shift(u)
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
			return egress.Grant{}, err
		}
		writes = body["operation"] != "download"
	case isRead(r) && matchAny(u, "info/lfs/**"):
	case (post || r.Method == http.MethodPut) && matchAny(u, "info/lfs/objects/**", "info/lfs/locks/**"):
		writes = true
	case isRead(r):
		ours = false
	default:
		return egress.Grant{}, outside(r)
	}
	switch {
	case writes && !ours:
		return egress.Grant{}, outside(r)
	case writes && s.readOnly:
		return egress.Grant{}, errReadOnly
	case post && u.Path == "/git-receive-pack":
		return egress.Grant{Repository: s.owner + "/" + s.name}, nil
	}
	return egress.Grant{Anonymous: !ours}, nil
}
