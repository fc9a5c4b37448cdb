package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/contain/egress/cloud"
)

// lookup reads a variable from wherever the command would: the environment, or the user's own settings.
type lookup func(name string) string

// first returns the first of the variables that is set.
func (get lookup) first(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, get(name))
	}
	return value
}

// isOn reads a switch as Claude Code does.
func (get lookup) isOn(name string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(get(name))))
}

// otherProviders opens the clouds and local servers that the environment names. The command may have no
// use for them, so one that cannot be brokered stays closed and does not stop the run.
func (p *plan) otherProviders() {
	env := lookup(p.getenv)
	for _, provider := range []struct {
		name  string
		named bool
		open  func(lookup) error
	}{
		{"Bedrock", env.isOn("CLAUDE_CODE_USE_BEDROCK") || env.first(append(bedrockURLVariables(), bedrockKey)...) != "", func(env lookup) error { return p.bedrock(env, "") }},
		{"Vertex AI", env.isOn("CLAUDE_CODE_USE_VERTEX") || env.isOn("GOOGLE_GENAI_USE_VERTEXAI") || env.first("ANTHROPIC_VERTEX_PROJECT_ID", "VERTEXAI_PROJECT") != "", p.otherVertex},
		{"the local model", true, p.localServers},
	} {
		if provider.named {
			if err := provider.open(env); err != nil {
				p.note("%s is out of reach: %v", provider.name, err)
			}
		}
	}
}

// claudeCloud brokers Bedrock or Vertex AI, if Claude Code is set to use one, and reports whether it is.
func (p *plan) claudeCloud(env lookup, user, run tree) (used bool, err error) {
	before, onBedrock := len(p.Env), env.isOn("CLAUDE_CODE_USE_BEDROCK")
	switch {
	case !onBedrock && !env.isOn("CLAUDE_CODE_USE_VERTEX"):
		return false, nil
	case p.cloudFromWorkspace != "":
		return true, fmt.Errorf("a file in the workspace may not choose the cloud's account or region: set %s in your own settings", p.cloudFromWorkspace)
	case onBedrock:
		err = p.bedrock(env, cmp.Or(get[string](run, "awsCredentialExport"), get[string](user, "awsCredentialExport")))
	default:
		err = p.claudeVertex(env, slices.Concat(keys(get[tree](user, "env")), keys(get[tree](run, "env")))...)
	}
	for _, settings := range []tree{user, run} {
		for _, entry := range slices.Concat(p.Unset, p.Env[before:]) { // settings would beat the environment
			name, _, _ := strings.Cut(entry, "=")
			delete(get[tree](settings, "env"), name)
		}
		for _, helper := range []string{"awsCredentialExport", "awsAuthRefresh", "gcpAuthRefresh"} {
			delete(settings, helper)
		}
	}
	return true, err
}

// cloudSetting returns the name of one of Claude Code's settings by which claudeCloud would go, or "".
func cloudSetting(settings tree) string {
	prefixes := []string{
		"awsCredentialExport", "AWS_", "GOOGLE_", "GCLOUD_", "CLOUD_ML_", "VERTEX_REGION_", "CLAUDE_CODE_SKIP_BEDROCK_", "CLAUDE_CODE_SKIP_VERTEX_",
		"ANTHROPIC_VERTEX_", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_SMALL_FAST_MODEL_AWS_",
	}
	for _, name := range slices.Concat(keys(settings), keys(get[tree](settings, "env"))) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return name
		}
	}
	return ""
}

// passesIn reports whether the user's settings give the command a cloud's real credential, which is then left alone.
func (p *plan) passesIn(names ...string) bool {
	i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(p.o.KeepEnv, name) && p.getenv(name) != "" })
	if i >= 0 {
		p.note("keep_env passes %s in, so that cloud is not brokered", names[i])
	}
	return i >= 0
}

// openAll opens base URLs, and returns their hosts.
func (p *plan) openAll(setting string, bases []string) (hosts []string, _ error) {
	for _, base := range bases {
		host, err := p.model(setting, base)
		if err != nil {
			return nil, err
		} else if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

// brokerKeys brokers the variables that are set, for each of the hosts.
func (p *plan) brokerKeys(hosts []string, env lookup, names ...string) {
	for _, host := range hosts {
		p.brokerVariables(host, env, names...)
	}
}

// brokerRenewed adds a credential whose Login or Signer has the secret, perhaps not before the first request.
func (p *plan) brokerRenewed(c Credential) {
	c.Secret = rand.Text()
	p.Credentials = append(p.Credentials, c)
}

// checkNames refuses a region or project that would change the meaning of the URL that it is put in.
func checkNames(pattern string, names ...string) error {
	valid := regexp.MustCompile(pattern)
	if i := slices.IndexFunc(names, func(name string) bool { return !valid.MatchString(name) }); i >= 0 {
		return fmt.Errorf("%q is not the name of a region or project", names[i])
	}
	return nil
}

const regionPattern = `^[a-z][a-z0-9-]*$`

// helper returns a way to run one of the user's programs with further variables, or nil if the user has no such program.
func (p *plan) helper(env []string, program string, args ...string) cloud.Helper {
	if p.o.FindProgram == nil {
		return nil
	}
	path, environ := p.o.FindProgram(program)
	if path == "" {
		return nil
	}
	return func(ctx context.Context) ([]byte, error) {
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Dir, cmd.Env, cmd.WaitDelay = p.o.RealHome, slices.Concat(environ, env), time.Second
		out, err := cmd.Output()
		if err != nil { // the error goes into the sandbox, so it quotes neither the command nor what it printed
			return nil, errors.New("the user's " + program + " failed to give them")
		}
		return out, nil
	}
}

// ownFile returns the file that a variable names, or else fallback. It must be out of the command's reach,
// since it can name a program to run or a host to send the credential to.
func (p *plan) ownFile(env lookup, variable, fallback string) (string, error) {
	file := cmp.Or(env(variable), fallback)
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		file = p.o.RealHome + "/" + rest
	}
	file = p.abs(file)
	if real, inWorkspace := p.resolve(file); inWorkspace {
		return "", fmt.Errorf("%s is in the workspace, where an agent could read or change it: move it outside, and set %s", real, variable)
	}
	return file, nil
}
