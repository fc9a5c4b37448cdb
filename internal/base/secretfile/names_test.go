package secretfile

import (
	"strings"
	"testing"
)

func TestKindOf(t *testing.T) {
	c := &Catalogue{Workspace: "/project"}
	for kind, names := range map[Kind]string{
		Env: `.env~ .env-local .env_prod prod.env PROD.ENV app.env.local .env.swp .prod.env.swp #.env# .env.~1~ prod.env.bak .env.distributed .dev.vars.staging`,
		Whole: `.aws/credentials a/.aws/credentials.bak .aws/.credentials.swp .aws/sso/cache/a.json .kube/config .docker/config.json _netrc .netrc~
			terraform.tfstate terraform.tfstate.backup release.jks dev_accessKeys.csv .secrets/stripe`,
		Settings: `.npmrc .npmrc.orig .yarnrc.yml .mcp.json .cursor/mcp.json .envrc .envrc.local terraform.tfvars a.auto.tfvars.json .streamlit/secrets.toml .bundle/config`,
		Suspect:  `config/master.key id_rsa id_ed25519_work tls/server.pem deploy_key .ssh/work auth.json`,
		Ordinary: `.env.example .env.dist example.env .envrc.sample app.env.ts env.go environment.yml id_rsa.pub keys.go debug.keystore .aws/task.json
			.docker/Dockerfile vendor/a/key.pem locales/en/credentials.json .git/refs/heads/a.env config ~ # . 1`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := c.KindOf("/project/" + name); got != kind {
				t.Errorf("%s is of kind %d, want %d", name, got, kind)
			}
		}
	}
}

func TestShowingAllLeavesWhatTheUserHides(t *testing.T) {
	c := &Catalogue{Workspace: "/project", Show: []string{"*"}, Hide: []string{"notes"}}
	if c.KindOf("/project/.env") != Ordinary || c.KindOf("/project/notes") != Chosen {
		t.Fail()
	}
}

func TestIsCredentialName(t *testing.T) {
	for want, names := range map[bool]string{
		true:  ".env .env~ prod.env a.tfvars server.key server.pem id_rsa id_* secrets.yaml credentials my-service-account.json",
		false: ".env.example .npmrc .mcp.json cert.pem ca.pem id_rsa.pub keys.json secrets.go",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCredentialName(name) != want {
				t.Errorf("%s: want %t", name, want)
			}
		}
	}
}
