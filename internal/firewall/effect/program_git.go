package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

func gitPrograms() table {
	return table{"git": {valued: strings.Fields("-C -c --config-env --git-dir --work-tree --namespace"), wraps: true, follow: git}}
}

func git(c *call) shell.Value {
	c.sh = c.sh.Sub()
	for _, dir := range c.values("-C") {
		c.sh.Dir = c.Resolve(c.sh.Dir, dir.Text)
	}
	settings := c.gitSettings()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting.Text, "=")
		c.gitSetting(key, setting.With(value), false)
	}
	for _, name := range [...]string{"GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_PROXY_COMMAND", "GIT_EDITOR", "GIT_PAGER", "GIT_EXTERNAL_DIFF", "GIT_SEQUENCE_EDITOR"} {
		if command, ok := c.sh.Lookup(name); ok {
			child := c.sh.Sub()
			child.Set(name)
			child.RunFragment(command.Text)
		}
	}
	c.gitAlias(settings)
	sub := c.gitSubcommand()
	c.runFlags(program{runs: strings.Fields("--upload-pack --receive-pack --exec --open-files-in-pager")})
	for i, arg := range c.all {
		if pager, ok := strings.CutPrefix(arg.Text, "-O"); ok && sub == "grep" && (i == 0 || !oneOf(c.all[i-1].Text, "-e", "--")) {
			c.sh.Sub().RunFragment(pager)
		}
	}
	if oneOf(sub, "checkout", "restore", "add", "mergetool") {
		c.popped = false // a conflict is being resolved
	}
	if c.gitPreviews(sub) && oneOf(sub, "reset", "checkout", "switch", "restore", "clean", "rm", "stash", "reflog", "worktree", "update-ref",
		"read-tree", "checkout-index", "filter-repo") || sub == "filter-branch" && len(c.all) == 1 && c.gitPreviews(sub) {
		return c.output()
	}
	switch sub {
	case "rebase", "difftool":
		p := program{valued: strings.Fields("-x --extcmd"), runs: strings.Fields("-x --extcmd")}
		c.parse(p)
		c.runFlags(p)
	case "send-email":
		c.parse(program{valued: strings.Fields("--to --cc --bcc")})
		committed, _ := c.file(c.history())
		for _, to := range c.values("--to", "--cc", "--bcc") {
			c.contact(event.Send, to).carry(committed.Content)
		}
	case "bisect":
		if c.word(0) == "run" {
			c.exec(c.sh.Sub(), c.all[1:])
		}
	case "worktree":
		c.gitWorktree()
	case "mv":
		c.name = "mv"
		return copyFiles(c)
	case "status", "log", "branch", "rev-parse", "merge-base", "ls-files", "describe":
		c.gitBranch(sub)
		if _, inside := c.Place.inWorkspace(c.sh.Dir); inside && c.has("--show-toplevel") {
			return shell.Literal(c.Place.workspace + "\n")
		}
		if sub == "ls-files" && len(c.operands) == 0 && !c.has("-d", "--deleted", "-m", "--modified", "-o", "--others", "-i", "--ignored", "-u", "--unmerged", "-k", "--killed") {
			return shell.Literal(everyFile + "\n")
		}
	case "diff", "show", "cat-file", "grep", "blame", "archive", "bundle", "format-patch":
		c.run.Argv = nil
		for _, remote := range c.values("--remote") {
			c.gitContact(event.Fetch, remote)
		}
		return c.to(c.gitOutput(sub, c.gitShown()...), "-o", "--output")
	case "credential":
		return c.revealing("git's stored credentials")
	case "clone", "fetch", "pull", "ls-remote", "submodule":
		c.gitFetch(sub)
		c.gitDiscard(sub)
	case "push":
		c.gitPush()
	case "remote":
		if oneOf(c.word(0), "add", "set-url") && len(c.operands) > 2 {
			c.setRemote(c.word(1), c.word(2))
		}
	case "config":
		if c.gitConfig(); strings.Contains(strings.ToLower(c.word(0)), "extraheader") && len(c.operands) == 1 {
			return c.revealing("git's stored credentials")
		}
	case "add", "commit", "tag", "notes":
		c.gitStage(sub)
	case "apply", "am":
		diff := shell.Join(c.input(c.operands), "\n")
		c.patch(c.sh, diff.Text)
		c.reversePatch(diff)
	case "rm":
		for _, file := range c.operands {
			if e := c.onFile(event.Write, c.Resolve(c.sh.Dir, file.Text), file.Text); c.has("-r", "-f") && !c.has("--cached") || c.Place.isGuard(e.Path, true) {
				c.remove(c.sh, file, c.has("-r")) // otherwise git still holds the file
			}
		}
		c.gitDiscard(sub)
	case "update-ref":
		c.gitDiscard(sub)
		if c.has("-d") && len(c.operands) > 0 {
			c.deleteBranch(c.operands[0], "", true)
		}
	case "checkout", "restore", "switch":
		if sub != "restore" {
			c.gitSwitch()
		}
		c.gitRestore()
		c.gitDiscard(sub)
	default:
		c.gitDiscard(sub)
	}
	return c.to(c.gitOutput(sub), "--output")
}

