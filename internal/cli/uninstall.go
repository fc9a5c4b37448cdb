package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/install"
	"github.com/cordon/cordon/internal/base/printable"
)

func newUninstallCommand() *cobra.Command {
	var target installTarget
	cmd := &cobra.Command{
		Use:   "uninstall AGENT",
		Short: "Take the firewall out of an agent's settings",
		Long: `Takes out what "cordon install" added. It works when the policy or the store is
broken. Your policy files and the log are kept.`,
		Example: `  cordon uninstall claude
  cordon uninstall claude --project
  cordon uninstall mcp`,
		ValidArgs: installNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return target.apply(cmd, args, uninstall, true)
		},
	}
	target.addFlags(cmd)
	return cmd
}

func uninstall(cmd *cobra.Command, in install.Installer) error {
	change, err := in.Uninstall()
	if err != nil {
		return err
	}
	reportChange(cmd, in, change, "Removed Cordon's hooks from %s.", "Cordon has no hooks in %s.")
	for _, path := range in.Dirs.InstalledIn() {
		if path != in.Path {
			fmt.Fprintf(cmd.ErrOrStderr(), "They were also installed in %s; --settings removes them there.\n", printable.Line(path))
		}
	}
	return nil
}
