package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/store"
)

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
	Client      string `json:"client,omitempty"`
	EndUser     string `json:"end_user,omitempty"`
	Traceparent string `json:"traceparent,omitempty"`
	ID          int64  `json:"id"`
	Hash        string `json:"hash"`
}

func logLineOf(entry store.Entry) logLine {
	e := entry.Event
	return logLine{
		Time: entry.Time, Session: entry.Session, Seq: entry.Seq, Workspace: entry.Workspace, Outcome: entry.Outcome,
		Kind: e.Kind, Agent: cmp.Or(e.Name, e.Agent), Tool: e.Tool, CallID: e.CallID, Args: e.Args, Source: e.Source, Decision: entry.Decision,
		Client: entry.Client, EndUser: entry.EndUser, Traceparent: entry.Traceparent, ID: entry.ID, Hash: entry.Hash,
	}
}

func writeLogJSON(w io.Writer, entry store.Entry) error { return writeJSONLine(w, logLineOf(entry)) }

// writeExport adds the rest of the event, under its names in a trace.
func writeExport(w io.Writer, entry store.Entry) error {
	e := entry.Event
	return writeJSONLine(w, struct {
		logLine
		Content      string       `json:"content,omitempty"`
		Dir          string       `json:"cwd,omitempty"`
		Failed       bool         `json:"failed,omitempty"`
		Server       string       `json:"server,omitempty"`
		Tools        []event.Tool `json:"tools,omitempty"`
		Instructions string       `json:"instructions,omitempty"`
		GrantedTools []string     `json:"granted_tools,omitzero"`
	}{logLineOf(entry), e.Content, e.Dir, e.Failed, e.Server, e.Tools, e.Instructions, e.GrantedTools})
}

// writeJSONLine prints value as one line that is safe for a terminal.
func writeJSONLine[T any](w io.Writer, value T) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintln(w, printable.JSON(line))
	}
	return err
}

func writeLogText(w io.Writer, entry store.Entry) error {
	d := entry.Decision
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %-8s  %-9s  %s\n", entry.Time.Local().Format(time.DateTime),
		shortSession(entry.Session), printable.Line(string(entry.Outcome)), printable.Line(logSubject(entry.Event)))
	// A push that passed is logged for what it changed.
	explained := entry.Outcome != store.Allowed || strings.HasPrefix(entry.Event.Tool, policy.SandboxTool)
	detail := func(label, value string) {
		if value != "" && explained {
			fmt.Fprintf(&text, "    %-8s %s\n", label, printable.Line(value))
		}
	}
	detail("for", entry.EndUser)
	detail("would", string(d.Shadowed))
	detail("rule", d.Rule)
	detail("reason", d.Reason)
	detail("judged", strings.Join(d.Judged, "; "))
	if d.Answer != "" {
		detail("answer", strings.TrimSuffix(string(d.Answer)+", by "+d.AnsweredBy, ", by "))
	}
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
	} else if e.Kind == store.RunKind {
		subject = "cordon run"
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

func shortSession(id string) string { return printable.Line(fmt.Sprintf("%.8s", id)) }
