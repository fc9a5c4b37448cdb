package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

func newDaemonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Look at or stop the process behind the hooks",
		Long: `The first hook starts the daemon, and it exits after half an hour without a call.
Stopping it loses nothing: the next hook starts another.`,
		Example: `  cordon daemon status
  cordon daemon stop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		daemonControl("status", "Say whether the daemon runs", func(cmd *cobra.Command, c daemon.Client) (string, error) {
			s, err := c.Status(cmd.Context())
			return fmt.Sprintf("The daemon runs as process %d since %s, from %s.", s.PID, s.Started.Local().Format(time.DateTime), s.Program), err
		}),
		daemonControl("stop", "Stop the daemon, by force if it hangs", func(cmd *cobra.Command, c daemon.Client) (string, error) {
			return "Stopped the daemon.", c.Stop(cmd.Context())
		}),
		newServeDaemonCommand(),
	)
	return cmd
}

func daemonControl(name, short string, act func(*cobra.Command, daemon.Client) (string, error)) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   short,
		Example: "  cordon daemon " + name,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, err := config.Locate()
			if err != nil {
				return err
			}
			message, err := act(cmd, daemon.Client{Dirs: dirs})
			if errors.Is(err, daemon.ErrNotRunning) {
				message = "The daemon is not running."
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), printable.Line(message))
			return err
		},
	}
}

// newServeDaemonCommand is what daemon.Client starts.
func newServeDaemonCommand() *cobra.Command {
	var dirs config.Dirs
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Be the daemon",
		Example: "  cordon daemon serve --config ~/.config/cordon --state ~/.local/state/cordon",
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			err := daemon.Run(ctx, dirs)
			if err != nil {
				signal.Ignore(syscall.SIGPIPE)
				fmt.Fprintln(cmd.OutOrStdout(), err) // for the hook that started it, if that still waits
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dirs.Config, "config", "", "the `FOLDER` of the policy files")
	cmd.Flags().StringVar(&dirs.State, "state", "", "the `FOLDER` of the store and the socket")
	cmd.MarkFlagRequired("config")
	cmd.MarkFlagRequired("state")
	return cmd
}