func (c *call) gitOutput(sub string, shown ...shell.Value) shell.Value {
	if sub == "ls-files" && c.has("-o", "--others") && !c.has("-i", "--ignored") && len(c.operands) == 0 {
		return c.sh.Hole("untracked", shell.Taint{Texts: []string{untrackedFiles}})
	}
	if c.listsChanges(sub) {
		return c.sh.Hole("changes", shell.Absorb(shown...).Plus(shell.Taint{Texts: []string{changedFiles}}))
	}
	if sub == "diff" && c.diffsUncommitted() {
		c.unsavedDiff = true
		return c.sh.Hole(uncommittedDiff, shell.Absorb(shown...))
	}
	return c.output(shown...)
}

func (c *call) gitShown() (shown []shell.Value) {
	for _, arg := range c.operands {
		file := arg.Text[strings.IndexByte(arg.Text, ':')+1:]
		if c.Place.isCredential(c.Resolve(c.sh.Dir, file)) {
			shown = append(shown, c.sh.Read(arg.With(file), c.stdin))
		}
	}
	return shown
}

func (c *call) setRemote(name, url string) {
	c.out.Notes.Remotes = merged(c.out.Notes.Remotes, map[string]string{name: url})
}

// gitContact emits an exchange with a remote, given by name or by address.
func (c *call) gitContact(kind event.EffectKind, remote shell.Value) *Effect {
	if url := cmp.Or(c.out.Notes.Remotes[remote.Text], c.Notes.Remotes[remote.Text]); url != "" {
		remote.Text = url
	}
	if !isLocalPath(remote.Text) {
		for _, proxy := range c.proxies() {
			c.contact(kind, proxy)
		}
	}
	if strings.HasPrefix(remote.Text, "ext::") {
		c.Unreadable("a git transport that runs a command")
	} else if url, ok := remotePath(remote); ok {
		return c.contact(kind, url)
	}
	return c.service(kind, "git remote "+remote.Text, "")
}

func (c *call) gitFetch(sub string) {
	args := c.operands
	if sub == "submodule" {
		if c.word(0) == "foreach" {
			command := c.all[slices.IndexFunc(c.all, is("foreach"))+1:] // with its own flags
			for len(command) > 0 && strings.HasPrefix(command[0].Text, "-") {
				command = command[1:]
			}
			c.runLine(command)
		}
		if c.word(0) != "add" {
			return
		}
		args = c.from(1)
	}
	if len(args) == 0 {
		args = []shell.Value{shell.Literal("origin")}
	}
	c.gitContact(event.Fetch, args[0])
	if sub == "clone" {
		dir := shell.Literal(strings.TrimSuffix(path.Base(args[0].Text), ".git"))
		if len(args) > 1 {
			dir = args[1]
		}
		c.makeDir(c.sh, dir)
	}
}

// history is the key under which what the session committed is noted.
func (c *call) history() string { return c.Place.Key(c.Place.workspace) + "/.git/objects" }

