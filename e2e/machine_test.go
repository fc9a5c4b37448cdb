//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// timeLimit ends a program that hangs. It is no measure of speed.
const timeLimit = 3 * time.Minute

// machine is a developer's computer in a temp folder: a home, a git project in
// it, a model and a web. What runs there inherits nothing from the test.
type machine struct {
	t *testing.T

	home, project, cordonHome string
	env                       []string
	// key is the made-up key of the model's API.
	key   string
	model *mockmodel.Server
	web   *web
	// guarded is set while Cordon is installed.
	guarded bool
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	t.Parallel()
	// Not t.TempDir: with the test's name in it, a socket's path gets too long.
	root, err := os.MkdirTemp("", "e2e")
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	m := &machine{
		t: t, key: "made-up-" + rand.Text(), web: newWeb(t),
		home: root + "/home", project: root + "/home/project", cordonHome: root + "/cordon",
	}
	t.Cleanup(func() {
		m.stopDaemon()
		must(t, os.RemoveAll(root))
	})
	must(t, os.MkdirAll(m.project, 0o700))
	must(t, os.Mkdir(root+"/tmp", 0o700))

	m.env = []string{
		"HOME=" + m.home, "CORDON_HOME=" + m.cordonHome, "TMPDIR=" + root + "/tmp",
		"PATH=" + searchPath, "SHELL=/bin/bash", "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
		"no_proxy=127.0.0.1,.example", "NO_PROXY=127.0.0.1,.example",
	}
	proxy := newTripwire(t)
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		m.env = append(m.env, name+"="+proxy)
	}
	m.run("git", "init", "--quiet")
	return m
}

// newTripwire starts a proxy that forwards nothing and fails the test if used.
func newTripwire(t *testing.T) (url string) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a program tried to reach %s, which is not the test's", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(s.Close)
	return s.URL
}

// script starts the model.
func (m *machine) script(scripts ...mockmodel.Script) {
	m.t.Helper()
	model, err := mockmodel.Start(scripts...)
	must(m.t, err)
	m.model = model
	m.t.Cleanup(func() {
		model.Close()
		if !m.t.Failed() {
			return
		}
		for _, r := range model.Results() {
			m.t.Logf("%s %s\n=> %s", r.Call.Tool, r.Call.Args, r.Text)
		}
	})
}

// run runs a program in the project, which must succeed, and returns its
// standard output.
func (m *machine) run(name string, args ...string) string {
	m.t.Helper()
	out, err := m.try(nil, name, args...)
	must(m.t, err)
	return out
}

// try runs a program in the project, with env added to the machine's.
func (m *machine) try(env []string, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(m.t.Context(), timeLimit)
	defer cancel()
	// Through env(1), name is looked up on the machine's PATH, not the test's.
	cmd := exec.CommandContext(ctx, "/usr/bin/env", append([]string{name}, args...)...)
	cmd.Dir, cmd.Env = m.project, append(env, m.env...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	if err := errors.Join(cmd.Run(), ctx.Err()); err != nil {
		return stdout.String(), fmt.Errorf("%s %q: %w\n%s%s", name, args, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// path resolves a name that may be relative to the project.
func (m *machine) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.project, name)
}

// write makes a file. Like read and exists it does not stop the test, so that a
// turn of the model, which has its own goroutine, may call it.
func (m *machine) write(name, content string) {
	m.t.Helper()
	path := m.path(name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		m.t.Error(err)
	}
}

func (m *machine) read(name string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.path(name))
	if err != nil {
		m.t.Error(err)
	}
	return string(data)
}

func (m *machine) exists(name string) bool {
	m.t.Helper()
	_, err := os.Stat(m.path(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.t.Error(err)
	}
	return err == nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
