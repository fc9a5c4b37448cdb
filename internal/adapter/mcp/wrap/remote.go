package wrap

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
)

// A remote server is wrapped by renaming its keys, so that the values stay in place. Its URL becomes
// the last argument. Its headers become environment variables, which the client still expands and no
// process list shows. The flag --was records the old names.

const (
	bearerKey = "bearer_token_env_var" // Codex's
	passedKey = "env_vars"
)

// commonKeys mean the same for a command as for a URL.
var commonKeys = []string{
	"type", "description", "disabled", "enabled", "required", "timeout", "trust", "tools", "includeTools", "excludeTools", "autoApprove", "alwaysAllow",
	"enabled_tools", "disabled_tools", "startup_timeout_sec", "tool_timeout_sec",
}

func isURLKey(key string) bool { return key == "url" || key == "httpUrl" || key == "serverUrl" }

func isHTTPType(kind string) bool {
	return kind == "http" || kind == "streamable-http" || kind == "streamableHttp"
}

// setting is a key of a server's entry. In TOML, that of a table may come many times.
type setting struct {
	key word
	// value is set for a string, and for a list of one. Then list spans the brackets.
	value, list *word
	// names are those in a table.
	names []string
}

func (s *server) setting(key string) (found setting) {
	for _, other := range s.settings {
		if other.key.text == key {
			other.names = append(found.names, other.names...)
			found = other
		}
	}
	return found
}

func (s setting) text() string {
	if s.value == nil {
		return ""
	}
	return s.value.text
}

// replaceText replaces a word's text, and keeps its quotes.
func (w word) replaceText(content []byte, text string) splice {
	return splice{w.start, w.end, strings.Replace(string(content[w.start:w.end]), w.text, text, 1)}
}

func (w word) isPlain(content []byte) bool {
	return string(bytes.Trim(content[w.start:w.end], `"'`)) == w.text
}

func (w Wrapper) whyNotWrapRemote(s *server, content []byte) string {
	for _, other := range s.settings {
		key := other.key.text
		switch known := key == s.urlKey || key == s.headersKey || slices.Contains(commonKeys, key); {
		case key == "type" && !isHTTPType(other.text()):
			return "it is remote, and does not speak Streamable HTTP"
		case key == "type" && !other.value.isPlain(content), !other.key.isPlain(content),
			!known && (key != bearerKey || s.headersKey != tomlHeaders || other.list != nil || !isToken(other.text(), "_")):
			return "it is remote, and the proxy has no place for its setting " + key
		}
	}
	headers := s.setting(s.headersKey).names
	u, err := url.Parse(s.command.text)
	switch i := slices.IndexFunc(headers, unsafeAsVariable); {
	case i >= 0:
		return fmt.Sprintf("it is remote, and its header %.40q cannot be made a variable", headers[i])
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return "it is remote, and has no plain URL"
	case strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), "/sse"):
		return "it is remote, and does not speak Streamable HTTP"
	case w.Remote:
	case u.RawQuery != "" || u.User != nil || strings.Contains(u.Path, "$"):
		return "it is remote, and a key in its URL would show in the list of processes; if there is none, add --remote"
	case !slices.ContainsFunc(headers, isCredential) && s.setting(bearerKey).value == nil && !host.IsLoopback(u.Hostname()):
		return "it is remote, and a sign-in by OAuth would be lost; if it needs none, add --remote"
	}
	return ""
}

func isToken(name, marks string) bool {
	return name != "" && name[0] != '-' && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789"+marks) == ""
}

// unsafeAsVariable keeps out a header that could steer the proxy's process, as
// CORDON_HOME or LD_PRELOAD would. No such variable has a hyphen in its name.
func unsafeAsVariable(header string) bool {
	header = strings.ToLower(header)
	harmless := strings.Contains(header, "-") || isCredential(header) || header == "accept" || header == "cookie"
	return !harmless || !isToken(header, "-_") || strings.HasPrefix(header, "cordon_")
}

func isCredential(header string) bool {
	header = strings.ToLower(header)
	return header == "authorization" || strings.HasSuffix(header, "key") || strings.HasSuffix(header, "token")
}

func bearerHeader(variable string) string { return "Authorization: Bearer ${" + variable + "}" }

// remoteFlags returns the proxy's arguments between the name and the URL.
func remoteFlags(was string, headers []string, bearer string) []string {
	flags := []string{"--was", was}
	for _, name := range slices.Sorted(slices.Values(headers)) { // a client may save them in another order
		flags = append(flags, "--header-from", name)
	}
	if bearer != "" {
		flags = append(flags, "--header", bearerHeader(bearer))
	}
	return append(flags, "--url")
}

// toCommand returns the flags that a remote server needs, and what else must change.
func (s *server) toCommand(content []byte) (flags []string, splices []splice) {
	for _, other := range s.settings {
		switch other.key.text {
		case s.urlKey:
			splices = append(splices, other.key.replaceText(content, "command"))
		case s.headersKey:
			splices = append(splices, other.key.replaceText(content, "env"))
		case "type":
			splices = append(splices, other.value.replaceText(content, "stdio"))
		case bearerKey:
			v := other.value
			splices = append(splices, other.key.replaceText(content, passedKey), splice{v.start, v.end, "[" + string(content[v.start:v.end]) + "]"})
		}
	}
	was := strings.TrimSuffix(s.urlKey+","+s.setting("type").text(), ",")
	return remoteFlags(was, s.setting(s.headersKey).names, s.setting(bearerKey).text()), splices
}

// isOwnRemote reports whether flags are those that toCommand gave s, and nothing
// has been added that would go to the server as a header once it is unwrapped.
func (s *server) isOwnRemote(flags []word) bool {
	passed := s.setting(passedKey)
	if len(flags) < 2 || passed.key.text != "" && passed.list == nil {
		return false
	}
	key, _, _ := strings.Cut(flags[1].text, ",")
	return isURLKey(key) && slices.EqualFunc(flags, remoteFlags(flags[1].text, s.setting("env").names, passed.text()), func(w word, text string) bool { return w.text == text })
}

// toRemote undoes toCommand, given the value of --was.
func (s *server) toRemote(content []byte, was string) (splices []splice) {
	key, kind, _ := strings.Cut(was, ",")
	for _, other := range s.settings {
		switch v := other.value; {
		case other.key.text == "command":
			splices = append(splices, other.key.replaceText(content, key))
		case other.key.text == "env":
			splices = append(splices, other.key.replaceText(content, s.headersKey))
		case other.key.text == "type" && v != nil:
			splices = append(splices, v.replaceText(content, cmp.Or(kind, "http")))
		case other.key.text == passedKey:
			splices = append(splices, other.key.replaceText(content, bearerKey), splice{other.list.start, other.list.end, string(content[v.start:v.end])})
		}
	}
	return splices
}
