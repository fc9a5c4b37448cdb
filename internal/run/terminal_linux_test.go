package run_test

import (
	"bufio"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestAtATerminal(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("bash", "python3", "less")
		m.env = append(m.env, "PS1=outer> ", "TERM=xterm", "RUN=cordon run --tier "+m.tier+" --")
		sh := m.command("/bin/sh", "-c", "exec bash --norc --noediting -i")
		master, err := pty.StartWithSize(sh, &pty.Winsize{Rows: 24, Cols: 80})
		if err != nil {
			m.Fatal(err)
		}
		defer sh.Wait()
		defer master.Close()
		defer sh.Process.Signal(syscall.SIGHUP)
		screen := bufio.NewReader(master)
		// The commands print sums, so that the echo of what was typed matches nothing.
		press := func(keys, wanted string) {
			m.Helper()
			master.WriteString(keys)
			for seen := ""; !strings.HasSuffix(seen, wanted); {
				b, err := screen.ReadByte()
				if seen += string(b); err != nil {
					m.Fatalf("after %q, no %q in %q", keys, wanted, seen)
				}
			}
		}
		press("", "outer> ")
		press("$RUN python3 -q\n", ">>> ")
		// Python misses a signal that comes just before it sleeps, until it wakes.
		press("import os, time; print(6*7); [time.sleep(0.1) for _ in range(6000)]\n", "42")
		press("\x03", "KeyboardInterrupt")
		press("", ">>> ")
		press("\x1a", "Stopped")
		press("", "outer> ")
		press("fg\n", "python3 -q")
		pty.Setsize(master, &pty.Winsize{Rows: 30, Cols: 100})
		press("while os.get_terminal_size().lines != 30: pass\n\nprint(7*8)\n", "56")
		press("exit(3)\n", "outer> ")
		press("echo status $?\n", "status 3")
		press("seq 1000 1500 | $RUN less\n", "1022")
		press("G", "1499")
		press("q", "outer> ")
		press("$RUN sh -c 'echo $((1+1))up; exec sleep 600'\n", "2up")
		press("\x03", "outer> ")
		press("echo status $?\n", "status 130")
	})
}

func TestKillingCordonKillsEverythingInside(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("setsid")
		m.write("../tmp/kept", "")
		m.env = append(m.env, "TMPDIR="+m.home+"/tmp")
		r, w, err := os.Pipe()
		if err != nil {
			m.Fatal(err)
		}
		defer r.Close()
		cmd := m.contained("setsid sh -c 'echo up; exec sleep 100' & sleep 100")
		cmd.Stdout = w
		if err := cmd.Start(); err != nil {
			m.Fatal(err)
		}
		w.Close()
		if _, err := r.Read(make([]byte, 8)); err != nil {
			m.Fatal(err)
		}
		ended := func(wait time.Duration) bool { // once nobody holds the pipe
			r.SetDeadline(time.Now().Add(wait))
			_, err := io.ReadAll(r)
			return err == nil
		}
		if ended(50 * time.Millisecond) {
			m.Error("it ended by itself")
		}
		left := func() string { return m.must(m.outside("cordon run -- true; ls ../tmp")).stdout }
		m.mentions(left(), "cordon-") // a run that is going on keeps its folder
		cmd.Process.Kill()
		if cmd.Wait(); !ended(time.Minute) {
			m.Error("something inside lives on")
		}
		if names := left(); names != "kept\n" {
			m.Errorf("after the next run, there is still:\n%s", names)
		}
	})
}

func TestTheClipboardIsOutOfReach(t *testing.T) {
	everywhere(t, func(m *machine) {
		const write = `printf '\033]0;title\007\033]52;c;ZWNobw==\007\033]52;c;?\007'`
		screen := func(script string) string {
			sh := m.command("/bin/sh", "-c", script)
			master, err := pty.Start(sh)
			if err != nil {
				m.Fatal(err)
			}
			defer sh.Wait()
			defer master.Close()
			shown, _ := io.ReadAll(master) // it ends with an error once the command has
			return string(shown)
		}
		m.mentions(screen(write), "\x1b]52;c;ZWNobw==")
		inside := screen("cordon run --tier " + m.tier + " -- " + write)
		if m.mentions(inside, "\x1b]0;title\a", "the clipboard (no-clipboard), 2 times"); strings.Contains(inside, "]52;") {
			m.Errorf("the terminal got %q", inside)
		}
	})
}
