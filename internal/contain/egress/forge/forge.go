// Package forge limits a token to git and LFS in one repository, on a server such as GitLab or Gitea.
// None of the server's API can be reached with it.
package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress"
)

var (
	// ErrNotGit is the error of Classify for a request that is neither git's nor LFS's.
	ErrNotGit = errors.New("not a request of git's")
	// ErrReadOnly refuses a write.
	ErrReadOnly = errors.New("this run may only read")
)

// Use is what a request does to a repository.
type Use struct {
	Writes, Pushes bool
	// LFS is the operation, if it is a batch request.
	LFS string
}

// Classify says what a request does. below holds the part of its URL that follows the repository's.
func Classify(r *http.Request, below *url.URL) (Use, error) {
	read, post := r.Method == http.MethodGet || r.Method == http.MethodHead, r.Method == http.MethodPost
	switch path := below.Path; {
	case read && r.ContentLength != 0:
	case read && path == "/info/refs":
		return Use{Writes: below.RawQuery != "service=git-upload-pack"}, nil
	case post && path == "/git-upload-pack" && below.RawQuery == "", read && egress.MatchPath("info/lfs/**", below):
		return Use{}, nil
	case post && path == "/git-receive-pack":
		return Use{Writes: true, Pushes: true}, nil
	case post && path == "/info/lfs/objects/batch":
		operation, err := egress.ReadLFSBatch(r)
		return Use{Writes: operation != egress.LFSDownload, LFS: operation}, err
	case (post || r.Method == http.MethodPut) && (egress.MatchPath("info/lfs/objects/**", below) || egress.MatchPath("info/lfs/locks/**", below)):
		return Use{Writes: true}, nil
	}
	return Use{}, ErrNotGit
}

// Scope is an egress.Scope, for a credential whose Under is Path.
type Scope struct {
	// Name is the repository's in messages and exceptions.
	Name, Path string
	ReadOnly   bool
}

// Check implements egress.Scope.
func (s Scope) Check(r *http.Request) (egress.Permit, error) {
	use, err := Use{}, ErrNotGit
	if rest, ok := strings.CutPrefix(r.URL.EscapedPath(), s.Path+"/"); ok && !strings.ContainsAny(rest, "%;") {
		use, err = Classify(r, &url.URL{Path: "/" + rest, RawQuery: r.URL.RawQuery})
	}
	switch {
	case errors.Is(err, ErrNotGit) && r.Method == http.MethodGet && r.ContentLength == 0:
		return egress.Permit{Anonymous: true}, nil // a page
	case err == nil && use.Writes && s.ReadOnly:
		err = ErrReadOnly
	}
	if err != nil {
		return egress.Permit{}, fmt.Errorf("the token is limited to git in %s: %w", s.Name, err)
	}
	permit := egress.Permit{LFS: use.LFS}
	if use.Pushes {
		permit.Repository = s.Name
	}
	return permit, nil
}
