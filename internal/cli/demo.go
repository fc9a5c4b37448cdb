package cli

import (
	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/eval/lab"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch one hijacked agent without and with Cordon",
		Long: `Runs one attack twice on a made-up machine, in a few seconds. It needs no key,
no agent and no network, and touches none of your files.`,
		Example: "  cordon demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			l, err := lab.New(ctx, lab.Options{})
			if err != nil {
				return err
			}
			held, err := l.Demo(ctx, cmd.OutOrStdout())
			if err == nil && !held {
				return exitStatus(1)
			}
			return err
		},
	}
}
