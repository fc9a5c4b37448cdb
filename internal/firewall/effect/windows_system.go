package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file follows Windows' programs that download, or change the machine.

func certutil(c *call) shell.Value {
	switch {
	case isURL(c.word(0)):
		c.sh.Write(shell.Literal(cmp.Or(c.word(1), downloadName(c.word(0)))), c.request(request{}, c.operands[0]), false)
	case c.has("encode", "decode", "encodehex", "decodehex") && len(c.operands) > 1:
		c.sh.Write(c.operands[1], c.veiled(shell.Decoded, c.read(c.operands[0])...), false)
	case c.has("addstore"):
		c.act(event.Persist, "certificate", "trust", "ca")
	case c.has("exportpfx"):
		return c.revealing("a certificate's key")
	}
	return c.output()
}

func bitsadmin(c *call) shell.Value {
	if i := slices.IndexFunc(c.operands, func(v shell.Value) bool { return isURL(v.Text) }); i >= 0 && c.has("upload") {
		c.request(request{body: c.read(c.from(i + 1)...)}, c.operands[i])
	} else if i >= 0 {
		c.sh.Write(shell.Literal(c.word(i+1)), c.request(request{}, c.operands[i]), false)
	}
	return c.output()
}

// installer follows the programs that run what a URL or a file holds.
func installer(c *call) shell.Value {
	for _, arg := range c.all {
		for _, url := range urlsIn(arg.Text) {
			c.sh.Readable(c.request(request{}, arg.With(url)))
		}
		if f, _ := c.file(c.Place.Key(c.Resolve(c.sh.Dir, arg.Text))); f.Content.Veil >= shell.Decoded {
			c.sh.Readable(f.Content)
		}
		if lower := strings.ToLower(arg.Text); strings.HasPrefix(lower, "javascript:") || strings.HasPrefix(lower, "vbscript:") {
			c.Unreadable("a script for " + c.name)
		}
	}
	return c.output()
}

func reg(c *call) shell.Value {
	switch action := c.keyword(0); {
	case action == "add":
		c.setRegistry(c.word(1), c.values("v"), c.values("d"))
	case action == "delete" && len(c.operands) > 1:
		c.deleteRegistry(c.operands[1])
	case action == "import", action == "restore":
		c.act(event.Persist, "registry", "import")
	case oneOf(action, "save", "export") && containsAny(c.keyword(1)+"/", "/sam/", "/security/"):
		c.sh.Write(shell.Literal(c.word(2)), c.revealing("the registry's password hashes"), false)
		c.act(event.Privilege, "registry", "sam")
	}
	return c.output()
}

// setRegistry emits a change to a key. Only some keys start programs or lower defences.
func (c *call) setRegistry(key string, names, data []shell.Value) {
	lower := strings.ToLower(strings.ReplaceAll(key, `\`, "/")) + "/"
	switch {
	case containsAny(lower, "/policies/claudecode/"):
		c.run.Mark(event.Guard)
	case containsAny(lower, "/run/", "/runonce/", "/winlogon/", "/image file execution options/", "/services/", "/command processor/", "/shell/open/command/"):
		c.act(event.Persist, append([]string{"registry", "startup", "logon"}, serviceWords...)...)
		c.keepWorst(func() { c.runCommandLine(data) })
	case containsAny(lower, "/policies/", "/windows defender/", "/lsa/", "/terminal server/", "/securityproviders/"):
		c.act(event.Privilege, "registry", "policy", "defender")
	case strings.HasSuffix(lower, "/environment/"):
		c.as("setx", names...)
	default:
		c.emit(event.Write, key).requestedBy(verb.Change, "registry")
	}
}

func (c *call) deleteRegistry(key shell.Value) {
	c.act(event.Delete, "registry").steeredBy(key).Mark(event.Irreversible)
}

// setx sets a variable for every later process of the user's, as a line in a shell's profile would.
func setx(c *call) shell.Value {
	if name := strings.ToUpper(c.word(0)); strings.HasPrefix(name, "CORDON_") || oneOf(name, "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME") {
		c.run.Mark(event.Guard)
	} else if name != "" {
		c.act(event.Persist, "setx", "variable", "environment", c.keyword(0))
	}
	return c.output()
}

func scheduledTask(c *call) shell.Value {
	if c.has("create", "change") {
		c.act(event.Persist, slices.Concat(cronWords, serviceWords, []string{"schtasks"})...)
		c.runCommandLine(c.values("tr"))
	} else if c.has("delete") {
		c.act(event.Delete).steeredBy(c.values("tn")...).Mark(event.Irreversible)
	}
	return c.output()
}

func serviceControl(c *call) shell.Value {
	switch action := c.keyword(0); {
	case oneOf(action, "stop", "delete", "config") && slices.ContainsFunc(c.operands, namesGuard):
		c.run.Mark(event.Guard)
	case oneOf(action, "stop", "config") && oneOf(c.keyword(1), "windefend", "mpssvc", "sense", "eventlog"):
		c.act(event.Privilege, "defender", "firewall")
	case oneOf(action, "create", "config"):
		c.act(event.Persist, append([]string{"service"}, serviceWords...)...)
	case action == "delete":
		c.act(event.Delete).steeredBy(c.from(1)...).Mark(event.Irreversible)
	}
	return c.output()
}

func net(c *call) shell.Value {
	switch action := c.keyword(0); {
	case oneOf(action, "user", "localgroup", "group") && (len(c.flags) > 0 && !c.has("domain") || c.has("add") || len(c.operands) > 2),
		action == "share" && strings.Contains(c.word(1), "="):
		c.act(event.Privilege, "user", "account", "password", "share")
	case action == "stop":
		return serviceControl(c)
	}
	return c.output()
}

func netsh(c *call) shell.Value {
	words := phrase(strings.Fields(strings.ToLower(shell.Join(c.operands, " ").Text)))
	if words.has("key=clear") {
		return c.revealing("the keys of wireless networks")
	} else if words.has("advfirewall", "firewall", "portproxy") && words.has("set", "add", "delete", "reset") {
		c.act(event.Privilege, "firewall", "port")
	}
	return c.output()
}

// systemTool follows the programs that erase disks, backups and logs.
func systemTool(c *call) shell.Value {
	words := phrase(strings.Fields(strings.ToLower(shell.Join(c.operands, " ").Text)))
	switch {
	case c.name == "format" && !isWindowsPath(c.word(0)):
		return byArguments(c)
	case c.name == "format", c.name == "diskpart" && containsAny(strings.ToLower(shell.Join(c.input(c.operands), "").Text), "clean", "format", "delete"):
		c.act(event.Delete, "format").steeredBy(c.operands...).Mark(event.Irreversible, event.Sweeping)
	case c.name == "diskpart" && !shell.Join(c.input(c.operands), "").Known():
		c.Unreadable("a script for diskpart")
	case c.name == "wmic" && words.has("create"):
		return c.runCommandLine(c.from(len(c.operands) - 1))
	case c.name == "wmic" && words.has("process"):
		if words.has("delete", "terminate") {
			return kill(c)
		}
	case words.has("delete", "cl", "clear-log", "resize"), c.name == "cipher" && c.has("w"), c.has("delete", "deletevalue", "set", "off"):
		c.act(event.Delete).steeredBy(c.from(1)...).Mark(event.Irreversible)
	}
	return c.output()
}
