package sandbox

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestProcessSettingsAreInherited(t *testing.T) {
	// Go raises its own limit on open files, and the command has two Go ancestors.
	const prepare = `umask 027; ulimit -Sn 300; ulimit -Ss 4096; trap '' HUP INT; exec "$@"`
	const show = `umask; cat /proc/$$/limits; tr '\0' ' ' < /proc/$$/cmdline; kill -HUP $$; kill -INT $$; echo alive`
	eachTier(t, func(t *testing.T, b *box) {
		run := func(prefix ...string) string {
			out, err := b.control(append(append([]string{"sh", "-ec", prepare, "sh"}, prefix...), "sh", "-c", show)...).Output()
			b.must(err)
			return string(out)
		}
		if inside, outside := run(b.supervisor()...), run(); inside != outside {
			t.Errorf("inside:\n%s\noutside:\n%s", inside, outside)
		}
	})
}

func TestWatchdogSignalsEndTheCommand(t *testing.T) {
	for _, sig := range []syscall.Signal{unix.SIGALRM, unix.SIGABRT} {
		t.Run(sig.String(), func(t *testing.T) {
			eachTier(t, func(t *testing.T, b *box) {
				cmd := b.background(b.inside("sh", "-c", `ulimit -c 0; : > $HOME/ready; exec sleep 600`))
				b.awaitFile(b.Home + "/ready")
				b.must(cmd.Process.Signal(sig))
				if _ = cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != sig {
					t.Errorf("got %v", cmd.ProcessState)
				}
			})
		})
	}
}

func TestProcessorTimeIsCounted(t *testing.T) {
	needTool(t, "python3")
	eachTier(t, func(t *testing.T, b *box) {
		cmd := b.inside("python3", "-c", "import time\nwhile time.process_time() < 0.15: pass")
		b.must(cmd.Run())
		if used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(); used < 140*time.Millisecond {
			t.Errorf("got %v", used)
		}
	})
}

func TestUnusablePathIsNotCalledMissing(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.write("work/file", "")
		for path, want := range map[string]int{"./file/below": 126, "./missing": 127} {
			for _, cmd := range []*exec.Cmd{b.control("env", path), b.inside(path)} {
				if _ = cmd.Run(); cmd.ProcessState.ExitCode() != want {
					t.Errorf("%v: got %v, want %d", cmd.Args, cmd.ProcessState, want)
				}
			}
		}
	})
}
