package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file follows a provider's commands, which all read as nouns and a verb.

var (
	cloudLooks = strings.Fields("ls cat logs plan template lint fmt diff status can top")
	verbFirst  = strings.Fields("kubectl oc helm terraform tofu terragrunt rclone")
)

// neverGroups are verbs that no provider names a group of commands after.
const neverGroups vocabulary = " get list ls show describe tail help find create add set update exec ssh delete destroy terminate rm "

func isDeletion(v shell.Value) bool { return oneOf(v.Text, "delete", "destroy", "terminate", "rm") }

// cloudPhrase returns a command's own words, without the names and paths after
// them, and whether its verb only looks.
func (c *call) cloudPhrase() (words phrase, looks bool) {
	const longest = 5
	command := c.operands[:min(longest, len(c.operands))]
	for i, operand := range command {
		if strings.ContainsAny(operand.Text, "/.") || i > 0 && strings.Contains(operand.Text, ":") { // but apps:destroy is a command
			break
		}
		own := verb.Words(operand.Text)
		words = append(words, own...)
		// A group of commands may be named like a verb, as in "gcloud run" and "doctl compute droplet delete".
		isGroup := !oneOf(operand.Text, "help", "find") && i == 0 && oneOf(c.name, "gcloud", "aws", "az", "doctl") ||
			!slices.ContainsFunc(own, neverGroups.has) && !oneOf(c.name, verbFirst...) && slices.ContainsFunc(command[i+1:], isDeletion)
		at := slices.IndexFunc(own, func(w string) bool {
			return verb.Of(w) != 0 || oneOf(w, slices.Concat(cloudLooks, []string{"rb", "cp", "mv", "new"})...)
		})
		if at < 0 || isGroup {
			continue
		}
		// A verb that comes first has its object after it: kubectl delete pod.
		if object := c.word(i + 1); i == 0 && !strings.ContainsAny(object, ".:") {
			kind, _, _ := strings.Cut(object, "/")
			words = append(words, kind)
		}
		return words, verb.Of(own[at]) == verb.Look || oneOf(own[at], cloudLooks...)
	}
	return words, true
}

func cloud(c *call) shell.Value {
	if oneOf(c.word(0), "completion", "version", "help") {
		return c.output()
	}
	if i := slices.IndexFunc(c.all, is("--")); i >= 0 && oneOf(c.word(0), "exec", "run") {
		if oneOf(c.name, "kubectl", "oc") {
			return c.contained(c.all[i+1:], nil, &mounts{partial: c.word(0) == "exec"})
		}
		if c.name == "terragrunt" && c.word(0) == "run" {
			return c.exec(c.sh.Sub(), append([]shell.Value{shell.Literal("terraform")}, c.all[i+1:]...))
		}
		return c.exec(c.sh.Sub(), c.all[i+1:])
	}
	if i := slices.IndexFunc(c.all, is(c.word(1))); c.word(0) == "run" && i > 0 && oneOf(c.name, "heroku", "railway") {
		c.contained(c.all[i:], nil, &mounts{})
	}
	for _, line := range c.values("--command", "-C") {
		if c.saysAny("ssh") {
			c.contained([]shell.Value{shell.Literal("sh"), shell.Literal("-c"), line}, nil, &mounts{partial: true})
		}
	}
	words, looks := c.cloudPhrase()
	e := c.cloudContact(looks)
	isEmulator := host.IsLoopback(e.Contact.Address.Name) && c.has("--endpoint-url")
	if !isEmulator && c.listed.outcome != cmdtable.Previews {
		c.guessStatements()
		c.cloudHarm(words, looks)
		if c.mayGuess() && c.replacesDisk() {
			c.destroys()
		}
	}
	if c.printsSecret(words, looks) {
		return c.revealing("a secret from " + c.name)
	}
	if looks {
		c.run.Argv = nil
		return c.veiled(shell.Downloaded)
	}
	if !words.has("secret", "secrets", "login", "configure", "auth", "config", "env") { // a provider's store of secrets is where they belong
		c.cloudData(e)
	}
	return c.output()
}

