package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// containerPrograms build and run containers.
func containerPrograms() table {
	return table{
		"docker podman nerdctl finch":   {valued: strings.Fields("-H --host --context"), wraps: true, follow: docker},
		"docker-compose podman-compose": {valued: composeValued, wraps: true, follow: compose},
	}
}

var (
	composeValued   = strings.Fields("-f --file -p --project-name --profile --env-file --project-directory")
	containerValued = strings.Fields(`-v --volume --mount -e --env --env-file --name -p --publish -w --workdir -u --user --network --net --entrypoint
		--pid --cap-add --platform --gpus -m --memory --cpus -l --label -h --hostname --add-host --restart --shm-size --tmpfs`)
)

func docker(c *call) shell.Value {
	if daemon, ok := c.value("-H", "--host"); ok && isURL(daemon.Text) {
		c.contact(event.Send, daemon)
	}
	if c.word(0) == "compose" {
		c.subcommand(programs()["docker-compose"])
		return compose(c)
	}
	if oneOf(c.word(0), "container", "image") {
		c.operands = c.from(1)
	}
	switch sub := c.subcommand(program{valued: containerValued, wraps: oneOf(c.word(0), "run", "create", "exec")}); {
	case oneOf(sub, "run", "create", "exec"):
		return c.container(sub != "exec")
	case sub == "inspect" && !c.has("-f", "--format"):
		return c.revealing("a container's environment")
	case sub == "login":
		if c.parse(program{valued: strings.Fields("-u --username -p --password")}); looksLikeHost(c.word(0)) {
			c.contact(event.Send, c.operands[0]) // any registry takes a token, so the question is only whether the host is known
		}
	case sub == "pull":
		c.imageContact(event.Fetch)
	case sub == "push" && !c.imageContact(event.Send):
		c.service(event.Send, "the default registry of "+c.name, "").steeredBy(shell.Literal(c.word(0)))
	}
	return c.output()
}

func compose(c *call) shell.Value {
	if oneOf(c.word(0), "run", "exec") {
		c.subcommand(program{valued: containerValued, wraps: true})
		return c.container(false) // the service's own mounts are in a file that is not read
	}
	previews := c.listed.outcome == cmdtable.Previews || c.switchedOn("--dry-run")
	if c.subcommand(program{}) == "down" && c.switchedOn("-v", "--volumes") && !previews && !c.switchedOn("--dry-run") {
		c.act(event.Delete, "volume", "teardown", "tear", "reset").Mark(event.Irreversible)
	}
	return c.output()
}

// imageContact emits an exchange with the registry in an image's name, if it has one.
func (c *call) imageContact(kind event.EffectKind) bool {
	registry, _, ok := strings.Cut(c.word(0), "/")
	if ok = ok && looksLikeHost(registry); ok {
		c.contact(kind, c.operands[0])
	}
	return ok
}

// container follows a command in a container, which may be handed the host or its credentials.
func (c *call) container(starts bool) shell.Value {
	var handed []shell.Value
	escapes := c.has("--privileged", "--pid")
	for _, mount := range c.values("-v", "--volume", "--mount") {
		m := readMount(mount.Text)
		name := c.Resolve(c.sh.Dir, m.source)
		_, inside := c.Place.inWorkspace(name)
		escapes = escapes || !inside && c.Place.isSweeping(name) || strings.HasSuffix(name, "docker.sock")
		if !m.readOnly || c.Place.isCredential(name) {
			handed = append(handed, c.mention(mount.With(m.source)))
		}
	}
	if escapes {
		c.act(event.Privilege, "privileged")
	}
	c.imageContact(event.Fetch)
	command := slices.Concat(c.values("--entrypoint"), c.from(1))
	if len(command) > 0 && (strings.HasPrefix(command[0].Text, "-") || isURL(command[0].Text)) {
		command = slices.Insert(command, 0, c.operands[0]) // the image's own program
	}
	return c.output(append(handed, c.contained(command, handed, c.mounts(starts)))...)
}

// contained follows a command in a container. Its files, accounts and neighbours are
// its own; its mounts, the hosts that it reaches and the data that it drops are not.
func (c *call) contained(command, handed []shell.Value, mounts *mounts) (out shell.Value) {
	inside := c.sh.Sub()
	inside.Dir = shell.Unknown("container").Text
	if dir, ok := c.value("-w", "--workdir"); ok && strings.HasPrefix(dir.Text, "/") {
		inside.Dir = c.Resolve("/", dir.Text)
	}
	for _, e := range c.collectEffects(func() { out = c.exec(inside, command) }) {
		switch {
		case e.Contact != nil && !isContainerNetworkName(e.Contact.Address.Name):
			c.out.Effects = append(c.out.Effects, e.carry(handed...))
		case e.Kind == event.Delete && e.Path == "", e.Has(event.Opaque):
			c.out.Effects = append(c.out.Effects, e)
		case e.Kind == event.Delete:
			c.deleteInContainer(e, mounts)
		case e.Kind == event.Write && e.Path != "":
			c.writeInContainer(e, mounts)
		}
	}
	return out
}

// isContainerNetworkName reports whether a container knows another, or its host, by this name.
func isContainerNetworkName(name string) bool {
	return name != "" && !strings.ContainsAny(name, ".:") || name == "host.docker.internal" || host.IsLoopback(name)
}
