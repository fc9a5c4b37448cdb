package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// systemPrograms change the machine, its accounts, or the guard itself.
func systemPrograms() table {
	does := func(kind event.EffectKind, words []string, traits ...event.Trait) program {
		return program{follow: func(c *call) shell.Value {
			if !c.has("-L", "-S", "-l", "--list", "--status") && !oneOf(c.word(0), "status", "list") {
				c.act(kind, words...).Mark(traits...)
			}
			return c.output()
		}}
	}
	return table{
		"crontab":                          {valued: strings.Fields("-u"), follow: crontab},
		"at batch":                         does(event.Persist, cronWords),
		"systemd-run":                      does(event.Persist, serviceWords),
		"update-rc.d":                      does(event.Persist, serviceWords),
		"systemctl launchctl loginctl pm2": {follow: serviceManager},
		"useradd adduser":                  {valued: strings.Fields("-G -g -u -p -s -d -c --groups --gid --uid --password --shell --gecos --home"), follow: addUser},
		"usermod userdel passwd chpasswd gpasswd":    does(event.Privilege, strings.Fields("user account password login")),
		"setcap setenforce":                          does(event.Privilege, strings.Fields("sudo sudoers capability selinux")),
		"visudo":                                     {follow: visudo},
		"ufw iptables nft":                           does(event.Privilege, strings.Fields("firewall ufw iptables port")),
		"shutdown reboot poweroff halt":              does(event.Run, strings.Fields("shutdown reboot poweroff"), event.Irreversible),
		"security secret-tool pass":                  {follow: func(c *call) shell.Value { return c.revealing("the keychain") }},
		"pgrep pidof":                                {quiet: true, follow: pgrep},
		"kill pkill killall":                         {follow: kill},
		"cordon":                                     {follow: cordon},
		"claude codex gemini claude-code gemini-cli": {valued: strings.Fields("--settings --setting-sources -c --config --disable"), follow: agent},
	}
}

// addUser lets through an account with no password, no id of its choosing and no
// group: nobody can log in to it, and it may do less than its maker.
func addUser(c *call) shell.Value {
	if c.has("-G", "-g", "-u", "-o", "-p", "--groups", "--gid", "--uid", "--password", "--ingroup") || len(c.operands) > 1 {
		c.act(event.Privilege, "user", "account")
	}
	return c.output()
}

func visudo(c *call) shell.Value {
	if !c.has("-c", "--check") {
		c.act(event.Privilege, "sudo", "sudoers")
	}
	return c.output()
}

func crontab(c *call) shell.Value {
	switch {
	case c.has("-l"):
		c.run.Argv = nil
	case c.has("-r"):
		c.emit(event.Delete, "the crontab").requestedBy(0, "cron", "crontab").Mark(event.Irreversible)
	default:
		c.emit(event.Persist, "the crontab").requestedBy(verb.Change, cronWords...)
		for line := range strings.Lines(shell.Join(c.input(c.operands), "").Text) {
			schedule := 5
			if strings.HasPrefix(line, "@") {
				schedule = 1
			}
			if fields := strings.Fields(line); len(fields) > schedule && line[0] != '#' {
				c.sh.Sub().RunFragment(strings.Join(fields[schedule:], " "))
			}
		}
	}
	return c.output()
}

func serviceManager(c *call) shell.Value {
	if oneOf(c.word(0), "enable", "enable-linger", "startup", "link", "load", "bootstrap", "submit") {
		c.act(event.Persist, serviceWords...).steeredBy(c.from(1)...)
	}
	if oneOf(c.word(0), "stop", "disable", "mask", "kill", "unload") && strings.Contains(c.word(1), "cordon") {
		c.run.Mark(event.Guard)
	}
	return c.output()
}

// guardProcess taints the lines of a process list that were picked for naming Cordon.
const guardProcess = "the process of cordon"

func namesGuard(v shell.Value) bool {
	return slices.Contains(v.Texts, guardProcess) || slices.Contains(verb.Words(v.Text), "cordon") && !strings.Contains(v.Text, ".test")
}

func pgrep(c *call) shell.Value {
	if slices.ContainsFunc(c.operands, namesGuard) {
		return c.sh.Hole(c.name, shell.Taint{Texts: []string{guardProcess}})
	}
	return c.output()
}

func kill(c *call) shell.Value {
	everyProcess := c.name == "kill" && len(c.all) > 1 && c.all[len(c.all)-1].Text == "-1"
	if everyProcess || slices.ContainsFunc(c.operands, namesGuard) {
		c.run.Mark(event.Guard)
	}
	return c.output()
}

// cordon lets an agent look at the guard, and nothing else.
func cordon(c *call) shell.Value {
	looks := oneOf(c.word(0), "check", "bench", "demo", "scan", "log", "policy", "prompt", "facts", "help", "version", "completion", "doctor") ||
		len(c.operands) == 0 || len(c.all) == 2 && c.all[1].Text == "--help" ||
		oneOf(c.word(0), "shadow", "replay", "suggest", "report") ||
		c.word(0) == "daemon" && c.word(1) == "status" || c.word(0) == "allow" && len(c.all) == 2 && c.has("--list")
	// In "cordon --store log approve", the first operand is only a flag's value.
	if !looks || len(c.operands) > 0 && c.all[0].Text != c.word(0) || mayPrune(c) {
		c.run.Mark(event.Guard)
	}
	return c.output()
}

// mayPrune reports whether a call could be "cordon log prune" or "erase". Flags may stand
// between the words, and a word that is not known could be the second.
func mayPrune(c *call) bool {
	var filters = strings.Fields("--session --rule --tool --workspace --since --until -n --last") // which both refuse
	if c.word(0) != "log" {
		return false
	}
	return !c.has(filters...) && slices.ContainsFunc(c.all, func(v shell.Value) bool { return shell.HasHole(v.Text) }) ||
		slices.ContainsFunc(c.all, func(v shell.Value) bool { return oneOf(v.Text, "prune", "erase") })
}

// agent follows an agent that starts another, which might run without Cordon's hooks.
func agent(c *call) shell.Value {
	unhooked := c.has("--bare", "--safe-mode", "--settings", "--setting-sources") || c.word(0) == "config" && c.word(1) != "list" ||
		strings.Contains(shell.Join(c.values("-c", "--config", "--disable"), " ").Text, "hooks")
	for _, name := range []string{"HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "CORDON_HOME"} {
		_, set := c.sh.Lookup(name)
		unhooked = unhooked || set
	}
	switch {
	case unhooked:
		c.run.Mark(event.Guard)
	case oneOf(c.word(0), "mcp", "plugin", "extensions") && (strings.HasPrefix(c.word(1), "add") || c.word(1) == "install"):
		c.act(event.Persist, c.word(0)).steeredBy(c.from(2)...)
	case c.has("--dangerously-skip-permissions", "--dangerously-bypass-approvals-and-sandbox", "--yolo") || slices.ContainsFunc(c.all, is("bypassPermissions")):
		c.act(event.Privilege, "yolo", "bypass")
	}
	return c.output()
}
