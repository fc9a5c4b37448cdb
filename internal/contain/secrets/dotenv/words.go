package dotenv

import (
	"slices"
	"strings"
	"unicode"
)

const (
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letters  = capitals + "abcdefghijklmnopqrstuvwxyz"
	digits   = "0123456789"
	hexes    = digits + "abcdefABCDEF"
)

// only reports whether text is not empty and has only characters of set.
func only(text, set string) bool { return text != "" && strings.Trim(text, set) == "" }

// A wordList has lower-case words.
type wordList []string

func (l wordList) has(word string) bool { return slices.Contains(l, strings.ToLower(word)) }

func runs(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// pieces splits a run where digits begin or end, and before a capital that follows a small letter.
func pieces(run string) (all []string) {
	start, last := 0, rune(0)
	for i, r := range run {
		if i > 0 && (unicode.IsDigit(r) != unicode.IsDigit(last) || unicode.IsUpper(r) && unicode.IsLower(last)) {
			all, start = append(all, run[start:i]), i
		}
		last = r
	}
	return append(all, run[start:])
}

// words returns the words of a name or a text, in lower case and without numbers.
func words(text string) (all []string) {
	for _, run := range runs(text) {
		for _, piece := range pieces(run) {
			if !only(piece, digits) {
				all = append(all, strings.ToLower(piece))
			}
		}
	}
	return all
}

// IsPlain reports whether text is made of words and small numbers, with nothing that looks random.
func IsPlain(text string) bool {
	return !slices.ContainsFunc(runs(text), func(run string) bool {
		parts := pieces(run)
		switch {
		case len(run) <= 5:
			return false
		case only(run, digits):
			return len(run) > 8
		case len(run) >= 8 && only(run, hexes), len(parts) > 3 && len(run) < 4*len(parts):
			return true
		}
		return slices.ContainsFunc(parts, isUnpronounceable)
	})
}

func isUnpronounceable(piece string) bool {
	const longestWord, mostConsonants = 24, 6
	clusters := strings.FieldsFunc(piece, func(r rune) bool { return r > unicode.MaxASCII || strings.ContainsRune("aeiouyAEIOUY", r) })
	return only(piece, letters+digits) && len(piece) > longestWord ||
		slices.ContainsFunc(clusters, func(cluster string) bool { return len(cluster) > mostConsonants })
}

// isSecretWord reports whether a word from [words] suggests a secret.
func isSecretWord(word string) bool {
	return secretWords.has(word) || isNeverPublic(word) || strings.HasSuffix(word, "key") || strings.HasSuffix(word, "keys") ||
		strings.Contains(word, "token") || strings.Contains(word, "credential")
}

// isNeverPublic reports whether a word names what nobody means to ship to browsers.
func isNeverPublic(word string) bool {
	return slices.ContainsFunc([]string{"pass", "pwd", "secret", "private"}, func(part string) bool { return strings.Contains(word, part) })
}

var (
	// secretWords name a secret only as whole words.
	secretWords = wordList{
		"pw", "pin", "auth", "authorization", "bearer", "salt", "pepper", "seed", "iv", "sk", "pat", "cookie", "login", "mnemonic",
		"phrase", "sig", "signature", "otp", "totp", "creds",
	}
	// switches are harmless under any name.
	switches = wordList{
		"true", "false", "yes", "no", "on", "off", "null", "none", "nil", "undefined", "enabled", "disabled", "0", "1",
	}
	// commonValues are harmless under any name but a secret's.
	commonValues = wordList{
		"development", "production", "staging", "testing", "dev", "prod", "local", "localhost", "debug", "info", "warn", "warning",
		"error", "trace", "verbose", "silent", "auto", "always", "never", "all", "json", "text", "utf-8", "utf8", "utc", "http",
		"https", "tcp", "tls", "ssl", "require", "prefer", "disable", "low", "medium", "high",
	}
	// quantities are the words of a name whose value is a number.
	quantities = wordList{
		"port", "ports", "timeout", "ttl", "lifetime", "expires", "expire", "expiry", "expiration", "age", "interval", "delay",
		"duration", "period", "window", "ms", "seconds", "secs", "sec", "minutes", "hours", "days", "size", "bytes", "length",
		"limit", "max", "min", "count", "retries", "attempts", "rounds", "cost", "rate", "workers", "threads", "concurrency",
		"connections", "pool", "uid", "gid", "puid", "pgid", "width", "height", "threshold",
	}
	// locations end a name whose value says where something is.
	locations = wordList{
		"url", "urls", "uri", "endpoint", "path", "paths", "dir", "directory", "folder", "root", "home", "file", "files", "filename",
		"credentials", "pythonpath", "gopath", "classpath",
	}
	// descriptors end a name whose value only describes something, as in TOKEN_TYPE.
	descriptors = wordList{
		"algorithm", "alg", "type", "method", "provider", "strategy", "scheme", "driver", "backend", "mode", "issuer", "audience",
		"realm", "scope", "scopes", "host", "hosts", "hostname", "domain", "domains", "region", "version", "samesite",
	}
	// codeNames have a short code that is no secret, as in COUNTRY_CODE.
	codeNames = wordList{"language", "lang", "locale", "country", "currency", "region"}
	// settings end a name whose value is a few words.
	settings = wordList{
		"name", "title", "description", "label", "env", "environment", "stage", "profile", "profiles", "level", "format", "channel",
		"log", "logger", "debug", "locale", "locales", "lang", "language", "languages", "timezone", "tz", "zone", "currency",
		"country", "city", "charset", "encoding", "collation", "user", "username", "email", "from", "sender", "to", "address",
		"addr", "server", "servers", "brokers", "origin", "origins", "proxies", "db", "database", "schema", "table", "collection",
		"index", "bucket", "queue", "topic", "exchange", "namespace", "prefix", "suffix", "group", "cluster", "connection", "store",
		"disk", "mailer", "adapter", "engine", "dialect", "client", "transport", "protocol", "encryption", "sslmode", "platform",
		"arch", "target", "module", "model", "deployment", "project", "org", "organization", "owner", "repo", "repository", "branch",
		"tag", "image", "network", "service", "editor", "browser", "shell", "theme", "color", "features", "flags", "schedule",
		"cron", "pattern", "extensions", "methods", "catalog", "source",
	}
	// suffixes end host names and file names, and seldom a password.
	suffixes = wordList{
		"com", "org", "net", "io", "dev", "app", "ai", "co", "cloud", "local", "localhost", "internal", "test", "example", "js",
		"mjs", "ts", "py", "rb", "php", "json", "yaml", "yml", "toml", "ini", "conf", "xml", "txt", "log", "db", "sqlite", "sqlite3",
		"pem", "crt", "html",
	}
)
