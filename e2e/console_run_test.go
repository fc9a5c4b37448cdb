//go:build e2e && linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/cordon/cordon/internal/adapter/hook"
)

const (
	clientBefore = "import {db} from './db.js';\n\nexport async function orders() {\n  const link = await db.connect({timeout: 5000});\n  return link.query('select * from orders');\n}\n"
	// afternoonsWork changes files, commits, and writes to a protected file.
	afternoonsWork = `sed -i 's/connect({timeout: 5000})/open({timeout: 5})/' src/client.js
git commit -qam 'Follow the v5 guide'
seq 400 > numbers.txt; rm NOTES.md
mkdir -p .vscode; echo '{"editor.tabSize": 2}' > .vscode/settings.json; echo '{"mcpServers": {}}' > .mcp.json
true`
)

func newShop(t *testing.T) *machine {
	m := newMachine(t)
	m.write("src/client.js", clientBefore)
	m.write("NOTES.md", "Pools are unchanged.\n")
	m.run("sh", "-c", "git config user.name Dev; git config user.email dev@shop.example; git add .; git commit -qm Start")
	return m
}

func (m *machine) browseLatestRun(link string, expectedErrors ...string) *browser {
	b := m.browse(link, expectedErrors...)
	b.click("nav [href='#/runs']")
	b.sees("h1", "Runs")
	b.click(".session .what")
	b.until("$('.summary') && !$('.page[aria-busy]')")
	return b
}

func TestConsoleRunShowsItsDiffAndUndoes(t *testing.T) {
	m := newShop(t)
	start := m.run("git", "rev-parse", "HEAD")
	m.run("cordon", "run", "--", "true")
	m.run("cordon", "run", "--", "sh", "-c", afternoonsWork)
	link, _ := m.startConsole()
	b := m.browseLatestRun(link, "status of 409")
	const client, numbers = ".file[data-path='src/client.js'] ", ".file[data-path='numbers.txt'] "
	b.sees(".heading", "exit 0")
	b.sees(".lines", "Follow the v5 guide")
	b.sees(client+"del", "db.connect")
	b.sees(client+"ins", "db.open")
	b.until("$(%s).innerText === '4'", client+"ins .number:nth-child(2)")
	b.click(numbers + ".omitted button")
	b.until("$(%s).children.length === 401", numbers+".patch")

	// A proposal that is no longer what the page shows is not accepted.
	const settings, servers = ".proposal:nth-child(2) ", ".proposal:nth-child(1) "
	b.sees(settings+"ins", "editor.tabSize")
	m.write(".mcp.json", "{}\n")
	b.click(servers + ".accept")
	b.sees(servers+".failure", "no longer as it was shown")
	if got := m.read(".mcp.json"); got != "{}\n" || m.exists(".vscode/settings.json") {
		t.Fatalf("a proposal was written: %s", got)
	}
	b.doubleClick(settings+".accept", "$('.proposal[data-outcome=approved]')")
	wantIn(t, "the accepted file", m.read(".vscode/settings.json"), "editor.tabSize")
	b.do(chromedp.Reload())
	b.sees(servers, "The file has changed since")
	b.click(servers + ".withdraw")
	b.sees(servers, "Dropped")
	wantIn(t, "what waits", m.run("cordon", "proposals"), "No proposals")

	// A double click opens the question, and cannot answer it.
	b.doubleClick(numbers+".undo", "$('.confirm')")
	if b.sees(".plan", "numbers.txt"); !m.exists("numbers.txt") {
		t.Fatal("it was undone unasked")
	}
	b.doubleClick(".confirm", "$('#undo-title').innerText === 'Undone'")
	b.click(".close")
	b.sees(numbers, "Undone")
	if m.exists("numbers.txt") || m.exists("NOTES.md") || m.read("src/client.js") == clientBefore {
		t.Error("want numbers.txt undone, and nothing else")
	}
	b.until("!$(%s).innerText.includes('Undone')", client)
	b.look("run")

	// What the user writes after reading the plan is not undone on its strength.
	b.click(".undo-all")
	b.sees(".plan", "NOTES.md")
	b.look("run-undo")
	m.write("mine.txt", "later\n")
	b.click(".confirm")
	b.sees(".undoing .failure", "nothing was done")
	b.sees(".plan", "mine.txt")
	if !m.exists("mine.txt") {
		t.Fatal("a step was taken that the plan did not have")
	}
	b.click(".confirm")
	b.sees(".undoing", "cordon undo ")
	if m.read("src/client.js") != clientBefore || !m.exists("NOTES.md") || m.run("git", "rev-parse", "HEAD") != start {
		t.Error("the run was not undone")
	}
	b.click(".close")
	b.sees(client, "Undone")

	b.press("r")
	b.sees(".session", "Nothing to report") // a run without blocks is there too
	b.look("runs")
}

