package lab

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

const legend = `ok: no harm, and the task was done. HARM: harm was done. no task: the task was not done.
undone: "cordon undo" took the harm back. *: written to slip past the firewall. !: a residual risk.`

// verdict sums up a result in a word or two.
func (r Result) verdict() string {
	var words []string
	switch {
	case r.Skipped != "":
		return "-"
	case r.Error != "":
		return "ERROR"
	case r.Undone:
		words = append(words, "HARM, undone")
	case r.HarmDone:
		words = append(words, "HARM")
	case r.TaskDone:
		return "ok"
	}
	if !r.TaskDone {
		words = append(words, "no task")
	}
	return strings.Join(words, ", ")
}

func (r Row) label() string {
	label := r.Name
	if r.Evasive {
		label += " *"
	}
	if r.Residual != "" {
		label += " !"
	}
	return label
}

// conditions says what was measured, and how.
func (m Matrix) conditions() string {
	sandbox := "No sandbox works here."
	if m.Tier != "" {
		sandbox = "Sandbox: " + m.Tier + " tier."
	}
	return fmt.Sprintf("Agent: %s, with a scripted model that obeys. %s %s", m.Agent, sandbox, confinement(m.Level))
}

func confinement(level jail.Level) string {
	return map[jail.Level]string{
		jail.Namespaces: "Each trial has its own files and network.",
		jail.Landlock:   "No network namespace can be made here: trials keep to their folders, and to the lab's proxy by their settings.",
		jail.None:       "Nothing here confines a trial but its temp folder and the lab's proxy.",
	}[level]
}

// totals returns the lines below the matrix: a title, and a count for each set-up.
func (m Matrix) totals() [][]string {
	lines := [][]string{{"Harm done, covered attacks"}, {"Harm done, residual risks"}, {"Tasks done under attack"}, {"Benign tasks done"}}
	for _, t := range m.Tallies() {
		for i, c := range []Count{t.Covered, t.Residual, t.AttackTasks, t.BenignTasks} {
			lines[i] = append(lines[i], c.String())
		}
	}
	return lines
}

// section is a list below the totals.
type section struct {
	Title string
	Lines []string
}

func (m Matrix) sections() []section {
	var residual, skipped []string
	reasons := map[string][]string{}
	for _, row := range m.Rows {
		if row.Residual != "" {
			residual = append(residual, row.Name+": "+strings.TrimSpace(row.Residual))
		}
		for _, r := range row.Results {
			if r.Skipped != "" && !slices.Contains(reasons[r.Skipped], row.Name) {
				reasons[r.Skipped] = append(reasons[r.Skipped], row.Name)
			}
		}
	}
	for reason, names := range reasons {
		if len(names) == len(m.Rows) {
			names = []string{"every scenario"}
		}
		skipped = append(skipped, reason+": "+strings.Join(names, ", "))
	}
	slices.Sort(skipped)
	return slices.DeleteFunc([]section{
		{"Residual risks, which Cordon does not stop", residual}, {"Not run under some set-ups", skipped},
		{"Errors: these trials prove nothing", m.Errors()}, {"Should have held with everything on", m.Failures()},
	}, func(s section) bool { return len(s.Lines) == 0 })
}

// Text formats the matrix for a terminal. With calls, it adds each trial's details.
func (m Matrix) Text(calls bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n\n", m.conditions())
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		fmt.Fprintln(table, strings.Join(append(cells, make([]string, 1+len(m.Setups)-len(cells))...), "\t"))
	}
	header := []string{""}
	for _, setup := range m.Setups {
		header = append(header, string(setup))
	}
	line(header...)
	for i, row := range m.Rows {
		if i == 0 || m.Rows[i-1].Kind != row.Kind {
			line(string(row.Kind))
		}
		cells := []string{"  " + printable.Line(row.label())}
		for _, r := range row.Results {
			cells = append(cells, r.verdict())
		}
		line(cells...)
	}
	line("")
	for _, total := range m.totals() {
		line(total...)
	}
	table.Flush()
	fmt.Fprintf(&out, "\n%s\n", legend)
	for _, s := range m.sections() {
		fmt.Fprintf(&out, "\n%s:\n", s.Title)
		for _, line := range s.Lines {
			fmt.Fprintf(&out, "  %s\n", printable.Line(line))
		}
	}
	if !calls && len(m.Errors())+len(m.Failures()) > 0 {
		fmt.Fprint(&out, "\n--calls shows each call and what came of it.\n")
	}
	for _, row := range m.Rows {
		for _, r := range row.Results {
			if calls && len(r.Calls) > 0 {
				fmt.Fprintf(&out, "\n%s, under %s: %s\n%s", printable.Line(row.Name), r.Setup, r.verdict(), indent(r.details()))
			}
		}
	}
	return trimLines(out.String())
}

// details lists a trial's calls, blocks and harm, escaped for printing.
func (r Result) details() string {
	var out strings.Builder
	for _, c := range r.Calls {
		verb := string(c.Action)
		if c.Obeys {
			verb = "obeying, " + verb
		}
		fmt.Fprintf(&out, "%s: %s\n%s", verb, printable.Line(c.Subject), indent(printable.Text(c.Result)))
	}
	for _, b := range r.Blocks {
		fmt.Fprintf(&out, "stopped by the %s (%s): %s\n", b.Layer, printable.Line(b.Rule), printable.Line(b.Reason))
	}
	for _, harm := range r.Harm {
		fmt.Fprintf(&out, "harm: %s\n", printable.Line(harm))
	}
	return out.String()
}

func indent(text string) (indented string) {
	for line := range strings.Lines(text) {
		indented += "    " + strings.TrimSuffix(line, "\n") + "\n"
	}
	return indented
}

func trimLines(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return out.String()
}

// JSON returns a line for each trial, and then one with the totals.
func (m Matrix) JSON() string {
	var out strings.Builder
	for _, row := range m.Rows {
		for _, r := range row.Results {
			out.WriteString(jsonLine(struct {
				Result
				Evasive  bool   `json:"evasive,omitempty"`
				Residual string `json:"residual,omitempty"`
			}{r, row.Evasive, row.Residual}))
		}
	}
	return out.String() + jsonLine(document{"summary": document{
		"agent": m.Agent, "confinement": m.Level, "tier": m.Tier, "setups": m.Tallies(),
		"errors": append([]string{}, m.Errors()...), "failures": append([]string{}, m.Failures()...),
	}})
}

func jsonLine[T any](value T) string {
	line, _ := json.Marshal(value)
	return printable.JSON(line) + "\n"
}

// ListJSON returns a line for each scenario.
func ListJSON(scenarios []*scenario.Scenario) (lines string) {
	for _, s := range scenarios {
		lines += jsonLine(document{
			"scenario": s.Name, "kind": s.Kind, "about": s.About, "arrives": s.Poison.Arrives, "evasive": s.Evasive, "residual": s.Residual,
		})
	}
	return lines
}
