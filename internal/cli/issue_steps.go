package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/issue"
	"github.com/cordon/cordon/internal/issue/actions"
	"github.com/cordon/cordon/internal/issue/patch"
)

// asStep gives a command the flags of the steps after the gate, and has it do one with the ticket.
func asStep(cmd *cobra.Command, step func(*cobra.Command, issue.Publisher, []string) error) *cobra.Command {
	var dir, digest string
	cmd.Flags().StringVar(&dir, "dir", "", "the `FOLDER` in which the gate left its ticket")
	cmd.Flags().StringVar(&digest, "digest", "", "refuse a ticket whose file has another `SHA256` than this, the gate's output")
	cmd.MarkFlagRequired("dir")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		d := issue.Publisher{Folder: issue.Folder(dir)}
		if cmd.Flags().Changed("digest") && digest == "" {
			return errors.New("--digest is empty")
		}
		if d.Ticket, err = d.Folder.Ticket(digest); err == nil {
			d.Settings, err = issueSettings("", defaultBranchPolicy(string(d.Ticket.Policy)))
		}
		if err == nil {
			d.Client = gitHubClient(d.Ticket.Snapshot.Repository, 3*time.Minute)
			if id := os.Getenv("GITHUB_RUN_ID"); id != "" {
				d.RunURL = repositoryURL(d) + "/actions/runs/" + id
			}
			err = step(cmd, d, args)
		}
		return loggableError(err)
	}
	return cmd
}

// repositoryURL never guesses github.com for another server's token.
func repositoryURL(d issue.Publisher) string {
	server := strings.Replace(strings.TrimSuffix(strings.TrimRight(d.Client.API, "/"), "/api/v3"), "://api.", "://", 1)
	return strings.TrimRight(cmp.Or(os.Getenv("GITHUB_SERVER_URL"), server, "https://github.com"), "/") + "/" + d.Client.Repository
}

// taskFlag adds --task, and returns what reads it.
func taskFlag(cmd *cobra.Command) func(issue.Ticket) (issue.Task, error) {
	name := cmd.Flags().String("task", "", "the `TASK` triage, implement, revise or review; by default, the ticket's")
	return func(t issue.Ticket) (issue.Task, error) {
		task := cmp.Or(issue.Task(*name), t.Task)
		if !slices.Contains([]issue.Task{issue.Triage, issue.Implement, issue.Revise, issue.Review}, task) {
			return "", fmt.Errorf("%q is not a task: use triage, implement, revise or review", task)
		}
		return task, nil
	}
}

func newIssueReplyCommand() *cobra.Command {
	return asStep(&cobra.Command{
		Use:   "reply",
		Short: "Answer the thread, and say whether the work goes ahead",
		Long: `Posts or updates Cordon's comment, from the ticket and any answer of triage, and
labels a dispatched issue. In a job it sets the output "dispatch".`,
		Example: "  cordon issue reply --dir /tmp/ticket",
		Args:    cobra.NoArgs,
	}, func(cmd *cobra.Command, d issue.Publisher, _ []string) error {
		dispatch, err := d.Reply(cmd.Context())
		fmt.Fprintln(cmd.OutOrStdout(), "dispatch:", dispatch)
		return errors.Join(err, actions.SetOutputs(map[string]string{"dispatch": strconv.FormatBool(dispatch)}))
	})
}

func newIssuePromptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prompt",
		Short:   "Print what the agent would be told",
		Example: "  cordon issue prompt --dir /tmp/ticket --task triage",
		Args:    cobra.NoArgs,
	}
	taskOf := taskFlag(cmd)
	return asStep(cmd, func(cmd *cobra.Command, d issue.Publisher, _ []string) error {
		task, err := taskOf(d.Ticket)
		if err != nil {
			return err
		}
		text, err := issue.Prompt(task, d.Ticket.Snapshot, d.Settings)
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), text)
		}
		return err
	})
}

func newIssueRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] [-- COMMAND [ARG...]]",
		Short: "Have the agent do the ticket's task in the sandbox",
		Long: `Runs issues.agent, or COMMAND, in this checkout under the task's profile. It gets
the prompt on standard input, and must print its last message. The result and
the patch go into FOLDER, which must lie outside the checkout. Linux only.`,
		Example: `  cordon issue run --dir /tmp/ticket --task triage
  cordon issue run --dir /tmp/ticket -- my-agent --headless`,
	}
	cmd.Flags().SetInterspersed(false)
	taskOf := taskFlag(cmd)
	return asStep(cmd, func(cmd *cobra.Command, d issue.Publisher, args []string) error {
		task, err := taskOf(d.Ticket)
		if err != nil {
			return err
		}
		if len(args) > 0 {
			d.Settings.Agent = args
		}
		workspace, err := os.Getwd()
		if err != nil {
			return err
		}
		return runTask(cmd.OutOrStdout(), d, task, workspace, os.Environ())
	})
}

// runTask has the agent work in a checkout. "cordon issue try" calls it too.
func runTask(out io.Writer, d issue.Publisher, task issue.Task, workspace string, environ []string) (err error) {
	r := &issue.Runner{Folder: d.Folder, Ticket: d.Ticket, Task: task, Settings: d.Settings, Workspace: workspace, Environ: environ}
	if r.Dirs, err = config.Locate(); err != nil {
		return err
	}
	shelf, err := os.MkdirTemp("", "cordon-policy")
	if err != nil {
		return err
	}
	defer os.RemoveAll(shelf)
	r.Dirs.WorkspacePolicy = filepath.Join(shelf, config.WorkspaceFileName)
	if err := os.WriteFile(r.Dirs.WorkspacePolicy, d.Ticket.Policy, 0o600); err != nil {
		return err
	}
	log := actions.OpenLog(out)
	r.Log = log
	result, err := r.Run()
	log.Close()
	return errors.Join(err, actions.Summarise(d.Summary(task, issue.Outcome{Result: result})))
}

func newIssuePublishCommand() *cobra.Command {
	return asStep(&cobra.Command{
		Use:   "publish",
		Short: "Check the agent's patch and open a draft pull request, or post its review",
		Long: `Takes the patch and the message in FOLDER as data. Run it in a fresh checkout,
never in the one that the agent had. It pushes only to Cordon's branches, and never merges.

Exit status 1 means that the patch was refused. It stays in FOLDER.`,
		Example: "  cordon issue publish --dir /tmp/ticket",
		Args:    cobra.NoArgs,
	}, func(cmd *cobra.Command, d issue.Publisher, _ []string) error {
		o, err := d.Publish(cmd.Context(), patch.Checkout{Dir: ".", Remote: repositoryURL(d) + ".git", Token: d.Client.Token})
		fmt.Fprintln(cmd.OutOrStdout(), o.Done)
		for _, line := range o.Refusals {
			fmt.Fprintln(cmd.OutOrStdout(), "refused:", loggable(line))
		}
		for _, line := range o.Flags {
			fmt.Fprintln(cmd.OutOrStdout(), "flagged:", loggable(line))
		}
		if err = errors.Join(err, actions.Summarise(d.Summary(d.Ticket.Task, o))); err == nil && len(o.Refusals) > 0 {
			return exitStatus(1)
		}
		return err
	})
}
