package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// newVersionCommand is --version, as those who know go, git or docker type it.
func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Hidden: true, Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "cordon version", version()) },
	}
}

// release is set by the linker in a release archive.
var release string

// version is the release, or else the module version that the Go toolchain stamped in.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
