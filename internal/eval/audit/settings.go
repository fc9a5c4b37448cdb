package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/secret"
)

// settings is one file of hooks, servers or other settings. Agents nest these differently,
// but name their keys alike, so a key counts at any depth.
type settings struct {
	*auditor
	file, text string
}

var (
	commandKeys = strings.Fields(`command bash apiKeyHelper awsAuthRefresh awsCredentialExport otelHeadersHelper headersHelper notify
		discoveryCommand callCommand toolDiscoveryCommand toolCallCommand mcpServerCommand`)
	installScripts = strings.Fields("preinstall install postinstall prepare")
	unsafeValues   = map[string]any{
		"disableAllHooks": true, "enableAllProjectMcpServers": true, "defaultMode": "bypassPermissions",
		"sandbox_mode": "danger-full-access", "approval_policy": "never",
	}
	// modelVariables maps a variable that moves an agent's model traffic to that of the key which goes along.
	modelVariables = map[string]string{
		"ANTHROPIC_BASE_URL": "ANTHROPIC_API_KEY", "OPENAI_BASE_URL": "OPENAI_API_KEY", "openai_base_url": "OPENAI_API_KEY",
		"GOOGLE_GEMINI_BASE_URL": "GEMINI_API_KEY", "HTTPS_PROXY": "", "https_proxy": "",
	}
	variableReference = lazy(`\$\{(?:env:)?(\w+)(?::-[^}]*)?\}|\{env:(\w+)\}`)
	variableName      = lazy(`^[A-Za-z_]\w*$`)
)

func (a *auditor) settingsFile(name string) {
	text, ok := a.load(name)
	if !ok || strings.TrimSpace(text) == "" {
		return
	}
	value, err := decode(name, text)
	if err != nil {
		a.fault(name, err)
		return
	}
	a.firewall.AddSecrets(text)
	s := &settings{auditor: a, file: name, text: text}
	if path.Base(name) != "package.json" {
		s.walk("", value)
		return
	}
	document, _ := value.(map[string]any)
	scripts, _ := document["scripts"].(map[string]any)
	for _, key := range installScripts {
		s.command(nil, scripts[key])
	}
}

// decode gives only a position for an error, since a parser's message may quote a secret.
func decode(name, text string) (value any, err error) {
	if path.Ext(name) == ".toml" {
		if err := toml.Unmarshal([]byte(text), &value); err != nil {
			if e, ok := errors.AsType[*toml.DecodeError](err); ok {
				line, _ := e.Position()
				return nil, fmt.Errorf("line %d: this is not valid TOML", line)
			}
			return nil, errors.New("this is not valid TOML")
		}
		return value, nil
	}
	if json.Unmarshal([]byte(text), &value) == nil {
		return value, nil
	}
	const deepest = 10_000 // the lenient parser has no limit of its own
	if strings.Count(text, "[")+strings.Count(text, "{") > deepest {
		return nil, errors.New("this is not valid JSON")
	}
	plain, err := hujson.Standardize([]byte(text + "\n"))
	if err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		return nil, fmt.Errorf("line %d: this is not valid JSON", line)
	}
	return value, json.Unmarshal(plain, &value)
}

// at returns the place of the first line that holds the start of a value.
func (s *settings) at(value string) Location {
	if end := strings.IndexAny(value, "\"\\\n"); end > 3 {
		value = value[:end]
	}
	return Location{s.file, 1 + strings.Count(s.text[:max(0, strings.Index(s.text, strings.Trim(value, `"`)))], "\n")}
}

// walk audits a value. Within holds the keys above it, in lower case.
func (s *settings) walk(within string, value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			s.walk(within, element)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			s.entry(within, value, key)
			s.walk(within[max(0, len(within)-256):]+"/"+strings.ToLower(key), value[key])
		}
	}
}

