//go:build e2e && linux

package packages

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/toolchain"
)

// cordon is built from this checkout. pinned is where install-packages.sh installs.
var cordon, pinned string

func TestMain(m *testing.M) {
	sandbox.Init()
	cache, _ := os.UserCacheDir()
	pinned = filepath.Join(cmp.Or(os.Getenv("CORDON_E2E_AGENTS"), filepath.Join(cache, "cordon-e2e")), "packages")
	bin, err := os.MkdirTemp("", "cordon-bin")
	if err == nil {
		cordon = filepath.Join(bin, "cordon")
		build := exec.Command("go", "build", "-trimpath", "-o", cordon, "../../cmd/cordon")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "building cordon:", err)
	}
	os.RemoveAll(bin)
	os.Exit(status)
}

// outside stands beside the tiers' names for a run with no sandbox.
const outside = "outside"

var tiers = []sandbox.Tier{sandbox.Full, sandbox.Fallback}

// machine is a made-up user's home folder, with a project in it and a registry.
type machine struct {
	testing.TB
	root, home, project string
	env                 []string
	registry            *registry
	token               string // is in the user's settings, and must stay outside
}

func newMachine(t testing.TB) *machine {
	root, err := os.MkdirTemp("", "pm")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { toolchain.RemoveAll(root) })
	m := &machine{TB: t, root: root, home: root + "/home", project: root + "/home/src/app", registry: newRegistry(t), token: "t0" + rand.Text()}
	tripwire := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a program tried to reach %s, which is not the test's", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(tripwire.Close)
	home, _ := os.UserHomeDir()
	m.env = []string{
		"HOME=" + m.home, "XDG_STATE_HOME=" + root + "/state", "PATH=" + root + "/bin:/usr/bin:/bin:" + os.Getenv("PATH"), "LANG=C.UTF-8",
		"HTTPS_PROXY=" + tripwire.URL, "NO_PROXY=127.0.0.1", "RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), home+"/.rustup"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z",
	}
	m.write("~/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n", "README.md", "hello\n")
	m.write("~/.config/cordon/cordon.yaml", fmt.Sprintf("sandbox: {read: [%q]}", pinned))
	m.check(os.Mkdir(root+"/bin", 0o755))
	return m
}

func (m *machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// need skips the test after an error, or fails it in CI.
func (m *machine) need(err error) {
	m.Helper()
	if err != nil && os.Getenv("CI") != "true" {
		m.Skip(err)
	}
	m.check(err)
}

// provide puts a command on PATH: the pinned program that fits a pattern, or with none the machine's own.
func (m *machine) provide(command, pattern string) {
	m.Helper()
	if pattern == "" {
		_, err := exec.LookPath(command)
		m.need(err)
		return
	}
	found, _ := filepath.Glob(filepath.Join(pinned, pattern))
	if len(found) == 0 {
		m.need(errors.New(command + " is missing: run e2e/install-packages.sh"))
	}
	m.check(os.Symlink(found[0], filepath.Join(m.root, "bin", command)))
}

// write takes pairs of a path, from the project or from "~/", and its content.
func (m *machine) write(pairs ...string) {
	m.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(m.project, pairs[i])
		if rest, ok := strings.CutPrefix(pairs[i], "~/"); ok {
			path = filepath.Join(m.home, rest)
		}
		m.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(pairs[i+1]), 0o644)))
	}
}

// run runs a script, which must succeed, in the project: outside or in a tier.
func (m *machine) run(where, script string) (stdout, stderr string) {
	m.Helper()
	args := []string{"sh", "-ec", script}
	if where != outside {
		args = append([]string{cordon, "run", "--tier", where, "--host-port", m.registry.port, "--"}, args...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = m.project, m.env, &out, &errs, time.Second
	if err := cmd.Run(); err != nil {
		m.Fatalf("%s: %s\n%v\n%s%s", where, script, err, &out, &errs)
	}
	return out.String(), errs.String()
}

// describe gives the mode and the content's digest of all that is under dir, but for the folder skipped.
func (m *machine) describe(dir, skipped string) map[string]string {
	files := map[string]string{}
	m.check(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == skipped {
			return cmp.Or(err, fs.SkipDir)
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = fmt.Sprintf("%.8x", sha256.Sum256(data))
		}
		files[strings.TrimPrefix(path, dir+"/")] = info.Mode().String() + " " + content
		return nil
	}))
	return files
}
