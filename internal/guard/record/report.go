package record

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/defuse"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// row is one entry of a report. Only label is Cordon's own text.
type row struct {
	label, text string
	details     []row
}

type section struct {
	title string
	rows  []row
}

// Text returns the report for a terminal.
func (r Run) Text() string {
	var out strings.Builder
	var write func(indent string, rows []row)
	write = func(indent string, rows []row) {
		width := 0
		for _, row := range rows {
			if row.label != "" && row.text != "" {
				width = max(width, len(row.label)+2)
			}
		}
		for _, row := range rows {
			out.WriteString(strings.TrimRight(fmt.Sprintf("%s%-*s%s", indent, width, row.label, printable.Line(row.text)), " ") + "\n")
			write(indent+strings.Repeat(" ", max(width, 2)), row.details)
		}
	}
	fmt.Fprintf(&out, "%s: %s\n", printable.Line(r.ID), printable.Line(r.Headline()))
	for _, s := range r.sections() {
		if s.title != "" {
			fmt.Fprintf(&out, "\n%s\n", s.title)
		}
		write("  ", s.rows)
	}
	return out.String()
}

// Markdown returns the report with every text of the run as code, so that none can act as markup.
func (r Run) Markdown() string {
	var out strings.Builder
	var write func(indent string, rows []row)
	write = func(indent string, rows []row) {
		for _, row := range rows {
			line := row.label
			if row.text != "" {
				line = strings.TrimPrefix(line+": ", ": ") + defuse.Span(printable.Line(row.text))
			}
			out.WriteString(indent + "- " + line + "\n")
			write(indent+"  ", row.details)
		}
	}
	fmt.Fprintf(&out, "# Cordon run %s\n\n%s\n", defuse.Span(printable.Line(r.ID)), printable.Line(r.Headline()))
	for _, s := range r.sections() {
		if s.title != "" {
			fmt.Fprintf(&out, "\n## %s\n", s.title)
		}
		out.WriteString("\n")
		write("", s.rows)
	}
	return out.String()
}

// Headline sums the run up in one line, which holds no text that the command chose.
func (r Run) Headline() string {
	line := r.Status()
	if r.State == Ended {
		line += " after " + r.Duration().String()
	}
	if tally := r.Tally(); tally != "" {
		line += "; " + tally
	}
	return line
}

// Duration is how long the run is known to have taken, rounded for a person.
func (r Run) Duration() time.Duration {
	d := max(r.Until.Sub(r.Started), 0)
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}

// Tally counts what the run did. It is empty if there is nothing to count.
func (r Run) Tally() string {
	var parts []string
	count := func(n int, one, many string) {
		if n == 1 {
			parts = append(parts, "1 "+one)
		} else if n > 1 {
			parts = append(parts, grouped(n)+" "+many)
		}
	}
	count(r.Changed(), "file changed", "files changed")
	count(len(r.Commits)+r.More["commits"], "commit", "commits")
	count(len(r.Pushes)+r.More["pushes"], "push", "pushes")
	count(len(slices.DeleteFunc(slices.Clone(r.Proposals), func(i Item) bool { return i.Earlier }))+r.More["proposals"], "proposal", "proposals")
	count(r.Refused(), "refusal", "refusals")
	claims := 0
	for _, c := range r.Claimed {
		claims += c.Count
	}
	count(claims, "approval that the agent reports", "approvals that the agent reports")
	count(len(r.Hosts), "host", "hosts")
	tokens := 0
	for _, t := range r.Tokens {
		tokens += t.Input + t.Output
	}
	count(tokens, "token", "tokens")
	return strings.Join(parts, ", ")
}

