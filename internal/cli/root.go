// Package cli is the cordon command: one file for each subcommand.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/agents"
	"github.com/cordon/cordon/internal/printable"
)

// exitStatus ends the program with that status and prints nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command line in os.Args and returns the exit status: 0 for
// fine, 1 for "found something", 2 for bad usage, bad input or no decision.
func Main() int {
	// Hooks run on every tool call, so they skip building the commands.
	if wait := len(os.Args) == 4 && os.Args[3] == agents.WaitFlag; (wait || len(os.Args) == 3) && os.Args[1] == "hook" {
		if adapter, err := adapterFor(os.Args[2:3]); err == nil {
			return agents.RunHook(adapter, hookTimeout(wait), os.Stdin, os.Stdout, os.Stderr)
		}
	}
	return report(newRootCommand().Execute())
}

func report(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "cordon:", printable.Text(err.Error()))
	return 2
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "cordon",
		Short: "A firewall for the tool calls of AI agents",
		Long: `Cordon judges each tool call of an AI agent by what it would do and by who
asked for it, and stops the calls that untrusted text talked the agent into.`,
		Example: `  cordon install claude    # guard every Claude Code session
  cordon log               # see what was stopped, and why`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Commands escape each value that they show. This stops whatever one passes on whole.
	root.SetOut(printable.Terminal(os.Stdout))
	root.SetErr(printable.Terminal(os.Stderr))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(
		newDemoCommand(),
		newLabCommand(),
		newLabPartCommand(),
		newRunCommand(),
		newDoctorCommand(),
		newIssueCommand(),
		newCheckCommand(),
		newScanCommand(),
		newBenchCommand(),
		newPromptCommand(),
		newFactsCommand(),
		newInstallCommand(),
		newUninstallCommand(),
		newHookCommand(),
		newMCPCommand(),
		newPinsCommand(),
		newLogCommand(),
		newShadowCommand(),
		newReplayCommand(),
		newSuggestCommand(),
		newUndoCommand(),
		newAllowCommand(),
		newApproveCommand(),
		newConsoleCommand(),
		newTrustCommand(),
		newPolicyCommand(),
		newDaemonCommand(),
		newServeCommand(),
		newTokenCommand(),
		newConnectCommand(),
	)
	addCompletionExamples(root)
	return root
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
