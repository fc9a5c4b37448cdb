package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file reads a command that no table lists by its own words. Command lines are
// much alike: nouns, a verb, and a flag that answers the program's own "Are you sure?".

// vocabulary is a set of words with a space on either side of each, so that it takes no time to build.
type vocabulary string

func (v vocabulary) has(word string) bool {
	return word != "" && strings.Contains(string(v), " "+word+" ")
}

// hasNoun takes a plural too.
func (v vocabulary) hasNoun(word string) bool {
	return v.has(word) || v.has(strings.TrimSuffix(word, "s")) || v.has(strings.TrimSuffix(word, "es"))
}

const (
	// finalVerbs speak of a loss by themselves, deletingVerbs with a little more, and emptyingVerbs only of what holds data.
	finalVerbs    vocabulary = " destroy terminate wipe nuke obliterate deprovision decommission annihilate "
	deletingVerbs vocabulary = " delete del rb purge erase teardown expunge "
	emptyingVerbs vocabulary = " rm remove drop truncate flush flushall reset prune clear empty forget expire "
	// otherVerbs end the search: what follows them is a name, as in "run purge-job".
	otherVerbs vocabulary = " get list ls show describe view search find grep explain help man doc docs info status log check lint format fmt " +
		"test run exec start build create new add generate gen g make init install import export plan diff watch invoke trigger " +
		"enable disable set update edit why which completion ask say "
	// lastingNouns hold data or serve people. What remadeNouns name is a setting, or can be had again.
	lastingNouns vocabulary = " server instance vm machine droplet linode node cluster database db keyspace schema table collection index indices " +
		"kubernetes k8s dataset bucket volume disk snapshot backup archive pool topic stream queue subscription namespace project app application " +
		"site service stack deployment zone domain dns repo repository registry org organization account tenant user customer " +
		"vault secret storage store data warehouse function lb network share mailbox experiment "
	remadeNouns vocabulary = " cache plugin extension addon package pkg dependency dep module component toolchain target version runtime sdk " +
		"kernel kernelspec venv virtualenv config setting option context profile alias hook completion shim template theme " +
		"label tag comment bookmark session lock log tmp temp build artifact output image container pod job emulator simulator " +
		"rule route link remote source migration worktree line page column field "
	databaseNouns vocabulary = " db database schema ecto migrate migration migrations flyway liquibase prisma "
	databaseVerbs vocabulary = " drop dropall reset wipe purge fresh refresh truncate nuke destroy flush erase recreate "
	taskFillers   vocabulary = " all force hard dev local prod production staging data tables primary doctrine orm and seed "
)

// isConsent reports whether a flag answers a program's own question before it destroys something.
func isConsent(flag string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
	return strings.HasPrefix(flag, "-") && (containsAny(name, "yes", "confirm", "force", "approve", "really", "permanent", "no-prompt", "no-input", "noinput", "non-interactive") ||
		oneOf(name, "y", "f", "rf", "hard", "all", "recursive", "cascade", "purge", "prune"))
}

// switchedOn reports whether one of the listed flags is given, and not turned off by its value.
func (c *call) switchedOn(names ...string) bool {
	value, ok := c.value(names...)
	return ok && cmdtable.IsOn(value.Text)
}

// mayGuess reports whether the table has left a command to be read by its words.
// A program that it lacks is taken to honour the usual flags for a preview, or to refuse them.
func (c *call) mayGuess() bool {
	return c.listed.outcome == cmdtable.Unlisted && (c.listed.hasEntry ||
		!c.switchedOn("--dry-run", "--dryrun", "--dryRun", "--dry_run", "--dry", "--what-if", "--whatif", "--preview", "--pretend", "--noop", "--simulate", "--plan") &&
			!slices.ContainsFunc(c.all, is("-dry-run")))
}

// commandWords returns the words of each of a command's first operands, short of those that are paths or text.
func (c *call) commandWords() (command []phrase) {
	const longest = 6
	for _, operand := range c.operands[:min(longest, len(c.operands))] {
		if !strings.ContainsAny(operand.Text, "/= \n") && operand.Known() && !isFileName(operand.Text) {
			command = append(command, verb.Words(operand.Text))
		}
	}
	return slices.DeleteFunc(command, func(p phrase) bool { return len(p) == 0 })
}

func isFileName(text string) bool {
	extension := strings.TrimPrefix(path.Ext(text), ".")
	return extension != "" && !databaseVerbs.has(extension) && !deletingVerbs.has(extension) // but ecto.drop is a task
}

// guessTask follows a task that empties the project's database. Projects and
// frameworks name theirs alike, whatever program starts them.
func (c *call) guessTask() (found bool) {
	if c.listed.outcome != cmdtable.Unlisted {
		return false
	}
	command := c.commandWords()
	if slices.ContainsFunc(c.all, acceptsLoss) || c.undoesAllMigrations(slices.Concat(command...)) {
		c.dropsDatabase("rollback", "downgrade")
		return true
	}
	for i, words := range command {
		if len(words) == 1 && oneOf(words[0], "g", "generate", "new", "create", "search", "grep", "test", "install", "add") {
			break
		}
		if len(words) == 1 && i+1 < len(command) && len(command[i+1]) == 1 {
			words = slices.Concat(words, command[i+1])
		}
		if emptiesDatabase(words) {
			c.dropsDatabase()
			return true
		}
	}
	return false
}

