// Package cli is the cordon command: one file for each subcommand.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/egress/gitssh"
	"github.com/cordon/cordon/internal/contain/git/signing"
)

// exitStatus ends the program with that status and prints nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command line in os.Args and returns the exit status: 0 for
// fine, 1 for "found something", 2 for bad usage, bad input or no decision.
func Main() int {
	if signing.IsHelper(os.Args[0]) {
		return signing.Helper(os.Args)
	} else if gitssh.IsHelper(os.Args[0]) {
		return gitssh.Helper(os.Args)
	}
	// Hooks run on every tool call, so they skip building the commands.
	if wait := len(os.Args) == 4 && os.Args[3] == hook.WaitFlag; (wait || len(os.Args) == 3) && os.Args[1] == "hook" {
		if adapter, err := adapterFor(os.Args[2:3]); err == nil {
			return hook.Run(adapter, hookTimeout(wait), os.Stdin, os.Stdout, os.Stderr)
		}
	}
	cobra.EnableCommandSorting = false // each list starts with what is used most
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
		Short: "Let AI agents work safely on text that nobody has vetted",
		Long: `Cordon lets an AI agent work on text that nobody has vetted: a stranger's issue,
a web page, an MCP result. It assumes that the model obeys that text. A sandbox
limits what the agent can reach, and a firewall judges each tool call by what it
would do and who asked for it.`,
		Example: `  cordon demo              # watch a hijacked agent without and with Cordon
  cordon run -- claude     # in your project: the sandbox and the firewall
  cordon report            # see what it did, and what was stopped
  cordon undo              # take the run back`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Commands escape each value that they show. This catches any that a command forgets.
	root.SetOut(printable.Terminal(os.Stdout))
	root.SetErr(printable.Terminal(os.Stderr))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return seeHelp(cmd, err) })
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Guard an agent",
		newRunCommand(), newReportCommand(), newDiffCommand(), newUndoCommand(), newProposalsCommand(), newInstallCommand(), newUninstallCommand(), newMCPCommand(), newIssueCommand())
	group("See and lift blocks",
		newLogCommand(), newConsoleCommand(), newApproveCommand(), newAllowCommand(), newPinsCommand())
	group("Tune the policy",
		newPolicyCommand(), newTrustCommand(), newCheckCommand(), newShadowCommand(), newReplayCommand(), newSuggestCommand())
	group("See what holds",
		newDemoCommand(), newDoctorCommand(), newLabCommand(), newBenchCommand())
	group("Serve frameworks and other machines",
		newServeCommand(), newTokenCommand(), newConnectCommand())
	group("Build your own agent",
		newScanCommand(), newPromptCommand(), newFactsCommand())
	root.AddCommand(newHookCommand(), newDaemonCommand(), newVersionCommand(), newLabPartCommand())
	addCompletionExamples(root)
	explainUsage(root)
	refuseUnknownTopics(root)
	return root
}
