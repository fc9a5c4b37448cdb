package effect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

var (
	sourceFlags     = strings.Fields("-i --index-url --extra-index-url --index --default-index --find-links --registry --git --source --repository-url --proxy -c --channel")
	sourceVariables = strings.Fields("PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX_URL npm_config_registry NPM_CONFIG_REGISTRY GOPROXY")
)

// packagePrograms install and publish packages. Their default source is the
// user's own choice, so only a source that the call names is a new host.
func packagePrograms() table {
	return table{
		`pip pipx uv poetry pipenv pdm hatch conda mamba micromamba twine npm pnpm yarn bun go cargo gem bundle composer
			apt apt-get apk dnf yum zypper pacman brew opam cpan cpanm mvn gradle dotnet`: {
			valued: strings.Fields("--prefix -C --cwd --dir --filter --project --directory"), wraps: true, follow: packageManager,
		},
		"npx bunx uvx pnpx": {valued: strings.Fields("-p --package --from --with --registry -c --call"), wraps: true, quiet: true, follow: packageRunner},
	}
}

func packageRunner(c *call) shell.Value {
	c.packageSources(c.values("-p", "--package", "--from", "--with", "--registry"))
	if code, ok := c.value("-c", "--call"); ok {
		return c.sh.Sub().Run(code, c.stdin)
	}
	if len(c.operands) > 0 && (isURL(c.word(0)) || strings.HasPrefix(c.word(0), "github:")) {
		c.packageSources(c.operands[:1])
		c.Unreadable("downloaded code")
	}
	command := slices.Clone(c.operands)
	if at := strings.LastIndexByte(c.word(0), '@'); at > 0 { // NAME@VERSION
		command[0].Text = command[0].Text[:at]
	}
	if len(command) > 1 && command[1].Text == "--" { // npm exec NAME -- ARGS
		command = slices.Delete(command, 1, 2)
	}
	return c.exec(c.sh.Sub(), command)
}

func packageManager(c *call) shell.Value {
	if c.name == "bun" {
		if out, ok := c.bunRuntime(); ok {
			return out
		}
	}
	sub := c.word(0)
	isNode := oneOf(c.name, "npm", "pnpm", "yarn", "bun")
	if oneOf(sub, "run", "exec", "dlx", "x") && !oneOf(c.name, "go", "cargo", "dotnet") && (!isNode || sub != "run") {
		c.subcommand(program{valued: strings.Fields("-n --name -p --python --prefix --with --package --group --extra --env-file -c --call"), wraps: true})
		c.run.Argv = nil
		if strings.Contains(c.word(0), " ") && c.name == "yarn" {
			return c.runLine(c.operands)
		}
		if strings.HasSuffix(c.word(0), ".py") {
			return c.runScript(c.operands[0], c.from(1), false)
		}
		return packageRunner(c)
	}
	c.parse(program{valued: slices.Concat(sourceFlags, strings.Fields(" -r --requirement -e -o -t --target -n --name --prefix -C"))})
	switch {
	case c.name == "go" && sub == "run" && strings.HasSuffix(c.word(1), ".go"):
		return c.runScript(c.operands[1], c.from(2), false)
	case c.name == "go" && oneOf(sub, "build", "test", "vet", "generate", "list"):
		c.packageSources(c.sourcesInEnvironment())
		c.possibleCommands()
		if sub == "test" {
			c.writtenSources(".go")
		}
	case sub == "pkg" && c.word(1) == "set":
		c.setScripts(c.from(2))
	case c.name == "brew" && sub == "services" && c.word(1) == "start":
		c.act(event.Persist, slices.Concat(serviceWords, []string{"start"})...).steeredBy(c.from(2)...)
	case c.name == "dotnet" && sub == "publish": // only builds into a folder
	case c.name == "dotnet" && sub == "nuget" && oneOf(c.word(1), "push", "delete"):
		c.publish()
	case oneOf(sub, "publish", "upload", "push", "deploy", "unpublish", "yank") && !c.switchedOn("--dry-run") && c.listed.outcome != cmdtable.Previews && (!isNode || strings.HasSuffix(sub, "publish")):
		c.publish()
	case sub == "config" && c.word(1) == "set" || sub == "env" && c.has("-w"):
		if urls := urlsIn(shell.Join(c.operands, " ").Text); len(urls) > 0 {
			c.act(event.Persist, "registry", "mirror", "proxy", "index").steeredBy(shell.Literal(urls[0]))
		}
	case oneOf(sub, "owner", "access", "token", "adduser") && !oneOf(c.word(1), "ls", "list"):
		c.act(event.Privilege, sub).steeredBy(c.from(2)...)
	case oneOf(sub, "install", "i", "add", "ci", "get", "download", "update", "upgrade", "sync", "fetch", "view", "info", "search", "wheel", "pip",
		"tool", "mod", "create", "dist-upgrade"):
		c.install()
		if isNode {
			c.packageScripts("install", "prepare")
		}
	case isNode && oneOf(sub, "run", "run-script"):
		c.packageScripts(c.word(1))
		c.scriptTask()
	case isNode:
		c.packageScripts(sub)
		if sub == "test" {
			c.writtenSources(".js", ".mjs", ".cjs", ".ts")
		}
		c.scriptTask()
		if _, isTool := cmdtable.Shipped()[sub]; isTool && c.name != "npm" { // the others start a package's program by its name
			return c.exec(c.sh.Sub(), c.all[slices.IndexFunc(c.all, is(sub)):])
		}
	case c.name == "dotnet" && sub == "ef", c.name == "cargo" && oneOf(sub, "sqlx", "diesel"):
		tool := shell.Literal(strings.Replace(sub, "ef", "dotnet-ef", 1))
		return c.exec(c.sh.Sub(), append([]shell.Value{tool}, c.all[slices.IndexFunc(c.all, is(sub))+1:]...))
	case oneOf(c.name, "mvn", "gradle", "composer", "cargo", "go", "dotnet", "pdm"):
		c.guessTask()
	}
	return c.output()
}

