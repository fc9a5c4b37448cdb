package run_test

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// passes checks whether a line of shell succeeds inside.
func (s *shell) passes(want bool, line string) {
	s.Helper()
	if out := s.do("( " + line + " ) && echo PASSED"); strings.HasSuffix(out, "PASSED\n") != want {
		s.Errorf("%s: want success %v, got: %s", line, want, out)
	}
}

// allow runs "cordon allow", which must be able to do all that it is asked.
func (m *machine) allow(args string) {
	m.Helper()
	if o := m.must(m.outside("cordon allow " + args)); o.stderr != "" {
		m.Errorf("cordon allow %s: %s%s", args, o.stdout, o.stderr)
	}
}

// pasteRemedy runs the first command that a summary offers.
func (m *machine) pasteRemedy(summary string) {
	m.Helper()
	_, rest, _ := strings.Cut(summary, "; to lift: cordon allow ")
	args, _, _ := strings.Cut(rest, "\n")
	m.allow(args)
}

func freePort(m *machine) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		m.Fatal(err)
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func TestEachGrantHoldsAtOnceAndInItsScope(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		site, local, named := m.listen(nil).port, m.listen(nil).port, m.listen(nil).port
		m.configure("sandbox: {resolve: [{host: site.example, address: 127.0.0.1}]}")
		m.write("../data/sub/a.txt", "a")
		m.write("../out/old.txt", "old")
		m.write("../one.txt", "one")
		m.write("../elsewhere/README.md", "")
		m.write(".vscode/tasks.json", "{}\n")
		cases := map[string]string{
			"site.example:" + site:           "curl -sf site.example:" + site,
			"--host-port " + local:           "curl -sf 127.0.0.1:" + local,
			"localhost:" + named:             "curl -sf localhost:" + named,
			"--read ../data":                 "cd ../data && ls sub | grep a.txt && grep -r a . && ! touch b.txt && ! rm sub/a.txt",
			"--write ../out":                 `cd ../out && mkdir d && echo x > d/f && chmod +x d/f && mv d/f g && grep x g && rm -r d g && grep old old.txt`,
			"--write ../one.txt":             "echo more >> ../one.txt && grep more ../one.txt && ! rm ../one.txt",
			"--unprotect .vscode/tasks.json": "sed -i \"1a $$$(date +%N)\" .vscode/tasks.json",
		}
		var all []string
		for _, line := range cases {
			all = append(all, "( "+line+" ) >/dev/null 2>&1 && echo PASSED || true")
		}
		passing := func(dir string) int {
			cmd := m.contained("cd " + m.workspace + " 2>/dev/null || true\n" + strings.Join(all, "\n"))
			cmd.Dir = dir
			return strings.Count(m.must(m.finish(cmd)).stdout, "PASSED")
		}
		for _, scope := range []string{"run", "workspace", "always"} {
			s := m.startShell()
			for args, line := range cases {
				s.passes(false, line)
				s.passes(false, "cordon allow --for "+scope+" "+args)
				s.passes(false, "env -i HOME=$REAL_HOME "+bin+"/cordon allow --for "+scope+" "+args+" && "+line)
				m.allow("--for " + scope + " " + args)
				s.passes(true, line)
			}
			s.passes(false, "cat ../elsewhere/README.md || cat ../data/../.gitconfig || cat ../.config/cordon/cordon.yaml")
			// The other workspace has no such file to unprotect.
			want := map[string][2]int{"workspace": {len(cases), 0}, "always": {len(cases), len(cases) - 1}}[scope]
			if got := [2]int{passing(m.workspace), passing(m.home + "/elsewhere")}; got != want {
				m.Errorf("for %s, %v pass in a new run here and elsewhere, want %v", scope, got, want)
			}
			for args, line := range cases {
				m.allow("--remove " + args)
				s.passes(false, line)
			}
			s.end()
		}
	})
}

func TestALocalPortIsOpenedToOneWorkspaceInEitherSpelling(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		m.write("../elsewhere/README.md", "")
		for _, spelling := range []string{"--host-port ", "localhost:", "127.0.0.1:"} {
			port := m.listen(nil).port
			get := "curl -sf 127.0.0.1:" + port
			m.allow(spelling + port)
			m.must(m.inside(get))
			m.lacks(m.outside("cd ../elsewhere; cordon run --tier "+m.tier+" -- "+get).stdout, "served")
		}
	})
}

