// Package patch treats an agent's change as data: it applies a patch to git's index, never to a
// working tree, checks the resulting tree, and pushes it. It runs no hook, filter or file from the
// patch.
package patch

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// Checkout is a git checkout that no agent has touched.
type Checkout struct {
	Dir string
	// Remote is the repository's URL, and Token the credential for pushing to it.
	Remote, Token string
}

// CollectCommand returns the command that prints all changes since a commit as
// one patch, whether they were committed, staged or neither.
func CollectCommand(base string) []string {
	return []string{"sh", "-ec", `export GIT_INDEX_FILE="$TMPDIR/index"
git read-tree "$1"
git add --all
git diff-index --cached --patch --binary --full-index --no-renames --no-ext-diff --no-textconv "$1"`, "sh", base}
}

func (c Checkout) git(input []byte, env []string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = c.Dir, bytes.NewReader(input), &stderr
	cmd.Env = append(append(os.Environ(), "GIT_TERMINAL_PROMPT=0"), env...)
	out, err := cmd.Output()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		err = fmt.Errorf("git %s: %.500s", args[0], strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}

// At returns the commit that is checked out, which must be want unless that is empty.
func (c Checkout) At(want string) (string, error) {
	out, err := c.git(nil, nil, "rev-parse", "--show-prefix", "HEAD")
	prefix, commit, _ := strings.Cut(strings.TrimSuffix(out, "\n"), "\n")
	switch {
	case err != nil:
		return "", err
	case prefix != "":
		return "", errors.New("run this at the top of the checkout")
	case want != "" && commit != want:
		return "", fmt.Errorf("the checkout is at %s, but the work is on %s", commit, want)
	}
	return commit, nil
}

// IsPristine reports whether the checkout is known to hold its commit and nothing else, not even an ignored file.
func (c Checkout) IsPristine() bool {
	status, err := c.git(nil, nil, "--no-optional-locks", "status", "--porcelain", "--ignored", "--untracked-files=normal")
	return err == nil && status == ""
}

// HoldsNoToken fails if the checkout's configuration holds a credential, or points to one.
func (c Checkout) HoldsNoToken() error {
	settings, err := c.git(nil, nil, "config", "--local", "--list")
	if regexp.MustCompile(`(?i)extraheader=|https?://[^/\s]+@|^includeif\..*credentials|\nincludeif\..*credentials`).MatchString(settings) {
		return errors.New(`the checkout's git configuration holds a token, which the agent could read: give actions/checkout "persist-credentials: false"`)
	}
	return err
}

// Signature is who makes a commit, and when.
type Signature struct {
	Name, Email string
	Time        time.Time
}

// Commit makes a commit. The same arguments give the same one.
func (c Checkout) Commit(tree, parent string, by Signature, message string) (string, error) {
	var env []string
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		env = append(env, role+"_NAME="+by.Name, role+"_EMAIL="+by.Email, fmt.Sprintf("%s_DATE=@%d +0000", role, by.Time.Unix()))
	}
	commit, err := c.git([]byte(message), env, "commit-tree", "--no-gpg-sign", "-p", parent, tree)
	return strings.TrimSpace(commit), err
}

// authorised passes the token in git's environment, so that it appears in no file or command line.
func (c Checkout) authorised() []string {
	key := "http." + c.Remote + ".extraHeader"
	header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+c.Token))
	return []string{"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=" + key, "GIT_CONFIG_VALUE_0=", "GIT_CONFIG_KEY_1=" + key, "GIT_CONFIG_VALUE_1=" + header}
}

// Tip fetches the commit that a branch of the remote is at now, and returns its hash.
func (c Checkout) Tip(branch string) (string, error) {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	if shallow, _ := c.git(nil, nil, "rev-parse", "--is-shallow-repository"); shallow == "true\n" {
		args = append(args, "--depth=1") // which would cut a whole history short
	}
	if _, err := c.git(nil, c.authorised(), append(args, "--", c.Remote, "refs/heads/"+branch)...); err != nil {
		return "", err
	}
	commit, err := c.git(nil, nil, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
	return strings.TrimSpace(commit), err
}

// Push fast-forwards or creates a branch.
func (c Checkout) Push(commit, branch string) error {
	_, err := c.git(nil, c.authorised(), "push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", c.Remote, commit+":refs/heads/"+branch)
	return err
}
