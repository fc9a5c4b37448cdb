package network_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

const (
	patience     = time.Minute // reached only by a test that fails
	systemPath   = "/usr/local/bin:/usr/bin:/bin"
	withoutGetfd = "NETWORK_TEST_WITHOUT_GETFD"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if len(os.Args) == 2 && os.Args[1] == "probe" {
		probe()
		return
	}
	if os.Getenv(withoutGetfd) != "" {
		refuseGetfd()
	}
	os.Exit(m.Run())
}

// refuseGetfd does to this process what Docker's default profile does.
func refuseGetfd() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PIDFD_GETFD, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if failed, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); failed != 0 {
		panic(errno)
	}
}

func TestAllAgainWithoutGetfd(t *testing.T) {
	if os.Getenv(withoutGetfd) != "" || testing.Short() {
		t.Skip("this is the second run, or a short one")
	}
	t.Parallel()
	// Left out are pure functions, and Node's resolvers, which are slow and call nothing that the other clients do not.
	cmd := exec.Command(must(os.Executable()), "-test.skip=^Fuzz|TestRoute|TestAnswer|TestNamesAreBounded|TestProgramsThatIgnoreTheProxy/(node|c-ares)")
	cmd.Env = append(os.Environ(), withoutGetfd+"=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func missing(t testing.TB, what any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(what)
	}
	t.Skip(what)
}

func need(t *testing.T, tool string) {
	t.Helper()
	for _, folder := range filepath.SplitList(systemPath) {
		if _, err := exec.LookPath(filepath.Join(folder, tool)); err == nil {
			return
		}
	}
	missing(t, tool+" is not installed")
}

// egress answers each connection with what it was for, and dials nothing.
type egress struct {
	mu      sync.Mutex
	allowed map[string][]int
	refused []string
}

func (g *egress) allow(name string, ports ...int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.allowed[name] = ports
}

func (g *egress) Ports(name string) []int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.allowed[name]
}

func (g *egress) ServeProxy(c net.Conn) { answerHTTP(c, "proxy") }

func (g *egress) ServeDirect(c net.Conn, to host.Address) {
	if to.Port == 80 {
		answerHTTP(c, to.String())
		return
	}
	io.WriteString(c, to.String())
	c.Close()
}

func answerHTTP(c net.Conn, body string) {
	defer c.Close()
	fmt.Fprintf(c, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	c.(*net.TCPConn).CloseWrite()
	io.Copy(io.Discard, c)
}

func (g *egress) onRefuse(what string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refused = append(g.refused, what)
}

// A box is a running probe.
type box struct {
	t               testing.TB
	in              io.Writer
	out             *bufio.Scanner
	workspace, temp string
	*egress
}

// A setting is a tier, with a restricted or an open network.
type setting struct {
	tier sandbox.Tier
	open bool
}

var (
	full       = setting{tier: sandbox.Full}
	fallback   = setting{tier: sandbox.Fallback}
	restricted = []setting{full, fallback}
	open       = []setting{{sandbox.Full, true}, {sandbox.Fallback, true}}
	all        = slices.Concat(restricted, open)
)

func (s setting) String() string {
	if s.open {
		return s.tier.String() + "-open"
	}
	return s.tier.String()
}

func each(t *testing.T, settings []setting, test func(*testing.T, setting)) {
	for _, s := range settings {
		t.Run(s.String(), func(t *testing.T) { test(t, s) })
	}
}

// shortTemp is a temporary folder whose paths fit in a socket address.
func shortTemp(t testing.TB) string {
	dir := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "net"))))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// newBox returns a box and the probe's ends of its pipes.
func newBox(t testing.TB) (b *box, stdin, stdout *os.File) {
	stdin, in, _ := os.Pipe()
	out, stdout, _ := os.Pipe()
	t.Cleanup(func() { in.Close(); out.Close() })
	out.SetDeadline(time.Now().Add(4 * patience))
	return &box{t, in, bufio.NewScanner(out), shortTemp(t), shortTemp(t), &egress{allowed: map[string][]int{}}}, stdin, stdout
}