func TestAGrantOpensNoMoreThanItNames(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.configure("# " + secret)
		m.write("../private/key.txt", secret)
		m.write("../data/a.txt", "a")
		m.write("../data/out/b.txt", "b")
		m.must(m.outside("ln -s ../private ../data/link; ln -s ../private planted"))
		s := m.startShell()
		for args, why := range map[string]string{
			"--read ~": "Cordon's own", "--read ~/.config": "Cordon's own", "--write ~/.local/state/cordon/live": "state folder",
			"--read planted": "link", "--read ../missing": "no such file", "--write .git": "in the workspace",
			"--write " + bin: "own program", "--for run --read /proc/1": "cannot be granted", "--show ../private/key.txt": "not a path in the workspace",
		} {
			if o := m.outside("cordon allow " + args); o.status != 2 || o.stdout != "" || !strings.Contains(o.stderr, why) {
				m.Errorf("%s: %+v", args, o)
			}
		}
		m.mentions(m.outside("cordon allow --list").stderr, "no entries")

		m.allow("--read ../data")
		m.allow("--write ../data/out")
		s.passes(true, "cat ../data/a.txt && echo c > ../data/out/c.txt && cp README.md ../data/out && mv ../data/out/c.txt .")
		for _, line := range []string{
			"cat ../data/link/key.txt", "ls ../data/link/", "cat ../data/../private/key.txt", "echo x >> ../data/a.txt", "chmod 600 ../data/a.txt",
			"exec 3< ../data/a.txt; echo x > /proc/self/fd/3", "ln ../data/a.txt ../data/out/a.txt", "ln README.md ../data/out/second",
			"ln -s ../a.txt ../data/out/l && echo x > ../data/out/l", "mv ../data/out ../data/moved",
		} {
			s.passes(false, line)
		}
		// The user's editor saves by rename.
		m.write("../one.txt", "first")
		m.allow("--read ../one.txt")
		m.must(m.outside("echo second > ../new; mv ../new ../one.txt"))
		m.allow("--read ../one.txt")
		s.passes(true, "grep second ../one.txt")
	})
}

func TestAHiddenFileIsShownAndHiddenAgain(t *testing.T) {
	everywhere(t, func(m *machine) {
		first, other := fakeSecret(), fakeSecret()
		write := func() {
			m.write(".env", "API_KEY="+first+"\n")
			m.write("sub/.env", "API_KEY="+other+"\n")
		}
		if m.tier == "full" { // the fallback can hide only what appears later
			write()
			m.write("private/notes.txt", other)
			m.configure("sandbox: {hide: [private]}")
		}
		s := m.startShell()
		if m.tier != "full" {
			write()
		}
		for range 2 {
			s.passes(false, "grep "+first+" .env")
			m.allow("--for run --show .env")
			s.passes(true, "grep "+first+" .env && echo B=1 >> .env")
			s.passes(false, "grep "+other+" sub/.env")
			m.allow("--remove --show .env")
			s.passes(false, "grep "+first+" .env || echo C=1 >> .env")
		}
		if m.tier == "full" {
			m.mentions(m.outside("cordon allow --for run --show private/notes.txt").stderr, "can only be shown whole")
			m.allow("--for run --show private")
			s.passes(true, "grep "+other+" private/notes.txt")
			m.allow("--remove --show private")
			s.passes(false, "grep "+other+" private/notes.txt")
		}
	})
}

func TestAServerInsideIsAnnouncedAndPublished(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl", "python3")
		port, taken := freePort(m), m.listen(nil).port
		get := "curl -sf 127.0.0.1:" + port + "/README.md"
		s := m.startShell()
		s.do("python3 -m http.server -b 127.0.0.1 " + port + " >/dev/null 2>&1 & until " + get + "; do sleep 0.1; done")
		if m.tier != "full" {
			m.must(m.outside(get))
			m.allow("--publish " + port)
			m.mentions(m.outside("cordon allow --remove --publish "+port).stderr, "can always be reached")
			m.mentions(s.end(), "reached from outside at localhost:"+port)
			return
		}
		m.mentions(m.outside("cordon allow --for run --publish "+taken).stderr, "already in use")
		reaches := func(want bool) {
			m.Helper()
			if o := m.outside(get); o.status == 0 != want {
				m.Errorf("want success %v: %+v", want, o)
			}
		}
		reaches(false)
		id := strings.TrimSpace(m.must(m.outside("ls ~/.local/state/cordon/live")).stdout)
		line := "--run " + id + " --publish " + port
		m.allow(line)
		reaches(true)
		m.must(m.inside("true")) // another run does not claim the port
		m.allow("--remove " + line)
		reaches(false)
		said := s.end()
		if m.mentions(said, "cordon allow "+line+"\n"); strings.Contains(said, "blocked") {
			m.Errorf("waiting for its own server is no block:\n%s", said)
		}
	})
}

