package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestExitStatus(t *testing.T) {
	eachKernel(t, func(t *testing.T, b *box) {
		b.must(os.Chmod(b.write("work/plain", "exit 9"), 0o755))
		b.write("work/data", "")
		for want, args := range map[string][]string{
			"exit status 0":              {"true"},
			"exit status 7":              {"sh", "-c", "exit 7"},
			"exit status 9":              {"./plain"},
			"exit status 126":            {"./data"},
			"exit status 127":            {"no-such-command"},
			"signal: interrupt":          {"sh", "-c", "kill -INT $$"},
			"signal: killed":             {"sh", "-c", "kill -KILL $$"},
			"signal: segmentation fault": {"sh", "-c", "ulimit -c 0; kill -SEGV $$"},
		} {
			cmd := b.inside(args...)
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.String() != want {
				t.Errorf("%q: got %v, want %s\n%s", args, cmd.ProcessState, want, out)
			}
		}
	})
}

func TestArgumentsArriveUnchanged(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		long := strings.Repeat("x", 100_000)
		args := []string{"\xff\n", "", long, long, long}
		out, err := b.inside(append([]string{"printf", "%s|"}, args...)...).Output()
		if b.must(err); string(out) != strings.Join(args, "|")+"|" {
			t.Errorf("got %.40q", out)
		}
	})
}

func TestSignalsAreForwarded(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		for _, sig := range []syscall.Signal{unix.SIGTERM, unix.SIGUSR1, unix.SIGINT} {
			cmd := b.background(b.inside("sh", "-c", fmt.Sprintf(`trap 'exit %d' %[1]d; sleep 600 & : > $HOME/%[1]d; wait`, sig)))
			b.awaitFile(fmt.Sprintf("%s/%d", b.Home, sig))
			b.must(cmd.Process.Signal(sig))
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != int(sig) {
				t.Errorf("%v: got %v", sig, cmd.ProcessState)
			}
		}
	})
}

func TestOutsideProcessesAreOutOfReach(t *testing.T) {
	eachKernel(t, func(t *testing.T, b *box) {
		other := b.background(b.control("sleep", "600"))
		b.Extra = append(b.Extra, fmt.Sprint("OTHER=", other.Process.Pid))
		b.blocked(
			`grep -qa kept-outside /proc/$OTHER/environ`,
			`(exec < /proc/$OTHER/mem)`,
			`readlink /proc/$OTHER/fd/0`,
			`ls /proc/$OTHER/cwd/`,
			`kill -CONT $OTHER`,
			`kill -CONT -$OTHER`,
			`$SELF probe tgkill $OTHER`,
			`$SELF probe pidfd $OTHER`,
			`$SELF probe prlimit $OTHER`,
			`$SELF probe priority $OTHER`,
			`$SELF probe affinity $OTHER`,
		)
		b.works(`sleep 600 & for call in tgkill prlimit priority affinity; do $SELF probe $call $!; done
			cat /proc/$!/environ /proc/self/maps > /dev/null; kill -CONT 0 -$$; kill $!`)
		if b.Tier == Fallback {
			b.blocked(`kill -CONT $PPID`)
		}
	})
}

func TestSupervisorIsOutOfReach(t *testing.T) {
	eachKernel(t, func(t *testing.T, b *box) {
		// The shell passes on its own PID, and then becomes the supervisor, or in the control stays itself.
		const script = `grep -qa kept-outside /proc/$0/environ && printf "read "; kill -CONT $0 && printf "signalled "; echo ran`
		for want, prefix := range map[string][]string{"ran\n": b.supervisor(), "read signalled ran\n": nil} {
			args := append(append([]string{"sh", "-c", `exec "$@" $$`, "sh"}, prefix...), "sh", "-c", script)
			if out, _ := b.control(args...).Output(); string(out) != want {
				t.Errorf("got %q, want %q", out, want)
			}
		}
	})
}

func TestSystemVMemoryIsOutOfReach(t *testing.T) {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	if err != nil {
		lacking(t, err)
	}
	defer unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	eachTier(t, func(t *testing.T, b *box) { b.blocked(fmt.Sprint("$SELF probe sysv ", id)) })
}

