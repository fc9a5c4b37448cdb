package dotenv

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
)

// A part is the bytes of a value that are secret. The zero part is none.
type part struct{ start, end int }

func (p part) isEmpty() bool { return p.start == p.end }

// secretPart judges an entry by itself. A value is secret unless a rule shows it to be harmless.
func secretPart(e Entry) part {
	switch {
	case e.Kind == Comment && isPlainComment(e.Value), e.Kind == Malformed && isPlainLine(e):
		return part{}
	case e.Kind == Comment, e.Kind == Malformed, strings.ContainsAny(e.Value, "\r\n"), strings.Contains(e.Value, PlaceholderPrefix):
		return part{0, len(e.Value)}
	}
	return secretOfValue(e.Name, withoutReferences(e.Value))
}

// isPlainComment accepts prose, unless text follows a word such as "password", or it has the form "label: word".
func isPlainComment(text string) bool {
	all := words(text)
	_, labelled, _ := strings.Cut(text, ":")
	return IsPlain(text) && !slices.ContainsFunc(all[:max(len(all)-1, 0)], isSecretWord) &&
		(len(strings.Fields(labelled)) != 1 || strings.HasPrefix(labelled, "//") && secretOfURL(text[strings.IndexByte(text, ':'):], false).isEmpty()) &&
		!slices.ContainsFunc(strings.Fields(text), func(field string) bool {
			return len(runs(field)) > 0 && strings.ContainsAny(strings.TrimRight(field, "!?"), "=@$%^&*!?+")
		})
}

// isPlainLine accepts what shells, Docker and git's conflicts leave in such files.
func isPlainLine(e Entry) bool {
	marker, _, _ := strings.Cut(e.Value, " ")
	return strings.TrimPrefix(e.Value, "export ") == e.Name && isVariable(e.Name) ||
		slices.Contains([]string{"set -a", "set +a"}, e.Value) || len(marker) == 7 && only(marker, "<=>|")
}

// isVariable tells the usual name of a variable from a password.
func isVariable(name string) bool {
	return only(name, capitals+digits+"_") && strings.Contains(name, "_") && IsPlain(name) ||
		strings.HasPrefix(name, "npm_") || slices.Contains([]string{"HOME", "PWD", "PATH", "USER", "HOST", "PORT"}, name)
}

// reference stands for each byte of a reference to another variable, so that offsets stay as they are.
const reference = "\x01"

// withoutReferences blanks $NAME and ${NAME}, and of ${NAME:-default} all but the default.
func withoutReferences(value string) string {
	blanked, open := []byte(value), 0
	for i := 0; i < len(value); i++ {
		end := i
		if strings.HasPrefix(value[i:], "${") {
			if after := skip(value, i+2, letters+digits+"_"); strings.HasPrefix(value[after:], "}") {
				end = after + 1
			} else if strings.HasPrefix(value[after:], ":-") {
				end, open = after+2, open+1
			}
		} else if value[i] == '$' {
			if after := skip(value, i+1, letters+digits+"_"); isVariable(value[i+1 : after]) {
				end = after
			}
		} else if value[i] == '}' && open > 0 {
			end, open = i+1, open-1
		}
		copy(blanked[i:], strings.Repeat(reference, end-i))
	}
	return string(blanked)
}

func secretOfValue(name, value string) part {
	whole, bare := part{0, len(value)}, strings.Trim(value, reference+blanks)
	if bare == "" || switches.has(bare) {
		return part{}
	}
	nameWords, last := words(name), lastWord(name)
	isSecretName, isURL := slices.ContainsFunc(nameWords, isSecretWord), hasScheme(value)
	switch {
	case isPublic(name, value), isQuantity(bare) && slices.ContainsFunc(nameWords, quantities.has):
		return part{}
	case isSecretName && !locations.has(last) && !descriptors.has(last):
		return whole
	case isURL:
		return secretOfURL(value, strings.Contains(strings.ToLower(name), "hook"))
	case isPath(value), isAddress(bare), isSecretName && descriptors.has(last) && isText(value):
		return part{}
	case isSecretName:
		return whole
	case commonValues.has(bare), isQuantity(bare) && (len(bare) <= 2 || strings.Contains(bare, ".")), isOptions(value),
		last == "code" && slices.ContainsFunc(nameWords, codeNames.has) && len(bare) <= len("zh-Hans-CN") && only(bare, letters+"-_"),
		len(bare) <= len("#rrggbbaa") && bare[0] == '#' && only(bare[1:], hexes) && strings.Contains(strings.ToLower(name), "colo"),
		(settings.has(last) || descriptors.has(last) || locations.has(last)) && isText(value):
		return part{}
	}
	firstKeys := wordList{"host", "server", "driver", "provider", "endpoint", "source", "protocol"}
	if key, _, ok := strings.Cut(value, "="); ok && firstKeys.has(lastWord(key)) && IsPlain(key) {
		return secretOfSettings(value, 0, ";") // a connection string
	}
	return whole
}

