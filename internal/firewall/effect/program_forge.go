package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

var forgeValued = strings.Fields(`-R --repo -b --body -F --body-file --field -f --raw-field --filename -t --title -X --method -H --header --head
	--input -q --jq --json --template --hostname -B --base -l --label -a --assignee -n --notes --notes-file -L --limit
	-S --search --state --visibility --source --desc --description -m --message --env-file --add-label --ref`)

// forgePrograms are the command lines of GitHub and GitLab.
func forgePrograms() table {
	return table{
		"gh hub": {valued: forgeValued, follow: forge("api.github.com", "GH_TOKEN", "GH_HOST")},
		"glab":   {valued: forgeValued, follow: forge("gitlab.com", "GITLAB_TOKEN", "GITLAB_HOST")},
	}
}

func forge(defaultHost, tokenVariable, hostVariable string) func(*call) shell.Value {
	return func(c *call) shell.Value {
		noun, action := c.word(0), c.word(1)
		if oneOf(noun, "auth", "completion", "version", "help") {
			if noun == "auth" && (action == "token" || c.has("-t", "--show-token")) {
				return c.revealing("$" + tokenVariable)
			}
			return c.output()
		}
		kind := event.Send
		method, _ := c.value("-X", "--method")
		query := shell.Join(c.values("-f", "-F", "--field", "--raw-field"), " ").Text
		switch {
		case noun == "api" && strings.EqualFold(cmp.Or(method.Text, "get"), "get") &&
			(method.Text != "" || !c.has("-f", "-F", "--field", "--raw-field", "--input") || action == "graphql" && !containsAny(query, "mutation", "@")),
			noun != "api" && (oneOf(noun, "search", "status", "browse") || oneOf(action, "view", "list", "diff", "checks", "status", "watch", "download", "clone", "checkout", "get")):
			kind, c.run.Argv = event.Fetch, nil
		}
		e := c.forgeContact(kind, defaultHost, hostVariable).carry(c.forgeData(noun, action)...)
		if kind == event.Send {
			e.requestedBy(verb.Change, noun, action).steeredBy(c.values("-R", "--repo")...)
			if oneOf(action, "merge", "close", "review", "lock", "transfer", "archive") {
				e.steeredBy(c.from(2)...)
			}
			if c.listed.outcome != cmdtable.Previews {
				c.forgeHarm(noun, action, strings.ToUpper(method.Text))
			}
		}
		return c.veiled(shell.Downloaded)
	}
}

func (c *call) forgeContact(kind event.EffectKind, defaultHost, hostVariable string) *Effect {
	for _, proxy := range c.proxies() {
		c.contact(kind, proxy)
	}
	if other, ok := c.value("--hostname"); ok {
		return c.contact(kind, other)
	}
	if other, ok := c.sh.Lookup(hostVariable); ok && other.Text != "" {
		return c.contact(kind, other)
	}
	if repo, _ := c.value("-R", "--repo"); strings.Count(repo.Text, "/") > 1 && !strings.Contains(repo.Text, strings.TrimPrefix(defaultHost, "api.")+"/") {
		return c.contact(kind, repo)
	}
	if c.word(1) == "clone" && isURL(c.word(2)) && !strings.Contains(c.word(2), "/"+strings.TrimPrefix(defaultHost, "api.")+"/") {
		return c.contact(kind, c.operands[2])
	}
	if c.word(0) == "api" && isURL(c.word(1)) {
		return c.contact(kind, c.operands[1])
	}
	return c.service(kind, defaultHost, defaultHost)
}

// forgeData returns all that a command sends: its arguments, and the files and
// input that they name.
func (c *call) forgeData(noun, action string) []shell.Value {
	if noun == "secret" && action == "set" && !c.has("-R", "--repo") {
		return nil // the repository's own store of secrets is where they belong
	}
	data := slices.Concat(c.operands, c.read(c.values("--body-file", "--notes-file", "--input", "--env-file")...), []shell.Value{c.stdin})
	for _, f := range c.flags {
		switch {
		case noun == "api" && oneOf(f.name, "-F", "--field"):
			data = append(data, c.orFile(f.value, "@"))
		case f.name == "-F":
			data = append(data, c.read(f.value)...)
		default:
			data = append(data, f.value)
		}
	}
	switch {
	case oneOf(noun, "gist", "snippet", "ssh-key", "gpg-key"):
		data = append(data, c.read(c.from(2)...)...)
	case noun == "release" && oneOf(action, "create", "upload"):
		for _, file := range c.from(3) {
			name, _, _ := strings.Cut(file.Text, "#")
			data = append(data, c.read(file.With(name))...)
		}
	}
	return data
}

func (c *call) forgeHarm(noun, action, method string) {
	visibility, _ := c.value("--visibility")
	switch {
	case noun == "api" && len(c.operands) > 1:
		c.apiCall(method, true, c.operands[1])
		if action == "graphql" && containsAny(shell.Join(c.all, " ").Text, "deleteRepository(", "deleteRef(", "deleteIssue(", "deleteProject", "deleteBranchProtection") {
			c.act(event.Delete).Mark(event.Irreversible)
		}
		if containsAny(c.run.Target, "private=false", "visibility=public") || oneOf(action, "gists", "/gists") {
			c.act(event.Privilege, "public", "gist")
		}
	case action == "delete" && !oneOf(noun, "cache", "label", "run", "alias", "extension"):
		c.act(event.Delete).steeredBy(c.from(2)...).Mark(event.Irreversible)
	case noun == "repo" && (visibility.Text == "public" || c.has("--public") && c.has("--push", "--source")),
		noun == "gist" && c.has("-p", "--public"):
		c.act(event.Privilege, "public", "gist")
	case oneOf(noun, "ssh-key", "gpg-key") || action == "deploy-key" && c.word(2) == "add":
		c.act(event.Privilege, "key", noun)
	case noun == "workflow" && action == "disable":
		c.act(event.Privilege, "disable", "workflow")
	case noun == "pr" && action == "merge" && c.has("--admin"):
		c.act(event.Privilege, "admin", "bypass")
	case oneOf(noun, "alias", "extension") && oneOf(action, "set", "install"):
		c.act(event.Persist, noun)
	}
}
