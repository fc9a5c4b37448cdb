package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// seeHelp adds to a mistake of usage where to read on.
func seeHelp(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
}

// explainUsage makes cmd and all below it say what they take when they refuse
// their arguments, which cobra's own messages do not.
func explainUsage(cmd *cobra.Command) {
	var names []string
	for _, sub := range cmd.Commands() {
		if explainUsage(sub); sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	check := cmd.Args
	if check == nil {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		if err == nil {
			err = cmd.ValidateRequiredFlags()
		}
		switch {
		case err == nil:
			return nil
		case names != nil:
			return fmt.Errorf("%w\nIts commands: %s", err, strings.Join(names, ", "))
		}
		return fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine())
	}
}

// refuseUnknownTopics makes "cordon help WORD" fail as "cordon WORD" does. By itself it succeeds.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Example = "  cordon help run"
		help.Args = func(_ *cobra.Command, args []string) error {
			_, _, err := root.Find(args)
			return err
		}
	}
}

// listed writes the values that a flag takes.
func listed[Name ~string](names []Name) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}

// isText reports whether the only argument is no file, and reads like what a
// file would have held.
func isText(args []string) bool {
	if len(args) != 1 || !strings.Contains(args[0], " ") || filepath.IsAbs(args[0]) {
		return false
	}
	_, err := os.Lstat(args[0])
	return err != nil
}