func lastWord(text string) string {
	all := words(text)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

// isPublic reports whether a bundler ships the value to browsers, and it is no secret that was put there by mistake.
func isPublic(name, value string) bool {
	prefixes := []string{"VITE_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "EXPO_PUBLIC_", "PUBLIC_", "REACT_APP_", "VUE_APP_", "NG_APP_", "GATSBY_", "STORYBOOK_"}
	if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(words(name), isNeverPublic) || strings.Contains(name, "SERVICE_ROLE") {
		return false
	}
	if user, _, ok := strings.Cut(value, "@"); ok && strings.Count(user, ":") > strings.Count(user, "://") ||
		strings.Contains(value, "=") && slices.ContainsFunc(words(value), isNeverPublic) {
		return false
	}
	// The formats listed are meant for browsers.
	return IsPlain(value) || !strings.HasPrefix(value, "sk-") && !strings.HasPrefix(value, "sk_") &&
		!slices.ContainsFunc(secret.Find(value), func(f event.Finding) bool { return !wordList{"generic", "gcp-api-key", "jwt"}.has(f.Rule) })
}

// isQuantity accepts a number or a version, with a short unit.
func isQuantity(value string) bool {
	const longest = 16
	number := strings.TrimRight(value, letters+"%")
	return len(value) <= longest && len(value)-len(number) <= 3 && only(strings.TrimPrefix(number, "-"), digits+"._")
}

// isText accepts a few plain words, or a list of them, with no credentials among them.
func isText(value string) bool {
	const longest = 200
	if len(value) > longest || !IsPlain(value) || slices.ContainsFunc(words(value), isSecretWord) {
		return false
	}
	for field := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ' ' || r == ',' }) {
		// What follows a colon or an equals sign may be a password.
		if i := strings.IndexAny(field, ":="); i >= 0 {
			if rest := strings.Trim(field[i+1:], reference+"*"); rest != "" && !commonValues.has(rest) && !isAddress(field) && !isAddress(rest) && !isPort(rest) {
				return false
			}
		}
		if strings.ContainsFunc(field, func(r rune) bool {
			return r <= unicode.MaxASCII && !strings.ContainsRune(letters+digits+reference+`._-/:=*@<>()&'"|+`, r)
		}) {
			return false
		}
	}
	return true
}

func isPort(text string) bool { return len(text) <= len("65535") && only(text, digits) }

func isPath(value string) bool {
	value = strings.TrimPrefix(value, "file:")
	first, _, hasSlash := strings.Cut(strings.TrimLeft(value, reference), "/")
	return hasSlash && (slices.Contains([]string{"", ".", "..", "~"}, first) || hasKnownSuffix(value)) &&
		only(value, letters+digits+reference+"/._-~*") && IsPlain(value)
}

// isAddress accepts a host, with or without a port, an address for mail, and a file's name.
func isAddress(value string) bool {
	if _, err := netip.ParseAddr(value); err == nil {
		return true
	}
	if i := strings.LastIndexByte(value, ':'); i >= 0 && isPort(value[i+1:]) {
		value = value[:i]
	}
	if _, err := netip.ParseAddr(strings.Trim(value, "[]")); err == nil || value == "" || value == "localhost" {
		return true
	}
	return hasKnownSuffix(value) && only(value, letters+digits+reference+"._-@") && IsPlain(value)
}

func hasKnownSuffix(value string) bool {
	dot := strings.LastIndexByte(value, '.')
	return dot >= 0 && suffixes.has(value[dot+1:])
}

// isOptions accepts long options and Java's sizes, where none takes a word.
func isOptions(value string) bool {
	return isText(value) && !slices.ContainsFunc(strings.Fields(value), func(field string) bool {
		return !strings.HasPrefix(field, "--") && !strings.HasPrefix(field, "-X")
	})
}

// IsHarmless reports whether a rule shows that a variable's value is no secret.
func IsHarmless(name, value string) bool {
	return secretOfValue(name, withoutReferences(value)).isEmpty()
}
