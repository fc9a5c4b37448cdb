package run_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/cli"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/toolchain"
)

// bin is a folder that anyone can read, with this test's program in it as "cordon".
var bin string

// packageManagers fail at once for a machine that needs none of them. At its first
// block Cordon asks each for its registry, which takes them seconds.
var packageManagers = []string{"npm", "pnpm", "yarn", "bun", "pip", "pip3", "uv", "cargo", "rustup", "go", "mvn", "apt-get"}

const systemPath = "/usr/local/bin:/usr/bin:/bin"

func TestMain(m *testing.M) {
	sandbox.Init()
	if filepath.Base(os.Args[0]) == "cordon" {
		os.Exit(cli.Main())
	}
	self, err := os.ReadFile("/proc/self/exe")
	if err == nil {
		bin, err = os.MkdirTemp("", "bin")
	}
	if err := errors.Join(err, os.Chmod(bin, 0o755), os.WriteFile(filepath.Join(bin, "cordon"), self, 0o755)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Mkdir(bin+"/stubs", 0o755)
	for _, name := range packageManagers {
		os.Symlink("/bin/false", bin+"/stubs/"+name)
	}
	status := m.Run()
	os.RemoveAll(bin)
	os.Exit(status)
}

const nobody = 65534

// machine is a made-up user's home folder, with a project in it.
type machine struct {
	testing.TB
	tier                  string
	uid                   int
	root, home, workspace string
	env                   []string
}

// takesTurn splits a matrix of cases between a plain run of the tests and one with
// the race detector. CI makes both, and so runs each case once.
func takesTurn(i int) bool {
	info, _ := debug.ReadBuildInfo()
	return i%2 == 1 == slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// everywhere runs a test in each tier. Root takes turns with an ordinary user.
func everywhere(t *testing.T, test func(*machine)) {
	asEach(t, map[string]int{"full": nobody, "fallback": nobody}, test)
}

// asEach is everywhere with a choice of the ordinary user in each tier.
func asEach(t *testing.T, ordinary map[string]int, test func(*machine)) {
	t.Parallel()
	for i, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
		uid := os.Geteuid()
		if uid == 0 && takesTurn(i) {
			uid = ordinary[tier.String()]
		}
		t.Run(fmt.Sprintf("%s/uid=%d", tier, uid), func(t *testing.T) {
			t.Parallel()
			test(newMachine(t, tier, uid))
		})
	}
}

func lacking(t testing.TB, what error) {
	t.Helper()
	if what != nil && os.Getenv("CI") == "true" {
		t.Fatal(what)
	} else if what != nil {
		t.Skip(what)
	}
}

func newMachine(t testing.TB, tier sandbox.Tier, uid int) *machine {
	lacking(t, sandbox.Check(tier))
	root, err := os.MkdirTemp("", "m")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { toolchain.RemoveAll(root) })
	m := &machine{TB: t, tier: tier.String(), uid: uid, root: root, home: root + "/home", workspace: root + "/home/project"}
	m.env = []string{
		"HOME=" + m.home, "PATH=" + bin + ":" + bin + "/stubs:" + systemPath, "LANG=C", "REAL_HOME=" + m.home,
		"GORACE=atexit_sleep_ms=0",
	}
	m.write("../.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n")
	m.write("README.md", "hello\n")
	m.must(m.outside("git init -q && git add -A && git commit -qm first"))
	return m
}

// needs skips the test unless the made-up user has these programs.
func (m *machine) needs(programs ...string) {
	m.Helper()
	for _, name := range programs {
		if slices.Contains(packageManagers, name) {
			m.env = append(m.env, "PATH="+bin+":"+systemPath)
		}
		if m.outside("command -v "+name).status != 0 {
			lacking(m, errors.New(name+" is not installed for all users"))
		}
	}
}

// write makes a file, given from the workspace.
func (m *machine) write(name, content string) {
	m.Helper()
	path := filepath.Join(m.workspace, name)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	for ; err == nil && strings.HasPrefix(path, m.root); path = filepath.Dir(path) {
		err = os.Lchown(path, m.uid, -1)
	}
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) configure(yaml string) { m.write("../.config/cordon/cordon.yaml", yaml) }

func (m *machine) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(m.workspace, name))
	return !errors.Is(err, fs.ErrNotExist)
}

type outcome struct {
	status         int
	stdout, stderr string
}

func (m *machine) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	m.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = m.workspace, m.env
	if m.uid != os.Geteuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(m.uid), Gid: nobody}}
	}
	return cmd
}

func (m *machine) finish(cmd *exec.Cmd) outcome {
	m.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		m.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (m *machine) outside(script string) outcome {
	m.Helper()
	return m.finish(m.command("/bin/sh", "-ec", script))
}

func (m *machine) contained(script string, flags ...string) *exec.Cmd {
	return m.command(append(append([]string{bin + "/cordon", "run", "--tier", m.tier}, flags...), "--", "sh", "-ec", script)...)
}

func (m *machine) inside(script string, flags ...string) outcome {
	m.Helper()
	return m.finish(m.contained(script, flags...))
}

func (m *machine) must(o outcome) outcome {
	m.Helper()
	if o.status != 0 {
		m.Fatalf("status %d\n%s%s", o.status, o.stdout, o.stderr)
	}
	return o
}

func (m *machine) mentions(text string, wanted ...string) {
	m.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			m.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

// shell is a contained shell that stays up, so that the test can act between commands.
type shell struct {
	*machine
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    io.Reader
	stderr bytes.Buffer
}

func (m *machine) startShell(flags ...string) *shell {
	s := &shell{machine: m, cmd: m.contained("exec sh", flags...)}
	s.in, _ = s.cmd.StdinPipe()
	s.out, _ = s.cmd.StdoutPipe()
	s.cmd.Stderr = &s.stderr
	if err := s.cmd.Start(); err != nil {
		m.Fatal(err)
	}
	m.Cleanup(func() { s.end() })
	s.do("true")
	return s
}

func (s *shell) do(line string) string {
	s.Helper()
	fmt.Fprintf(s.in, "{ %s\n} 2>&1; printf '\\004'\n", line)
	var printed []byte
	for b := make([]byte, 1); ; printed = append(printed, b[0]) {
		if _, err := s.out.Read(b); err != nil {
			s.Fatalf("the shell ended: %s%s", printed, s.end())
		}
		if b[0] == 4 {
			return string(printed)
		}
	}
}

// end returns what Cordon said.
func (s *shell) end() string {
	s.in.Close()
	s.cmd.Wait()
	return s.stderr.String()
}

// listener is a web server that remembers its requests.
type listener struct {
	port string
	mu   sync.Mutex
	seen []string
}

func (m *machine) listen(handler http.Handler) *listener {
	l := &listener{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		l.seen = append(l.seen, r.URL.Path+" "+r.Header.Get("Authorization"))
		l.mu.Unlock()
		if handler != nil {
			handler.ServeHTTP(w, r)
		} else {
			fmt.Fprintln(w, "served", r.Header.Get("Authorization"))
		}
	}))
	m.Cleanup(server.Close)
	l.port = strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port)
	return l
}

// take returns the requests since it was last called.
func (l *listener) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen := strings.Join(l.seen, "\n")
	l.seen = nil
	return seen
}

func fakeSecret() string { return "s3" + rand.Text() }
