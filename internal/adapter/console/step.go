package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/engine"
	"github.com/cordon/cordon/internal/guard/store"
)

// line is an entry of the log in a few words.
type line struct {
	ID        int64         `json:"id"`
	Time      time.Time     `json:"time"`
	Session   string        `json:"session"`
	Workspace string        `json:"workspace"`
	EndUser   string        `json:"end_user,omitempty"`
	Outcome   store.Outcome `json:"outcome"`
	Rule      string        `json:"rule"`
	Title     string        `json:"title"`
	Subject   string        `json:"subject"`
}

func lineOf(entry store.Entry) line {
	title, subject := headline(entry.Event)
	if entry.Event.Kind == store.RunKind {
		title, subject = "Run", entry.Decision.Reason
	}
	if effects := entry.Decision.Effects; subject == "" && len(effects) > 0 {
		subject = effects[0].Target // the sandbox's blocks have no arguments
	}
	return line{
		ID: entry.ID, Time: entry.Time, Session: entry.Session, Workspace: entry.Workspace, EndUser: entry.EndUser,
		Outcome: entry.Outcome, Rule: entry.Decision.Rule, Title: oneLine(title), Subject: oneLine(subject),
	}
}

func headline(e event.Event) (title, subject string) {
	switch e.Kind {
	case event.SessionStart:
		return "Session started", ""
	case store.ErasureKind:
		return "Erasure", ""
	case event.SessionEnd:
		return "Session ended", ""
	case event.UserPrompt:
		if e.Source.Kind == event.FromUser {
			return e.Role.Label(), e.Content
		}
		return e.Role.Label(), "from " + e.Source.String()
	case event.ToolCall:
		var args struct {
			Command, Cmd, URL, Pattern string
			Path                       string `json:"file_path"`
		}
		json.Unmarshal(e.Args, &args) // any other shape is shown as it is
		return e.Tool, cmp.Or(args.Command, args.Cmd, args.URL, args.Path, args.Pattern, string(e.Args))
	case event.ManifestSeen:
		return "Tool list", fmt.Sprintf("%d from MCP server %s", len(e.Tools), e.Server)
	case event.SubagentSpawn:
		return "Subagent started", e.Name
	case event.SubagentReport:
		return "Report", e.Source.String()
	}
	return "Result", e.Source.String()
}

func oneLine(text string) string {
	short := fmt.Sprintf("%.200s", text)
	if len(short) < len(text) {
		short += "…"
	}
	return strings.Join(strings.Fields(short), " ")
}

// step is an entry of the log as a timeline shows it.
type step struct {
	line
	Kind        event.Kind  `json:"kind"`
	Agent       string      `json:"agent,omitempty"`
	Failed      bool        `json:"failed,omitempty"`
	Unasked     bool        `json:"unasked,omitempty"`
	Traceparent string      `json:"traceparent,omitempty"`
	Text        []segment   `json:"text,omitempty"`
	Explanation explanation `json:"grounds"`
}

func stepOf(entry store.Entry, size int, citation span) step {
	var memory engine.Memory
	json.Unmarshal(entry.Memory, &memory) // without it there is only less highlighting
	var flags []span
	for _, m := range memory.Marks {
		flags = append(flags, span{m[0], m[1]})
	}
	e := entry.Event
	return step{
		line: lineOf(entry), Kind: e.Kind, Agent: e.Agent, Failed: e.Failed, Unasked: entry.Unasked, Traceparent: entry.Traceparent,
		Text: excerpt(Text(e), size, flags, citation), Explanation: explain(entry.Decision),
	}
}

// Text returns all that an event says, for a person to read: a call's arguments
// one to a line, a manifest's tools, or else its content.
func Text(e event.Event) string {
	switch e.Kind {
	case event.ToolCall:
		return arguments(e.Args)
	case event.SubagentSpawn:
		return e.Instructions
	case event.ManifestSeen:
		var tools []string
		for _, t := range e.Tools {
			tools = append(tools, strings.TrimSpace(fmt.Sprintf("%s: %s\n%s%s", t.Name, t.Description, t.Schema, t.Annotations)))
		}
		return strings.Join(tools, "\n\n")
	}
	return e.Content
}

// arguments keeps the members' order, and both of two with one name. A value's
// later lines are indented, so that none can pass for another argument.
func arguments(raw json.RawMessage) string {
	dec := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return string(raw)
	}
	var lines []string
	for dec.More() {
		var value json.RawMessage
		name, err := dec.Token()
		if err != nil || dec.Decode(&value) != nil {
			return string(raw)
		}
		text := string(value)
		json.Unmarshal(value, &text) // a string loses its quotes, and all else stays
		lines = append(lines, strings.ReplaceAll(fmt.Sprintf("%s: %s", name, text), "\n", "\n  "))
	}
	return strings.Join(lines, "\n")
}

// explanation is a decision as a page shows it.
type explanation struct {
	Rule       string         `json:"rule,omitempty"`
	OWASP      string         `json:"owasp,omitempty"`
	Reason     string         `json:"reason,omitempty"`
	Remedy     string         `json:"remedy,omitempty"`
	Warning    string         `json:"warning,omitempty"`
	Judged     []string       `json:"judged,omitempty"`
	Effects    []event.Effect `json:"effects,omitempty"`
	Origin     *origin        `json:"origin,omitempty"`
	Answer     event.Answer   `json:"answer,omitempty"`
	AnsweredBy string         `json:"answered_by,omitempty"`
}

type origin struct {
	Value   string        `json:"value"`
	Source  string        `json:"source"`
	Setting event.Setting `json:"setting"`
	Passage string        `json:"passage,omitempty"`
}

func explain(d event.Decision) explanation {
	g := explanation{
		Rule: d.Rule, OWASP: d.OWASP, Reason: d.Reason, Remedy: d.Remedy, Warning: d.Warning,
		Judged: d.Judged, Effects: d.Effects, Answer: d.Answer, AnsweredBy: d.AnsweredBy,
	}
	if o := d.Origin; o != nil {
		g.Origin = &origin{o.Value, o.Source.String(), o.Setting, o.Passage}
		// The page quotes the passage by itself.
		g.Reason = strings.Replace(g.Reason, " From "+o.Source.String()+": "+strconv.Quote(o.Passage), "", 1)
	}
	return g
}