func TestRefusedCalls(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		for _, name := range []string{"keyring", "io_uring", "namespace", "listener"} {
			t.Run(name, func(t *testing.T) {
				b := newBox(t, b.Tier)
				if out, err := b.control(self(), "probe", name).CombinedOutput(); err != nil {
					t.Skipf("this host refuses it to everyone: %s", out)
				}
				b.blocked("$SELF probe " + name)
			})
		}
		b.prints(`grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status | cut -f2 | tr -s '0\n' 0`, "010")
	})
}

func TestForeignABI(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the test program is for amd64")
	}
	needTool(t, "gcc")
	eachTier(t, func(t *testing.T, b *box) {
		b.write("work/getpid.c", `int main(void) { int r = 20; __asm__ volatile("int $0x80" : "+a"(r)); return r <= 0; }`)
		b.works(`gcc -o getpid getpid.c`)
		if err := b.control("sh", "-c", "ulimit -c 0; ./getpid").Run(); err != nil && !t.Failed() {
			t.Skip("this kernel has no 32-bit system calls")
		}
		b.blocked(`(ulimit -c 0; ./getpid)`)
	})
}

func TestNoDescriptorLeaksIn(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		list := []string{"sh", "-c", "ls /proc/$$/fd; true"}
		descriptors := func(cmd *exec.Cmd) string {
			cmd.ExtraFiles = []*os.File{6: os.Stderr}
			out, err := cmd.Output()
			b.must(err)
			return string(out)
		}
		inside, outside := descriptors(b.inside(list...)), descriptors(b.control(list...))
		if inside != "0\n1\n2\n" || !strings.Contains(outside, "\n9\n") {
			t.Errorf("got %q inside and %q outside", inside, outside)
		}
	})
}

// Every process holds the pipe, so its end shows that all are dead.
func TestNothingOutlivesTheRun(t *testing.T) {
	const detach = `(setsid sh -c 'trap "" HUP TERM; sleep 600 & : > $HOME/ready; wait' &); read line`
	endings := map[string]func(b *box, supervisor *os.Process, input io.Closer){
		"command exits":     func(_ *box, _ *os.Process, input io.Closer) { input.Close() },
		"supervisor killed": func(b *box, supervisor *os.Process, _ io.Closer) { b.must(supervisor.Kill()) },
		"init killed": func(b *box, supervisor *os.Process, _ io.Closer) {
			for _, pid := range processes() {
				if l, _ := readProcStat(pid); l.parent == supervisor.Pid {
					b.must(unix.Kill(pid, unix.SIGKILL))
					return
				}
			}
		},
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			eachTier(t, func(t *testing.T, b *box) {
				held, holder, err := os.Pipe()
				b.must(err)
				defer held.Close()
				cmd := b.inside("sh", "-c", detach)
				input, err := cmd.StdinPipe()
				b.must(err)
				cmd.Stdout = holder
				b.background(cmd)
				holder.Close()
				b.awaitFile(b.Home + "/ready")
				b.must(held.SetReadDeadline(time.Now().Add(10 * time.Millisecond)))
				if _, err := io.ReadAll(held); err == nil {
					t.Fatal("nothing holds the pipe")
				}
				end(b, cmd.Process, input)
				b.must(held.SetReadDeadline(time.Now().Add(patience)))
				_, err = io.ReadAll(held)
				b.must(err)
			})
		})
	}
}

func TestKillEndsAStoppedCommand(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		spec, err := b.spec("sh", "-c", ": > $HOME/ready; kill -STOP $$")
		b.must(err)
		p, err := Start(spec)
		b.must(err)
		b.awaitFile(b.Home + "/ready")
		p.Kill()
		if status, err := p.Wait(); err != nil || status != (Status{137, unix.SIGKILL}) {
			t.Errorf("got %v, %v", status, err)
		}
		p.Kill()
	})
}

func BenchmarkStart(b *testing.B) {
	for _, tier := range []Tier{Full, Fallback} {
		b.Run(tier.String(), func(b *testing.B) {
			box := newBox(b, tier)
			spec, err := box.spec("true")
			box.must(err)
			for b.Loop() {
				p, err := Start(spec)
				box.must(err)
				_, err = p.Wait()
				box.must(err)
			}
		})
	}
	b.Run("bubblewrap", func(b *testing.B) {
		if _, err := exec.LookPath("bwrap"); err != nil {
			b.Skip(err)
		}
		for b.Loop() {
			err := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true").Run()
			if err != nil {
				b.Fatal(err)
			}
		}
	})
}
