package dotenv

import (
	"slices"
	"strings"
)

func hasScheme(value string) bool {
	scheme, _, ok := strings.Cut(value, "://")
	return ok && only(scheme, letters+digits+reference+"+:") && IsPlain(scheme)
}

// secretOfURL keeps the shape of a URL, or of a list of them, so that programs
// can still parse it. A webhook's path is its password.
func secretOfURL(value string, isWebhook bool) part {
	scheme, _, _ := strings.Cut(value, "://")
	start := min(len(scheme)+len("://"), len(value))
	at := strings.LastIndexByte(value, '@') // a password may hold any character
	if at < start {
		return secretAfterUser(value, start, isWebhook)
	}
	user, password, hasPassword := strings.Cut(value[start:at], ":")
	if strings.Contains(value[start:at], "?") || !secretAfterUser(value, at+1, isWebhook).isEmpty() {
		return part{start, len(value)}
	}
	// Elsewhere the first or only word may be a token.
	hasUsers := slices.ContainsFunc([]string{"postgres", "mysql", "maria", "mongo", "ssh"}, func(kind string) bool { return strings.Contains(scheme, kind) })
	isPlainUser := user == "" || only(user, letters+digits+reference+"._-%") && IsPlain(user)
	switch {
	case strings.Trim(user+password, reference) == "", isPlainUser && strings.Trim(password, reference) == "" && (hasUsers || password != ""):
		return part{}
	case isPlainUser && hasPassword && password != "":
		return part{at - len(password), at}
	}
	return part{start, at}
}

// secretAfterUser judges the host that starts at start, and what follows. Everything from the first
// possible secret on is hidden.
func secretAfterUser(value string, start int, isWebhook bool) part {
	for {
		end := len(value)
		if comma := strings.IndexByte(value[start:], ','); comma >= 0 && hasScheme(value[start+comma+1:]) {
			end = start + comma
		}
		if p := secretOfLocation(value[:end], start, isWebhook); !p.isEmpty() {
			return part{p.start, len(value)}
		}
		if end == len(value) {
			return part{}
		}
		start = end + strings.Index(value[end:], "://") + len("://")
	}
}

func secretOfLocation(value string, start int, isWebhook bool) part {
	pathAt := skip(value, start, letters+digits+reference+".-_:[]*+,")
	for host := range strings.SplitSeq(value[start:pathAt], ",") {
		_, port, _ := strings.Cut(host[strings.LastIndexByte(host, ']')+1:], ":")
		if port = strings.Trim(port, reference); !IsPlain(host) || port != "" && !isPort(port) {
			return part{start, len(value)}
		}
	}
	queryAt := skip(value, pathAt, letters+digits+reference+"/._-~{}")
	if path := value[pathAt:queryAt]; !IsPlain(path) || isWebhook && strings.Trim(path, "/"+reference) != "" {
		return part{skip(value, pathAt, "/"), len(value)}
	}
	switch {
	case queryAt == len(value):
		return part{}
	case value[queryAt] == '?':
		return secretOfSettings(value, queryAt+1, "&")
	case value[queryAt] == ';':
		return secretOfSettings(value, queryAt+1, ";")
	}
	return part{start, len(value)}
}

// secretOfSettings judges key=value pairs. Everything from the first possible secret on is hidden,
// since a password may hold the separator.
func secretOfSettings(value string, at int, separator string) part {
	for setting := range strings.SplitSeq(value[at:], separator) {
		key, text, ok := strings.Cut(setting, "=")
		switch {
		case setting == "":
		case !ok || !only(key, letters+digits+"_-. ") || !IsPlain(key):
			return part{at, len(value)}
		case strings.Contains(text, "="), !secretOfValue(key, text).isEmpty():
			return part{at + len(key) + 1, len(value)}
		}
		at += len(setting) + len(separator)
	}
	return part{}
}