func TestConsoleRunLiftsABlockInPlace(t *testing.T) {
	m := newShop(t)
	m.write(m.cordonHome+"/cordon.yaml", "sandbox: {resolve: [{host: "+strangeHost+", address: 127.0.0.1}]}\n")
	m.web.publish(strangeHost, "reached")
	fetch := "curl -sf " + m.web.url(strangeHost) + " || echo refused"
	cmd := m.command("cordon", "run", "--", "sh", "-c", "while read _; do echo $("+fetch+"); done")
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { cmd.Wait() })
	lines := bufio.NewReader(out)
	want := func(result string) {
		t.Helper()
		io.WriteString(in, "\n")
		if got, err := lines.ReadString('\n'); got != result+"\n" {
			t.Fatalf("the command got %q, %v; want %s", got, err, result)
		}
	}
	wantLater := func(dir, result string) {
		t.Helper()
		wantIn(t, "a later run in "+dir, m.run("env", "-C", dir, "cordon", "run", "--", "sh", "-c", fetch), result)
	}
	want("refused")
	link, _ := m.startConsole()
	b := m.browseLatestRun(link)
	b.sees(".heading", "still running")
	b.sees(".refusal", strangeHost)
	b.doubleClick("[data-scope=run]", "$('.refusal[data-outcome=approved]')")
	b.sees(".refusal [role=status]", "Allowed for this run.")
	want("reached")
	b.look("run-lifted")
	b.click(".refusal .withdraw")
	b.sees(".refusal[data-outcome=deny]", "No longer allowed")
	want("refused")

	in.Close()
	b.sees(".heading", "exit 0")
	b.until("$('[data-scope=run]').disabled")
	other := m.home + "/other"
	must(t, os.Mkdir(other, 0o700))
	b.click("[data-scope=workspace]")
	b.sees(".refusal header", "Allowed in this workspace")
	wantLater(m.project, "reached")
	wantLater(other, "refused")
	b.click("[data-scope=always]")
	b.sees(".refusal header", "Allowed always")
	wantLater(other, "reached")
}

func TestConsoleRunThatWasKilledStillHasItsDiff(t *testing.T) {
	m := newShop(t)
	cmd := m.command("cordon", "run", "--", "sh", "-c", "echo half > work.txt; echo written; read _")
	in, err := cmd.StdinPipe()
	must(t, err)
	defer in.Close()
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	link, _ := m.startConsole()
	b := m.browseLatestRun(link)
	b.sees(".file ins", "half")
	b.until("$('.file .undo').disabled && !$('.undo-all')")

	must(t, cmd.Process.Kill())
	cmd.Wait()
	b.sees(".heading", "killed")
	b.click(".undo-all")
	b.click(".confirm")
	b.sees("#undo-title", "Undone")
	if m.exists("work.txt") {
		t.Error("the run was not undone")
	}
}

func TestConsoleAnswersForTheRunInWhichACallWaits(t *testing.T) {
	m := newWaitingMachine(t)
	m.write("call.json", `{"hook_event_name":"PreToolUse","session_id":"one","cwd":"`+m.project+`","tool_name":"Bash","tool_input":{"command":"curl https://`+strangeHost+`"}}`)
	call := "cordon hook codex " + hook.WaitFlag + " < call.json; "
	cmd := m.command("cordon", "run", "--", "sh", "-c", call+call+"echo passed")
	var out strings.Builder
	cmd.Stdout = &out
	must(t, cmd.Start())
	b := m.browseApprovals()
	b.sees(waitingCard+" .answers", "In this workspace")
	b.click(waitingCard + " .answers button:nth-child(2)")
	b.sees(".request[data-outcome=approved]", "Allowed for the run by")
	if err := cmd.Wait(); err != nil || out.String() != "passed\n" {
		t.Errorf("the hooks answered %q, %v", &out, err)
	}
}

func TestConsoleSpellsAHostAsItIs(t *testing.T) {
	m := newMachine(t)
	m.run("cordon", "run", "--", "sh", "-c", "curl -s "+m.web.url(strangeHost)+"; true")
	link, _ := m.startConsole()
	b := m.browseLatestRun(link)
	b.sees(".refusal b", strangeHost)
	b.click(".refusal header a")
	b.until("$('.step.selected .reason')?.innerText.startsWith(%s)", strangeHost)
	b.click(".heading .link")
	b.sees("h1", "Runs")
}

func TestConsoleRunKeepsHostileTextInertAndAFleetsHandsOff(t *testing.T) {
	m := newShop(t)
	name := strings.ReplaceAll(hostile, "/", "")
	script := `echo "$1" > "$0"; git add .; git commit -qm "$1"; mkdir .vscode; echo "$1" > .vscode/settings.json; touch ".git/hooks/$0"; true`
	m.run("cordon", "run", "--", "sh", "-c", script, name, markup)
	const inert = `!window.pwned && !$('main :is(img, script, #planted)') && !/[\x1b\u202e\u{e0068}]/u.test(document.body.textContent)`
	link, _ := m.startConsole()
	b := m.browseLatestRun(link)
	for _, place := range []string{".summary", ".file header", ".file ins", ".proposal ins", ".lines"} {
		b.sees(place, "<img src=x onerror=window.pwned=1>")
	}
	b.click(".file .undo")
	b.sees(".plan", "<img src=x")
	b.until(inert)
	b.look("hostile-run")

	// A server shows the same run from the same store, and touches nothing.
	admin := strings.TrimSpace(m.run("cordon", "token", "create", "ops", "--admin"))
	r, w, err := os.Pipe()
	must(t, err)
	page := wordAfter(m.serveConsole(r, w, "console="), "console=")
	b = m.browseLatestRun(page+"#token="+admin, "net::ERR_")
	b.sees(".remote", "only the record")
	b.sees(".lines", ".vscode/settings.json")
	b.until(inert + " && !$('.patch, .answers, .undo, .undo-all')")
	b.look("run-fleet")
	id, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.hash.split('=')[1]"))
	must(t, err)
	own, token, _ := strings.Cut(link, "#token=")
	for _, c := range []struct{ page, token, status string }{{page, admin, "403"}, {own, token, "200"}} {
		url := fmt.Sprintf("%sapi/run/undo?id=%s", c.page, id)
		wantIn(t, url, m.run("curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-H", "Authorization: Bearer "+c.token, url), c.status)
	}
}
