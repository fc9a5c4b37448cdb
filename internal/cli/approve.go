package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/console"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/store"
)

type approveCommand struct {
	session, workspace, always, deny, json bool
	source                                 storeFlag
}

func newApproveCommand() *cobra.Command {
	var a approveCommand
	cmd := &cobra.Command{
		Use:   "approve [--session | --workspace | --always | --deny] [ID...]",
		Short: "List the calls that wait for you, or answer them",
		Long: `When a rule asks about a call and the agent cannot ask you itself, the call waits
for as long as approvals.wait in cordon.yaml says, or for two minutes in a
"cordon run" at a terminal. No answer by then is a denial.
Without an ID this lists what waits. With one it lets that call run, once unless
a flag says otherwise.`,
		Example: `  cordon approve
  cordon approve k3v7qx2mza
  cordon approve --always k3v7qx2mza
  cordon approve --deny --store postgres://cordon@db.example/cordon k3v7qx2mza`,
		RunE: func(cmd *cobra.Command, ids []string) error { return a.run(cmd, ids) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&a.session, "session", false, `also allow what its "always" line names, until the session ends`)
	flags.BoolVar(&a.workspace, "workspace", false, `also allow that in the workspace, for a call in a "cordon run"`)
	flags.BoolVar(&a.always, "always", false, `also carry out its "always" line, which writes a narrow rule`)
	flags.BoolVar(&a.deny, "deny", false, "refuse the call")
	flags.BoolVar(&a.json, "json", false, "print JSON Lines")
	a.source.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("session", "workspace", "always", "deny")
	return cmd
}

func (a approveCommand) answer() event.Answer {
	switch {
	case a.deny:
		return event.Refused
	case a.session:
		return event.ForSession
	case a.workspace:
		return event.ForWorkspace
	case a.always:
		return event.Always
	}
	return event.Once
}

func (a approveCommand) run(cmd *cobra.Command, ids []string) error {
	if a.answer() != event.Once && len(ids) == 0 {
		return errors.New(`name the call to answer: "cordon approve" lists their IDs`)
	}
	dirs, err := outsideDirs()
	if err != nil {
		return err
	}
	a.source.noteServer(cmd)
	db, err := a.source.edit(dirs)
	if err != nil {
		return err
	}
	defer db.Close()
	if len(ids) == 0 {
		return a.list(cmd, db)
	}
	// The other calls' time runs out too, so one failure does not hold them up.
	errs := make([]error, len(ids))
	for i, id := range ids {
		errs[i] = db.Answer(cmd.Context(), id, a.answer(), userName())
	}
	var status error
	for i, err := range errs {
		if err == nil {
			err = a.report(cmd, db, ids[i])
		}
		if err != nil {
			complain(cmd, err.Error())
			status = exitStatus(2)
		}
	}
	return status
}

func (a approveCommand) list(cmd *cobra.Command, db *store.Store) error {
	waiting, err := db.Approvals(cmd.Context())
	if err != nil {
		return err
	}
	write := writeApprovalText
	if a.json {
		write = writeJSONLine
	} else if len(waiting) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No call is waiting.")
	}
	for _, approval := range waiting {
		if err := write(cmd.OutOrStdout(), approval); err != nil {
			return err
		}
	}
	return nil
}

// report says what came of an answer, and fails unless that is what the answer said.
func (a approveCommand) report(cmd *cobra.Command, db *store.Store, id string) error {
	approval, err := db.AwaitResult(cmd.Context(), id)
	switch {
	case err != nil:
		return err
	case approval.Abandoned:
		return fmt.Errorf("approval %s had no effect: the process in which the call waited has ended", id)
	case a.json:
		err = writeJSONLine(cmd.OutOrStdout(), approval)
	default:
		done := map[event.Answer]string{
			event.Once: "Allowed once", event.ForSession: "Allowed for the session", event.ForWorkspace: "Allowed in the workspace", event.Always: "Allowed for good",
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", cmp.Or(done[approval.Result], "Denied"), printable.Line(logSubject(approval.Event)))
	}
	if err == nil && approval.Result != approval.Answer {
		err = fmt.Errorf("approval %s: %s", id, approval.Cause)
	}
	return err
}

// writeApprovalText shows the whole call, behind a bar that its lines cannot get
// past, and then the grounds, so that no length of call scrolls those away.
func writeApprovalText(w io.Writer, a store.Approval) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s  %s left\n", printable.Line(a.ID),
		printable.Line(cmp.Or(a.Event.Tool, string(a.Event.Kind))), time.Until(a.Expires).Round(time.Second))
	for line := range strings.Lines(printable.Text(console.Text(a.Event))) {
		fmt.Fprintf(&text, "    | %s\n", strings.TrimSuffix(line, "\n"))
	}
	for _, detail := range [][2]string{
		{"session", a.Session}, {"client", a.Client}, {"for", a.EndUser}, {"folder", a.Workspace}, {"subagent", a.Event.Agent},
		{"rule", a.Decision.Rule}, {"reason", a.Decision.Reason}, {"always", a.Decision.Remedy},
	} {
		if detail[1] != "" {
			fmt.Fprintf(&text, "    %-8s %s\n", detail[0], printable.Line(detail[1]))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// userName is whom the log credits with an answer that was given on this machine.
func userName() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return "the local user"
}
