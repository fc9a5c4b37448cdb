// Package gittest makes repositories for tests, with the real git.
package gittest

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Git returns git's path. Without git it skips the test, or fails it in CI.
func Git(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("git")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// A Repo is a checkout in a temporary folder.
type Repo struct {
	T   testing.TB
	Dir string
}

// Folder returns an empty folder in which to run git.
func Folder(t testing.TB) Repo {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return Repo{t, dir}
}

// Init returns a new repository on the branch main.
func Init(t testing.TB, flags ...string) Repo {
	t.Helper()
	r := Folder(t)
	r.Git(append([]string{"init", "--template=", "--initial-branch=main"}, flags...)...)
	return r
}

// GitDir returns the checkout's .git.
func (r Repo) GitDir() string { return filepath.Join(r.Dir, ".git") }

// Try runs git without the user's settings, and returns its trimmed output.
func (r Repo) Try(args ...string) (string, error) {
	r.T.Helper()
	settings := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false", "-c", "core.fsync=none"}
	cmd := exec.Command(Git(r.T), append(settings, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.Env = r.Dir, &stderr, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %q: %w\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Git is Try for a command that must succeed.
func (r Repo) Git(args ...string) string {
	r.T.Helper()
	out, err := r.Try(args...)
	if err != nil {
		r.T.Fatal(err)
	}
	return out
}

// Write replaces a file below the checkout, making its folders.
func (r Repo) Write(name, content string) {
	r.T.Helper()
	path := filepath.Join(r.Dir, name)
	_ = os.Remove(path) // objects are read-only
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.T.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		r.T.Fatal(err)
	}
}

// Commit commits one file's new content, and returns the commit's id.
func (r Repo) Commit(name, content string) string {
	r.T.Helper()
	r.Write(name, content)
	r.Git("add", name)
	r.Git("commit", "--allow-empty", "-m", "change "+name)
	return r.Git("rev-parse", "HEAD")
}

// Loose returns the path of a loose object, from the checkout.
func Loose(id string) string { return filepath.Join(".git", "objects", id[:2], id[2:]) }

// Store writes a loose object under any id.
func (r Repo) Store(id, kind, content string) {
	r.T.Helper()
	var b bytes.Buffer
	w := zlib.NewWriter(&b)
	fmt.Fprintf(w, "%s %d\x00%s", kind, len(content), content)
	w.Close()
	r.Write(Loose(id), b.String())
}
