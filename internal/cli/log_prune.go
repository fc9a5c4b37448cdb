package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/guard/store"
)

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
			open, prune, verb := store.Open, (*store.Store).Prune, "Removed"
			if dryRun {
				open, prune, verb = store.OpenReadOnly, (*store.Store).Prunable, "Would remove"
			}
			var pruned store.Pruned
			db, err := source.open(open)
			if err == nil {
				defer db.Close()
				pruned, err = prune(db, cmd.Context(), before)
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
