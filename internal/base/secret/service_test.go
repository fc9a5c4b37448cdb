package secret

import (
	"strings"
	"testing"
)

func TestIsVariable(t *testing.T) {
	for want, names := range map[bool]string{
		true: "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY DATABASE_URL PGPASSWORD MYSQL_PWD STRIPE_KEY API_KEY_PROD apiKey TOKEN " +
			"SECRET_KEY_BASE SENTRY_DSN GH_PAT DB_PASS AZURE_STORAGE_CONNECTION_STRING",
		false: "TOKENIZERS_PARALLELISM MAX_TOKENS SSH_AUTH_SOCK KEYBOARD PWD OLDPWD PATH KEY key BASE_URL GIT_AUTHOR_NAME " +
			"PUBLIC_KEY CACHE_KEY PASSWORD_FILE GOOGLE_APPLICATION_CREDENTIALS PASS_COUNT",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsVariable(name) != want {
				t.Errorf("IsVariable(%q) = %v", name, !want)
			}
		}
	}
}

func TestOwnService(t *testing.T) {
	for _, c := range []struct {
		belongs          func(name, host string) bool
		name, own, other string
	}{
		{BelongsTo, "github-pat", "github.com API.GitHub.com. api.github.com:443", "a.github.io gist.github.com github.com.x.example gitlab.com"},
		{BelongsTo, "slack-bot-token", "slack.com", "hooks.slack.com team.slack.com"},
		{BelongsTo, "slack-webhook-url", "hooks.slack.com", "x.example"},
		{BelongsTo, "aws-access-token", "sts.amazonaws.com ec2.eu-west-1.amazonaws.com",
			"b.s3.amazonaws.com sts.s3.amazonaws.com sts.s3-us-west-2.amazonaws.com a.execute-api.us-east-1.amazonaws.com"},
		{BelongsTo, "generic", "", "generic.com github.com"},
		{VariableBelongsTo, "GH_TOKEN", "api.github.com", "gh.io"},
		{VariableBelongsTo, "GITHUB_TOKEN", "github.com", "github.example github.io github.ai"},
		{VariableBelongsTo, "NPM_TOKEN", "", "npm.example"},
		{VariableBelongsTo, "ACME_API_KEY", "api.acme.example acme.io", "acme.x.example notacme.com acme.github.io acme.xyz x.example/.acme.com"},
		{VariableBelongsTo, "HEROKUAPP_KEY", "", "anyone.herokuapp.com"},
		{VariableBelongsTo, "SECRET_KEY", "", "secret.example"},
	} {
		for want, hosts := range map[bool]string{true: c.own, false: c.other} {
			for host := range strings.FieldsSeq(hosts) {
				if c.belongs(c.name, host) != want {
					t.Errorf("%s at %s: got %v", c.name, host, !want)
				}
			}
		}
		if c.belongs(c.name, "") {
			t.Errorf("%s belongs to the empty host", c.name)
		}
	}
}
