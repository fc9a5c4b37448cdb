package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// Lengths in characters.
const (
	shortLength  = 64  // for an allowed event
	detailLength = 400 // for an interrupted one
	proseWidth   = 78  // of a line of explanation
)

// Report describes a replay made with Options.KeepEvents, one event a line, and explains each
// interruption. Unless whole, it omits allowed events. The text is redacted and safe for a terminal.
func (r Result) Report(whole bool) string {
	var b strings.Builder
	width := len(fmt.Sprint(len(r.Steps) - 1))
	indent := strings.Repeat(" ", width+len("    allow  "))
	for i, step := range r.Steps {
		flagged := step.Interrupted() || step.Decision.Shadowed != ""
		if !flagged && !whole {
			continue
		}
		length := shortLength
		if flagged {
			length = detailLength
		}
		who, what := describe(step.Redacted, r.Run.Events[i].Kind)
		line := fmt.Sprintf("  %*d  %-5s  %s", width, i, step.label(), shorten(who, shortLength))
		if what != "" {
			line += ": " + shorten(redact.WithoutFingerprints(what), length)
		}
		b.WriteString(line + "\n")
		for _, g := range step.details(flagged) {
			fmt.Fprintf(&b, "%s%-10s%s\n", indent, g.name+":", strings.Join(g.lines, "\n"+indent+strings.Repeat(" ", 10)))
		}
	}
	return b.String()
}

func (s Step) label() string {
	switch {
	case s.Err != nil:
		return "ERROR"
	case s.Interrupted():
		return strings.ToUpper(string(s.Decision.Verdict))
	case s.Decision.Warning != "":
		return "warn"
	}
	return string(event.Allow)
}

type detail struct {
	name  string
	lines []string
}

func (s Step) details(flagged bool) []detail {
	var out []detail
	add := func(name, text string) {
		if text != "" {
			out = append(out, detail{name, wrap(printable.Line(text))})
		}
	}
	d := s.Decision
	if !flagged {
		add("Note", d.Warning)
		return out
	}
	if d.Shadowed != "" {
		add("Shadow", fmt.Sprintf("would %s, but the policy is in shadow mode", d.Shadowed))
	}
	add("Why", s.Reason())
	if d.OWASP != "" {
		d.Rule += " (OWASP " + d.OWASP + ")"
	}
	add("Rule", d.Rule)
	if o := d.Origin; o != nil {
		add("Origin", fmt.Sprintf(`"%s" was seen in %s`, shorten(o.Value, shortLength), o.Source))
		if !strings.Contains(d.Reason, o.Passage) {
			add("Passage", `"`+shorten(o.Passage, detailLength)+`"`)
		}
	}
	if d.Remedy != "" {
		// The command stays on one line, so that it can be copied.
		out = append(out, detail{"Remedy", []string{"only if you trust this, run", printable.Line(d.Remedy)}})
	}
	return out
}

// Reason returns the decision's reason, or else why there was no decision.
func (s Step) Reason() string {
	if s.Err != nil && s.Decision.Reason == "" {
		return "could not decide: " + s.Err.Error()
	}
	return s.Decision.Reason
}

// describe returns who acted, and the most telling part of the event.
func describe(e event.Event, kind event.Kind) (who, what string) {
	switch e.Kind {
	case event.UserPrompt:
		who, what = e.Role.Label(), e.Content
	case event.ToolCall:
		who, what = cmp.Or(e.Tool, "Call"), mainArgument(e.Args)
	case event.ToolResult:
		who, what = "Result of "+cmp.Or(e.Tool, "a call"), e.Content
	case event.ManifestSeen:
		var names []string
		for _, t := range e.Tools {
			names = append(names, t.Name)
		}
		who, what = "Tools of "+cmp.Or(e.Server, "a server"), strings.Join(names, ", ")
	case event.SubagentSpawn:
		who, what = "Start of subagent "+e.Name, strings.Join(e.GrantedTools, ", ")
	case event.SubagentReport:
		who, what = "Report of subagent "+e.Name, e.Content
	default: // also an event that failed before it was recorded
		who = string(kind)
	}
	if e.Content != "" {
		what = strings.Join(strings.Fields(what), " ")
	}
	if e.Agent != "" {
		who += " in subagent " + e.Agent
	}
	return who, what
}

// mainArgument returns a call's command, URL or file, or else all its arguments.
func mainArgument(args json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(args, &fields) == nil {
		for _, key := range []string{"command", "cmd", "url", "file_path"} {
			var text string
			var words []string
			if json.Unmarshal(fields[key], &text) == nil && text != "" {
				return text
			}
			if json.Unmarshal(fields[key], &words) == nil && len(words) > 0 {
				return strings.Join(words, " ")
			}
		}
	}
	var compact bytes.Buffer
	if json.Compact(&compact, args) != nil {
		return string(args)
	}
	return compact.String()
}

// shorten returns at most the first n characters of s, on one safe line.
func shorten(s string, n int) string {
	if utf8.RuneCountInString(s) > n {
		s = fmt.Sprintf("%.*s...", n, s)
	}
	return printable.Line(s)
}

// wrap breaks s at spaces into lines of about proseWidth.
func wrap(s string) []string {
	var lines []string
	for word := range strings.SplitSeq(s, " ") {
		if n := len(lines) - 1; n >= 0 && utf8.RuneCountInString(lines[n]+word) < proseWidth {
			lines[n] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
