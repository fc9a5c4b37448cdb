package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/issue"
	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/patch"
	"github.com/cordon/cordon/internal/issue/trial"
	"github.com/cordon/cordon/internal/run"
)

func newIssueTryCommand() *cobra.Command {
	var t issueTrial
	cmd := &cobra.Command{
		Use:   "try FILE|URL",
		Short: "Run the whole workflow here for one issue, and write nothing to GitHub",
		Long: `Runs the gate, any triage, the agent, the build and Publish's checks on a copy of the
commit that is checked out. It prints what would be posted, and leaves the change
as a local branch. Where the workflow would wait for a maintainer, it adds the label.

FILE is the issue's JSON, or text whose first line is the title. A URL needs GITHUB_TOKEN.
Exit status 1 means that the patch was refused. Linux only.`,
		Example: `  cordon issue try bug.md
  GITHUB_TOKEN=$(gh auth token) cordon issue try https://github.com/OWNER/NAME/issues/12`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM) // so that the copies are removed
			defer stop()
			t.out, t.log = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return loggableError(t.run(ctx, cmd.InOrStdin(), args[0]))
		},
	}
	cmd.Flags().BoolVar(&t.noLabel, "no-label", false, "stop where the workflow would wait for a maintainer")
	return cmd
}

// issueTrial does what the workflow's jobs do, in their order.
type issueTrial struct {
	noLabel  bool
	out, log io.Writer

	dirs    config.Dirs
	hub     *trial.Hub
	scratch string
	// own is the user's checkout, and trusted the copy for the gate and Publish, which no agent enters.
	own, trusted patch.Checkout
}

func (t *issueTrial) run(ctx context.Context, stdin io.Reader, source string) error {
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"} {
		os.Unsetenv(name) // or git, run in a copy, would work on the user's own files
	}
	t.own = patch.Checkout{Dir: "."}
	commit, err := t.own.At("")
	if err != nil {
		return fmt.Errorf("a trial needs the top of a git checkout that has a commit: %w", err)
	}
	if t.dirs, err = config.Locate(); err != nil {
		return err
	}
	content, err := trustedWorkspacePolicy(t.dirs)
	if err != nil {
		return err
	}
	settings, err := issueSettings("", defaultBranchPolicy(content))
	if err != nil {
		return err
	}
	if t.hub, err = openTrialHub(ctx, stdin, source, settings.Account); err != nil {
		return err
	}
	t.hub.Show = func(act, text string) {
		fmt.Fprintf(t.out, "\nCordon would %s\n", printable.Line(act))
		for line := range strings.Lines(printable.Text(text)) {
			fmt.Fprintln(t.out, strings.TrimRight("  | "+line, " \n"))
		}
	}
	if t.scratch, err = os.MkdirTemp("", "cordon-try"); err != nil {
		return err
	}
	defer os.RemoveAll(t.scratch)
	if t.trusted, err = t.own.CopyTo(filepath.Join(t.scratch, "trusted"), trial.Branch); err != nil {
		return err
	}
	// The settings need not be committed yet. What is committed may be a link, so it is removed first.
	file := filepath.Join(t.trusted.Dir, config.WorkspaceFileName)
	if err = os.RemoveAll(file); err == nil {
		err = os.WriteFile(file, []byte(content), 0o600)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(t.out, "Trying it on a copy of commit %.12s. Nothing is written to GitHub.\n", commit)

	d, dispatch, err := t.answer(ctx, "The issue is opened", t.hub.Opened())
	// The first label may only bring a note about hidden text.
	for labels := 0; err == nil && !dispatch && !t.noLabel && labels < 2; labels++ {
		d, dispatch, err = t.answer(ctx, "You add the label", t.hub.Labeled(settings.Label))
	}
	if err != nil || !dispatch {
		return err
	}
	return t.change(ctx, d)
}

// trustedWorkspacePolicy returns the checkout's settings. They can open the sandbox, and the checkout may
// be a stranger's, so the user must have trusted them.
func trustedWorkspacePolicy(dirs config.Dirs) (string, error) {
	file, err := dirs.WorkspaceFile(".")
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	} else if err == nil && !file.Trusted {
		err = fmt.Errorf(`the trial would obey all of %s, as the workflow does: read it, and run "cordon trust"`, config.WorkspaceFileName)
	}
	return file.Content, err
}

