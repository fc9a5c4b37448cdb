package effect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// This file reads git's arguments as git does: with aliases, shortened flags and joined values.

var gitValued = strings.Fields(`-m --message -F --file -b --branch -B --depth -o --origin --push-option --reference --filter -j --jobs
	--source --upload-pack --receive-pack --exec --output --remote --repo -e --exclude --template --author --date`)

// gitFlags returns the flags of a subcommand that can lose work: those that take a value, and the
// other long ones that decide what is lost. It is all git's valued flags for any other subcommand.
func gitFlags(sub string) (valued, switches []string) {
	var v, s string
	switch sub {
	case "reset":
		v, s = "--pathspec-from-file", "--hard --merge --mixed"
	case "checkout":
		v, s = "-b -B --orphan --conflict --pathspec-from-file", "--force --ours --theirs --patch --track"
	case "switch":
		v, s = "-c -C --create --force-create --orphan --conflict", "--force --discard-changes --detach --track"
	case "restore":
		v, s = "-s --source --conflict --pathspec-from-file", "--staged --worktree --ours --theirs --patch"
	case "clean":
		v, s = "-e --exclude", "--force --dry-run --interactive"
	case "rm":
		v, s = "--pathspec-from-file", "--force --cached --dry-run"
	case "push":
		v, s = "-o --push-option --repo --receive-pack --exec", "--force --force-with-lease --force-if-includes --follow-tags --delete --dry-run --mirror --prune --progress --all --branches --tags"
	case "branch":
		v, s = "-u --set-upstream-to --format --sort", "--delete --force"
	case "read-tree", "checkout-index":
		v, s = "--prefix", "--reset --all --force --dry-run"
	case "worktree":
		v, s = "-b -B --reason", "--force"
	default:
		return gitValued, nil
	}
	return strings.Fields(v), strings.Fields(s)
}

// gitSubcommand reads the subcommand and its flags. Git takes any start of a long flag that no other shares.
func (c *call) gitSubcommand() string {
	valued, switches := gitFlags(c.word(0))
	if switches != nil {
		c.operands = slices.Clone(c.operands)
		for i, arg := range c.operands {
			if arg.Text == "--" {
				break
			}
			name, _, _ := strings.Cut(arg.Text, "=")
			full := slices.DeleteFunc(slices.Concat(valued, switches), func(flag string) bool { return !strings.HasPrefix(flag, name) })
			if len(full) == 1 && strings.HasPrefix(name, "--") {
				c.operands[i].Text = full[0] + arg.Text[len(name):]
			}
		}
	}
	return c.subcommand(program{valued: valued})
}

// gitPreviews reports whether a subcommand that could lose work only says what it would do.
func (c *call) gitPreviews(sub string) bool {
	dryRun := c.last["--dry-run"] >= c.last["--no-dry-run"] && c.has("--dry-run") || c.has("-n") && !c.has("--no-dry-run")
	return c.has("--help", "-h") || dryRun && oneOf(sub, "clean", "push", "rm", "reflog", "read-tree", "checkout-index") ||
		sub == "filter-repo" && c.has("--analyze", "--dry-run", "--version")
}

// gitNote is the path under which something is noted of the repository that the call works in.
func (c *call) gitNote(name string) string {
	repository := c.sh.Dir
	if _, inside := c.Place.inWorkspace(repository); inside {
		repository = c.Place.workspace
	}
	return c.Place.Key(repository) + "/.git/" + name
}

// gitSettings returns the KEY=VALUE settings that hold for this command alone.
func (c *call) gitSettings() []shell.Value {
	settings := c.values("-c")
	add := func(key, variable string) {
		value, _ := c.sh.Lookup(variable)
		settings = append(settings, value.With(key+"="+value.Text))
	}
	for _, setting := range c.values("--config-env") {
		key, variable, _ := strings.Cut(setting.Text, "=")
		add(key, variable)
	}
	for i := 0; ; i++ {
		key, ok := c.sh.Lookup("GIT_CONFIG_KEY_" + strconv.Itoa(i))
		if !ok {
			return settings
		}
		add(key.Text, "GIT_CONFIG_VALUE_"+strconv.Itoa(i))
	}
}

// aliasNote is where an alias is noted. It is one place for all repositories, since the setting may be global.
func (c *call) aliasNote(key string) string { return c.history() + "/" + strings.ToLower(key) }

// gitAlias follows the alias that the subcommand names, if the command, the session or the user set one. Git
// ignores an alias with the name of a command of its own, so the caller still follows the name too.
func (c *call) gitAlias(settings []shell.Value) {
	key := "alias." + strings.ToLower(c.word(0))
	var expansion shell.Value
	if !oneOf(c.word(0), "push", "clean", "reset", "checkout", "restore", "branch", "stash") { // people try to give these defaults
		expansion = shell.Literal(c.GitAliases[strings.ToLower(c.word(0))])
	}
	if noted, ok := c.file(c.aliasNote(key)); ok {
		expansion = noted.Content
	}
	for _, setting := range settings {
		if name, value, _ := strings.Cut(setting.Text, "="); strings.EqualFold(name, key) {
			expansion = setting.With(value)
		}
	}
	if expansion.Text == "" || slices.Contains(c.scripts, key) {
		return
	}
	c.scripts = append(c.scripts, key)
	defer func() { c.scripts = c.scripts[:len(c.scripts)-1] }()
	child := c.sh.Sub()
	for i, setting := range settings { // they reach the git that an alias starts
		name, value, _ := strings.Cut(setting.Text, "=")
		child.Set("GIT_CONFIG_KEY_"+strconv.Itoa(i), shell.Literal(name))
		child.Set("GIT_CONFIG_VALUE_"+strconv.Itoa(i), setting.With(value))
	}
	child.SetArgs(c.from(1))
	line, isShell := strings.CutPrefix(expansion.Text, "!")
	if !isShell {
		line = "git " + line
	}
	if len(c.operands) > 1 {
		line += ` "$@"`
	}
	child.Run(expansion.With(line), c.stdin)
}
