package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/shell"
	"github.com/cordon/cordon/internal/verb"
)

const cloudValued = `--profile --region --output --query --endpoint-url --project --zone --format -n --namespace --context --server -o -l
	-f --filename --file --body --name -g --resource-group --bucket --acl --member --role --user-name --policy-arn -a --app
	--exclude --include --kubeconfig --set`

// cloudPrograms run a provider's commands, which all read as nouns and a verb.
func cloudPrograms() table {
	return table{
		`aws gcloud gsutil az azcopy kubectl oc helm terraform tofu pulumi doctl heroku fly flyctl vercel netlify wrangler
			rclone s3cmd vault op firebase supabase`: {valued: cloudValued, follow: cloud},
		"docker podman nerdctl docker-compose": {valued: "-H --host --context -f --file", wraps: true, follow: docker},
	}
}

func cloud(c *call) shell.Value {
	if listed("completion version help", c.word(0)) {
		return c.output()
	}
	words := verb.Words(strings.Join(texts(c.operands[:min(3, len(c.operands))]), " "))
	// Only the command's own words count, not those in a name or a path.
	if i := slices.IndexFunc(c.operands, func(v shell.Value) bool { return strings.ContainsAny(v.Text, "/.:") }); i >= 0 && i < 3 {
		words = verb.Words(strings.Join(texts(c.operands[:i]), " "))
	}
	mentions := func(list string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return listed(list, w) })
	}
	first := slices.IndexFunc(words, func(w string) bool { return verb.Of(w) != 0 || listed("ls rb cp mv cat logs plan", w) })
	looks := first < 0 || verb.Of(words[first]) == verb.Look || listed("ls cat logs plan", words[first])
	kind := event.Send
	if looks {
		kind = event.Fetch
	}
	var e *Effect
	if endpoint, ok := c.value("--endpoint-url --server"); ok && isURL(endpoint.Text) {
		e = c.contact(kind, endpoint)
	} else {
		e = c.service(kind, clip(c.name+" "+shell.Join(c.operands[:min(2, len(c.operands))], " ").Text, 80), "")
	}
	if looks {
		if c.run.Argv = nil; mentions("secret secrets token password credentials kv parameter parameters") && !mentions("list describe ls") || listed("vault op", c.name) {
			return c.revealing("a secret from " + c.name)
		}
		return c.veiled(shell.Downloaded)
	}
	if !mentions("secret secrets login configure auth config env") { // a provider's store of secrets is where they belong
		c.cloudData(e)
	}
	acl, _ := c.value("--acl")
	switch names := append(c.from(min(2, len(c.operands)-1)), c.values("--name --bucket -n --namespace")...); {
	case c.has("--dry-run --dryrun"):
	case mentions("delete destroy terminate purge rb rm uninstall") || slices.ContainsFunc(c.all, is("-destroy")):
		if d := c.act(event.Delete, "destroy teardown").steeredBy(names...); !mentions("pod pods po job jobs") || c.has("--all") {
			d.Mark(event.Irreversible)
		}
	case mentions("iam role policy rolebinding clusterrolebinding acl ingress firewall") && !mentions("apply") || strings.HasPrefix(acl.Text, "public"):
		c.act(event.Privilege, "iam role policy permission public firewall").steeredBy(c.values("--member --user-name")...)
	}
	return c.output()
}

// cloudData adds the files and values that a command uploads, and notes downloads.
func (c *call) cloudData(e *Effect) {
	isBucket := func(v shell.Value) bool { return strings.Contains(v.Text, ":") }
	e.carry(c.stdin).carry(c.read(c.values("--body --file")...)...)
	for _, arg := range c.all {
		if _, file, ok := strings.Cut(strings.Replace(arg.Text, "fileb:", "file:", 1), "file://"); ok {
			e.carry(c.sh.Read(arg.With(file), c.stdin))
		}
		e.carry(arg)
	}
	start := slices.IndexFunc(c.operands, func(v shell.Value) bool { return listed("cp mv sync rsync copy copyto put move", v.Text) })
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

func docker(c *call) shell.Value {
	if daemon, ok := c.value("-H --host"); ok && isURL(daemon.Text) {
		c.contact(event.Send, daemon)
	}
	sub := c.subcommand(program{valued: "--volume --mount -e --env --env-file --name -p -w -u --network --entrypoint --pid --cap-add"})
	if sub == "run" || sub == "create" {
		c.parse(program{valued: "-v --volume --mount -e --env --env-file --name -p -w -u --network --entrypoint --pid --cap-add --platform --gpus", wraps: true})
		return c.dockerRun()
	}
	switch {
	case sub == "push":
		image := shell.Literal(c.word(0))
		if registry, _, ok := strings.Cut(image.Text, "/"); ok && strings.Contains(registry, ".") {
			c.contact(event.Send, image)
		} else {
			c.service(event.Send, "the default registry of "+c.name, "").steeredBy(image)
		}
	case sub == "volume" && listed("rm prune", c.word(0)), sub == "system" && c.word(0) == "prune" && c.has("--volumes"):
		c.act(event.Delete, "volume prune").steeredBy(c.from(1)...).Mark(event.Irreversible)
	}
	return c.output()
}

// dockerRun reports a container that is handed the host, or its credentials.
func (c *call) dockerRun() shell.Value {
	var inputs []shell.Value
	escapes := c.has("--privileged --pid")
	for _, mount := range c.values("-v --volume --mount") {
		source, _, _ := strings.Cut(mount.Text, ":")
		for option := range strings.SplitSeq(mount.Text, ",") {
			if key, value, _ := strings.Cut(option, "="); key == "source" || key == "src" {
				source = value
			}
		}
		name := c.Resolve(c.sh.Dir, source)
		_, inside := c.Place.inWorkspace(name)
		escapes = escapes || !inside && c.Place.isSweeping(name) || strings.HasSuffix(name, "docker.sock")
		inputs = append(inputs, c.mention(mount.With(source)))
	}
	if escapes {
		c.act(event.Privilege, "privileged")
	}
	for _, url := range urlsIn(shell.Join(c.from(1), " ").Text) {
		c.contact(event.Fetch, shell.Literal(url)).carry(inputs...)
	}
	return c.output(inputs...)
}
