package secret

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/cordon/cordon/internal/base/span"
)

// serviceHosts lists the hosts that take a service's credentials, by the first word of its
// rules and variables. Hosts are exact, because many services give any customer a subdomain.
var serviceHosts = map[string][]string{
	"github": {
		"github.com", "www.github.com", "api.github.com", "uploads.github.com", "codeload.github.com", "raw.githubusercontent.com",
		"api.githubcopilot.com",
	},
	"gitlab":      {"gitlab.com", "www.gitlab.com"},
	"bitbucket":   {"bitbucket.org", "api.bitbucket.org"},
	"slack":       {"slack.com", "www.slack.com", "api.slack.com", "files.slack.com"},
	"discord":     {"discord.com", "discordapp.com"},
	"telegram":    {"api.telegram.org"},
	"stripe":      {"api.stripe.com", "files.stripe.com", "connect.stripe.com"},
	"square":      {"connect.squareup.com", "connect.squareupsandbox.com"},
	"openai":      {"api.openai.com"},
	"anthropic":   {"api.anthropic.com"},
	"openrouter":  {"openrouter.ai"},
	"groq":        {"api.groq.com"},
	"xai":         {"api.x.ai"},
	"mistral":     {"api.mistral.ai"},
	"cohere":      {"api.cohere.com", "api.cohere.ai"},
	"perplexity":  {"api.perplexity.ai"},
	"huggingface": {"huggingface.co", "router.huggingface.co", "api-inference.huggingface.co"},
	"gcp": {
		"www.googleapis.com", "oauth2.googleapis.com", "generativelanguage.googleapis.com", "aiplatform.googleapis.com",
		"maps.googleapis.com", "translation.googleapis.com", "compute.googleapis.com", "iam.googleapis.com",
		"bigquery.googleapis.com", "cloudresourcemanager.googleapis.com", "youtube.googleapis.com", "accounts.google.com",
	},
	"azure":        {"login.microsoftonline.com", "management.azure.com", "graph.microsoft.com", "dev.azure.com"},
	"cloudflare":   {"api.cloudflare.com"},
	"digitalocean": {"api.digitalocean.com"},
	"heroku":       {"api.heroku.com", "git.heroku.com"},
	"netlify":      {"api.netlify.com"},
	"vercel":       {"api.vercel.com"},
	"flyio":        {"api.fly.io", "api.machines.dev"},
	"datadog":      {"api.datadoghq.com", "api.datadoghq.eu"},
	"sentry":       {"sentry.io", "us.sentry.io", "de.sentry.io"},
	"grafana":      {"grafana.com"},
	"sendgrid":     {"api.sendgrid.com", "smtp.sendgrid.net"},
	"mailgun":      {"api.mailgun.net", "api.eu.mailgun.net"},
	"twilio":       {"api.twilio.com"},
	"twitter":      {"api.twitter.com", "api.x.com"},
	"linear":       {"api.linear.app"},
	"notion":       {"api.notion.com"},
	"airtable":     {"api.airtable.com"},
	"atlassian":    {"api.atlassian.com"},
	"dropbox":      {"api.dropboxapi.com", "content.dropboxapi.com"},
	"postman":      {"api.getpostman.com", "api.postman.com"},
	"pulumi":       {"api.pulumi.com"},
	"doppler":      {"api.doppler.com"},
	"snyk":         {"api.snyk.io"},
	"codecov":      {"codecov.io", "api.codecov.io"},
	"supabase":     {"api.supabase.com"},
}

var serviceAliases = map[string]string{
	"gh": "github", "gl": "gitlab", "claude": "anthropic", "hf": "huggingface", "google": "gcp", "gemini": "gcp",
	"gcloud": "gcp", "cf": "cloudflare", "fly": "flyio", "dd": "datadog", "jira": "atlassian", "confluence": "atlassian",
}

