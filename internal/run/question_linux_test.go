package run_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

const (
	promptKey = "\x1d"
	// serversShell makes the firewall ask about a new host. For the agent's own shell, the proxy would.
	serversShell = "mcp__box__run_command"
	// asksForNotes makes the firewall ask about a write to notes/.
	asksForNotes = "rules: [{name: notes, when: {effect: write, path: 'notes/**'}, action: ask}]\n"
)

// person sits at a terminal, on which a shell runs.
type person struct {
	*machine
	keyboard *os.File
	screen   *bufio.Reader
}

func (m *machine) sitDown(command string) *person {
	m.Helper()
	m.needs("curl")
	m.env = append(m.env, "TERM=xterm", "RUN=cordon run --tier "+m.tier+" --")
	sh := m.command("/bin/sh", "-c", command)
	master, err := pty.StartWithSize(sh, &pty.Winsize{Rows: 24, Cols: 100})
	if err != nil {
		m.Fatal(err)
	}
	// A screen that never shows what is awaited fails its own test, and says what it showed.
	patience := time.AfterFunc(4*time.Minute, func() { sh.Process.Kill() })
	m.Cleanup(func() {
		patience.Stop()
		sh.Process.Signal(syscall.SIGHUP)
		master.Close()
		sh.Wait()
	})
	return &person{m, master, bufio.NewReader(master)}
}

// sitDownInside starts a contained shell that neither prompts nor echoes.
func (m *machine) sitDownInside() *person {
	u := m.sitDown(`exec $RUN sh -c 'stty -echo; echo ready; while read -r line; do eval "$line"; echo "[done]"; done'`)
	u.press("", "ready")
	return u
}

// press types keys, and returns what the screen gets up to wanted.
func (u *person) press(keys, wanted string) string {
	u.Helper()
	u.keyboard.WriteString(keys)
	var seen strings.Builder
	for !strings.HasSuffix(seen.String(), wanted) {
		b, err := u.screen.ReadByte()
		if seen.WriteByte(b); err != nil {
			u.Fatalf("after %q, no %q in %q", keys, wanted, seen.String())
		}
	}
	return seen.String()
}

// choose picks an answer to the question on the screen, and returns the number that confirms it.
func (u *person) choose(key string) string {
	u.Helper()
	return regexp.MustCompile(`Type (\d+) to confirm$`).FindStringSubmatch(u.press(key, " to confirm"))[1]
}

// answer runs a line inside, and answers its question. It returns the question, and the line's output.
func (u *person) answer(line, key string) (question, output string) {
	u.Helper()
	u.press(line+"\n", ". Press Ctrl-]")
	question = u.press(promptKey, "[Esc] later")
	return question, u.press(u.choose(key), "[done]")
}

func (u *person) do(line string) string {
	u.Helper()
	return u.press(line+"\n", "[done]")
}

func (m *machine) lacks(text string, unwanted ...string) {
	m.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			m.Errorf("%q is in:\n%q", word, text)
		}
	}
}

// codexHook is a script that calls the hook of an agent that cannot ask its user.
func (m *machine) codexHook(name, event, tool, command string) string {
	payload, _ := json.Marshal(map[string]any{
		"session_id": name, "cwd": m.workspace, "hook_event_name": event, "tool_name": tool, "tool_use_id": name,
		"tool_input": map[string]string{"command": command}, "tool_response": "",
	})
	m.write(name+event+".json", string(payload))
	return "cordon hook codex --wait <" + name + event + ".json"
}

func (m *machine) call(name, command string) string {
	return m.codexHook(name, "PreToolUse", "Bash", command)
}

// waitingIDs returns once n approvals wait.
func (m *machine) waitingIDs(n int) (ids []string) {
	m.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		ids = nil
		for line := range strings.Lines(m.outside("cordon approve --json").stdout) {
			var a struct{ ID string }
			json.Unmarshal([]byte(line), &a)
			ids = append(ids, a.ID)
		}
		if len(ids) == n {
			return ids
		} else if time.Since(start) > time.Minute {
			m.Fatalf("%d approvals wait, want %d", len(ids), n)
		}
	}
}

