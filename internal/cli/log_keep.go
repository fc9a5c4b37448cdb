package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/store"
)

func newLogVerifyCommand() *cobra.Command {
	var (
		source storeFlag
		noted  string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record was changed, removed or added",
		Long: `Follows the log's hash chain and prints its head. Whoever can write to the store
can also compute the chain anew: to catch that, keep the head somewhere else and
give it as --head the next time.

Exit status: 0 if the chain is whole, 1 if it is broken, 2 if it cannot be read.`,
		Example: `  cordon log verify
  cordon log verify --head "$(cat /mnt/safe/cordon-head)"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if noted == "" && cmd.Flags().Changed("head") {
				return errors.New("--head is empty")
			}
			var v store.Verification
			db, err := source.open(store.OpenReadOnly)
			switch {
			case err == nil:
				defer db.Close()
				v, err = db.Verify(cmd.Context(), noted)
			case err == errNoLog && noted != "":
				v.Faults, err = []store.Fault{{Problem: "the log is gone"}}, nil
			case err == errNoLog:
				err = nil
			}
			if err == nil {
				err = writeVerification(cmd.OutOrStdout(), v, asJSON)
			}
			if err == nil && len(v.Faults) > 0 {
				return exitStatus(1)
			}
			return err
		},
	}
	source.register(cmd)
	cmd.Flags().StringVar(&noted, "head", "", "also check that the record with this `HASH` is still in the chain")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	return cmd
}

func writeVerification(w io.Writer, v store.Verification, asJSON bool) error {
	type fault struct {
		ID      int64  `json:"id,omitempty"`
		Problem string `json:"problem"`
	}
	var (
		faults []fault
		text   strings.Builder
	)
	for _, f := range v.Faults {
		faults = append(faults, fault(f))
		fmt.Fprintln(&text, "  "+f.Problem)
	}
	switch {
	case asJSON:
		return writeJSONLine(w, struct {
			Whole   bool    `json:"whole"`
			Checked int64   `json:"checked"`
			Kept    int64   `json:"unchecked"`
			Head    string  `json:"head,omitempty"`
			Faults  []fault `json:"faults,omitempty"`
		}{len(faults) == 0, v.Checked, v.Kept, v.Head, faults})
	case len(faults) > 0:
		_, err := fmt.Fprintf(w, "The chain is BROKEN:\n%s", &text)
		return err
	case v.Checked == 0:
		fmt.Fprintln(&text, "The chain has no records.")
	default:
		fmt.Fprintf(&text, "The chain is whole: %s, %d to %d.\nHead: %s\n", counted(int(v.Checked), "record"), v.First, v.Last, v.Head)
	}
	if v.Kept > 0 {
		fmt.Fprintf(&text, "Not checked: %s from before the last pruning, kept for sessions in use.\n", counted(int(v.Kept), "record"))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func newLogPruneCommand() *cobra.Command {
	var (
		source         storeFlag
		before         time.Time
		dryRun, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "prune --older-than TIME",
		Short: "Remove the sessions that have not been used for some time",
		Long: `Removes whole sessions, with all their records, for good. A session that was used
since keeps every record, because they are its memory. The chain stays whole.
"retention: 90d" in cordon.yaml does the same every hour.`,
		Example: `  cordon log prune --older-than 90d --dry-run
  cordon log prune --older-than 2026-01-01`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := outsideDirs(); err != nil {
				return err
			}
			if before.After(time.Now()) {
				return errors.New("--older-than lies in the future")
			}
			open, prune, verb := store.Open, pruneStore, "Removed"
			if dryRun {
				open, prune, verb = store.OpenReadOnly, countPrunable, "Would remove"
			}
			var pruned store.Pruned
			db, err := source.open(open)
			if err == nil {
				defer db.Close()
				pruned, err = prune(cmd.Context(), db, before)
			}
			if err != nil && err != errNoLog {
				return err
			}
			if asJSON {
				return writeJSONLine(cmd.OutOrStdout(), map[string]int64{"records": pruned.Records, "sessions": pruned.Sessions})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s %s with %s, last used before %s.\n", verb,
				counted(int(pruned.Sessions), "session"), counted(int(pruned.Records), "record"), before.Format(time.DateTime))
			return err
		},
	}
	source.register(cmd)
	cmd.Flags().Func("older-than", "remove the sessions last used before `TIME`: an age such as 90d, or a date", setTime(&before))
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	cmd.MarkFlagRequired("older-than")
	return cmd
}

func pruneStore(ctx context.Context, db *store.Store, before time.Time) (store.Pruned, error) {
	return db.Prune(ctx, before)
}

func countPrunable(ctx context.Context, db *store.Store, before time.Time) (p store.Pruned, _ error) {
	for q := (store.SessionQuery{Limit: 1000}); ; {
		sessions, err := db.Sessions(ctx, q)
		if err != nil || len(sessions) == 0 {
			return p, err
		}
		for _, s := range sessions {
			if q.Before = s.LastID; s.Last.Before(before) {
				p.Sessions++
				p.Records += s.Total()
			}
		}
	}
}
