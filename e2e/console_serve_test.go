//go:build e2e

package e2e

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/creack/pty"
)

// serveConsole runs "cordon serve" with both outputs on w, and returns the lines
// that it has written once one holds last.
func (m *machine) serveConsole(r, w *os.File, last string, flags ...string) (output string) {
	m.t.Helper()
	cmd := m.cordon(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Stdout, cmd.Stderr = w, w
	must(m.t, cmd.Start())
	w.Close()
	m.t.Cleanup(func() {
		cmd.Wait()
		r.Close()
	})
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if output += lines.Text() + "\n"; strings.Contains(lines.Text(), last) {
			go io.Copy(io.Discard, r)
			return output
		}
	}
	m.t.Fatalf("cordon serve ended: %s", output)
	return ""
}

func wordAfter(text, label string) string {
	_, rest, _ := strings.Cut(text, label)
	return strings.Fields(rest)[0]
}

func TestConsoleOfServePrintsALinkOnATerminal(t *testing.T) {
	m := newMachine(t)
	m.hooked("claude", "one").shell("ls")
	screen, tty, err := pty.Open()
	must(t, err)
	b := m.browse(wordAfter(m.serveConsole(screen, tty, "Console: "), "Console: "), "net::ERR_")
	b.sees(".session", "shop")
}

func TestConsoleOfServeTakesAdminsOnly(t *testing.T) {
	m := newMachine(t)
	agent := strings.TrimSpace(m.run("cordon", "token", "create", "build"))
	admin := strings.TrimSpace(m.run("cordon", "token", "create", "ops", "--admin"))
	r, w, err := os.Pipe()
	must(t, err)
	page := wordAfter(m.serveConsole(r, w, "console=", "--console-host", "cordon.example"), "console=")
	for name, want := range map[string]string{"cordon.example": "200", "rebound.example": "421"} {
		if got := m.run("curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-H", "Host: "+name, page); got != want {
			t.Errorf("as %s: status %s, want %s", name, got, want)
		}
	}
	b := m.browse(page, "status of 401")
	b.sees("h1", "Sign in")
	b.press(agent + kb.Enter)
	b.sees(".failure", "does not open the console")
	b.press(admin + kb.Enter)
	b.sees("h1", "Sessions")
	m.run("cordon", "token", "revoke", "ops")
	b.sees(".failure", "does not open the console")
}