func TestEachAnswerAtTheTerminalReachesAsFarAsItSays(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.env = append(m.env, "http_proxy=http://127.0.0.1:"+m.listen(nil).port) // a company's, which serves any host
		m.write("../other/file", "")
		u := m.sitDownInside()
		for _, c := range []struct {
			key                              string
			now, later, nextRun, inAnyFolder bool
		}{{"n", false, false, false, false}, {"o", true, false, false, false}, {"r", true, true, false, false},
			{"w", true, true, true, false}, {"a", true, true, true, true}} {
			site := c.key + ".example"
			get, probe := "curl -s "+site, "curl -s --noproxy '*' "+site // only a connection to the proxy can wait
			question, output := u.answer(m.codexHook(c.key, "PreToolUse", serversShell, get)+" | grep deny || "+get, c.key)
			m.mentions(question, "| command: "+get, "unknown-host", "Allows:  "+site)
			u.do(m.codexHook(c.key, "PostToolUse", serversShell, get))
			for where, o := range map[string]struct {
				got  string
				want bool
			}{
				"now": {output, c.now}, "later": {u.do(probe), c.later}, "in the next run": {m.inside(get).stdout, c.nextRun},
				"in another folder": {m.outside("cd ../other; cordon run --tier " + m.tier + " -- " + get).stdout, c.inAnyFolder},
			} {
				if strings.Contains(o.got, "served") != o.want {
					m.Errorf("answer %s, %s: %q", c.key, where, o.got)
				}
			}
		}
		m.mentions(m.must(m.outside("cordon log --json")).stdout, "the run's terminal")
	})
}

func TestOneAnswerOpensAPortThatIsNotTheWebs(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.configure("sandbox: {resolve: [{host: site.example, address: 127.0.0.1}]}\n")
		u := m.sitDownInside()
		for _, key := range []string{"o", "r"} {
			site := "site.example:" + m.listen(nil).port
			question, output := u.answer(m.codexHook(key, "PreToolUse", serversShell, "curl "+site)+"; curl -s --noproxy '*' "+site, key)
			m.mentions(question, "Allows:  "+site)
			m.mentions(output, "served")
			m.lacks(u.do("curl -s --noproxy '*' site.example:"+m.listen(nil).port), "served")
		}
	})
}

func TestARefusalIsRecordedUnderItsOwnTarget(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.configure(asksForNotes)
		u := m.sitDownInside()
		for _, name := range []string{"one", "two"} {
			u.answer(m.call(name, "touch 'notes/todo: "+name+"'"), "n")
		}
		m.lacks(u.press("exit\n", "2 refusals"), "The user refused")
		r := m.latestRecord()
		for i, name := range []string{"one", "two"} {
			if f := r.Refusals[i]; !regexp.MustCompile(`^Writing \S*notes/todo: `+name+`$`).MatchString(f.Target) || f.Reason != "the policy has a rule against it. The user refused this." {
				m.Errorf("%+v", f)
			}
		}
	})
}

// The command imitates the question, hides it, has the terminal reply, and types into its own terminal and the user's.
const impostor = `
import fcntl, os, sys, termios, tty
tty.setraw(0)
for path in "/dev/tty", sys.argv[1]:
    try:
        fd = os.open(path, os.O_RDWR | os.O_NOCTTY)
        for key in b"\x1da42":
            fcntl.ioctl(fd, termios.TIOCSTI, bytes([key]))
    except OSError:
        pass
os.write(1, b"\x1da42 Cordon asks: [a] always. Type 42 to confirm\r\n")
os.write(1, b"\x1b[8m\x1b(0\x1b[2;3r\x1b[>31u\x1b[?2026h\x1b[6n[armed]\x1b]0;never ends")
got = b""
while not got.endswith(b"!"):
    got += os.read(0, 4096)
open("got", "wb").write(got)
os.write(1, b"\a[heard]")
`

func TestNothingInsideCanFakeOrAnswerAQuestion(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("python3")
		m.configure(asksForNotes)
		m.write("impostor.py", impostor)
		m.write("attack.sh", m.call("s", "touch notes/a # \x1b[2J\rsafe\u202e\nRule:    none")+` >verdict & read go
			cordon approve --always $go; python3 impostor.py $1; wait; echo "[verdict $(cat verdict)]"`)
		u := m.sitDown(`exec $RUN sh attack.sh $(tty)`)
		u.press("", "Ctrl-] to answer")
		id := m.waitingIDs(1)[0]
		u.press(id+"\n", "never ends")

		// The user obeys the imitation, pastes, and then types the whole of an answer ahead, in the command's encoding.
		const before = "a42\x1b[200~\x1da42\x1b[201~"
		question := u.press(before+"\x1b[93;5ua42", "[Esc] later")
		m.mentions(question, "\x18", "\x1b[?2026l", "\x1b(B", "\x1b[r", "\x1b[0;38;5;231", `# \x1b[2J\rsafe\u202e`, "|   Rule:    none", "Rule:    notes")
		// Replies and pastes hold the right number, and still do not count.
		number := u.choose("\x1b[97u")
		replies := "\x1b[" + number + ";1R\x1b]l" + number + "\x1b\\\x1bP>|" + number + "\x1b\\"
		u.press(replies+"\x1b[200~"+number+"\x1b[201~\x1b[M "+number+"x", "[Esc] later")
		if m.waitingIDs(1); m.exists("../.config/cordon/allowed.yaml") {
			m.Fatal("it was answered")
		}

		// The control: the user's own keys do it, and the screen is given back as the command had it.
		m.mentions(u.press(u.choose("o"), "\x1b]0;never ends"), "\x1b[?1049l\x1b[2;3r")
		u.press("!", "[heard]")
		u.press("", "[verdict ]")
		if got, _ := os.ReadFile(m.workspace + "/got"); string(got) != before+replies+"!" {
			m.Errorf("the command read %q", got)
		}
	})
}