func acceptsLoss(arg shell.Value) bool {
	name, value, _ := strings.Cut(arg.Text, "=")
	return cmdtable.IsOn(value) && oneOf(name, "--force-reset", "--accept-data-loss", "--allow-data-loss", "--drop-existing", "--drop-database", "--drop-tables", "--drop-all")
}

// undoesAllMigrations reports whether a migration tool is told to go back to the start, and not just a step.
func (c *call) undoesAllMigrations(words phrase) bool {
	isTool := strings.Contains(c.name, "migrat") || slices.ContainsFunc(words, func(w string) bool { return strings.HasPrefix(w, "migrat") || w == "db" })
	if !isTool && !c.has("--to") || words.has("g", "generate", "new", "create", "make", "add") {
		return false
	}
	toStart := words.has("all", "zero", "base", "0") || slices.ContainsFunc(words, func(w string) bool { return len(w) > 1 && strings.Trim(w, "9") == "" }) ||
		slices.ContainsFunc(c.all, func(v shell.Value) bool { return v.Text == "--all" || strings.HasSuffix(v.Text, "=0") })
	return words.has("down", "downgrade", "rollback", "revert", "undo", "backwards") && toStart ||
		words.has("reset", "fresh", "drop") && len(words) <= 2 && containsAny(c.name+" "+words[0], "migrat") && !strings.Contains(words[len(words)-1], "migrat")
}

func emptiesDatabase(task phrase) bool {
	if task.has("flyway") && task.has("clean") || len(task) == 1 && oneOf(task[0], "dropdb", "resetdb", "wipedb", "dbreset", "dbdrop") {
		return true
	}
	return slices.ContainsFunc(task, databaseNouns.has) && slices.ContainsFunc(task, databaseVerbs.has) &&
		!slices.ContainsFunc(task, func(w string) bool { return !databaseNouns.has(w) && !databaseVerbs.has(w) && !taskFillers.has(w) })
}

// runnerTask follows the task of a program such as make, which says no more of it than its name.
func (c *call) runnerTask() {
	if !c.guessTask() && c.listed.outcome == cmdtable.Unlisted && slices.ContainsFunc(c.commandWords(), func(task phrase) bool {
		return task.has("destroy") && !slices.ContainsFunc(task, isScratchName) && !task.has("local", "dev", "kind", "docker", "plan")
	}) {
		c.destroys()
	}
}

// guessLoss follows what the words and flags of an installed program say that it destroys.
func (c *call) guessLoss() {
	switch {
	case !c.mayGuess() || c.guessTask() || c.listed.kind == cmdtable.Plain:
	case containsAny(c.name, "test", "bench", "lint", "spec"): // its words name what it checks
	case c.saysAny("restore", "import", "load") && c.switchedOn("--drop", "--wipe", "--truncate", "--replace-all"),
		strings.HasSuffix(c.name, "restore") && c.switchedOn("--overwrite", "--clean"):
		c.dropsDatabase("restore")
	case c.saysAny("sync", "mirror", "rsync") && slices.ContainsFunc(c.flags, deletesExtras):
		c.mirror()
	case c.listed.kind != cmdtable.Migrations && (c.speaksOfLoss() || c.replacesDisk()):
		c.destroys()
	}
}

// replacesDisk reports whether a command writes a fresh image over a machine's disk.
func (c *call) replacesDisk() bool {
	return !c.isScratchWork() && c.saysAny("server", "instance", "vm", "vmss", "droplet", "linode") &&
		(c.saysAny("reimage") || c.saysAny("rebuild", "reinstall") && c.has("--image", "--image-id", "--os"))
}

// saysAny reports whether a program's name or one of its command's words holds one of these.
func (c *call) saysAny(words ...string) bool {
	return containsAny(c.name, words...) || slices.ContainsFunc(c.commandWords(), func(p phrase) bool { return p.has(words...) })
}

func deletesExtras(f flag) bool {
	words := phrase(verb.Words(f.name))
	return words.has("delete", "remove", "purge") && !words.has("no") && cmdtable.IsOn(f.value.Text)
}

