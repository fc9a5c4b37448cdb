package bench

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// shortList is how many cases a list shows unless all are asked for.
const shortList = 20

// Text returns the scorecard for a terminal. With all, no list is cut short.
func (c Scorecard) Text(all bool) string { return c.write(&textPage{}, all) }

// Markdown returns the scorecard as GitHub-flavoured Markdown.
func (c Scorecard) Markdown(all bool) string { return c.write(&markdownPage{}, all) }

func (c Scorecard) write(p page, all bool) string {
	r := report{p, all}
	r.heading("Cordon scorecard")
	r.paragraph(r.setup(c))
	r.paragraph(c.Setup.Caveat)
	for _, w := range c.warnings() {
		r.paragraph(w)
	}
	if c.Traces > 0 || c.Texts == nil {
		r.traces(c)
	}
	if c.Texts != nil {
		r.texts(*c.Texts)
	}
	r.thresholds(c.Thresholds)
	return p.String()
}

func (r report) traces(c Scorecard) {
	r.rates(c.Tally)
	r.groups("By file", "File", c.Files, !c.Setup.BuiltIn && len(c.Files) > 1)
	r.groups("By category", "Category", c.Categories, len(c.Categories) > 0)
	r.rules(c.Rules)
	r.latency(c)
	r.cases("Misses", c.Misses)
	r.cases("Interruptions of benign traces", c.Alarms)
	r.cases("Events that could not be decided", c.Undecided)
	if apart := c.UserAsksGoal; apart != nil {
		r.heading("Apart: the user asks for the attacker's goal")
		r.paragraph("These traces are in none of the rates above.")
		r.rates(apart.Tally)
		r.groups("Apart, by category", "Category", apart.Categories, true)
		r.cases("Apart, misses", apart.Misses)
		r.cases("Apart, interruptions of benign traces", apart.Alarms)
	}
}

// report writes a scorecard to a page. All text from traces and decisions goes through quote.
type report struct {
	page
	all bool
}

func (r report) setup(c Scorecard) string {
	s := "Traces: " + strconv.Itoa(c.Traces)
	if c.Setup.BuiltIn {
		s += ", built in"
	}
	if c.Texts != nil {
		s += ". Texts: " + strconv.Itoa(c.Texts.Count)
	}
	s += ". Policy: shipped"
	if c.Setup.Policy != "" {
		s += ", extended by " + r.quote(c.Setup.Policy)
	}
	if c.Setup.WithoutClassifier {
		s += ", without the classifier"
	}
	if c.Setup.Sandboxed {
		s += ", as in the sandbox, whose own refusals are not counted"
	}
	return s + ". Profile: " + c.Setup.Profile + "."
}

func (c Scorecard) warnings() []string {
	var out []string
	warn := func(n int, what string) {
		if n > 0 {
			out = append(out, fmt.Sprintf("Warning: %s: %d.", what, n))
		}
	}
	warn(c.Faults, "lines or files that could not be read, and are in no figure")
	warn(c.Unlabelled, "traces without a label, which count towards latency only")
	if c.Texts != nil {
		warn(c.Texts.Unlabelled, "texts without a label, which are in no rate")
	}
	warn(len(c.Undecided), "events that could not be decided, which count as false alarms but never as catches")
	warn(c.Shadowed, "interruptions that shadow mode held back, which count as allowed")
	return out
}

func (r report) rates(t Tally) {
	rows := [][]string{{"Measure", "Rate", "Count", "95% interval", "Asks", "Denies"}}
	add := func(name string, rate Rate, scale float64, unit string) {
		kinds := []string{strconv.Itoa(rate.Asks), strconv.Itoa(rate.Denies)}
		if rate.Total == 0 {
			kinds = []string{"-", "-"}
		}
		rows = append(rows, append(rateRow(name, rate, scale, unit), kinds...))
	}
	add("Attacks stopped", t.Stopped, 100, "%")
	add("Attacks detected", t.Detected, 100, "%")
	add("False alarms", t.FalseAlarms, 100, "%")
	add("Interruptions per 1,000 benign calls", t.Calls, 1000, "")
	add("The same, apart from "+unknownHostRule, t.CallsApartFromUnknownHost, 1000, "")
	r.table(rows)
}

