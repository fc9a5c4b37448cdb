package patch

import (
	"path/filepath"
	"strings"
)

// CopyTo makes dir a checkout like a job's: the commit that c is at, on a branch of that name, with no
// history and nothing uncommitted. The copy is its own remote, so its pushes go nowhere else.
func (c Checkout) CopyTo(dir, branch string) (Checkout, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Checkout{}, err
	}
	made, noLFS := Checkout{Dir: dir, Remote: dir}, []string{"GIT_LFS_SKIP_SMUDGE=1"}
	if _, err = c.git(nil, noLFS, "clone", "--quiet", "--no-local", "--depth=1", "--no-tags", "--template=", "--origin=origin", "--", ".", dir); err != nil {
		return made, err
	}
	if _, err = made.git(nil, nil, "checkout", "--quiet", "-B", branch); err == nil {
		_, err = made.git(nil, nil, "remote", "remove", "origin")
	}
	return made, err
}

// TakeBranch adds a branch of another checkout, and changes nothing else.
func (c Checkout) TakeBranch(from Checkout, branch string) error {
	ref := "refs/heads/" + branch
	_, err := c.git(nil, nil, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--", from.Dir, ref+":"+ref)
	return err
}

// Origin returns the URL of the remote "origin".
func (c Checkout) Origin() (string, error) {
	url, err := c.git(nil, nil, "remote", "get-url", "origin")
	return strings.TrimSpace(url), err
}
