package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

type reportCommand struct {
	list, all, json, markdown bool
	last                      int
}

func newReportCommand() *cobra.Command {
	var c reportCommand
	cmd := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Show what a run did, and what it was refused",
		Long: `Prints the record of a "cordon run": by default the latest in this workspace, or
else the one whose ID starts with RUN. A run that is going on, or was killed, has
one too.`,
		Example: `  cordon report
  cordon report --list                 # this workspace's runs, newest first
  cordon report run-k3xq --markdown`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case c.list && len(args) > 0:
				return errors.New("--list takes no run")
			case !c.list && (c.all || cmd.Flags().Changed("last")):
				return errors.New("--all and --last go with --list")
			case c.last < 1:
				return errors.New("--last must be 1 or more")
			}
			return withRuns(func(runs record.Runs) error {
				if c.list {
					return c.printList(cmd, runs)
				}
				return c.print(cmd, runs, args)
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.list, "list", false, "list the runs instead")
	flags.BoolVar(&c.all, "all", false, "with --list: of every workspace")
	flags.IntVarP(&c.last, "last", "n", 20, "with --list: only the last `N`")
	flags.BoolVar(&c.json, "json", false, "print one line of JSON for each run")
	flags.BoolVar(&c.markdown, "markdown", false, "print Markdown")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	cmd.MarkFlagsMutuallyExclusive("list", "markdown")
	return cmd
}

func (c reportCommand) print(cmd *cobra.Command, runs record.Runs, args []string) error {
	r, err := findRun(cmd.Context(), runs, args)
	if err != nil {
		return err
	}
	if err := runs.CatchUp(&r); err != nil {
		r.Notes = append(r.Notes, "the changed files are not known: "+err.Error())
	}
	text := r.Text
	if c.json {
		return writeJSONLine(cmd.OutOrStdout(), r)
	} else if c.markdown {
		text = r.Markdown
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text())
	return err
}

func (c reportCommand) printList(cmd *cobra.Command, runs record.Runs) (err error) {
	var found []record.Run
	if c.all {
		found, err = runs.List(cmd.Context(), store.RunQuery{Limit: c.last})
	} else {
		found, err = runsHere(cmd.Context(), runs, c.last)
	}
	for _, r := range found {
		if c.json {
			err = errors.Join(err, writeJSONLine(cmd.OutOrStdout(), r))
			continue
		}
		command := fmt.Sprintf("%.100s", r.Command)
		if command != r.Command {
			command += "..."
		}
		if c.all {
			command = r.Workspace + ": " + command
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s  %s  %s\n    %s\n", printable.Line(r.ID), r.Started.Local().Format(time.DateTime), r.Headline(), printable.Line(command))
	}
	return err
}

// withRuns calls use with the runs in this user's store.
func withRuns(use func(record.Runs) error) error {
	dirs, err := config.Locate()
	if err != nil {
		return err
	} else if _, err := os.Stat(dirs.StoreFile()); errors.Is(err, os.ErrNotExist) {
		return errors.New(`no run has been recorded: start one with "cordon run"`)
	}
	db, err := store.OpenReadOnly(dirs.StoreFile())
	if err != nil {
		return err
	}
	defer db.Close()
	return use(record.Runs{Store: db, Dirs: dirs})
}

// findRun returns the run that args names, or without any the latest of this workspace.
func findRun(ctx context.Context, runs record.Runs, args []string) (record.Run, error) {
	if len(args) > 0 {
		r, err := runs.Get(ctx, args[0])
		if errors.Is(err, record.ErrNotFound) {
			err = fmt.Errorf(`%w (see "cordon report --list --all")`, err)
		}
		return r, err
	}
	found, err := runsHere(ctx, runs, 1)
	if err != nil {
		return record.Run{}, err
	}
	return found[0], nil
}

// runsHere returns the latest runs of the current folder, or else of the nearest above it that has any.
func runsHere(ctx context.Context, runs record.Runs, limit int) ([]record.Run, error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for dir := safefile.Resolve(here); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if found, err := runs.List(ctx, store.RunQuery{Workspace: dir, Limit: limit}); err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, fmt.Errorf(`no run has been recorded in %s (see "cordon report --list --all")`, here)
}