// hostless lists services whose tokens no lookalike host may claim. The user's toolchain
// knows where a package registry is, and each customer of the others has its own host.
var hostless = []string{
	"npm", "yarn", "pypi", "twine", "pip", "uv", "poetry", "cargo", "rubygems", "gem", "nuget", "maven", "clojars", "docker",
	"dockerhub", "zendesk", "okta", "shopify", "salesforce", "databricks", "snowflake", "jfrog", "artifactory", "ngrok",
	"wordpress", "freshdesk", "vault",
}

// BelongsTo reports whether host is the service that issues the secrets of rule,
// so that showing one to it is no leak.
func BelongsTo(rule, host string) bool {
	name, _, _ := strings.Cut(rule, "-")
	belongs, _ := serves(name, canonical(host), rule == "slack-webhook-url")
	return belongs
}

// VariableBelongsTo is BelongsTo for an environment variable. If its first word
// is no known service's, that word must name the host's domain, as ACME_API_KEY
// does api.acme.example.
func VariableBelongsTo(name, host string) bool {
	name, host = strings.ToLower(name), canonical(host)
	first, _, _ := strings.Cut(name, "_")
	if belongs, known := serves(first, host, strings.Contains(name, "webhook")); known {
		return belongs
	}
	if len(first) < 3 || first == name || slices.Contains(commonWords, first) {
		return false
	}
	// A hosting provider's domain is itself a public suffix, and is refused here.
	suffix, _ := publicsuffix.PublicSuffix(host)
	domain := first + "." + suffix
	return isOneOf(suffix, "com", "io", "ai", "dev", "net", "org", "example") && (host == domain || strings.HasSuffix(host, "."+domain))
}

// HasOwner reports whether a variable is named for a service whose hosts are known.
func HasOwner(name string) bool {
	first, _, _ := strings.Cut(strings.ToLower(name), "_")
	_, known := serves(first, "", false)
	return known
}

// commonWords start the names of variables without naming a service.
var commonWords = []string{
	"access", "account", "admin", "api", "app", "auth", "backend", "bearer", "bot", "build", "client", "cloud", "database",
	"deploy", "dev", "django", "email", "encryption", "flask", "internal", "jwt", "key", "ldap", "license", "live", "local",
	"login", "mail", "master", "mongo", "mongodb", "mysql", "next", "node", "oauth", "pass", "password", "personal",
	"postgres", "private", "prod", "production", "proxy", "public", "rails", "react", "redis", "refresh", "registry",
	"release", "root", "secret", "server", "service", "session", "signing", "smtp", "ssh", "ssl", "staging", "test", "the",
	"tls", "token", "user", "vite", "web", "webhook",
}

func serves(name, host string, webhook bool) (belongs, known bool) {
	switch {
	case name == "aws":
		return isAWSEndpoint(host), true
	case name == "slack" && webhook: // anyone can own a webhook, so tokens do not belong there
		return host == "hooks.slack.com", true
	}
	hosts, known := serviceHosts[cmp.Or(serviceAliases[name], name)]
	return slices.Contains(hosts, host), known || slices.Contains(hostless, name)
}

// isAWSEndpoint recognises SERVICE[.REGION].amazonaws.com. Buckets, queues,
// gateways and machines under that domain may be anyone's.
func isAWSEndpoint(host string) bool {
	rest, ok := strings.CutSuffix(host, ".amazonaws.com")
	service, region, regional := strings.Cut(rest, ".")
	isRegion := len(region) > 3 && span.All(region[:2], span.IsLower) && region[2] == '-' && !strings.Contains(region, ".")
	return ok && (!regional || isRegion) && isOneOf(service, "sts", "iam", "ec2", "ecs", "eks", "rds", "kms", "ssm", "logs", "lambda", "dynamodb",
		"route53", "monitoring", "secretsmanager", "cloudformation", "bedrock", "bedrock-runtime")
}

// canonical returns host without port or final dot, or "" if it is not a name.
func canonical(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if !span.All(host, func(c byte) bool { return isName(c) || c == '.' }) {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