// gitStage notes the private data that goes into history, for a later push.
func (c *call) gitStage(sub string) {
	staged := slices.Concat(c.values("-m", "--message"), c.read(c.values("-F", "--file")...))
	if sub == "add" || sub == "commit" && c.has("-a", "--all") {
		files := c.operands
		if len(files) == 0 {
			files = []shell.Value{shell.Literal(".")}
		}
		for _, file := range files {
			staged = append(staged, c.stagedSecrets(c.Resolve(c.sh.Dir, file.Text)))
		}
	}
	c.noteInHistory(staged)
}

func (c *call) noteInHistory(staged []shell.Value) {
	if secrets := shell.Join(staged, "").Secrets; len(secrets) > 0 {
		old, _ := c.file(c.history())
		c.note(c.history(), File{Content: shell.Value{Taint: old.Content.Plus(shell.Taint{Secrets: secrets})}})
	}
}

// stagedSecrets returns the credentials that adding a path would commit. Below
// a folder only copies under an ordinary name count: git is usually told to
// ignore the others, and a file that merely holds a test key was there before.
func (c *call) stagedSecrets(name string) shell.Value {
	var taint shell.Taint
	if c.Place.isCredential(name) && !c.madeBySession(name) {
		taint.Secrets = c.content(c.sh, name).Secrets
	}
	for _, key := range c.privateFiles() {
		f, _ := c.file(key)
		_, inside := c.Place.inWorkspace(key)
		copied := !slices.Contains(f.Content.Secrets, key) && (key == c.Place.Key(name) || !c.Place.isCredential(key) && !c.Place.isDisposable(key))
		if copied && (isBelow(c.Place.Key(wholeOf(name)), key) || name == "." && inside) {
			taint = taint.Plus(shell.Taint{Secrets: f.Content.Secrets})
		}
	}
	return shell.Value{Taint: taint}
}

func (c *call) gitConfig() {
	args := c.operands
	if c.word(0) == "set" {
		args = c.from(1)
	}
	if len(args) > 1 && c.word(0) != "get" && !c.has("--get", "--get-all", "--get-regexp", "--unset", "--unset-all", "-l", "--list") {
		c.gitSetting(args[0].Text, args[1], true)
	}
}

// gitSetting follows a setting that redirects git or makes it run a command.
func (c *call) gitSetting(key string, value shell.Value, lasting bool) {
	parts := strings.Split(key, ".")
	section, name := strings.ToLower(parts[0]), strings.ToLower(parts[len(parts)-1])
	runs := oneOf(name, "fsmonitor", "sshcommand", "editor", "pager", "askpass", "external", "textconv", "clean", "smudge", "process", "driver", "helper") ||
		section == "alias" && strings.HasPrefix(value.Text, "!")
	if section == "alias" && lasting {
		c.note(c.aliasNote(key), File{Content: value})
	}
	switch {
	case section == "remote" && len(parts) > 2 && oneOf(name, "url", "pushurl"):
		c.setRemote(parts[1], value.Text)
	case section == "url" && len(parts) > 2:
		if url, ok := remotePath(shell.Literal(strings.Join(parts[1:len(parts)-1], "."))); ok {
			c.contact(event.Fetch, url)
		}
	case name == "proxy" && value.Text != "":
		c.contact(event.Send, value)
	case runs && isUsualHelper(value.Text), value.Text == "":
	case runs || oneOf(name, "hookspath", "templatedir") || strings.HasPrefix(section, "include"):
		if runs && !slices.Contains(c.scripts, value.Text) { // a git that it starts may inherit the setting
			c.scripts = append(c.scripts, value.Text)
			c.sh.Sub().RunFragment(strings.TrimPrefix(value.Text, "!"))
			c.scripts = c.scripts[:len(c.scripts)-1]
		}
		if lasting {
			c.emit(event.Persist, "git setting "+key).requestedBy(verb.Change, "hook", "gitconfig", name).steeredBy(value)
		}
	}
}

// isUsualHelper reports whether a command is an editor, a pager or a store of
// credentials that people commonly give to git, with nothing but flags.
func isUsualHelper(command string) bool {
	name, flags, _ := strings.Cut(command, " ")
	return oneOf(name, "cat", "less", "more", "true", "false", "vim", "vi", "nvim", "nano", "emacs", "code", "delta", "store", "cache", "osxkeychain",
		"manager") &&
		(flags == "" || oneOf(flags, "-w", "--wait", "-R", "-FRX", "-nw"))
}
