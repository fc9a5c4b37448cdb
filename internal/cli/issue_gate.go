package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/defuse"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/issue"
	"github.com/cordon/cordon/internal/issue/actions"
	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/patch"
)

type gateFlags struct {
	event, dispatch, checkout, dir string
	json, dryRun                   bool
}

func newIssueGateCommand() *cobra.Command {
	var f gateFlags
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "Decide whether an event may start an agent",
		Long: `Answers run, withheld or undecided. It asks no model and changes nothing on GitHub.
It reads GITHUB_EVENT_PATH, GITHUB_EVENT_NAME, GITHUB_API_URL and GITHUB_TOKEN.

Exit status: 0 for run and for withheld; 2 for undecided.`,
		Example: `  cordon issue gate --json
  GITHUB_TOKEN=$(gh auth token) cordon issue gate --event saved.json --trusted-checkout . --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.event, "event", "", "read the event from `FILE` instead of GITHUB_EVENT_PATH")
	flags.StringVar(&f.dispatch, "dispatch", "", "use the `MODE` trusted, all or never instead of issues.auto_dispatch")
	flags.StringVar(&f.checkout, "trusted-checkout", "", "obey the .cordon.yaml in `FOLDER`, a checkout of the default branch")
	flags.StringVar(&f.dir, "dir", "", "write the ticket for the later steps into `FOLDER`")
	flags.BoolVar(&f.json, "json", false, "print the decision as JSON")
	flags.BoolVar(&f.dryRun, "dry-run", false, "explain what would happen, and write nothing")
	return cmd
}

func (f gateFlags) run(cmd *cobra.Command) error {
	if f.dispatch != "" && !slices.Contains(policy.Dispatches(), policy.Dispatch(f.dispatch)) {
		return fmt.Errorf("unknown mode %q for --dispatch: use trusted, all or never", f.dispatch)
	}
	t, settings, err := f.decide(cmd)
	if err != nil {
		t = issue.Ticket{Decision: issue.Undecided, Reason: err.Error(), Hash: issue.Snapshot{}.Hash()}
	}
	t.Reason = loggable(t.Reason)
	var plan []string
	if f.dryRun {
		plan = issue.Plan(t, settings)
	} else if err := f.record(t); err != nil {
		t.Decision, t.Reason = issue.Undecided, loggable(err.Error())
	}
	if out := cmd.OutOrStdout(); f.json {
		line, _ := json.Marshal(struct {
			Decision issue.Decision `json:"decision"`
			Reason   string         `json:"reason"`
			Plan     []string       `json:"plan,omitempty"`
		}{t.Decision, t.Reason, plan})
		fmt.Fprintln(out, printable.JSON(line))
	} else {
		fmt.Fprintf(out, "%s: %s\n", t.Decision, t.Reason)
		for i, step := range plan {
			fmt.Fprintf(out, "  %d. %s\n", i+1, step)
		}
	}
	if t.Decision == issue.Undecided {
		fmt.Fprintln(cmd.ErrOrStderr(), "cordon: could not decide, so nothing is dispatched:", t.Reason)
		return exitStatus(2)
	}
	return nil
}

func (f gateFlags) decide(cmd *cobra.Command) (t issue.Ticket, settings policy.Issues, err error) {
	e, err := f.readEvent(cmd.InOrStdin())
	if err != nil {
		return t, settings, err
	}
	return f.judge(cmd.Context(), gitHubClient(cmp.Or(e.Repository.FullName, os.Getenv("GITHUB_REPOSITORY")), 30*time.Second), e)
}

// judge makes the ticket for an event. "cordon issue try" calls it too.
func (f gateFlags) judge(ctx context.Context, client *github.Client, e github.Event) (t issue.Ticket, settings policy.Issues, err error) {
	workspace, trusted, commit := ".", "", ""
	if f.checkout != "" {
		workspace = ""
		if commit, err = (patch.Checkout{Dir: f.checkout}).At(""); err == nil {
			trusted, err = readWorkspacePolicy(f.checkout)
		}
	}
	if err == nil {
		settings, err = issueSettings(workspace, defaultBranchPolicy(trusted))
	}
	if err != nil {
		return t, settings, err
	}
	settings.Dispatch = cmp.Or(policy.Dispatch(f.dispatch), settings.Dispatch)
	t = issue.Gate(ctx, client, settings, e)
	t.Commit, t.Policy = cmp.Or(t.Commit, commit), []byte(trusted)
	if f.checkout != "" && t.Answer {
		t.Boilerplate, err = issue.FindBoilerplate(patch.Checkout{Dir: f.checkout}, t.Snapshot.Body)
	}
	return t, settings, err
}

func (f gateFlags) readEvent(stdin io.Reader) (e github.Event, err error) {
	path := cmp.Or(f.event, os.Getenv("GITHUB_EVENT_PATH"))
	if path == "" {
		return e, errors.New("there is no event: give --event, or set GITHUB_EVENT_PATH")
	}
	payload, err := readPayload(path, stdin)
	if err == nil {
		e, err = github.ParseEvent(os.Getenv("GITHUB_EVENT_NAME"), payload)
	}
	if err != nil {
		return e, fmt.Errorf("reading the event %s: %w", path, err)
	}
	return e, nil
}

// record writes the ticket, and then the outputs that start the later jobs.
func (f gateFlags) record(t issue.Ticket) (err error) {
	digest := ""
	if f.dir != "" {
		if digest, err = issue.Folder(f.dir).SaveTicket(t); err != nil {
			return err
		}
	}
	if err := actions.Summarise(fmt.Sprintf("### Cordon: %s\n\n%s", t.Decision, defuse.Code(t.Reason))); err != nil {
		return err
	}
	return actions.SetOutputs(map[string]string{
		"decision": string(t.Decision), "task": string(t.Task), "triage": strconv.FormatBool(t.Triage), "answer": strconv.FormatBool(t.Answer),
		"commit": t.Commit, "hash": t.Hash, "digest": digest,
	})
}
