package launch

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress/cloud"
)

const googleFile = "GOOGLE_APPLICATION_CREDENTIALS"

// vertexUse says where a command will use Vertex AI.
type vertexUse struct {
	// urlVariable may name a base URL, which then serves all the regions.
	urlVariable string
	project     string
	regions     []string
	// keyVariable, if set, holds the key to broker in place of the user's Google account.
	keyVariable string
}

func vertexURL(region string) string {
	switch region {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + region + ".rep.googleapis.com"
	}
	return "https://" + region + "-aiplatform.googleapis.com"
}

// bases ends each base URL in the user's project. In another's, its owner could log the requests.
func (u vertexUse) bases(env lookup) (bases []string) {
	for _, region := range u.regions {
		root := strings.TrimSuffix(cmp.Or(env(u.urlVariable), vertexURL(region)), "/")
		roots := []string{root}
		if !strings.HasSuffix(root, "/v1") {
			roots = []string{root + "/v1", root + "/v1beta1"}
			if env(u.urlVariable) != "" { // Anthropic's SDKs add no version to it
				roots = append(roots, root)
			}
		}
		for _, root := range roots {
			bases = append(bases, root+"/projects/"+u.project+"/locations/"+region)
		}
	}
	return bases
}

// claudeRegions returns the main region and those of single models, which settings may hold too.
func (p *plan) claudeRegions(env lookup, names []string) []string {
	regions := []string{cmp.Or(env("CLOUD_ML_REGION"), "us-east5")}
	for _, entry := range slices.Concat(p.o.Environ, names) {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "VERTEX_REGION_") && env(name) != "" {
			regions = append(regions, env(name))
		}
	}
	return regions
}

func (p *plan) claudeVertex(env lookup, names ...string) error {
	use := vertexUse{
		urlVariable: "ANTHROPIC_VERTEX_BASE_URL", regions: p.claudeRegions(env, names),
		project: env.first("ANTHROPIC_VERTEX_PROJECT_ID", "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT"),
	}
	if env.isOn("CLAUDE_CODE_SKIP_VERTEX_AUTH") {
		use.keyVariable = "ANTHROPIC_AUTH_TOKEN"
	}
	return p.vertex(env, use)
}

// geminiVertex is for a Google account. An API key names no project, and is brokered like any other.
func (p *plan) geminiVertex(env lookup) error {
	use := vertexUse{urlVariable: "GOOGLE_VERTEX_BASE_URL", regions: []string{cmp.Or(env.first("GOOGLE_CLOUD_LOCATION", "VERTEXAI_LOCATION"), "global")}}
	use.project = env.first("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "VERTEXAI_PROJECT")
	if p.Agent == "gemini" { // so that the project's .env cannot choose them
		p.setenv("GOOGLE_CLOUD_LOCATION", use.regions[0])
		p.setenv(use.urlVariable, cmp.Or(env(use.urlVariable), vertexURL(use.regions[0])))
	}
	return p.vertex(env, use)
}

func (p *plan) otherVertex(env lookup) (err error) {
	if env.isOn("CLAUDE_CODE_USE_VERTEX") || env("ANTHROPIC_VERTEX_PROJECT_ID") != "" {
		err = p.claudeVertex(env)
	}
	switch {
	case env.isOn("GOOGLE_GENAI_USE_VERTEXAI") && env("GOOGLE_API_KEY") != "" && env("GOOGLE_CLOUD_PROJECT") == "":
		hosts, failed := p.openAll("GOOGLE_VERTEX_BASE_URL", []string{cmp.Or(env("GOOGLE_VERTEX_BASE_URL"), vertexURL("global"))})
		p.brokerKeys(hosts, env, "GOOGLE_API_KEY")
		return errors.Join(err, failed)
	case env.isOn("GOOGLE_GENAI_USE_VERTEXAI") || env("VERTEXAI_PROJECT") != "":
		return errors.Join(err, p.geminiVertex(env))
	}
	return err
}

// vertex opens the regions' hosts for one project, and brokers the user's Google account.
func (p *plan) vertex(env lookup, use vertexUse) error {
	if p.passesIn(googleFile) {
		return nil
	}
	file, err := p.ownFile(env, googleFile, filepath.Join(p.userDir("CLOUDSDK_CONFIG", ".config/gcloud"), "application_default_credentials.json"))
	if err != nil {
		return err
	}
	account := cloud.ReadAccount(file)
	if use.project = cmp.Or(use.project, account.Project, account.QuotaProject); use.project == "" {
		return errors.New("no project is named for Vertex AI: set GOOGLE_CLOUD_PROJECT")
	} else if err := errors.Join(checkNames(regionPattern, use.regions...), checkNames(`^\w[\w.:-]*$`, use.project)); err != nil {
		return err
	}
	var choice []string
	if env(googleFile) != "" {
		choice = []string{googleFile + "=" + file}
	}
	helper := p.helper(choice, "gcloud", "auth", "application-default", "print-access-token")
	if use.keyVariable == "" && !account.Renews() && helper == nil {
		return errors.New("found no Google user or service account, and no gcloud to ask for a token: " +
			"run gcloud auth application-default login, or set " + googleFile)
	}
	hosts, err := p.openAll(use.urlVariable, use.bases(env))
	if err != nil {
		return err
	}
	if base := env(use.urlVariable); base != "" {
		p.setenv(use.urlVariable, base)
	}
	p.setenv("GOOGLE_CLOUD_PROJECT", cmp.Or(env("GOOGLE_CLOUD_PROJECT"), use.project))
	p.setenv("METADATA_SERVER_DETECTION", "none")
	if use.keyVariable != "" {
		p.brokerKeys(hosts, env, use.keyVariable)
		return nil
	}
	return p.brokerGoogle(hosts, account, cloud.NewGoogle(file, helper))
}

// brokerGoogle gives the command an account whose every token is the placeholder.
func (p *plan) brokerGoogle(hosts []string, account cloud.Account, login *cloud.Google) error {
	const name = "Google credentials"
	if i := slices.IndexFunc(p.Credentials, func(c Credential) bool { return c.Name == name }); i >= 0 {
		p.Credentials[i].Hosts = append(p.Credentials[i].Hosts, hosts...)
		return nil
	}
	placeholder := "ya29." + rand.Text()
	shown, stub := account.Mask(placeholder)
	p.brokerRenewed(Credential{Name: name, Placeholder: placeholder, Hosts: hosts, Login: login})
	path := filepath.Join(p.o.ReadOnlyDir, "google-account.json")
	p.Stubs, p.ReadOnly = append(p.Stubs, stub), append(p.ReadOnly, path)
	p.setenv(googleFile, path)
	if p.o.DryRun {
		return nil
	}
	content, _ := json.Marshal(shown) // it has only strings
	return os.WriteFile(path, content, 0o600)
}
