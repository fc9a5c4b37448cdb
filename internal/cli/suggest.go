package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/eval/tune"
	"github.com/cordon/cordon/internal/guard/store"
)

func newSuggestCommand() *cobra.Command {
	var (
		filter logFilter
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Propose narrow settings that would lift the log's blocks",
		Long: `Prints a policy file that lifts what the firewall and the sandbox blocked, and
what shadow mode would have. It changes nothing: read it, and copy what you trust
into cordon.yaml. What an injection asked for, or may have, is only a comment
that says so.`,
		Example: `  cordon suggest --workspace . --since 1h
  cordon suggest > more.yaml && cordon replay --policy more.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			current, err := newCurrentPolicies(nil, false)
			if err != nil {
				return err
			}
			return filter.read(cmd, func(db *store.Store) error {
				policies, err := current.forSessionsOf(cmd.Context(), db)
				if err != nil {
					return err
				}
				suggestions, err := tune.Suggest(cmd.Context(), db, filter.Query, policies)
				if err != nil {
					return err
				}
				return writeSuggestions(cmd, suggestions, asJSON)
			})
		},
	}
	filter.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each setting")
	return cmd
}

func writeSuggestions(cmd *cobra.Command, suggestions []tune.Suggestion, asJSON bool) error {
	if len(suggestions) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "Nothing to suggest: nothing was blocked that is not allowed by now.")
	}
	if !asJSON {
		_, err := io.WriteString(cmd.OutOrStdout(), tune.YAML(suggestions))
		return err
	}
	for _, s := range suggestions {
		if err := writeJSONLine(cmd.OutOrStdout(), s); err != nil {
			return err
		}
	}
	return nil
}
