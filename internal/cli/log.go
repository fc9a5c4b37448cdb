package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/guard/store"
)

const (
	emptyLog = "The log is empty: no hook has called yet."
	// followEvery is how often --follow looks for new entries.
	followEvery = 250 * time.Millisecond
)

// logCommand is "log" and "log export".
type logCommand struct {
	logFilter
	follow bool
	write  func(io.Writer, store.Entry) error
	shown  int
}

func newLogCommand() *cobra.Command {
	var (
		c      logCommand
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Show what was stopped or warned about, and why",
		Long: `Shows the audit log, oldest first: calls that were denied, asked about or not
decided, what shadow mode held back, and warnings. Secrets are redacted.`,
		Example: `  cordon log -n 5 --follow
  cordon log --all --session 4726abe5
  cordon log --outcome deny --since 7d --workspace .
  cordon log --json | jq -r .rule`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if c.write = writeLogText; asJSON {
				c.write = writeLogJSON
			}
			err := c.run(cmd)
			if err == nil && c.shown == 0 && !asJSON {
				fmt.Fprintln(cmd.ErrOrStderr(), emptyLogMessage(c.Query))
			}
			return err
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVar(&c.All, "all", false, "also show the events that passed")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON Lines")
	cmd.AddCommand(newLogExportCommand(), newLogVerifyCommand(), newLogPruneCommand(), newLogEraseCommand())
	return cmd
}

func newLogExportCommand() *cobra.Command {
	c := logCommand{write: writeExport}
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print every record as JSON Lines",
		Long: `Prints what "cordon log --all --json" does, and the text of prompts and results
too, redacted. --after continues from the last "id" of an earlier export.`,
		Example: `  cordon log export --since 2026-03-01 --until 2026-04-01 > march.jsonl
  cordon log export --after 1200 --follow`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.All = true
			return c.run(cmd)
		},
	}
	c.register(cmd)
	return cmd
}

func (c *logCommand) register(cmd *cobra.Command) {
	c.logFilter.register(cmd)
	flags := cmd.Flags()
	flags.Func("outcome", fmt.Sprintf("only entries with the outcome `WORD`, one of %s", listed(store.Outcomes())), func(word string) error {
		if c.Outcome = store.Outcome(word); !slices.Contains(store.Outcomes(), c.Outcome) {
			return fmt.Errorf("the outcomes are %s", listed(store.Outcomes()))
		}
		return nil
	})
	flags.IntVarP(&c.Last, "last", "n", 0, "only the last `N` entries")
	flags.Int64Var(&c.After, "after", 0, "only the entries after the one with this `ID`")
	flags.BoolVarP(&c.follow, "follow", "f", false, "keep printing new entries until interrupted")
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
}

func emptyLogMessage(q store.Query) string {
	switch q {
	case store.Query{Last: q.Last, Session: q.Session}:
		return "Nothing was stopped or warned about. --all shows every event."
	case store.Query{Last: q.Last, All: true}:
		return emptyLog
	case store.Query{Last: q.Last, All: true, Session: q.Session}:
		return "The log has no such session."
	}
	return "No entry matches."
}

func (c *logCommand) run(cmd *cobra.Command) error {
	if c.Last < 0 || c.After < 0 {
		return errors.New("-n and --after must not be negative")
	}
	c.noteServer(cmd)
	ctx := cmd.Context()
	db, err := c.open(store.OpenReadOnly)
	for err == errNoLog && c.follow && pause(ctx) {
		c.Last = 0 // all that comes is new
		db, err = c.open(store.OpenReadOnly)
	}
	if err == errNoLog {
		return nil
	} else if err != nil {
		return err
	}
	defer db.Close()
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	query, failing := c.Query, false
	for first := true; ; first = false {
		readErr := c.show(ctx, db, &query, out)
		switch err := out.Flush(); {
		case err != nil:
			return err
		case !c.follow || first && readErr != nil:
			return readErr
		case readErr != nil && !failing && ctx.Err() == nil:
			complain(cmd, readErr.Error()+"; trying again")
		}
		if failing = readErr != nil; !pause(ctx) {
			return nil
		}
	}
}

// show prints what q selects, and moves q on to what comes after that.
func (c *logCommand) show(ctx context.Context, db *store.Store, q *store.Query, out io.Writer) error {
	last, err := db.LastID(ctx)
	if err != nil {
		return err
	}
	q.Before = last + 1
	for entry, err := range db.Log(ctx, *q) {
		if err == nil {
			err = c.write(out, entry)
		}
		if err != nil {
			return err
		}
		q.After = entry.ID
		c.shown++
	}
	q.After, q.Last = max(q.After, last), 0
	return nil
}

// pause reports whether it is worth looking at the log again.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(followEvery):
		return true
	}
}