func openTrialHub(ctx context.Context, stdin io.Reader, source, account string) (*trial.Hub, error) {
	if !strings.Contains(source, "://") {
		data, err := readPayload(source, stdin)
		var thread trial.Thread
		if err == nil {
			thread, err = trial.Parse(data)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no file %s: name a saved issue, or a URL such as https://github.com/OWNER/NAME/issues/1", source)
		} else if err != nil {
			return nil, fmt.Errorf("reading the issue %s: %w", source, err)
		}
		return trial.NewHub(thread, account), nil
	}
	page, err := trial.ParseURL(source)
	if err != nil {
		return nil, err
	}
	client := gitHubClient(page.Repository, 30*time.Second)
	if err := checkServer(client, page.Host); err != nil {
		return nil, err
	}
	thread, err := trial.Fetch(ctx, client, page.Number)
	if err != nil {
		return nil, fmt.Errorf("reading the issue %s: %w", source, err)
	}
	hub := trial.NewHub(thread, account)
	hub.Permissions = client
	return hub, nil
}

// checkServer fails unless the client talks to that host. An address alone never decides where the token goes.
func checkServer(client *github.Client, host string) error {
	server, err := url.Parse(repositoryURL(issue.Publisher{Client: client}))
	if err == nil && !strings.EqualFold(server.Hostname(), (&url.URL{Host: host}).Hostname()) {
		err = fmt.Errorf("the repository is on %s, but the token is for %s: set GITHUB_API_URL and GITHUB_SERVER_URL", host, server.Host)
	}
	return err
}

// answer is the jobs gate, triage and reply.
func (t *issueTrial) answer(ctx context.Context, what string, e github.Event) (d issue.Publisher, dispatch bool, err error) {
	d = issue.Publisher{Client: t.hub.Client(), Folder: issue.Folder(filepath.Join(t.scratch, "artifact"))}
	if d.Ticket, d.Settings, err = (gateFlags{checkout: t.trusted.Dir}).judge(ctx, d.Client, e); err != nil {
		return d, false, err
	} else if d.Ticket.Decision == issue.Undecided {
		return d, false, fmt.Errorf("the gate could not decide: %s", d.Ticket.Reason)
	}
	fmt.Fprintf(t.out, "\n== %s. The gate says %s: %s\n", what, d.Ticket.Decision, loggable(d.Ticket.Reason))
	if _, err = d.Folder.SaveTicket(d.Ticket); err == nil && d.Ticket.Triage {
		err = t.work(ctx, d, issue.Triage)
	}
	dispatch, unsent := d.Reply(ctx)
	return d, dispatch, cmp.Or(err, unsent)
}

// work runs the agent in a checkout of its own.
func (t *issueTrial) work(ctx context.Context, d issue.Publisher, task issue.Task) error {
	checkout, err := t.trusted.CopyTo(filepath.Join(t.scratch, string(task)), trial.Branch)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "\n== The agent runs: %s\n", task)
	err = runTask(t.log, d, task, checkout.Dir, os.Environ())
	if left := run.Discard(t.dirs, checkout.Dir); left != nil {
		fmt.Fprintln(t.log, "cordon: removing the agent's copy:", loggable(left.Error()))
	}
	return cmp.Or(err, ctx.Err())
}

// change is the jobs change and publish.
func (t *issueTrial) change(ctx context.Context, d issue.Publisher) error {
	failed := t.work(ctx, d, d.Ticket.Task)
	if ctx.Err() != nil {
		return errors.New("the trial was interrupted")
	}
	o, err := d.Publish(ctx, t.trusted)
	t.hub.Show("write this job summary", d.Summary(d.Ticket.Task, o))
	switch err = cmp.Or(failed, err); {
	case err != nil:
		return err
	case len(o.Refusals) > 0:
		return t.keepRefused(d.Folder)
	case t.hub.Head == "":
		fmt.Fprintln(t.out, "\nThere is no change, so no branch.")
		return nil
	}
	if err := t.own.TakeBranch(t.trusted, t.hub.Head); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "\nThe change is on the local branch %[1]s. Read it before you run it:\n  git show %[1]s\n", t.hub.Head)
	return nil
}

// keepRefused keeps the artifact, as the workflow does. A refused patch never becomes a branch.
func (t *issueTrial) keepRefused(artifact issue.Folder) error {
	kept := t.scratch + "-refused"
	if err := os.Rename(string(artifact), kept); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "\nThe patch was refused, so there is no branch. It is kept in %s\n", printable.Line(kept))
	return exitStatus(1)
}