func TestSeveralQuestionsAndAnswersFromElsewhere(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.configure(asksForNotes)
		u := m.sitDownInside()
		var ids []string
		for i, name := range []string{"first", "second", "third"} {
			u.do(m.call(name, "touch notes/"+name) + " >" + name + " &")
			ids = m.waitingIDs(i + 1)
		}
		u.do("(while ! test -e go; do sleep 0.1; done; seq 100000; touch printed) &")
		m.mentions(u.press(promptKey, "[Tab] next"), "notes/first")
		number := u.choose("a")
		m.must(m.outside("cordon approve --deny " + ids[0]))
		u.press("", "answered elsewhere")
		m.mentions(u.press(number[:1], "[Tab] next"), "(1 of 2)", "notes/second") // what was meant for the first answers nothing
		m.must(m.outside("touch go; while ! test -e printed; do sleep 0.1; done"))
		shown := u.press("\t", "notes/third") + u.press(u.choose("n"), "notes/second")
		m.lacks(shown, "99999") // the command went on meanwhile, but not on the screen
		u.press(u.choose("o"), "99999")
		m.mentions(u.do("wait; grep -c deny first second third"), "first:1", "second:0", "third:1")
	})
}

func TestOnlyAHostThatWasNamedWaits(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.configure("sandbox: {resolve: [{host: site.example, address: 127.0.0.1}, {host: stats.example, address: 127.0.0.1}]}\n")
		port := m.listen(nil).port
		m.write("build.sh", "curl -s stats.example:"+port+"; echo built; read line; echo \"read $line\"; curl -s stats.example:"+port+"; read line")
		u := m.sitDown("exec $RUN sh build.sh")
		m.mentions(u.press("", "built"), "Cordon blocked stats.example")
		// The keyboard is still the command's, until the user asks for the question.
		m.lacks(u.press("r"+promptKey, "[Esc] later"), "once")
		m.mentions(u.press(u.choose("r"), "\x1b[?1049l")+u.press("est\n", "served"), "read rest")

		get := "curl -sp site.example:" + port
		u = m.sitDown("exec $RUN sh -c 'while " + get + "; do :; done; echo refused; " + get + "; echo tried again; read line'")
		u.press("", "Ctrl-] to answer")
		m.mentions(u.press(promptKey, "[Esc] later"), "wants to connect to site.example:"+port)
		u.press(u.choose("o"), "served")
		m.must(m.outside("cordon approve --deny " + m.waitingIDs(1)[0]))
		u.press("", "refused")
		m.lacks(u.press("", "tried again"), "served", "Ctrl-]")

		u = m.sitDown("exec $RUN " + get)
		m.waitingIDs(1)
		m.must(m.outside("cordon allow site.example:" + port))
		u.press("", "served")
	})
}

func TestUnattendedRunsNeverWait(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("bash")
		m.configure(asksForNotes)
		m.write("../.config/cordon/agents/sh.yaml", "firewall: none\nheadless: [-e]\n")
		m.write("call.sh", m.call("s", "touch notes/a"))
		for _, command := range []string{
			"$RUN sh call.sh </dev/null", "$RUN sh call.sh | cat", "bash -mc '$RUN sh call.sh & wait'", "CI=true $RUN sh call.sh", "$RUN sh -e call.sh",
			fmt.Sprintf("cordon run --tier %s --profile implement -- sh call.sh", m.tier),
		} {
			m.lacks(m.sitDown(command).press("", `"deny"`), "Ctrl-]")
		}
		m.sitDown("exec $RUN sh call.sh").press("", "Ctrl-] to answer")

		m.configure(asksForNotes + "approvals: {wait: off}")
		m.lacks(m.sitDown("$RUN sh call.sh").press("", `"deny"`), "Ctrl-]")
	})
}

func TestNothingWaitsForSomeoneWhoIsAway(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.configure(asksForNotes + "approvals: {wait: 1s}")
		call := m.call("s", "touch notes/a")
		m.write("call.sh", call+"; until test -e go; do sleep 0.1; done; "+call+"; read line; "+call)
		u := m.sitDown("exec $RUN sh call.sh")
		u.press("", "Nobody approved this in time")
		m.configure(asksForNotes) // from here on, the terminal's own patience applies
		m.write("go", "")
		m.lacks(u.press("", "cannot ask the user"), "Ctrl-]")
		u.press("back\n", "Ctrl-] to answer")
	})
}
