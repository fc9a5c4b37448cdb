package sandbox

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// screen is a user's terminal with a shell, in which "$RUN command" uses the sandbox.
type screen struct {
	*box
	master *os.File
	mu     sync.Mutex
	unread string
}

func newScreen(t *testing.T, b *box) *screen {
	needTool(t, "bash")
	shell := b.control("bash", "--norc", "--noediting", "-i")
	shell.Env = append(shell.Env, "PS1=outer> ", "RUN="+strings.Join(b.supervisor(), " "))
	master, err := pty.StartWithAttrs(shell, &pty.Winsize{Rows: 24, Cols: 80}, &syscall.SysProcAttr{Setsid: true, Setctty: true})
	b.must(err)
	t.Cleanup(func() {
		_ = shell.Process.Signal(unix.SIGHUP) // which it passes to its jobs
		_ = shell.Wait()
		master.Close()
	})
	s := &screen{box: b, master: master}
	go func() {
		buffer := make([]byte, 4096)
		for n := 0; err == nil; {
			n, err = master.Read(buffer)
			s.mu.Lock()
			s.unread += string(buffer[:n])
			s.mu.Unlock()
		}
	}()
	s.see("outer> ")
	return s
}

// see waits for text, and gives what came before it.
func (s *screen) see(text string) (before string) {
	s.t.Helper()
	eventually(s.t, func() string { return fmt.Sprintf("%q in %q", text, before) }, func() (found bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var after string
		if before, after, found = strings.Cut(s.unread, text); found {
			s.unread = after
		}
		return found
	})
	return before
}

// press types keys, and waits for each of the texts in turn.
func (s *screen) press(keys string, texts ...string) {
	s.t.Helper()
	_, err := s.master.WriteString(keys)
	s.must(err)
	for _, text := range texts {
		s.see(text)
	}
}

func (s *screen) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(s.master.Fd()), unix.TCGETS)
	s.must(err)
	return *modes
}

func onScreen(t *testing.T, test func(*testing.T, *screen)) {
	eachTier(t, func(t *testing.T, b *box) {
		s := newScreen(t, b)
		before := s.modes()
		if test(t, s); s.modes() != before {
			t.Errorf("the terminal's modes went from %+v to %+v", before, s.modes())
		}
	})
}

// The scripts print sums, so that the echo of what was typed matches nothing.

func TestCtrlC(t *testing.T) {
	onScreen(t, func(t *testing.T, s *screen) {
		s.write("work/wait", "echo $((1+1))up; exec sleep 600")
		s.press("$RUN sh wait\n", "2up")
		s.press("\x03", "outer> ")
		s.press("echo status $?\n", "status 130", "outer> ")
		// A script that calls the sandbox stops too.
		s.press("bash -c 'while :; do $RUN sh wait; done'\n", "2up")
		s.press("\x03", "outer> ")
	})
}

func TestCtrlZ(t *testing.T) {
	for name, line := range map[string]string{
		"alone":       "$RUN sh ask",
		"in a script": "sh -c '$RUN sh ask; exit $?'",
		"in a pipe":   "$RUN sh ask | cat",
		"no terminal": "$RUN sh -c 'echo 2up; exec cat $HOME/fifo' < /dev/null 2>&1 | cat",
	} {
		t.Run(name, func(t *testing.T) {
			onScreen(t, func(t *testing.T, s *screen) {
				s.write("work/ask", "echo 2up; read x; echo got $x")
				s.must(unix.Mkfifo(s.Home+"/fifo", 0o600))
				s.press(line+"\n", "\n2up")
				s.press("\x1a", "Stopped", "outer> ")
				s.press("echo $((2+2))out\n", "4out", "outer> ")
				s.press("fg\n", "RUN")
				if name == "no terminal" {
					s.must(os.WriteFile(s.Home+"/fifo", []byte("got word"), 0))
				} else {
					s.press("word\n")
				}
				s.press("", "got word", "outer> ")
			})
		})
	}
}

func TestBackgroundJobLeavesTheKeyboardAlone(t *testing.T) {
	onScreen(t, func(t *testing.T, s *screen) {
		s.press("$RUN sh -c 'echo $((1+1))up; read x; echo got $x' &\n", "2up")
		s.press("echo $((2+2))out\n", "4out", "outer> ")
		s.press("fg\n", "RUN")
		s.press("word\n", "got word", "outer> ")
	})
}

