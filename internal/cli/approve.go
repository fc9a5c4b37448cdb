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
	session, always, deny, json bool
	source                      storeFlag
}

func newApproveCommand() *cobra.Command {
	var a approveCommand
	cmd := &cobra.Command{
		Use:   "approve [--session | --always | --deny] [ID...]",
		Short: "List the calls that wait for you, or answer them",
		Long: `When a rule asks about a call and the agent cannot ask you itself, the call waits
for as long as approvals.wait in cordon.yaml says. No answer by then is a denial.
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
	flags.BoolVar(&a.always, "always", false, `also carry out its "always" line, which writes a narrow rule`)
	flags.BoolVar(&a.deny, "deny", false, "refuse the call")
	flags.BoolVar(&a.json, "json", false, "print JSON Lines")
	a.source.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("session", "always", "deny")
	return cmd
}

func (a approveCommand) answer() (answer event.Answer, done string) {
	switch {
	case a.deny:
		return event.Refused, "Denied"
	case a.session:
		return event.ForSession, "Allowed for the session"
	case a.always:
		return event.Always, "Allowed for good"
	}
	return event.Once, "Allowed once"
}

func (a approveCommand) run(cmd *cobra.Command, ids []string) error {
	if answer, _ := a.answer(); answer != event.Once && len(ids) == 0 {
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
	var status error
	for _, id := range ids {
		if err := a.settle(cmd, db, id); err != nil {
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

func (a approveCommand) settle(cmd *cobra.Command, db *store.Store, id string) error {
	answer, done := a.answer()
	approval, err := db.Approval(cmd.Context(), id)
	if err != nil {
		return err
	}
	approval.Answer, approval.By = answer, userName()
	if err := db.Answer(cmd.Context(), id, answer, approval.By); err != nil {
		return err
	}
	if a.json {
		return writeJSONLine(cmd.OutOrStdout(), approval)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", done, printable.Line(logSubject(approval.Event)))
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
