package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func eachCommand(cmd *cobra.Command, f func(*cobra.Command)) {
	f(cmd)
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			eachCommand(sub, f)
		}
	}
}

func TestEveryHelpHasAnExample(t *testing.T) {
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
	})
}

func TestExamplesUseFlagsThatExist(t *testing.T) {
	root := newRootCommand()
	use := regexp.MustCompile(`(?:^|[\s(])cordon ([^\n#|;&)]*)`)
	eachCommand(root, func(cmd *cobra.Command) {
		for _, match := range use.FindAllStringSubmatch(cmd.Example, -1) {
			line, _, _ := strings.Cut(match[1], " -- ")
			line = regexp.MustCompile(`'[^']*'?|"[^"]*"?`).ReplaceAllString(line, "text")
			meant, rest, err := root.Find(strings.Fields(line))
			if err != nil {
				t.Errorf("%s: %q: %v", cmd.CommandPath(), match[0], err)
				continue
			}
			for _, word := range rest {
				if flag, ok := strings.CutPrefix(word, "--"); ok && flag != "" && flag != "help" {
					if name, _, _ := strings.Cut(flag, "="); meant.Flag(name) == nil {
						t.Errorf("%s: %q: no flag %s", cmd.CommandPath(), match[0], word)
					}
				}
			}
		}
	})
}
