package launch

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
)

// knownSecrets returns the values that this run keeps from the command, the longest first.
func (p *plan) knownSecrets() (known []string) {
	if p.o.Outside.Secrets != nil {
		known = p.o.Outside.Secrets()
	}
	for _, c := range p.Credentials {
		known = append(known, c.Secret)
	}
	const shortest = 6 // a shorter one may be any word
	known = slices.DeleteFunc(known, func(value string) bool { return len(value) < shortest })
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
	return known
}

// withoutSecrets replaces the known values in text, and whatever find reports.
func withoutSecrets(text string, known []string, find func(string) []event.Finding) string {
	for _, value := range known {
		text = strings.ReplaceAll(text, value, withheldMark)
	}
	var out strings.Builder
	done := 0
	for _, f := range find(text) {
		out.WriteString(text[done:f.Start] + withheldMark)
		done = f.End
	}
	return out.String() + text[done:]
}

var signedThought = sync.OnceValue(func() *regexp.Regexp {
	const text = `"(?:[^"\\]|\\.)*"`
	return regexp.MustCompile(`\{"type":"thinking","thinking":` + text + `,"signature":` + text + `\}`)
})

// scrubTranscript takes the secrets out of JSON or JSON Lines. Every other byte
// stays, since the agents search their transcripts as text.
func scrubTranscript(text string, known []string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, `"type":"thinking"`) { // the provider refuses a thought that was changed
			line = signedThought().ReplaceAllStringFunc(line, func(thought string) string {
				if scrubJSON(thought, known) != thought {
					return `{"type":"text","text":"` + withheldMark + `"}`
				}
				return thought
			})
		}
		out.WriteString(scrubJSON(line, known))
	}
	return out.String()
}

// scrubJSON rewrites each string in text that holds a secret. A string that is cut off is dropped.
func scrubJSON(text string, known []string) string {
	var out strings.Builder
	var key string
	for {
		before, literal, rest := nextString(text)
		out.WriteString(before)
		var value string
		if json.Unmarshal([]byte(literal), &value) != nil {
			if strings.HasSuffix(text, "\n") && !strings.HasSuffix(before, "\n") {
				out.WriteByte('\n')
			}
			return out.String()
		}
		if strings.TrimSpace(before) != ":" {
			key = ""
		}
		if clean := scrubField(key, value, known); clean != value {
			literal = strings.TrimSpace(string(hook.Marshal(clean)))
		}
		out.WriteString(literal)
		key, text = value, rest
	}
}

// nextString splits text around its first JSON string.
func nextString(text string) (before, literal, rest string) {
	start := strings.IndexByte(text, '"')
	if start < 0 {
		return text, "", ""
	}
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:start], text[start : i+1], text[i+1:]
		}
	}
	return text[:start], "", ""
}

func scrubField(key, value string, known []string) string {
	switch {
	case slices.Contains([]string{"signature", "thoughtSignature", "encrypted_content"}, key): // only the provider can read these
		return value
	case key != "" && holdsSecret(key, value):
		return withheldMark
	case strings.HasPrefix(value, `{"`) && json.Valid([]byte(value)): // a call's arguments
		return scrubJSON(value, known)
	case !strings.ContainsAny(value, "\n=:") && (!slices.Contains(outputKeys, key) || strings.HasPrefix(value, "/")):
		// In a credential file, a lone ID, path or model's name would be a token.
		return withoutSecrets(value, known, secret.Find)
	}
	return withoutSecrets(value, known, secret.FindInCredentials)
}

// outputKeys hold what a tool printed.
var outputKeys = []string{"content", "text", "stdout", "output", "aggregated_output"}
