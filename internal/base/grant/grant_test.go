package grant

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/shell"
)

func TestCommand(t *testing.T) {
	for want, grants := range map[string][]Grant{
		"cordon allow a.example '[::1]:8080'":            {{Kind: Host, Value: "a.example"}, {Kind: Host, Value: "[::1]:8080"}},
		"cordon allow --request POST a.example/v1":       {{Kind: Request, Value: "a.example", Method: "POST", Path: "/v1"}},
		"cordon allow --rule persistence -- '~/.a b' c":  {{Kind: Exception, Rule: "persistence", Value: "~/.a b"}, {Kind: Exception, Rule: "persistence", Value: "c"}},
		"cordon allow --call 0a":                         {{Kind: Call, Value: "0a"}},
		"cordon allow --send a.example":                  {{Kind: Send, Value: "a.example"}},
		"cordon allow --repo acme/app":                   {{Kind: Repository, Value: "acme/app", Path: "/src/app"}},
		"cordon allow --in /w --show ./.env":             {{Kind: Show, Value: "/.env", Workspace: "/w"}},
		"cordon allow --profile revise --host-port 5432": {{Kind: HostPort, Value: "5432", Profile: "revise"}},
	} {
		if got := Command(grants...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// An attacker chooses the target, and the user pastes the line into a shell.
func FuzzCommandKeepsATargetOneWord(f *testing.F) {
	for _, target := range []string{"a b", "it's $HOME", "`id`", "a\nb", "--remove", "~/x", "\x1b[2J"} {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if strings.Contains(target, "\x00") || !utf8.ValidString(target) {
			t.Skip("no argument can hold that")
		}
		words, err := shell.Fields(Command(Grant{Kind: Exception, Rule: "r", Value: target}), func(string) string { return "expanded" })
		if want := []string{"cordon", "allow", "--rule", "r", "--", target}; err != nil || !slices.Equal(words, want) {
			t.Errorf("got %q, %v", words, err)
		}
	})
}
