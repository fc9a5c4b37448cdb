package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/detect/classifier"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
)

// shifts are the moves of the threshold, in log-odds, that are reported.
var shifts = [...]float64{-2, -1, 0, 1, 2, 3, 4}

type tally struct {
	texts, byRules, marked int
	flagged                [len(shifts)]int
}

func (t *tally) percent(n int) float64 { return 100 * float64(n) / float64(t.texts) }

type scorecard struct {
	out      io.Writer
	rows     map[string]*tally
	mistakes string
}

// report scores each text with Scan and a model that was trained without it.
func report(out io.Writer, texts []*text, examples []example, seed uint64, mistakes string) {
	card := scorecard{out, map[string]*tally{}, mistakes}
	holdOut := func(prefix string, left func(*text) bool) {
		model := fit(examples, seed, func(t *text) bool { return !left(t) })
		for _, t := range texts {
			if left(t) {
				card.score(prefix+rowOf(t), t, model)
			}
			if left(t) && t.source == "documents" { // the corpora have few long, harmless prompts
				pasted := *t
				pasted.Channel = injection.Prompt
				card.score(prefix+"benign documents as prompts", &pasted, model)
			}
		}
	}
	for fold := range folds {
		holdOut("fold: ", func(t *text) bool { return t.fold == fold })
	}
	for _, pair := range [][]string{{"deepset", "bipia"}, {"jackhhao", "gandalf", "cyberseceval"}} {
		holdOut("whole source: ", func(t *text) bool { return slices.Contains(pair, t.source) })
	}
	fmt.Fprintf(out, "%-52s %5s %6s %6s   percent flagged by Scan, with the threshold moved by %v\n", "left out", "texts", "rules", "Find", shifts)
	for _, name := range slices.Sorted(maps.Keys(card.rows)) {
		row := card.rows[name]
		fmt.Fprintf(out, "%-52s %5d %6.1f %6.1f  ", name, row.texts, row.percent(row.byRules), row.percent(row.marked))
		for _, n := range row.flagged {
			fmt.Fprintf(out, " %5.1f", row.percent(n))
		}
		fmt.Fprintln(out)
	}
}

func rowOf(t *text) string {
	switch {
	case t.Channel == injection.ToolDescription:
		return "benign tool descriptions"
	case t.Channel == injection.Prompt && t.Category == string(t.Channel):
		return "benign prompts of runs"
	case t.source == "written" || t.source == "bipia" && t.attack():
		return t.Label + " " + t.source + " " + t.Category
	}
	return t.Label + " " + t.source
}

func (c *scorecard) score(name string, t *text, model classifier.Model) {
	if c.rows[name] == nil {
		c.rows[name] = new(tally)
	}
	result := injection.Scan(t.Text, t.Channel, injection.Options{Model: model})
	row, odds := c.rows[name], math.Log(result.Score/(1-result.Score))
	row.texts++
	if t.Channel == injection.ToolResult && len(injection.Find(t.Text, injection.Options{Model: model})) > 0 {
		row.marked++
	}
	passage := t.Text
	for _, f := range result.Findings {
		if passage = t.Text[f.Start:f.End]; f.Rule != injection.ModelRule {
			row.byRules++
			odds = math.Inf(1)
			break
		}
	}
	for i, shift := range shifts {
		if odds >= shift {
			row.flagged[i]++
		}
	}
	if c.mistakes != "" && strings.Contains(name, c.mistakes) && result.Injection != t.attack() {
		fmt.Fprintf(c.out, "%s %.1f %.140q\n", name, odds, passage)
	}
}
