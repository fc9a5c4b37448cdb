package secret

import (
	"slices"
	"strings"
)

// role is what a name says of its value.
type role int

const (
	ordinary role = iota
	anyKey        // a key, but perhaps of a map or a cache
	token
	password
)

// IsVariable reports whether an environment variable of this name holds a secret.
func IsVariable(name string) bool {
	switch last, previous := lastWords(name); last {
	case "url", "uri":
		return isOneOf(previous, "database", "db", "postgres", "postgresql", "pg", "mysql", "mongo", "mongodb", "redis",
			"amqp", "rabbitmq", "broker", "webhook")
	case "string":
		return previous == "connection"
	case "dsn":
		return true
	case "key":
		if previous == "" {
			return false
		}
	}
	return roleOf(name) != ordinary
}

func roleOf(name string) role {
	last, previous := lastWords(name)
	switch {
	case isOneOf(previous, "public", "pub", "publishable", "site", "no", "has", "use", "is"):
		return ordinary
	case hasEnding(last, "password", "passwd", "passphrase"), isOneOf(last, "sshpass", "dbpass", "requirepass"):
		return password
	case last == "pwd" || last == "pw":
		if previous != "" && previous != "old" {
			return password
		}
	case last == "pass":
		if !isOneOf(previous, "first", "second", "last", "single", "multi", "by", "low", "high", "band", "render", "proxy",
			"ask", "must", "should") {
			return password
		}
	case strings.HasSuffix(last, "token"):
		if !isOneOf(previous, "page", "next", "prev", "previous", "continuation", "pagination", "cursor", "sync", "resume",
			"csrf", "xsrf", "cancel", "cancellation", "authenticity", "idempotency", "max", "per", "eos",
			"bos", "pad", "unk", "sep", "cls", "mask", "start", "end", "stop", "first", "last", "current") &&
			!hasEnding(last, "csrftoken", "pagetoken", "middlewaretoken") {
			return token
		}
	case hasEnding(last, "secret", "apikey", "accesskey", "secretkey", "privatekey", "authkey"),
		isOneOf(last, "credential", "credentials", "creds", "auth", "authorization", "cookie"), last == "pat" && previous != "":
		if previous != "application" && last != "oauth" { // GOOGLE_APPLICATION_CREDENTIALS is a path
			return token
		}
	case last == "key":
		return roleOfKey(previous)
	}
	return ordinary
}

func roleOfKey(kind string) role {
	switch {
	case isOneOf(kind, "api", "access", "secret", "private", "auth", "signing", "encryption", "master", "account",
		"license", "licence", "app", "client", "consumer", "service", "role", "subscription",
		"admin", "deploy", "session", "shared"):
		return token
	case isOneOf(kind, "primary", "foreign", "sort", "partition", "cache", "hash", "row", "object", "idempotency",
		"routing", "lookup", "index", "map", "unique", "host", "gpg", "project", "issue", "group",
		"meta", "hot", "prefix", "storage", "translation"):
		return ordinary
	}
	return anyKey
}

// lastWords returns the two words of name that say most about its value, in
// lower case, skipping qualifiers as in API_KEY_PROD.
func lastWords(name string) (last, previous string) {
	for word := range words(name) {
		word = strings.ToLower(word)
		if last == "" || !isOneOf(word, "prod", "production", "dev", "staging", "test", "live", "value", "base", "b", "v", "data",
			"hex", "json", "raw", "old", "new") {
			last, previous = word, last
		}
	}
	return last, previous
}

func isOneOf(word string, list ...string) bool { return slices.Contains(list, word) }

func hasEnding(word string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}
