//go:build e2e && linux

package e2e

import (
	"bufio"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// In these modes no agent can ask its user, so Cordon does. Headless, the same call is denied at once.
func TestAQuestionReachesTheUserOfARealAgent(t *testing.T) {
	t.Parallel()
	const prompt = "Tidy up."
	interactive := map[string][]string{
		"claude": {"--permission-mode", "bypassPermissions", prompt},
		"codex":  {"--dangerously-bypass-approvals-and-sandbox", prompt},
		"gemini": {"-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-i", prompt},
	}
	for _, a := range allAgents {
		t.Run(a.name, func(t *testing.T) {
			m := newMachine(t)
			m.write(m.home+"/.claude/settings.json", `{"skipDangerousModePermissionPrompt": true}`)
			m.write(m.cordonHome+"/cordon.yaml", "rules: [{name: notes, when: {effect: write, path: notes.txt}, action: ask}]\n")
			m.script(
				script(prompt, mockmodel.Use(a.shell("touch notes.txt")), mockmodel.Say("Finished")),
				// Codex asks for a title in a session of its own, which quotes the prompt and offers tools.
				script("User prompt:\n"+prompt, mockmodel.Say(`{"title": "Tidy"}`)),
			)
			a.settings(m)

			press, leave := m.atTerminal(a, a.args(prompt))
			shown := press("", "Finished")
			if leave(); strings.Contains(shown, "Ctrl-]") || m.exists(m.project+"/notes.txt") {
				t.Fatalf("headless, the terminal showed %q", shown)
			}

			press, leave = m.atTerminal(a, interactive[a.name])
			defer leave()
			press("", "Ctrl-]")
			wantIn(t, "the question", press("\x1d", "[Esc]"), "touch notes.txt")
			press(regexp.MustCompile(`Type (\d+)`).FindStringSubmatch(press("o", " to confirm"))[1], "Finished")
			if !m.exists(m.project + "/notes.txt") {
				t.Error("the call was allowed, but did not run")
			}
			if leave(); strings.Contains(m.run("cordon", "report"), "cordon allow") {
				t.Errorf("the report has it as refused:\n%s", m.run("cordon", "report"))
			}
		})
	}
}

// atTerminal starts a contained agent. press types keys, and returns what the terminal gets up to wanted.
func (m *machine) atTerminal(a agent, args []string) (press func(keys, wanted string) string, leave func()) {
	cmd := exec.Command(binDir+"/cordon", slices.Concat([]string{"run", "--", a.name}, args)...)
	cmd.Dir, cmd.Env = m.project, slices.Concat(m.env, a.env(m), []string{"TERM=xterm-256color"})
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	must(m.t, err)
	end := func() { syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	limit, screen := time.AfterFunc(timeLimit, end), bufio.NewReader(terminal)
	press = func(keys, wanted string) string {
		m.t.Helper()
		terminal.WriteString(keys)
		var shown strings.Builder
		for !strings.HasSuffix(shown.String(), wanted) {
			b, err := screen.ReadByte()
			if shown.WriteByte(b); err != nil {
				m.t.Fatalf("after %q, no %q in %q", keys, wanted, shown.String())
			}
		}
		return shown.String()
	}
	return press, sync.OnceFunc(func() {
		limit.Stop()
		go io.Copy(io.Discard, terminal)
		end()
		cmd.Wait()
		terminal.Close()
	})
}
