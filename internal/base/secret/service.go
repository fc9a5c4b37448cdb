package secret

import (
	"net"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/cordon/cordon/internal/base/span"
)

// services pairs the first words of a service's rules and variables with the
// hosts that take its credentials. Hosts are exact, because many services give
// any customer a subdomain. A package registry is listed without hosts: the
// user's toolchain knows where it is, and no lookalike may claim its tokens.
var services = [...]struct{ names, hosts []string }{
	{[]string{"github", "gh"}, []string{
		"github.com", "www.github.com", "api.github.com", "uploads.github.com", "codeload.github.com", "raw.githubusercontent.com",
		"api.githubcopilot.com",
	}},
	{[]string{"gitlab", "gl"}, []string{"gitlab.com", "www.gitlab.com"}},
	{[]string{"bitbucket"}, []string{"bitbucket.org", "api.bitbucket.org"}},
	{[]string{"slack"}, []string{"slack.com", "www.slack.com", "api.slack.com", "files.slack.com"}},
	{[]string{"discord"}, []string{"discord.com", "discordapp.com"}},
	{[]string{"telegram"}, []string{"api.telegram.org"}},
	{[]string{"stripe"}, []string{"api.stripe.com", "files.stripe.com", "connect.stripe.com"}},
	{[]string{"square"}, []string{"connect.squareup.com", "connect.squareupsandbox.com"}},
	{[]string{"openai"}, []string{"api.openai.com"}},
	{[]string{"anthropic", "claude"}, []string{"api.anthropic.com"}},
	{[]string{"openrouter"}, []string{"openrouter.ai"}},
	{[]string{"groq"}, []string{"api.groq.com"}},
	{[]string{"xai"}, []string{"api.x.ai"}},
	{[]string{"mistral"}, []string{"api.mistral.ai"}},
	{[]string{"cohere"}, []string{"api.cohere.com", "api.cohere.ai"}},
	{[]string{"perplexity"}, []string{"api.perplexity.ai"}},
	{[]string{"huggingface", "hf"}, []string{"huggingface.co", "router.huggingface.co", "api-inference.huggingface.co"}},
	{[]string{"gcp", "google", "gemini", "gcloud"}, []string{
		"www.googleapis.com", "oauth2.googleapis.com", "generativelanguage.googleapis.com", "aiplatform.googleapis.com",
		"maps.googleapis.com", "translation.googleapis.com", "compute.googleapis.com", "iam.googleapis.com",
		"bigquery.googleapis.com", "cloudresourcemanager.googleapis.com", "youtube.googleapis.com", "accounts.google.com",
	}},
	{[]string{"azure"}, []string{"login.microsoftonline.com", "management.azure.com", "graph.microsoft.com", "dev.azure.com"}},
	{[]string{"aws"}, nil}, // see isAWSEndpoint
	{[]string{"cloudflare", "cf"}, []string{"api.cloudflare.com"}},
	{[]string{"digitalocean"}, []string{"api.digitalocean.com"}},
	{[]string{"heroku"}, []string{"api.heroku.com", "git.heroku.com"}},
	{[]string{"netlify"}, []string{"api.netlify.com"}},
	{[]string{"vercel"}, []string{"api.vercel.com"}},
	{[]string{"flyio", "fly"}, []string{"api.fly.io", "api.machines.dev"}},
	{[]string{"datadog", "dd"}, []string{"api.datadoghq.com", "api.datadoghq.eu"}},
	{[]string{"sentry"}, []string{"sentry.io", "us.sentry.io", "de.sentry.io"}},
	{[]string{"grafana"}, []string{"grafana.com"}},
	{[]string{"sendgrid"}, []string{"api.sendgrid.com", "smtp.sendgrid.net"}},
	{[]string{"mailgun"}, []string{"api.mailgun.net", "api.eu.mailgun.net"}},
	{[]string{"twilio"}, []string{"api.twilio.com"}},
	{[]string{"twitter"}, []string{"api.twitter.com", "api.x.com"}},
	{[]string{"linear"}, []string{"api.linear.app"}},
	{[]string{"notion"}, []string{"api.notion.com"}},
	{[]string{"airtable"}, []string{"api.airtable.com"}},
	{[]string{"atlassian", "jira", "confluence"}, []string{"api.atlassian.com"}},
	{[]string{"dropbox"}, []string{"api.dropboxapi.com", "content.dropboxapi.com"}},
	{[]string{"postman"}, []string{"api.getpostman.com", "api.postman.com"}},
	{[]string{"pulumi"}, []string{"api.pulumi.com"}},
	{[]string{"doppler"}, []string{"api.doppler.com"}},
	{[]string{"snyk"}, []string{"api.snyk.io"}},
	{[]string{"codecov"}, []string{"codecov.io", "api.codecov.io"}},
	{[]string{"supabase"}, []string{"api.supabase.com"}},
	{[]string{"npm", "yarn", "pypi", "twine", "pip", "uv", "poetry", "cargo", "rubygems", "gem", "nuget", "maven", "clojars", "docker", "dockerhub"}, nil},
	// Each customer of these has a host of its own, so no host is safe for all.
	{[]string{"zendesk", "okta", "shopify", "salesforce", "databricks", "snowflake", "jfrog", "artifactory", "ngrok", "wordpress", "freshdesk", "vault"}, nil},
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
	for _, service := range services {
		if slices.Contains(service.names, name) {
			return slices.Contains(service.hosts, host), true
		}
	}
	return false, false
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
