package launch

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/secret"
)

const withheldMark = "WITHHELD"

// scrub takes the secrets out of the user's settings. A known key becomes its
// placeholder; any other is dropped, and named in a note.
func (p *plan) scrub(t tree, where string) {
	for key, value := range t {
		at := strings.TrimPrefix(where+"."+key, ".")
		text, isText := value.(string)
		if isText && holdsSecret(key, text) && !p.isBrokered(text) {
			delete(t, key)
			p.withheld = append(p.withheld, at)
			continue
		}
		t[key] = p.scrubValue(value, at)
	}
}

func (p *plan) scrubValue(value any, where string) any {
	switch v := value.(type) {
	case tree:
		p.scrub(v, where)
	case []any:
		for i := len(v) - 1; i >= 0; i-- {
			text, _ := v[i].(string)
			name, given, joined := strings.Cut(text, "=")
			if !joined && i > 0 {
				name, _ = v[i-1].(string)
				given = text
			}
			if strings.HasPrefix(name, "-") && !strings.HasPrefix(given, "-") && holdsSecret(strings.TrimLeft(name, "-"), given) { // --api-key VALUE
				v[i] = strings.TrimSuffix(text, given) + withheldMark
				p.withheld = append(p.withheld, where)
			} else {
				v[i] = p.scrubValue(v[i], where)
			}
		}
	case string:
		return p.scrubText(v, where, true)
	}
	return value
}

func (p *plan) isBrokered(text string) bool {
	return slices.ContainsFunc(p.Credentials, func(c Credential) bool { return c.Secret == text || c.Placeholder == text })
}

// holdsSecret goes by a setting's name. A reference such as ${TOKEN} is no secret,
// nor is a setting that names a variable.
func holdsSecret(name, value string) bool {
	name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	last := value[strings.LastIndexByte(value, ' ')+1:]
	isReference := strings.HasPrefix(last, "${") || strings.HasPrefix(last, "$") && last == strings.ToUpper(last)
	if value == "" || isReference || name == "ENV_KEY" || name == "KEY" || strings.HasSuffix(name, "_ENV_VAR") {
		return false
	}
	return secret.IsVariable(name) || slices.ContainsFunc([]string{"AUTHORIZATION", "COOKIE", "APIKEY", "SECRET", "TOKEN", "PASSWORD"},
		func(word string) bool { return strings.HasSuffix(name, word) })
}

// scrubText replaces tokens of known formats and, with guess, values that only
// stand where a secret would.
func (p *plan) scrubText(text, where string, guess bool) string {
	if i := slices.IndexFunc(p.Credentials, func(c Credential) bool { return c.Secret == text || c.Placeholder == text }); i >= 0 {
		return p.Credentials[i].Placeholder
	}
	for _, c := range p.Credentials {
		if len(c.Secret) >= 8 { // a shorter one is a dummy, and may be any word
			text = strings.ReplaceAll(text, c.Secret, withheldMark)
		}
	}
	for _, f := range slices.Backward(secret.Find(text)) {
		if guess || f.Rule != "generic" {
			text = text[:f.Start] + withheldMark + text[f.End:]
			p.withheld = append(p.withheld, where)
		}
	}
	return text
}

// routesTraffic reports whether a variable is one by which the sandbox sends
// traffic to its proxy.
func routesTraffic(name string) bool {
	return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"}, strings.ToUpper(name))
}
