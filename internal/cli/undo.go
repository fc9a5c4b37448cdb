package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/undo"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

func newUndoCommand() *cobra.Command {
	var list, dryRun, forget, all bool
	cmd := &cobra.Command{
		Use:   "undo [POINT|RUN] [--] [PATH...]",
		Short: "Restore the workspace to its state before a run",
		Long: `Restores the workspace to its state before the last "cordon run", or to a point
from --list: tracked and untracked files, and git's HEAD, branches, index and stash.
Your own edits since then are undone too. The present state is saved first, so an
undo can be undone. Caches such as node_modules are left alone.

A run also makes a point before the agent discards work, as with "git reset --hard".

With RUN, it goes to the state before that run. With PATH, it restores only those
files and folders, and leaves git's state alone.

Exits with 1 if something could not be restored, and names it.`,
		Example: `  cordon undo --dry-run    # see what would change
  cordon undo              # go back to before the last run
  cordon undo go.mod docs/ # take back only these
  cordon undo --list
  cordon undo 12           # go to point 12, backwards or forwards
  cordon undo --forget 12  # free the space of point 12 and those before it`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			first, paths := splitFirst(cmd, args, func(arg string) bool { return isRunID(arg) || arg != "" && strings.Trim(arg, "0123456789") == "" })
			id := 0
			switch {
			case list && len(args) > 0:
				return errors.New("--list takes no arguments")
			case forget && len(paths) > 0:
				return errors.New("--forget takes the number of a point, and no path")
			case first != nil && !forget && !all && strings.HasPrefix(first[0], store.RunPrefix):
				return undoRun(cmd, first, paths, dryRun)
			case first != nil:
				if id, _ = strconv.Atoi(first[0]); id < 1 {
					return fmt.Errorf(`%q is not the number of a point (see "cordon undo --list")`, first[0])
				}
			}
			if all && (!forget || id != 0) {
				return errors.New("--all goes with --forget, and takes no point")
			}
			dirs, err := config.Locate()
			if err != nil {
				return err
			} else if all {
				forgotten, err := undo.ForgetEverywhere(dirs.State)
				return printForgotten(cmd.OutOrStdout(), forgotten, err)
			}
			workspace, err := undo.Find(dirs.State, ".")
			if err != nil {
				return err
			} else if list {
				return listPoints(cmd.OutOrStdout(), dirs.State, workspace)
			} else if forget {
				forgotten, err := undo.Forget(dirs.State, workspace, id)
				return printForgotten(cmd.OutOrStdout(), forgotten, err)
			}
			return restore(cmd.OutOrStdout(), dirs.State, workspace, id, dryRun, paths)
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "print the points, newest first")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print every change, and make none")
	cmd.Flags().BoolVar(&forget, "forget", false, "drop POINT and all before it, or by default all before the last run")
	cmd.Flags().BoolVar(&all, "all", false, "with --forget: in every workspace")
	cmd.MarkFlagsMutuallyExclusive("list", "dry-run", "forget")
	return cmd
}

// undoRun goes to the state before the run that name holds. It must be this folder's, like a point.
func undoRun(cmd *cobra.Command, name, paths []string, dryRun bool) error {
	return withRuns(func(runs record.Runs) error {
		r, err := findRun(cmd.Context(), runs, name)
		if err != nil {
			return err
		}
		copies := runs.Copies(r)
		id, err := copies.Point()
		if err != nil {
			return fmt.Errorf("%s: %w", r.ID, err)
		} else if here, _ := undo.Find(copies.StateDir, "."); here != copies.Workspace {
			return fmt.Errorf("%s was in %s: to take it back, run this there", r.ID, r.Workspace)
		}
		return restore(cmd.OutOrStdout(), copies.StateDir, copies.Workspace, id, dryRun, paths)
	})
}