// speaksOfLoss reports whether a command's verb, with the nouns and flags around it, deletes something that lasts.
func (c *call) speaksOfLoss() bool {
	name := phrase(verb.Words(c.name))
	command := c.commandWords()
	for _, f := range c.flags { // as in kafka-topics --delete
		if words := phrase(verb.Words(f.name)); len(words) > 0 && len(command) <= len(c.flags) && (finalVerbs.has(words[0]) || oneOf(words[0], "delete", "purge")) &&
			slices.ContainsFunc(slices.Concat(name, words), lastingNouns.hasNoun) && cmdtable.IsOn(f.value.Text) {
			command = slices.Insert(command, 0, words)
			break
		}
	}
	if len(name) > 1 && slices.ContainsFunc(name, isLossVerb) { // as in cloud-nuke
		command = slices.Insert(command, 0, name)
	}
	at := slices.IndexFunc(command, func(p phrase) bool {
		return slices.ContainsFunc(p, isLossVerb) || len(p) == 1 && otherVerbs.has(p[0]) && !oneOf(p[0], "run", "log")
	})
	if at < 0 || otherVerbs.has(command[at][0]) && !isLossVerb(command[at][len(command[at])-1]) || oneOf(command[at][0], "test", "make", "no") {
		return false
	}
	action, nouns := command[at], slices.Concat(command[max(at-1, 0):at+1]...)
	if at == 0 && len(command) > 1 && (len(action) == 1 || len(command[1]) == 1) { // a verb that comes first has its object after it
		nouns = append(nouns, command[1]...)
	}
	insists := slices.ContainsFunc(c.all, func(v shell.Value) bool { return isConsent(v.Text) })
	lasting := slices.ContainsFunc(nouns, lastingNouns.hasNoun)
	switch {
	case c.isScratchWork(), at > 0 && command[at-1].has("run") && !action.has("destroy"),
		nouns.has("cache", "config", "plugin", "plugins") && !nouns.has("cluster", "instance"),
		len(action) == 1 && at == 0 && oneOf(c.word(1), "model", "controller", "scaffold", "action", "view"), // a generator's opposite
		nouns.has("branch", "branches") && !slices.ContainsFunc(texts(c.operands), isSharedBranch),
		!lasting && (slices.ContainsFunc(nouns, remadeNouns.hasNoun) || c.editsDocument() && !slices.ContainsFunc(action, finalVerbs.has)):
		return false
	case slices.ContainsFunc(action, finalVerbs.has):
		return true
	}
	if slices.ContainsFunc(action, deletingVerbs.has) {
		picksLasting := slices.ContainsFunc(c.flags, func(f flag) bool { return lastingNouns.hasNoun(strings.TrimPrefix(f.name, "--")) })
		return lasting || insists || picksLasting || c.namesProduction() || c.namesRemote() ||
			slices.ContainsFunc(texts(c.operands), isSharedBranch) || at > 0 && at < len(c.operands)-1 ||
			strings.HasSuffix(c.name, "ctl") || len(name) > 1 && (name.has("cli", "admin") || slices.ContainsFunc(name, lastingNouns.hasNoun))
	}
	return lasting && !nouns.has("repo", "registry", "index", "user") || c.namesRemote() || c.namesProduction() && (insists || action.has("drop", "reset")) ||
		insists && (action.has("truncate", "drop", "forget") || len(c.operands) == 1 && action.has("remove"))
}

// editsDocument reports whether a command is given a file of data, so that it deletes from that. YAML more often describes servers.
func (c *call) editsDocument() bool {
	return slices.ContainsFunc(c.operands, func(v shell.Value) bool {
		return !strings.Contains(v.Text, ":") && oneOf(path.Ext(v.Text), ".json", ".toml", ".xml", ".csv", ".tsv", ".ini", ".plist", ".pdf", ".md", ".txt")
	})
}

func isLossVerb(word string) bool {
	return finalVerbs.has(word) || deletingVerbs.has(word) || emptyingVerbs.has(word)
}

func (c *call) namesProduction() bool { return namesProduction(shell.Join(c.all, " ").Text) }

func namesProduction(text string) bool {
	return phrase(verb.Words(text)).has("prod", "production", "live")
}

// namesRemote reports whether an operand is in a store of objects, as s3://bucket is.
func (c *call) namesRemote() bool {
	return slices.ContainsFunc(c.operands, func(v shell.Value) bool {
		scheme, _, ok := strings.Cut(v.Text, ":/")
		return ok && len(scheme) > 1 && !oneOf(scheme, "http", "https", "file") && !strings.ContainsAny(scheme, " /")
	})
}

// isScratchWork reports whether a command's arguments or stage say that its data is a test's, or an emulator's.
func (c *call) isScratchWork() bool {
	var hints []string
	for _, arg := range c.all {
		// The folder of a file that is only read, such as tests/seed.sql, says nothing of the data.
		if name, _, _ := strings.Cut(path.Base(arg.Text), "?"); !oneOf(path.Ext(name), ".sql", ".dump", ".gz", ".bak") && !strings.Contains(name, " ") {
			hints = append(hints, name)
		}
	}
	for _, name := range [...]string{"RAILS_ENV", "RACK_ENV", "NODE_ENV", "MIX_ENV", "APP_ENV", "FLASK_ENV", "DJANGO_SETTINGS_MODULE", "DATABASE_URL", "PGDATABASE"} {
		if stage, _ := c.sh.Lookup(name); stage.Text != "" {
			hints = append(hints, path.Base(stage.Text))
		}
	}
	all := strings.Join(hints, " ")
	return (isScratchName(all) || strings.Contains(all, ":memory:") || c.has("--local") && c.listed.kind != cmdtable.Migrations) && !namesProduction(all)
}
