package toolchain

import (
	"net/url"
	"slices"
	"strings"
)

// withoutSecrets removes user names, passwords, queries and tokens from the
// addresses in a value. A token in a path is replaced, not the address dropped:
// the tool would otherwise turn to a public registry for private packages.
func (p *planner) withoutSecrets(value string) string {
	var out strings.Builder
	for {
		before, rest, ok := strings.Cut(value, "://")
		if out.WriteString(before); !ok {
			return out.String()
		}
		// A password may hold a comma, so the address is taken to run to the next blank or scheme.
		end := len(rest)
		if i := strings.IndexAny(rest, " \t\r\n"); i >= 0 {
			end = i
		}
		if next := strings.Index(rest[:end], "://"); next >= 0 {
			if i := strings.LastIndexAny(rest[:next], ",|"); i >= 0 {
				end = i
			}
		}
		address, _, _ := strings.Cut(rest[:end], "?")
		if at := strings.LastIndex(rest[:end], "@"); at >= 0 && (!strings.Contains(rest[:at], "/") || hasPassword(rest[:at])) {
			address, _, _ = strings.Cut(rest[at+1:end], "?")
		}
		parts := strings.Split(address, "/")
		for i := 1; i < len(parts) && !strings.HasSuffix(before, "file"); i++ {
			if word, _, _ := strings.Cut(strings.ReplaceAll(parts[i], "|", ","), ","); looksRandom(word) {
				parts[i] = "redacted" + parts[i][len(word):]
				p.note("the address of %s seems to hold a token in its path, which stays outside", parts[0])
			}
		}
		out.WriteString("://" + strings.Join(parts, "/"))
		value = rest[end:]
	}
}

// hasPassword distinguishes "user:pass/word" from "host:443/path".
func hasPassword(s string) bool {
	authority, _, _ := strings.Cut(s, "/")
	_, err := url.Parse("//" + authority)
	return err != nil
}

// looksRandom reports whether a word has a long run of mixed letters and digits.
func looksRandom(word string) bool {
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	runs := strings.FieldsFunc(word, func(r rune) bool { return !strings.ContainsRune(digits+lower+upper, r) })
	return slices.ContainsFunc(runs, func(run string) bool {
		return len(run) >= 16 && strings.ContainsAny(run, digits) && (len(run) >= 32 || strings.ContainsAny(run, lower) && strings.ContainsAny(run, upper))
	})
}

// cleanVariables sets the user's variables that name registries, without secrets.
func (p *planner) cleanVariables(names ...string) {
	for _, name := range names {
		if value := p.env[name]; value != "" {
			p.setenv(name, p.withoutSecrets(value))
		}
	}
}

// hideIfSecret hides a settings file that holds a credential and would be readable.
func (p *planner) hideIfSecret(file, text string) {
	if real := p.resolve(file); p.holdsSecret(text) && (isSystem(real) || withinAny(real, p.plan.ReadOnly)) {
		p.hide(file)
	}
}

func (p *planner) holdsSecret(text string) bool {
	mentions := func(word string) bool { return strings.Contains(strings.ToLower(text), word) }
	return slices.ContainsFunc([]string{"token", "password", "_auth", "secret", "[env", "env."}, mentions) || p.withoutSecrets(text) != text
}