// cloudContact emits the exchange with the provider, and with the hosts of any
// manifests or charts that are given by address.
func (c *call) cloudContact(looks bool) *Effect {
	for _, source := range slices.Concat(c.operands, c.values("-f", "--filename")) {
		if isURL(source.Text) && oneOf(c.name, "kubectl", "oc", "helm") {
			c.contact(event.Fetch, source)
		}
	}
	kind := event.Send
	if looks {
		kind = event.Fetch
	}
	if endpoint, ok := c.value("--endpoint-url", "--server"); ok && isURL(endpoint.Text) {
		return c.contact(kind, endpoint)
	}
	return c.service(kind, clip(c.name+" "+shell.Join(c.operands[:min(2, len(c.operands))], " ").Text, 80), "")
}

func (c *call) printsSecret(words phrase, looks bool) bool {
	if !looks {
		return words.has("export") && words.has("credentials")
	}
	named := words.has("secret", "secrets", "token", "password", "credentials", "kv", "parameter", "parameters") && !words.has("list", "describe", "ls")
	return named || oneOf(c.name, "vault", "op") || words.has("config") && (c.has("--raw") || c.name == "heroku")
}

func (c *call) cloudHarm(words phrase, looks bool) {
	acl, _ := c.value("--acl")
	deletes := words.has("delete", "destroy", "terminate", "purge", "rb", "rm", "uninstall")
	switch {
	case c.listed.outcome > cmdtable.Keeps: // the table has spoken
	case deletes && (c.listed.outcome == cmdtable.Keeps || c.has("--local") || oneOf(c.word(0), "config", "context", "plugin", "plugins", "components")):
		c.act(event.Delete, "destroy", "teardown").steeredBy(c.from(min(2, len(c.operands)-1))...)
	case c.listed.outcome == cmdtable.Keeps:
	case words.has("db", "pg") && words.has("reset"):
		c.dropsDatabase()
	case deletes && !looks, c.saysAny("destroy") && c.speaksOfLoss(), words.has("remove", "drop", "truncate", "wipe") && c.speaksOfLoss():
		c.destroys()
	case looks:
	case words.has("iam", "role", "policy", "rolebinding", "clusterrolebinding", "acl", "ingress", "firewall") && !words.has("apply") && c.name != "helm",
		strings.HasPrefix(acl.Text, "public"):
		c.act(event.Privilege, "iam", "role", "policy", "permission", "public", "firewall").steeredBy(c.values("--member", "--user-name")...)
	}
}

// cloudData adds the files and values that a command uploads, and notes downloads.
func (c *call) cloudData(e *Effect) {
	isBucket := func(v shell.Value) bool { return strings.Contains(v.Text, ":") }
	e.carry(c.stdin).carry(c.read(c.values("--body", "--file")...)...)
	for _, arg := range c.all {
		if _, file, ok := strings.Cut(strings.Replace(arg.Text, "fileb:", "file:", 1), "file://"); ok {
			e.carry(c.sh.Read(arg.With(file), c.stdin))
		}
		e.carry(arg)
	}
	start := slices.IndexFunc(c.operands, func(v shell.Value) bool {
		return oneOf(v.Text, "cp", "mv", "sync", "rsync", "copy", "copyto", "put", "move")
	})
	if start < 0 || len(c.operands) < start+3 {
		return
	}
	sources, to := c.operands[start+1:len(c.operands)-1], c.operands[len(c.operands)-1]
	for _, from := range sources {
		switch {
		case isBucket(from) && !isBucket(to):
			e.Kind = event.Fetch
			c.put(c.veiled(shell.Downloaded), from, to, false)
		case !isBucket(from):
			bucket := strings.Split(to.Text, "/")
			e.Target = strings.Join(bucket[:min(3, len(bucket))], "/")
			e.carry(c.sh.Read(from, c.stdin)).steeredBy(to, to.With(bucket[min(2, len(bucket)-1)]))
		}
	}
}
