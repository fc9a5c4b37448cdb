package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/store"
)

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, list and revoke the tokens of a server's clients",
		Long: `Each client of "cordon serve" has a token of its own, of which the store keeps only
a hash. An agent's token has its own sessions' events inspected, and nothing else.
An application's may also answer the approvals of those sessions.
An admin's also opens the console, to read the log and answer approvals.`,
		Example: `  cordon token create build-7
  cordon token create ops --admin --store postgres://cordon@db.example/cordon
  cordon token revoke build-7`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTokenCreateCommand(), newTokenListCommand(), newTokenRevokeCommand())
	return cmd
}

// withTokenStore gives cmd the flag --store, and runs act on that store.
func withTokenStore(cmd *cobra.Command, act func(db *store.Store, args []string) error) *cobra.Command {
	var source storeFlag
	source.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dirs, err := outsideDirs()
		if err != nil {
			return err
		}
		open := source.edit
		if cmd.Name() == "create" { // the first token comes before the first server
			open = source.create
		}
		db, err := open(dirs)
		if err != nil {
			return err
		}
		defer db.Close()
		return act(db, args)
	}
	return cmd
}

func oneClient(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one client, such as a machine or a person")
	}
	return nil
}

func newTokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Print a new token, which cannot be shown again",
		Example: "  cordon token create build-7 > build-7.token",
		Args:    oneClient,
	}
	admin := cmd.Flags().Bool("admin", false, "let it read the log and answer approvals; never give such a token to an agent")
	app := cmd.Flags().Bool("app", false, "let it answer its own approvals: for an application whose agent cannot read its token")
	cmd.MarkFlagsMutuallyExclusive("admin", "app")
	return withTokenStore(cmd, func(db *store.Store, args []string) error {
		role := store.Agent
		if *admin {
			role = store.Admin
		} else if *app {
			role = store.App
		}
		token, err := db.CreateToken(cmd.Context(), args[0], role)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		}
		return err
	})
}

func newTokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the clients that have a token", Example: "  cordon token list --json", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON Lines")
	return withTokenStore(cmd, func(db *store.Store, _ []string) error {
		tokens, err := db.Tokens(cmd.Context())
		if err == nil && len(tokens) == 0 && !*asJSON {
			fmt.Fprintln(cmd.ErrOrStderr(), "There are no tokens.")
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		for _, t := range tokens {
			if *asJSON {
				err = errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(t))
			} else {
				fmt.Fprintf(table, "%s\t%s\t%s\n", printable.Line(t.Name), printable.Line(string(t.Role)), t.Created.Local().Format(time.DateTime))
			}
		}
		return errors.Join(err, table.Flush())
	})
}

func newTokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "End a token, on every server within a second", Example: "  cordon token revoke build-7", Args: oneClient}
	return withTokenStore(cmd, func(db *store.Store, args []string) error {
		err := db.RevokeToken(cmd.Context(), args[0])
		if errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf(`%q has no token: "cordon token list" shows who has`, args[0])
		} else if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Revoked the token of %s.\n", printable.Line(args[0]))
		}
		return err
	})
}
