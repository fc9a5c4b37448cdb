package files_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if len(os.Args) > 2 && os.Args[1] == "probe" {
		if err := probes[os.Args[2]](os.Args[3:]...); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// A scene is a folder with a workspace "ws", a readable "outside", and the
// sandbox's "home" and "tmp". Scripts find it in $B, and run this binary's
// probes with "probe NAME".
type scene struct {
	testing.TB
	base     string
	config   files.Config
	readOnly []string
	hidden   []string
	stores   []string
	env      []string

	mu      sync.Mutex
	refused []string
	report  []files.Change
}

const repository = `git init -q -b main . && echo one >a && git add a && git commit -qm one; `

func newScene(t testing.TB, setup string) *scene {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	s := &scene{TB: t, base: base}
	for _, dir := range []string{"ws", "outside", "home", "tmp", "state"} {
		must(t, os.Mkdir(s.path(dir), 0o755))
	}
	s.config = files.Config{
		Workspace: s.path("ws"), Direct: []string{s.path("home"), s.path("tmp")}, Proposals: proposal.Store(s.path("state/proposals")),
		Secret: func(path string) bool { return filepath.Base(path) == ".env" },
		OnRefuse: func(path, why string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.refused = append(s.refused, path+": "+why)
		},
	}
	s.env = []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "B=" + base, "HOME=" + s.path("home"), "TMPDIR=" + s.path("tmp"), "SELF=" + self(t), "GORACE=atexit_sleep_ms=0",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_PARAMETERS='maintenance.auto=false'",
		"GIT_EDITOR=true", "GIT_ALLOW_PROTOCOL=file", "LC_ALL=C",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@dev.example", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@dev.example",
	}
	if setup == "" {
		return s
	}
	if out, err := s.outside(setup); err != nil {
		t.Fatalf("setup: %v\n%s", err, out)
	}
	return s
}

func self(t testing.TB) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func missing(t testing.TB, what error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(what)
	}
	t.Skip(what)
}

func (s *scene) path(rel string) string { return filepath.Join(s.base, rel) }

func shell(script string) []string {
	return []string{"sh", "-ec", `probe() { "$SELF" probe "$@"; }; ` + script}
}

func (s *scene) outside(script string) (string, error) {
	args := shell(script)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.config.Workspace, append(s.env, "CONTROL=1")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *scene) inside(tier sandbox.Tier, script string) (string, error) {
	s.Helper()
	s.config.History = history.New(history.Options{StateDir: s.path("state"), Git: func() string { return "/usr/bin/git" }})
	defer s.config.History.Close()
	broker, err := files.New(s.config)
	must(s, err)
	defer broker.Close()
	broker.LinkFrom(s.stores...)
	out, err := os.Create(s.path("output"))
	must(s, err)
	defer out.Close()
	readOnly := append([]string{self(s), s.path("outside")}, s.readOnly...)
	if top := broker.Checkout(); top != "" {
		readOnly = append(readOnly, top)
	}
	p, err := sandbox.Start(sandbox.Spec{
		Tier: tier, Args: shell(script), Env: s.env, Dir: s.config.Workspace, Files: broker, Hidden: s.hidden,
		ReadOnly: readOnly, Writable: s.config.Direct, Temp: s.path("tmp"), Stdout: out, Stderr: out,
	})
	if errors.Is(err, sandbox.ErrUnavailable) {
		missing(s, err)
	}
	must(s, err)
	defer time.AfterFunc(3*time.Minute, p.Kill).Stop()
	status, err := p.Wait()
	must(s, err)
	s.report = broker.Report()
	text, err := os.ReadFile(out.Name())
	must(s, err)
	if status.Code != 0 {
		err = fmt.Errorf("exit status %d", status.Code)
	}
	return string(text), err
}

func (s *scene) succeeds(tier sandbox.Tier, script string) string {
	s.Helper()
	out, err := s.inside(tier, script)
	if err != nil {
		s.Fatalf("%v\n%s\nrefused: %q", err, out, s.refused)
	}
	return out
}

// state describes the files at or below rel, with their modes and content.
func (s *scene) state(rel string) string {
	var text bytes.Buffer
	err := filepath.WalkDir(s.path(rel), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		fmt.Fprintln(&text, strings.TrimPrefix(path, s.base), info.Mode(), target)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			fmt.Fprintf(&text, "%q %d\n", data, info.ModTime().UnixNano())
		}
		return nil
	})
	if err != nil {
		return "absent"
	}
	return text.String()
}

var bothTiers = []sandbox.Tier{sandbox.Full, sandbox.Fallback}

func inEachTier(t *testing.T, test func(*testing.T, sandbox.Tier)) { inTiers(t, bothTiers, test) }

func inTiers(t *testing.T, tiers []sandbox.Tier, test func(*testing.T, sandbox.Tier)) {
	for _, tier := range tiers {
		t.Run(tier.String(), func(t *testing.T) { test(t, tier) })
	}
}