func restore(out io.Writer, stateDir, workspace string, id int, dryRun bool, paths []string) error {
	paths, err := inWorkspace(workspace, paths)
	if err != nil {
		return err
	}
	result, err := undo.Restore(stateDir, workspace, id, dryRun, paths...)
	what, again := workspace, fmt.Sprintf(`"cordon undo %d"`, result.Restored.ID)
	if len(paths) > 0 {
		what, again = strings.Join(paths, ", "), "this again"
	}
	if err != nil && result.Saved.ID != 0 {
		return fmt.Errorf("the undo is incomplete:\n%w\nRun %s to finish it, or \"cordon undo %d\" to take it back", err, again, result.WayBack)
	} else if err != nil {
		return err
	}
	if printUndo(out, what, result, dryRun); !result.Complete() {
		return exitStatus(1)
	}
	return nil
}

func printForgotten(out io.Writer, f undo.Forgotten, err error) error {
	if err == nil {
		fmt.Fprintf(out, "Points forgotten: %d. That freed %v; the points of all workspaces now take %v.\n", f.Points, f.Freed, f.Used)
	}
	return err
}

func listPoints(out io.Writer, stateDir, workspace string) error {
	points, err := undo.List(stateDir, workspace)
	for _, point := range points {
		fmt.Fprintf(out, "%3d  %s\n", point.ID, describePoint(point))
	}
	return err
}

func describePoint(p undo.Point) string {
	label := []rune(p.Label)
	if len(label) > 60 {
		label = append(label[:57], []rune("...")...)
	}
	when := ", before: "
	if p.MidRun {
		when = ", during a run, before: "
	}
	return p.Time.Local().Format(time.DateTime) + when + printable.Line(string(label))
}

func printUndo(out io.Writer, what string, r undo.Result, dryRun bool) {
	verb := "Restored %s to"
	switch {
	case !r.Complete() && dryRun:
		verb = "Could not restore all of %s to"
	case !r.Complete():
		verb = "Did not restore all of %s to"
	case len(r.Changes) == 0:
		verb = "Nothing to restore: %s is at"
	case dryRun:
		verb = "Would restore %s to"
	}
	fmt.Fprintf(out, verb+" point %d (%s)\n", printable.Line(what), r.Restored.ID, describePoint(r.Restored))
	row := func(what, text string) { fmt.Fprintf(out, "  %-9s %s\n", what, printable.Line(text)) }

	const brief = 50
	files, inGit, folder := 0, 0, ""
	for _, change := range r.Changes {
		switch {
		case change.Action == undo.SetAside:
			row("rename", change.Path+" (in the way, and there is no copy: its name gets "+undo.AsideSuffix+"N)")
		case change.InGit:
			inGit++
		case !dryRun && folder != "" && strings.HasPrefix(change.Path, folder):
		default:
			if files++; files <= brief || dryRun {
				row(string(change.Action), change.Path)
			}
			if strings.HasSuffix(change.Path, "/") && change.Action != undo.SetMode {
				folder = change.Path // which stands for all that is in it
			}
		}
	}
	if files > brief && !dryRun {
		row("", fmt.Sprintf("and %d more", files-brief))
	}
	for _, line := range r.Git {
		row("git", line)
	}
	if inGit > 0 {
		row("git", fmt.Sprintf("files of its own: %d", inGit))
	}
	const fewLeft = 5 // a Python project has a cache in every folder
	for i, skip := range r.Left {
		if i == fewLeft && !dryRun {
			row("", fmt.Sprintf("and %d more", len(r.Left)-fewLeft))
			break
		}
		row("left", skip.Path+" ("+skip.Why+")")
	}
	for _, skip := range r.Stuck {
		row("stays", skip.Path+" ("+skip.Why+")")
	}
	for _, skip := range r.Lost {
		row("no copy", skip.Path+" ("+skip.Why+")")
	}
	if r.Saved.ID != 0 && r.Saved.ID != r.WayBack {
		fmt.Fprintf(out, "An earlier undo was interrupted. What it left, with any edits since, is point %d.\n", r.Saved.ID)
	}
	if r.WayBack != 0 {
		fmt.Fprintf(out, "To take this back: cordon undo %d\n", r.WayBack)
	} else if len(r.Changes) == 0 {
		fmt.Fprintln(out, "For the points before other runs: cordon undo --list")
	}
}
