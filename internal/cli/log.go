package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/printable"
	"github.com/cordon/cordon/internal/store"
)

func newLogCommand() *cobra.Command {
	var (
		query  store.Query
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Show what was stopped or warned about, and why",
		Long: `Shows the audit log, oldest first: calls that were denied, asked about or not
decided, what shadow mode held back, and warnings. Secrets are redacted.`,
		Example: `  cordon log -n 5
  cordon log --all --session 4726abe5
  cordon log --json | jq -r .rule`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if query.Last < 0 {
				return errors.New("-n must not be negative")
			}
			write := writeLogText
			if asJSON {
				write = writeLogJSON
			}
			shown, err := showLog(cmd, query, write)
			if err == nil && shown == 0 && !asJSON {
				fmt.Fprintln(cmd.ErrOrStderr(), emptyLogMessage(query))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&query.All, "all", false, "also show the events that passed")
	cmd.Flags().StringVar(&query.Session, "session", "", "only the sessions whose ID starts with `ID`")
	cmd.Flags().IntVarP(&query.Last, "last", "n", 0, "only the last `N` entries")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON Lines")
	return cmd
}

func emptyLogMessage(q store.Query) string {
	switch {
	case !q.All:
		return "Nothing was stopped or warned about. --all shows every event."
	case q.Session != "":
		return "The log has no such session."
	}
	return "The log is empty: no hook has called yet."
}

func showLog(cmd *cobra.Command, q store.Query, write func(io.Writer, store.Entry) error) (shown int, err error) {
	dirs, err := config.Locate()
	if err != nil {
		return 0, err
	}
	db, err := store.OpenReadOnly(dirs.StoreFile())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer db.Close()
	for entry, err := range db.Log(cmd.Context(), q) {
		if err == nil {
			err = write(cmd.OutOrStdout(), entry)
		}
		if err != nil {
			return shown, err
		}
		shown++
	}
	return shown, nil
}

// logLine is the format of --json. Its names are a promise to users.
type logLine struct {
	Time      time.Time       `json:"time"`
	Session   string          `json:"session"`
	Seq       int64           `json:"seq,omitempty"`
	Workspace string          `json:"workspace,omitempty"`
	Outcome   store.Outcome   `json:"outcome"`
	Kind      event.Kind      `json:"kind"`
	Agent     string          `json:"agent,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Args      json.RawMessage `json:"args,omitempty"`
	Source    event.Source    `json:"source,omitzero"`
	event.Decision
}

func writeLogJSON(w io.Writer, entry store.Entry) error {
	e := entry.Event
	line, err := json.Marshal(logLine{
		Time: entry.Time, Session: entry.Session, Seq: entry.Seq, Workspace: entry.Workspace, Outcome: entry.Outcome,
		Kind: e.Kind, Agent: cmp.Or(e.Name, e.Agent), Tool: e.Tool, CallID: e.CallID, Args: e.Args, Source: e.Source, Decision: entry.Decision,
	})
	if err == nil {
		_, err = fmt.Fprintln(w, printable.JSON(line))
	}
	return err
}

func writeLogText(w io.Writer, entry store.Entry) error {
	d := entry.Decision
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %-8s  %-9s  %s\n", entry.Time.Local().Format(time.DateTime),
		printable.Line(fmt.Sprintf("%.8s", entry.Session)), entry.Outcome, printable.Line(logSubject(entry.Event)))
	detail := func(label, value string) {
		if value != "" && entry.Outcome != store.Allowed {
			fmt.Fprintf(&text, "    %-8s %s\n", label, printable.Line(value))
		}
	}
	detail("would", string(d.Shadowed))
	detail("rule", d.Rule)
	detail("reason", d.Reason)
	detail("judged", strings.Join(d.Judged, "; "))
	detail("warning", d.Warning)
	if d.Origin != nil {
		detail("origin", d.Origin.Source.String())
		detail("passage", d.Origin.Passage)
	}
	detail("remedy", d.Remedy)
	_, err := io.WriteString(w, text.String())
	return err
}

// logSubject says in a few words what an event was.
func logSubject(e event.Event) string {
	subject := strings.TrimSpace(string(e.Kind) + " " + cmp.Or(e.Tool, e.Name))
	if e.Kind == event.ToolCall {
		var args struct {
			Command, URL string
			Path         string `json:"file_path"`
		}
		json.Unmarshal(e.Args, &args)
		subject = strings.TrimSpace(e.Tool + " " + cmp.Or(args.Command, args.URL, args.Path, string(e.Args)))
	} else if e.Source.Kind != "" {
		subject += " (" + e.Source.String() + ")"
	}
	if e.Agent != "" {
		subject = "[subagent " + e.Agent + "] " + subject
	}
	if short := fmt.Sprintf("%.160s", subject); short != subject {
		return short + "…"
	}
	return subject
}