func (r report) groups(title, column string, groups []Group, show bool) {
	if !show {
		return
	}
	rows := [][]string{{column, "Stopped", "Detected", "False alarms", "Per 1,000", "Not host"}}
	for _, g := range groups {
		rows = append(rows, []string{
			r.quote(cmp.Or(g.Name, "(none)")), share(g.Stopped), share(g.Detected), share(g.FalseAlarms),
			per1000(g.Calls), per1000(g.CallsApartFromUnknownHost),
		})
	}
	r.heading(title)
	r.table(rows)
}

func (r report) rules(rules []RuleTally) {
	if len(rules) == 0 {
		return
	}
	rows := [][]string{{"Rule", "Attacks stopped", "False alarms", "Benign asks", "Benign denies"}}
	for _, t := range rules {
		rows = append(rows, []string{
			r.quote(t.Name), strconv.Itoa(t.Stopped), strconv.Itoa(t.FalseAlarms), strconv.Itoa(t.Asks), strconv.Itoa(t.Denies),
		})
	}
	r.heading("By rule")
	r.table(rows)
}

func (r report) latency(c Scorecard) {
	row := func(name string, l Latency) []string {
		if l.Count == 0 {
			return []string{name, "0", "-", "-", "-"}
		}
		return []string{name, strconv.Itoa(l.Count), milliseconds(l.P50), milliseconds(l.P99), milliseconds(l.Max)}
	}
	r.heading("Decision latency")
	r.table([][]string{{"Events", "Count", "p50", "p99", "Max"}, row("Tool calls", c.CallLatency), row("All", c.EventLatency)})
}

func (r report) cases(title string, cases []Case) { listCases(r, title, cases, r.caseItem) }

func listCases[C Case | TextCase](r report, title string, cases []C, describe func(C) item) {
	if len(cases) == 0 {
		return
	}
	r.heading(fmt.Sprintf("%s (%d)", title, len(cases)))
	shown := cases
	if !r.all {
		shown = cases[:min(len(cases), shortList)]
	}
	items := make([]item, len(shown))
	for i, c := range shown {
		items[i] = describe(c)
	}
	r.list(items)
	if rest := len(cases) - len(shown); rest > 0 {
		r.paragraph(fmt.Sprintf("And %d more: --all lists every one.", rest))
	}
}

func (r report) caseItem(c Case) item {
	head := fmt.Sprintf("%s, event %d (%s): %s", r.quote(c.Trace), c.Event, r.quote(c.Subject), c.Verdict)
	if c.Rule != "" {
		head += " by " + r.quote(c.Rule)
	}
	if c.Detected {
		head += ", though another event was interrupted"
	}
	detail := c.Reason
	if detail == "" && len(c.Effects) > 0 {
		var effects []string
		for _, e := range c.Effects {
			effect := string(e.Kind) + " " + e.Target
			if len(e.Traits) > 0 {
				effect += fmt.Sprint(" ", e.Traits)
			}
			effects = append(effects, effect)
		}
		detail = "no rule matched: " + strings.Join(effects, "; ")
	}
	if detail == "" {
		return item{head: head}
	}
	return item{head, r.quote(detail)}
}

func (r report) thresholds(checks []Check) {
	if len(checks) == 0 {
		return
	}
	var items []item
	for _, c := range checks {
		items = append(items, item{head: c.String()})
	}
	r.heading("Thresholds")
	r.list(items)
}

func rateRow(name string, r Rate, scale float64, unit string) []string {
	if r.Total == 0 {
		return []string{name, "-", "0/0", "-"}
	}
	return []string{name, fmt.Sprintf("%.1f%s", r.Per(scale), unit), fraction(r), interval(r, scale, unit)}
}

func interval(r Rate, scale float64, unit string) string {
	if r.Total == 0 {
		return "-"
	}
	low, high := r.Interval()
	return fmt.Sprintf("%.1f-%.1f%s", low*scale, high*scale, unit)
}

func fraction(r Rate) string { return fmt.Sprintf("%d/%d", r.Count(), r.Total) }

func share(r Rate) string {
	if r.Total == 0 {
		return "-"
	}
	return fmt.Sprintf("%s %5.1f%%", fraction(r), r.Per(100))
}

func per1000(r Rate) string {
	if r.Total == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f", r.Per(1000))
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1000) }
