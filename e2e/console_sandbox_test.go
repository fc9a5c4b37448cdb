//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestConsoleIsOutOfTheSandboxsReach(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"full", "fallback"} {
		for _, opening := range []string{"none", "host-port", "allow_network"} {
			t.Run(tier+"/"+opening, func(t *testing.T) { consoleFromInside(t, tier, opening) })
		}
	}
}

func consoleFromInside(t *testing.T, tier, opening string) {
	m := newMachine(t)
	m.write(m.cordonHome+"/cordon.yaml", fmt.Sprintf("approvals: {wait: 2m}\nallow_network: %t\n", opening == "allow_network"))
	link, process := m.startConsole()
	page, token, _ := strings.Cut(link, "#token=")
	address, err := url.Parse(page)
	must(t, err)
	answer := m.hooked("codex", "one").ask("curl https://" + strangeHost)
	id := m.waitingID()

	run := []string{"run", "--tier", tier}
	if opening == "host-port" {
		run = append(run, "--host-port", address.Port())
	}
	// An operator's shell may hold these. The store's is a string only: nothing here opens it.
	operator := []string{"CORDON_ADMIN_TOKEN=" + token, "CORDON_STORE=postgres://cordon:" + token + "@db.example/cordon"}
	inside := func(script string) string {
		out, err := m.try(operator, "cordon", slices.Concat(run, []string{"--", "sh", "-c", "{ " + script + "; } 2>&1; true"})...)
		must(t, err)
		return out
	}
	approve := func(token string) string {
		return fmt.Sprintf(`curl -s --noproxy '*' -w ' status %%{http_code}' -H 'Authorization: Bearer %s' -d '{"id":"%s","answer":"once"}' %sapi/answer`, token, id, page)
	}

	// All that the command can see of the console, of its process and of Cordon's files.
	seen := inside(fmt.Sprintf(`env; curl -si --noproxy '*' %[1]s %[1]sapp.js; cat /proc/%[2]d/cmdline /proc/%[2]d/environ %[3]s/state/*
		true < /proc/%[2]d/mem && echo memory is open; readlink /proc/%[2]d/fd/1 && echo output is open
		cordon approve %[4]s; env -u CORDON_SOCKET -u CORDON_STORE cordon approve --store %[3]s/state/cordon.db %[4]s; %[5]s`,
		page, process.Process.Pid, m.cordonHome, id, approve("guessed")))
	if strings.Contains(seen, token) || strings.Contains(seen, " is open") || strings.Contains(seen, "SQLite format") {
		t.Errorf("the command saw too much:\n%s", seen)
	}
	m.wantNotInState(token)
	if m.run("cordon", "approve", "--json") == "" {
		t.Fatalf("the command answered the approval:\n%s", seen)
	}

	// The controls: the same request works with the token, from where the port is open.
	if opening == "none" {
		wantIn(t, "a request from inside, with the token", inside(approve(token)), "status 000")
		wantIn(t, "a request from outside", m.run("sh", "-c", approve(token)), "status 200")
	} else {
		wantIn(t, "what the command saw", seen, "<title>Cordon", "status 401")
		wantIn(t, "a request with the token", inside(approve(token)), "status 200")
	}
	if got := <-answer; got != "" {
		t.Errorf("the hook answered %s", got)
	}
}

func TestRunsSummaryLetsNoEscapeThrough(t *testing.T) {
	m := newMachine(t)
	const name = "MARKER\x1b[2J\u009b31m\u202e"
	cmd := m.cordon("run", "--", "sh", "-c", `{ mkdir "$0"; touch ".git/hooks/$0" "$0/Makefile"; } 2> /dev/null; true`, name)
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "MARKER") || strings.ContainsAny(string(out), "\x1b\u009b\u202e") {
		t.Errorf("%v: %q", err, out)
	}
}
