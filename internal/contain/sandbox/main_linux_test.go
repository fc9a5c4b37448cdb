package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

// The test binary also plays a supervisor and a probe, by its first argument.
func TestMain(m *testing.M) {
	Init()
	if len(os.Args) > 2 {
		switch os.Args[1] {
		case "supervise":
			supervise(os.Args[2], os.Args[3:])
		case "probe":
			probe(os.Args[2], os.Args[3:])
		case "refusing":
			execRefusing(os.Args[2], os.Args[3:])
		}
	}
	if signal.Ignored(os.Interrupt) { // as in a script's background job, and the commands would inherit that
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	os.Exit(m.Run())
}

// setup is what a supervisor process needs to know.
type setup struct {
	Tier                             Tier
	ABI                              landlockABI
	Workspace, Home, Temp, AddOns    string
	ReadOnly, Hidden, Sockets, Extra []string
	Overlays                         []Overlay
	OpenNetwork                      bool
}

func (s setup) env() []string {
	return append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "TERM=xterm", "PS1=inner> ", "GORACE=atexit_sleep_ms=0",
		"HOME=" + s.Home, "TMPDIR=" + s.Temp, "SELF=" + self()}, s.Extra...)
}

func (s setup) spec(args ...string) (Spec, error) {
	broker, err := files.New(files.Config{Workspace: s.Workspace, Direct: []string{s.Home, s.Temp}})
	spec := Spec{
		Tier: s.Tier, Args: args, Env: s.env(), Dir: s.Workspace, Files: broker,
		ReadOnly: append(s.ReadOnly, self()), Writable: []string{s.Home}, Temp: s.Temp,
		Hidden: s.Hidden, Overlays: s.Overlays, Sockets: s.Sockets,
	}
	if !s.OpenNetwork {
		spec.Network = &network.Config{Egress: closedEgress{}}
	}
	return spec, err
}

func supervise(file string, args []string) {
	must := func(err error) {
		if e, ok := errors.AsType[*ExecError](err); ok {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(e.Code())
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "supervisor (unavailable: %t): %v\n", errors.Is(err, ErrUnavailable), err)
			os.Exit(125)
		}
	}
	var s setup
	data, err := os.ReadFile(file)
	must(errors.Join(err, json.Unmarshal(data, &s)))
	newestABI, optDir = s.ABI, cmp.Or(s.AddOns, optDir)
	spec, err := s.spec(args...)
	must(err)
	spec.Stdin, spec.Stdout, spec.Stderr = os.Stdin, os.Stdout, os.Stderr
	p, err := Start(spec)
	must(err)
	status, err := p.Wait()
	must(err)
	status.Exit()
}

var self = sync.OnceValue(func() string {
	path, _ := os.Executable()
	return path
})

// box is a sandbox's folders, and one beside them that it is not given.
type box struct {
	setup
	t             testing.TB
	base, outside string
}

func lacking(t testing.TB, why any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func needTool(t testing.TB, name string) {
	t.Helper()
	for _, path := range candidates(name, nil) {
		if _, err := os.Stat(path); err == nil {
			return
		}
	}
	lacking(t, name+" is not installed")
}

var checked = [...]func() error{
	Full:     sync.OnceValue(func() error { return Check(Full) }),
	Fallback: sync.OnceValue(func() error { return Check(Fallback) }),
}

func newBox(t testing.TB, tier Tier) *box { return newBoxIn(t, tier, t.TempDir()) }

func newBoxIn(t testing.TB, tier Tier, base string) *box {
	t.Helper()
	if err := checked[tier](); errors.Is(err, ErrUnavailable) {
		lacking(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	b := &box{t: t, base: base, setup: setup{Tier: tier, ABI: newestABI}}
	b.Workspace, b.Home, b.Temp, b.outside = b.mkdir("work"), b.mkdir("home"), b.mkdir("temp"), b.mkdir("outside")
	b.Extra = []string{"OUTSIDE=" + b.outside}
	return b
}

func eachTier(t *testing.T, test func(*testing.T, *box)) {
	for _, tier := range []Tier{Full, Fallback} {
		t.Run(tier.String(), func(t *testing.T) { test(t, newBox(t, tier)) })
	}
}

// eachKernel also runs the test with only what Linux 5.19's Landlock has.
func eachKernel(t *testing.T, test func(*testing.T, *box)) {
	eachTier(t, test)
	t.Run("old Landlock", func(t *testing.T) {
		eachTier(t, func(t *testing.T, b *box) {
			b.ABI = abiRefer
			test(t, b)
		})
	})
}

func (b *box) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *box) mkdir(name string) string {
	path := filepath.Join(b.base, name)
	b.must(os.MkdirAll(path, 0o755))
	return path
}

func (b *box) write(name, content string) string {
	path := filepath.Join(b.mkdir(filepath.Dir(name)), filepath.Base(name))
	b.must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

// supervisor is the command line that runs what follows it in the sandbox.
func (b *box) supervisor() []string {
	data, err := json.Marshal(b.setup)
	b.must(err)
	return []string{self(), "supervise", b.write("setup.json", string(data))}
}

func (b *box) inside(args ...string) *exec.Cmd { return b.control(append(b.supervisor(), args...)...) }

// control is a command outside the sandbox.
func (b *box) control(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = b.Workspace, append(b.env(), "SUPERVISOR_ONLY=kept-outside"), patience
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// background starts cmd and ends it with the test.
func (b *box) background(cmd *exec.Cmd) *exec.Cmd {
	b.t.Helper()
	b.must(cmd.Start())
	b.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd
}

// works runs a script inside and gives its output.
func (b *box) works(script string) string {
	b.t.Helper()
	out, err := b.inside("sh", "-ec", script).CombinedOutput()
	if err != nil {
		b.t.Errorf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (b *box) prints(script, want string) {
	b.t.Helper()
	if got := b.works(script); got != want {
		b.t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

// blocked requires each script to fail in a working sandbox, and then to succeed outside.
func (b *box) blocked(scripts ...string) {
	b.t.Helper()
	var all strings.Builder
	for i, script := range scripts {
		fmt.Fprintf(&all, "if (%s); then :; else echo 'refused %d.'; fi\n", script, i)
	}
	inside := b.works(all.String())
	for i, script := range scripts {
		if !strings.Contains(inside, fmt.Sprintf("refused %d.", i)) {
			b.t.Errorf("%s: not blocked: %s", script, inside)
		}
		if out, err := b.control("sh", "-c", script).CombinedOutput(); err != nil {
			b.t.Errorf("%s: the control failed: %v\n%s", script, err, out)
		}
	}
}

// patience is reached only by a test that fails.
const patience = 2 * time.Minute

func eventually(t testing.TB, what func() string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for " + what())
		}
	}
}

func (b *box) awaitFile(path string) {
	b.t.Helper()
	eventually(b.t, func() string { return path }, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}