// outside starts the control: a probe with no sandbox.
func outside(t testing.TB) *box {
	b, stdin, stdout := newBox(t)
	defer stdin.Close()
	defer stdout.Close()
	cmd := exec.Command(must(os.Executable()), "probe")
	cmd.Stdin, cmd.Stdout, cmd.Dir, cmd.Env = stdin, stdout, b.workspace, []string{"PATH=" + systemPath, "GORACE=atexit_sleep_ms=0"}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	return b
}

func (s setting) start(t testing.TB, changes ...func(*sandbox.Spec)) *box {
	t.Helper()
	b, stdin, stdout := newBox(t)
	defer stdin.Close()
	defer stdout.Close()
	broker := must(files.New(files.Config{Workspace: b.workspace, Direct: []string{b.temp}}))
	t.Cleanup(func() { broker.Close() })
	self := must(os.Executable())
	spec := sandbox.Spec{
		Tier: s.tier, Args: []string{self, "probe"}, Env: []string{"PATH=" + systemPath, "TMPDIR=" + b.temp, "GORACE=atexit_sleep_ms=0"},
		Dir: b.workspace, Files: broker, ReadOnly: []string{self}, Temp: b.temp,
		Stdin: stdin, Stdout: stdout, Stderr: stdout,
	}
	if !s.open {
		spec.Network = &network.Config{Egress: b.egress, OnRefuse: b.onRefuse}
	}
	for _, change := range changes {
		change(&spec)
	}
	p, err := sandbox.Start(spec)
	if errors.Is(err, sandbox.ErrUnavailable) {
		missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() { p.Wait(); close(done) }()
	t.Cleanup(func() { p.Kill(); <-done })
	return b
}

func (b *box) do(words ...any) string {
	b.t.Helper()
	var line []string
	for _, w := range words {
		line = append(line, fmt.Sprint(w))
	}
	fmt.Fprintln(b.in, strings.Join(line, "\t"))
	b.out.Scan()
	result, err := strconv.Unquote(b.out.Text())
	if err != nil {
		b.t.Fatalf("%v: the probe said %q (%v)", words, b.out.Text(), b.out.Err())
	}
	return result
}

func (b *box) want(want string, words ...any) {
	b.t.Helper()
	if got := b.do(words...); got != want {
		b.t.Errorf("%v = %q, want %q", words, got, want)
	}
}

func (b *box) wantFailure(words ...any) {
	b.t.Helper()
	if got := b.do(words...); !strings.HasPrefix(got, "failed") {
		b.t.Errorf("%v = %q, want a failure", words, got)
	}
}

func (b *box) wantReports(want ...string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.refused, want) {
		b.t.Errorf("reported %q, want %q", b.refused, want)
	}
}

// python runs a script that is given with tabs for its indentation.
func (b *box) python(script string, args ...any) string {
	b.t.Helper()
	path := filepath.Join(b.workspace, "script.py")
	if err := os.WriteFile(path, []byte(script), 0o644); err != nil {
		b.t.Fatal(err)
	}
	return b.do(append([]any{"run", "python3", path}, args...)...)
}

// hostServer starts a server outside every sandbox.
func hostServer(t testing.TB, network, address string) (at string, visits *atomic.Int32) {
	l, visits := must(net.Listen(network, address)), new(atomic.Int32)
	t.Cleanup(func() { l.Close() })
	go greet(l, "host", visits)
	return l.Addr().String(), visits
}

func portOf(address string) int { return number(address[strings.LastIndex(address, ":")+1:]) }

var portsTried atomic.Int32

// freePort returns a port below the ephemeral range, so that the kernel gives it to no other test meanwhile.
func freePort() int {
	for {
		port := 10000 + (os.Getpid()*32+int(portsTried.Add(1)))%20000
		fd := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
		err := unix.Bind(fd, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
		unix.Close(fd)
		if err == nil {
			return port
		}
	}
}

func hasIPv6() bool {
	l, err := net.Listen("tcp", "[::1]:0")
	if err == nil {
		l.Close()
	}
	return err == nil
}