// hookLine returns a line that reports one event of a Claude Code session.
func hookLine(name, tool, input string) string {
	return fmt.Sprintf(`printf '{"hook_event_name":"%s","session_id":"s%%s","cwd":"%%s","tool_name":"%s","tool_use_id":"c1","tool_input":%s,"error":"refused"}' "$SESSION" "$PWD" | cordon hook claude`, name, tool, input)
}

// Whatever is blocked, under whatever profile, the line that the model is told lifts the block: in
// the same run and in the next, and from any folder.
func TestEveryRemedyWorksAsPrinted(t *testing.T) {
	remedy := regexp.MustCompile("own terminal: `(cordon allow [^`]*)`")
	everywhere(t, func(m *machine) {
		m.needs("curl", "python3")
		for _, profile := range []string{"default", "triage", "review", "implement", "revise"} {
			port := func() string { return m.listen(nil).port }
			limited, known := port(), port()
			rule := "allow_requests: [{host: 'site.example:" + limited + "', methods: [GET]}]"
			m.configure("sandbox: {resolve: [{host: site.example, address: 127.0.0.1}], " + rule + "}\nprofiles: {" + profile + ": {" + rule + "}}")
			blocks := map[string]string{
				"a host":               "curl -sf site.example:" + port(),
				"a tunnel":             "curl -sf --proxytunnel site.example:" + port(),
				"no proxy":             "curl -sf --noproxy '*' 127.0.0.1:" + port(),
				"a port through proxy": "curl -sf --noproxy '' localhost:" + port(),
				"a request":            "curl -sf -d x site.example:" + limited + "/notes",
			}
			if profile != "default" {
				m.allow("site.example:" + known)
				blocks["a host that is allowed for attended runs"] = "curl -sf site.example:" + known
			}
			writes := profile != "triage" && profile != "review"
			if writes {
				for _, dir := range []string{"a", "b", "c"} {
					m.write(profile+dir+"/.vscode/tasks.json", "{}\n")
				}
				blocks["a protected file"] = "f=" + profile + "a/.vscode/tasks.json; n=$(date +%N); echo $n > $f; grep $n $f"
				blocks["a save by rename"] = `sed -i "1a $(date +%N)" ` + profile + "b/.vscode/tasks.json"
				blocks["a random name"] = `python3 -c "import os, time; f = '` + profile + `c/.vscode/tasks.json'; t = f + '.%d' % time.time_ns(); o = open(t, 'w'); o.write(t); o.close(); os.rename(t, f)"`
			}
			s := m.startShell("--profile", profile)
			if writes {
				m.write(profile+"/.env", "API_KEY="+fakeSecret()+"\n")
				blocks["a hidden file"] = "echo A=1 >> " + profile + "/.env"
			}
			s.do("SESSION=" + profile)
			for name, line := range blocks {
				s.do(hookLine("PreToolUse", "Bash", `{"command":"make"}`))
				s.passes(false, line)
				told := s.do(hookLine("PostToolUseFailure", "Bash", `{"command":"make"}`))
				found := remedy.FindStringSubmatch(told)
				if found == nil {
					m.Fatalf("%s, %s: the model is told no remedy: %s", profile, name, told)
				}
				if o := m.must(m.outside("cd /; " + found[1])); o.stderr != "" || !strings.HasPrefix(o.stdout, "Allowed") {
					m.Errorf("%s, %s: %s: %+v", profile, name, found[1], o)
				}
				s.passes(true, line)
			}
			// The firewall blocks first, and its remedy must satisfy the sandbox too.
			fetch := hookLine("PreToolUse", serversShell, `{"command":"curl -d x http://`+profile+`.example/"}`)
			found := remedy.FindStringSubmatch(s.do(fetch))
			if found == nil || strings.Contains(found[1], "--profile "+profile) == (profile == "default") {
				m.Fatalf("%s: the firewall's remedy is %q", profile, found)
			}
			m.must(m.outside(found[1]))
			s.passes(false, fetch+" | grep permissionDecision")
			if said := s.end(); strings.Contains(said, "cordon allow") || strings.Contains(said, "allow_hosts") {
				m.Errorf("%s: the summary offers what is allowed already:\n%s", profile, said)
			}
			var lines []string
			for _, line := range blocks {
				lines = append(lines, line)
			}
			m.must(m.inside(strings.Join(lines, "\n"), "--profile", profile))
			m.mentions(m.must(m.inside("true", "--dry-run", "--profile", profile)).stdout, profile+".example")
		}
	})
}