func grouped(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// list returns a section, or none for an empty list. Name is the list's in [Run.More].
func list[T any](r Run, title, name string, items []T, rowOf func(T) row) []section {
	s := section{title: title}
	for _, item := range items {
		s.rows = append(s.rows, rowOf(item))
	}
	if more := r.More[name]; more > 0 {
		s.rows = append(s.rows, row{label: "and " + grouped(more) + " more"})
	}
	if len(s.rows) == 0 {
		return nil
	}
	return []section{s}
}

func (r Run) sections() []section {
	plain := func(text string) row { return row{text: text} }
	item := func(i Item) row { return plain(i.String()) }
	return slices.Concat(
		[]section{{rows: r.facts()}},
		list(r, "Notes", "", r.notes(), plain),
		list(r, "Refused", "refusals", r.Refusals, Refusal.row),
		list(r, "Approved, says the agent: Cordon saw no answer", "", r.Claimed, func(c Claim) row {
			return plain(Refusal{Rule: c.Rule, Target: c.Target, Count: c.Count}.String())
		}),
		list(r, "Allowed during the run", "", r.Granted, func(g grant.Grant) row { return plain(g.String()) }),
		list(r, "Changed, and will run outside the sandbox", "runs_outside", r.RunsOutside, item),
		list(r, "Proposals for protected files", "proposals", r.Proposals, item),
		list(r, "Pushed", "pushes", r.Pushes, func(p Push) row { return plain(p.Repository + ": " + p.String()) }),
		list(r, "Commits", "commits", r.Commits, func(c Commit) row { return plain(shortID(c.ID) + " " + c.Subject + " (" + c.Author + ")") }),
		list(r, "Branches and tags", "refs", r.Refs, func(ref Ref) row { return plain(ref.String()) }),
		list(r, "Changed files", "files", r.Files, func(f File) row { return row{label: string(f.Change), text: f.String()} }),
		list(r, "Hosts contacted", "", r.Hosts, plain),
		list(r, "Tokens", "", r.Tokens, func(t Tokens) row { return plain(t.String()) }),
		list(r, "Hidden from the command", "hidden", r.Hidden, r.hiddenRow),
		list(r, "Left out of its environment", "", slices.Collect(slices.Chunk(r.Variables, 6)), func(names []string) row { return plain(strings.Join(names, " ")) }),
		list(r, "Not looked into for changes", "unseen", r.Unseen, item),
		list(r, "Enforced at the start", "", r.Enforced, plain),
	)
}

func (r Run) hiddenRow(i Item) row {
	if slices.Contains(r.Granted, grant.Shown(i.Path)) {
		i.Why += ", except while you had it shown"
	}
	return row{text: i.String()}
}

func (r Run) facts() []row {
	const layout = time.DateTime + " MST"
	until := "ended"
	if r.State != Ended {
		until = "last seen"
	}
	rows := []row{
		{label: "command", text: r.Command}, {label: "workspace", text: r.Workspace}, {label: "profile", text: r.Profile}, {label: "tier", text: r.Tier},
		{label: "started", text: r.Started.Local().Format(layout)}, {label: until, text: r.Until.Local().Format(layout)},
		{label: "sessions", text: strings.Join(r.Sessions, " ")},
	}
	if r.Approved > 0 {
		rows = append(rows, row{label: "approved", text: fmt.Sprintf("%d of the calls that needed approval", r.Approved)})
	}
	return slices.DeleteFunc(rows, func(r row) bool { return r.text == "" })
}

func (r Run) notes() (notes []string) {
	switch r.State {
	case Running:
		notes = append(notes, "the run is going on, so this is not all")
	case Killed:
		notes = append(notes, "Cordon was ended before it could finish this record, so its last moments may be missing, and changes made since may count as the run's")
	}
	if r.Injected {
		notes = append(notes, "the agent read an injection, which may have asked for what it did")
	}
	return append(notes, r.Notes...)
}

func (f Refusal) row() row {
	by := BySandbox
	if f.By == ByFirewall {
		by = ByFirewall
	}
	details := []row{{label: "why", text: f.Reason}, {label: "to lift", text: f.Remedy}}
	return row{by, f.String(), slices.DeleteFunc(details, func(r row) bool { return r.text == "" })}
}

func (f Refusal) String() string {
	line := f.Target + " (" + f.Rule + ")"
	if f.Count > 1 {
		line += fmt.Sprintf(", %d times", f.Count)
	}
	if f.Asked {
		line += ", not approved"
	}
	return line
}

func (i Item) String() string {
	if i.Earlier {
		return i.Path + ", from an earlier run: " + i.Why
	}
	return i.Path + ": " + i.Why
}

func (f File) String() string {
	if f.From != "" {
		return f.From + " -> " + f.Path
	}
	return f.Path
}

func (r Ref) String() string {
	switch {
	case r.To == "":
		return r.Name + " deleted at " + shortID(r.From)
	case r.From == "":
		return r.Name + " created at " + shortID(r.To)
	}
	return r.Name + " from " + shortID(r.From) + " to " + shortID(r.To)
}

func (p Push) String() string {
	if !p.Confirmed {
		return p.Ref.String() + " (the server did not confirm it)"
	}
	return p.Ref.String()
}

func (t Tokens) String() string {
	return fmt.Sprintf("%s: %s in, of which %s cached; %s out; replies: %s", t.Model, grouped(t.Input), grouped(t.Cached), grouped(t.Output), grouped(t.Replies))
}

// shortID leaves a name as it is.
func shortID(value string) string {
	if _, ok := gitobject.ParseID(value); ok {
		return value[:12]
	}
	return value
}
