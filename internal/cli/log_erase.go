package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

type eraseCommand struct {
	store.Erasure
	source                  storeFlag
	runID                   string
	dryRun, noRewrite, json bool
}

func newLogEraseCommand() *cobra.Command {
	var c eraseCommand
	cmd := &cobra.Command{
		Use:   "erase --end-user ID | --run RUN",
		Short: "Remove all that the store holds of one end user, or of one run",
		Long: `Removes each session in which the end user has a record, with its approvals, for
good. The chain stays whole, and gets a record of the erasure that names no end user.
With --run, it removes that run's record and the sessions that its agent used.

The store's files are then written anew, so that no byte stays behind. Calls wait
meanwhile. To erase many end users, pass --no-rewrite for all but the last.`,
		Example: `  cordon log erase --end-user cus_4711 --dry-run
  cordon log erase --end-user cus_4711 --client shop
  cordon log erase --run run-k3xq`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.source.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.EndUser, "end-user", "", "erase the end user with exactly this `ID`")
	flags.StringVar(&c.runID, "run", "", "erase the run whose ID starts with `RUN`")
	flags.StringVar(&c.Client, "client", "", "only in the sessions of the token `NAME`")
	flags.BoolVar(&c.dryRun, "dry-run", false, "only count")
	flags.BoolVar(&c.noRewrite, "no-rewrite", false, "leave the bytes in the files' free space until a later erasure")
	flags.BoolVar(&c.json, "json", false, "print one line of JSON")
	cmd.MarkFlagsOneRequired("end-user", "run")
	cmd.MarkFlagsMutuallyExclusive("run", "end-user")
	cmd.MarkFlagsMutuallyExclusive("run", "client")
	return cmd
}

func (c eraseCommand) run(cmd *cobra.Command) error {
	dirs, err := outsideDirs()
	if err != nil {
		return err
	}
	if c.EndUser+c.runID == "" || c.Client == "" && cmd.Flags().Changed("client") {
		return errors.New("--end-user, --run and --client must not be empty")
	}
	c.source.noteServer(cmd)
	erased, err := c.erase(cmd.Context(), dirs)
	if err != nil && err != errNoLog {
		return err
	}
	if c.json {
		return writeJSONLine(cmd.OutOrStdout(), map[string]int64{"records": erased.Records, "sessions": erased.Sessions})
	}
	verb := "Erased"
	if c.dryRun {
		verb = "Would erase"
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s %s with %s.\n", verb, counted(int(erased.Sessions), "session"), counted(int(erased.Records), "record"))
	return err
}

func (c eraseCommand) erase(ctx context.Context, dirs config.Dirs) (store.Pruned, error) {
	open := store.Open
	if c.dryRun {
		open = store.OpenReadOnly
	}
	db, err := c.source.open(open)
	if err != nil {
		return store.Pruned{}, err
	}
	defer db.Close()
	if c.runID != "" {
		r, err := record.Runs{Store: db, Dirs: dirs}.Get(ctx, c.runID)
		if err != nil {
			return store.Pruned{}, err
		} else if r.State == record.Running {
			return store.Pruned{}, fmt.Errorf("%s is still running: end it first", r.ID)
		}
		c.Run = append(r.Sessions, r.ID)
	}
	if c.dryRun {
		return db.Erasable(ctx, c.Erasure)
	}
	c.By = userName()
	erased, err := db.Erase(ctx, c.Erasure)
	if err == nil && !c.noRewrite { // even if nothing was left, since an earlier one may have failed here
		err = db.Scrub(ctx)
	}
	return erased, err
}