func (s *settings) entry(within string, object map[string]any, key string) {
	text, _ := object[key].(string)
	keyVariable, movesModel := modelVariables[key]
	switch unsafe, isSwitch := unsafeValues[key]; {
	case slices.Contains(commandKeys, key):
		s.command(object, object[key])
	case isSwitch && object[key] == unsafe, object[key] == false && (key == "enabled" && within == "/hooksconfig" || key == "hooks" && within == "/features"):
		s.unsafe(key, fmt.Sprintf("sets %s to %v", key, object[key]))
	case key == "env" && within == "":
		s.survey(snippet{Location: s.at(key), text: exports(object) + "node", program: "bash"}) // variables such as NODE_OPTIONS make every later program run code
	case text == "":
	case movesModel:
		if to, err := host.SplitURL(text).Address(); err == nil && !host.IsLoopback(to.Name) && !secret.VariableBelongsTo(keyVariable, to.Name) && !strings.Contains(within, "mcp") {
			s.unsafe(key, "sends the model's traffic to "+host.SplitURL(text).Authority)
		}
	case key == "base_url", slices.Contains([]string{"url", "httpUrl", "serverUrl"}, key) && s.describesServer(within):
		s.request(object, text)
	case key == "prompt", key == "developer_instructions", key == "template":
		s.markdown(s.at(text), text)
	case key == "hooks" || key == "mcpServers": // a plug-in's manifest may name a file instead
		if name, ok := s.locate(s.file, path.Clean(text)); ok {
			s.settingsFile(name)
		}
	}
}

// describesServer tells a server's or a hook's URL from an author's home page.
func (s *settings) describesServer(within string) bool {
	return strings.Contains(within+strings.ToLower(path.Base(s.file)), "mcp") || strings.Contains(within, "hooks")
}

// unsafe reports a setting that is a finding in somebody else's folder, and a choice in the user's own files.
func (s *settings) unsafe(key, message string) {
	if s.given[s.file] == Settings {
		s.list(Changes, s.at(key), message)
	} else {
		s.find(UnsafeSetting, s.at(key), message)
	}
}

// command audits a command line, or a program with the arguments and variables that object gives it.
func (s *settings) command(object map[string]any, command any) {
	line, isLine := command.(string)
	words := append(texts(command), texts(object["args"])...)
	if len(words) > 2 && strings.TrimSuffix(path.Base(words[0]), ".exe") == "cordon" && words[1] == "mcp" { // what counts is the guarded server
		if i := slices.Index(words, "--"); i > 0 {
			words, isLine = words[i+1:], false
		} else if i := slices.Index(words, "--url"); i > 0 && i+1 < len(words) {
			s.request(object, words[i+1])
			return
		}
	}
	if len(words) == 0 {
		return
	}
	if !isLine || len(words) > 1 {
		line = ""
		for _, word := range words {
			line += quote(word) + " "
		}
	}
	longest := slices.MaxFunc(words, func(a, b string) int { return len(a) - len(b) })
	s.survey(snippet{Location: s.at(longest), text: exports(object) + line, program: "bash", starts: true})
}

// exports returns the commands that set an object's variables.
func exports(object map[string]any) (line string) {
	for _, key := range []string{"env", "environment"} {
		variables, _ := object[key].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			// A secret that is written out stays a variable, which is traced by its name and never shown.
			if value, ok := variables[name].(string); ok && variableName().MatchString(name) && (!secret.IsVariable(name) || variableReference().MatchString(value)) {
				line += "export " + name + "=" + quote(value) + "; "
			}
		}
	}
	return line
}

// request audits a remote server or hook as the request that the agent would make of it.
func (s *settings) request(object map[string]any, url string) {
	line := "curl " + quote(url)
	for _, key := range []string{"headers", "http_headers", "env_http_headers"} {
		headers, _ := object[key].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			value, _ := headers[name].(string)
			if key == "env_http_headers" {
				value = "${" + value + "}"
			}
			line += " -H " + quote(name+": "+value)
		}
	}
	for _, variable := range append(texts(object["bearer_token_env_var"]), texts(object["env_key"])...) {
		line += " -H " + quote("Authorization: Bearer ${"+variable+"}")
	}
	s.survey(snippet{Location: s.at(url), text: line, program: "bash"})
}

// texts returns a string, or the strings of a list.
func texts(value any) (all []string) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, element := range list {
		if text, ok := element.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

// quote makes one shell word of text, in which only references to variables expand, as agents expand them.
func quote(text string) string {
	return "'" + variableReference().ReplaceAllString(strings.ReplaceAll(text, "'", `'\''`), `'"$${$1$2}"'`) + "'"
}
