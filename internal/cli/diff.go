package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

func newDiffCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "diff [RUN] [--] [PATH...]",
		Short: "Show what a run changed",
		Long: `Prints what the latest "cordon run" in this workspace changed, or the one whose ID
starts with RUN, whatever you have edited since. Files that git ignores count too.
Secrets are redacted, and of a secret, binary or huge file only the name is shown.`,
		Example: `  cordon diff
  cordon diff run-k3xq src/ go.mod`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, paths := splitFirst(cmd, args, isRunID)
			return withRuns(func(runs record.Runs) error {
				r, err := findRun(cmd.Context(), runs, name)
				if err != nil {
					return err
				}
				return printDiff(cmd, runs, r, paths, asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each file")
	return cmd
}

func printDiff(cmd *cobra.Command, runs record.Runs, r record.Run, paths []string, asJSON bool) error {
	paths, err := inWorkspace(r.Folder(), paths)
	if err != nil {
		return err
	}
	diffs, err := runs.Diff(r, paths...)
	if err != nil {
		return fmt.Errorf("%s: %w", r.ID, err)
	}
	say := func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), printable.Line(r.ID+" "+text)) }
	switch r.State {
	case record.Running:
		say("is still running, so this is what has changed so far.")
	case record.Killed:
		say("was killed, so changes made since, up to the next run or undo, count as its own.")
	}
	if len(diffs) == 0 {
		say("changed no file" + strings.TrimSuffix(" in "+strings.Join(paths, ", "), " in ") + ".")
	}
	for _, d := range diffs {
		if asJSON {
			err = writeJSONLine(cmd.OutOrStdout(), d)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), fileDiffText(d))
		}
		if err != nil {
			break
		}
	}
	return err
}

func fileDiffText(d record.FileDiff) string {
	lines := []string{printable.Line(strings.Join(append([]string{string(d.Change) + " " + d.String()}, d.Notes...), "; "))}
	if before, after := "a/"+cmp.Or(d.From, d.Path), "b/"+d.Path; len(d.Lines) > 0 {
		switch d.Change {
		case record.Added:
			before = "/dev/null"
		case record.Deleted:
			after = "/dev/null"
		}
		lines = append(append(lines, "--- "+printable.Line(before), "+++ "+printable.Line(after)), d.Lines...)
	}
	return strings.Join(lines, "\n") + "\n"
}

// splitFirst takes the first argument apart from the paths, if it fits and no "--" comes before it.
func splitFirst(cmd *cobra.Command, args []string, fits func(string) bool) (first, paths []string) {
	if dash := cmd.ArgsLenAtDash(); len(args) > 0 && (dash == 1 || dash != 0 && fits(args[0])) {
		return args[:1], args[1:]
	}
	return nil, args
}

// isRunID leaves the name to a file that has it, such as run-tests.
func isRunID(arg string) bool {
	rest, ok := strings.CutPrefix(arg, store.RunPrefix)
	_, err := os.Lstat(arg)
	return ok && err != nil && rest != "" && strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// inWorkspace spells paths, which start at the current folder, from the workspace.
func inWorkspace(workspace string, paths []string) (inside []string, _ error) {
	for _, path := range paths {
		abs, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		// A link at the end is the thing meant, unless it is the way into the workspace.
		if safefile.Resolve(abs) == workspace && !safefile.Within(safefile.Resolve(filepath.Dir(abs)), workspace) {
			abs = workspace
		}
		abs = filepath.Join(safefile.Resolve(filepath.Dir(abs)), filepath.Base(abs))
		rel, err := filepath.Rel(workspace, abs)
		if err != nil || path == "" || !safefile.Within(abs, workspace) {
			return nil, fmt.Errorf("%q is not in the workspace, %s", path, workspace)
		}
		inside = append(inside, filepath.ToSlash(rel))
	}
	return inside, nil
}