func TestInnerShellJobsAndResize(t *testing.T) {
	onScreen(t, func(t *testing.T, s *screen) {
		s.press("$RUN bash --norc -i\n", "inner> ")
		s.press("stty size < /dev/tty > /dev/stdout\n", "24 80", "inner> ")
		// It starts nothing in its loop: sh never stops if Ctrl-Z catches it in a vfork.
		s.press("sh -c 'trap \"stty size\" WINCH; sleep 600 & echo $((1+1))up; while :; do wait; done'\n", "2up")
		s.must(pty.Setsize(s.master, &pty.Winsize{Rows: 30, Cols: 100}))
		s.see("30 100")
		s.press("\x1a", "Stopped", "inner> ")
		s.press("kill -9 %1; exec sh -c 'exit 3'\n", "outer> ")
		s.press("echo status $?\n", "status 3", "outer> ")
	})
}

func TestPartlyRedirectedStreams(t *testing.T) {
	onScreen(t, func(t *testing.T, s *screen) {
		s.write("work/which", `for fd in 0 1 2; do test -t $fd && r=${r}t || r=${r}-; done; echo "[$r]" > /dev/tty`)
		s.press("$RUN sh which\n", "[ttt]\r\n", "outer> ")
		s.press("echo | $RUN sh which\n", "[-tt]\r\n", "outer> ")
		s.press("$RUN sh which | cat\n", "[t-t]\r\n", "outer> ")
		s.press("$RUN sh which > /dev/null 2>&1\n", "[t--]\r\n", "outer> ")
		// In a pipeline, lines are edited and echoed once, and Ctrl-D ends the input.
		s.press("$RUN sh -c 'echo $((1+1))up; tr a-z A-Z' | cat\n", "2up\r\n")
		if s.press("ab\x7fc\n\x04"); strings.Count(s.see("AC\r\n"), "c") != 1 {
			t.Error("the line was not echoed exactly once")
		}
		s.see("outer> ")
		s.press("$RUN sh -c 'stty -echo; echo $((1+1))up >&2; read x; echo ${#x} keys' | cat\n", "2up")
		if s.press("hush\n"); strings.Contains(s.see("4 keys"), "hush") {
			t.Error("a password was echoed")
		}
		s.see("outer> ")
	})
}

func TestPagers(t *testing.T) {
	needTool(t, "less")
	onScreen(t, func(t *testing.T, s *screen) {
		s.press("seq 1000 1500 | $RUN less\n", "1022")
		s.press("G", "1499")
		s.press("q", "outer> ")
		// A pager outside keeps its keys while the command runs.
		s.press("$RUN sh -c 'seq 1000 1100; exec yes' | less\n", "1022")
		s.press(" ", "1040")
		s.press("q", "outer> ")
	})
}

func TestAllOutputArrives(t *testing.T) {
	onScreen(t, func(t *testing.T, s *screen) {
		s.press("$RUN seq 50000\n", "seq 50000\r\n")
		if got := strings.Count(s.see("outer> "), "\r\n"); got != 50000 {
			t.Errorf("got %d lines", got)
		}
	})
}

func TestTypingIntoTheTerminal(t *testing.T) {
	onScreen(t, func(t *testing.T, s *screen) {
		s.press("$RUN $SELF probe type\n", "type: operation not permitted", "outer> ")
		if s.press("$SELF probe type; echo status $?\n", "status $?"); strings.Contains(s.see("status "), "type:") {
			t.Skip("this kernel refuses TIOCSTI to everyone")
		}
		s.press("\n", "outer> ")
	})
}

func TestOtherTerminalsAreOutOfReach(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		master, slave, err := pty.Open()
		b.must(err)
		defer master.Close()
		defer slave.Close()
		b.blocked("(echo x > " + slave.Name() + ")")
		b.blocked("(exec < " + slave.Name() + ")")
		needTool(t, "python3")
		b.prints(`python3 -c 'import os
m, s = os.openpty()
os.write(os.open(os.ttyname(s), os.O_RDWR), b"own")
print(os.read(m, 3).decode())'`, "own")
	})
}
