package launch

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// FuzzScrub checks that a key survives in no value of the settings, wherever it stands.
func FuzzScrub(f *testing.F) {
	f.Add(`{"env":{"A_TOKEN":"@"},"args":["--key","@","x=@",["@"]], /* c */}`)
	f.Add("a = 'Bearer @'\n[[b.c]]\nd = [{e = \"@\"}]")
	key := "k" + rand.Text()
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"settings.json", "config.toml"} {
			settings, err := parseTree(name, []byte(strings.ReplaceAll(text, "@", key)))
			if err != nil {
				continue
			}
			var p plan
			p.Credentials = []Credential{{Secret: key, Placeholder: "placeholder"}}
			if p.scrub(settings, ""); strings.Contains(values(settings), key) {
				t.Errorf("%s keeps the key: %v", name, settings)
			}
		}
	})
}

func values(value any) (text string) {
	switch v := value.(type) {
	case tree:
		for _, item := range v {
			text += values(item)
		}
	case []any:
		for _, item := range v {
			text += values(item)
		}
	default:
		text = fmt.Sprintln(v)
	}
	return text
}

// FuzzTake checks that a flag is taken in every spelling, and that what follows "--" stays.
func FuzzTake(f *testing.F) {
	f.Add("-c a -cb --config=c x --config d -- -c e")
	f.Fuzz(func(t *testing.T, line string) {
		p := plan{flags: strings.Fields(line)}
		rest := slices.Clone(p.flags[p.options():])
		p.take("-c", "--config")
		if more := p.take("-c", "--config"); more != nil || !slices.Equal(p.flags[p.options():], rest) {
			t.Errorf("left %q, and then took %q", p.flags, more)
		}
	})
}