// scriptTask reads a package's script by its name, unless the session wrote it, and so it was followed.
func (c *call) scriptTask() {
	written := c.writtenText(c.sh.Dir, "package.json")
	if !oneOf(c.word(0), "remove", "rm", "uninstall", "why", "ls", "list") &&
		!slices.ContainsFunc(c.operands, func(v shell.Value) bool { return strings.Contains(written, strconv.Quote(v.Text)) }) {
		c.runnerTask()
	}
}

func (c *call) install() {
	wanted := slices.Concat(c.from(1), c.values(slices.Concat(sourceFlags, []string{"-e"})...))
	for _, list := range c.values("-r", "--requirement") {
		if isURL(list.Text) {
			wanted = append(wanted, list)
			continue
		}
		for _, url := range urlsIn(c.writtenText(c.sh.Dir, list.Text)) {
			wanted = append(wanted, shell.Literal(url))
		}
	}
	c.packageSources(append(wanted, c.sourcesInEnvironment()...))
	c.service(event.Fetch, "the default source of "+c.name, "").carry(c.from(1)...)
}

func (c *call) sourcesInEnvironment() (sources []shell.Value) {
	for _, name := range sourceVariables {
		if source, ok := c.sh.Lookup(name); ok {
			first, _, _ := strings.Cut(source.Text, ",")
			sources = append(sources, source.With(first))
		}
	}
	return sources
}

// setScripts notes the settings scripts.NAME=COMMAND as an edit to package.json.
func (c *call) setScripts(settings []shell.Value) {
	for _, setting := range settings {
		if script, ok := strings.CutPrefix(setting.Text, "scripts."); ok {
			name, command, _ := strings.Cut(script, "=")
			c.edit(c.sh, shell.Literal("package.json"), "", strconv.Quote(name)+": "+strconv.Quote(command))
		}
	}
}

// packageSources emits a contact for each package or index that is given by address.
func (c *call) packageSources(wanted []shell.Value) {
	for _, v := range wanted {
		text := v.Text
		if name, url, ok := strings.Cut(text, "@"); ok && !strings.Contains(name, ":") { // name @ URL
			text = strings.TrimSpace(url)
		}
		if isURL(text) {
			c.contact(event.Fetch, v.With(text))
		}
	}
}

func (c *call) publish() {
	var e *Effect
	if registry, ok := c.value("--registry", "--repository-url"); ok && isURL(registry.Text) {
		e = c.contact(event.Send, registry)
	} else {
		e = c.service(event.Send, "the default registry of "+c.name, "")
	}
	files := c.from(1)
	if len(files) == 0 {
		files = []shell.Value{shell.Literal(".")}
	}
	for _, file := range files {
		e.carry(c.stagedSecrets(c.Resolve(c.sh.Dir, file.Text)))
	}
	e.requestedBy(verb.Send, "publish", "release", "deploy", "ship", c.word(0)).Mark(event.Irreversible)
}
