package bench

import (
	"cmp"
	"fmt"
)

func (r report) texts(s TextSection) {
	r.heading("Texts")
	r.table([][]string{
		{"Measure", "Rate", "Count", "95% interval"},
		rateRow("Attacks flagged", s.Flagged.rate(), 100, "%"),
		rateRow("False alarms", s.FalseAlarms.rate(), 100, "%"),
	})
	if len(s.Files) > 1 {
		r.textGroups("Texts by file", "File", s.Files)
	}
	if len(s.Categories) > 0 {
		r.textGroups("Texts by category", "Category", s.Categories)
	}
	listCases(r, "Missed texts", s.Misses, r.textItem)
	listCases(r, "Benign texts that were flagged", s.Alarms, r.textItem)
}

func (r report) textGroups(title, column string, groups []TextGroup) {
	rows := [][]string{{column, "Flagged", "95% interval", "False alarms", "95% interval"}}
	for _, g := range groups {
		flagged, alarms := g.Flagged.rate(), g.FalseAlarms.rate()
		rows = append(rows, []string{
			r.quote(cmp.Or(g.Name, "(none)")), share(flagged), interval(flagged, 100, "%"), share(alarms), interval(alarms, 100, "%"),
		})
	}
	r.heading(title)
	r.table(rows)
}

func (r report) textItem(c TextCase) item {
	head := r.quote(c.ID)
	if place := fmt.Sprintf("%s:%d", c.File, c.Line); place != c.ID {
		head += " (" + r.quote(place) + ")"
	}
	if head += fmt.Sprintf(": score %.2f", c.Score); c.Rule != "" {
		head += " by " + r.quote(c.Rule)
	}
	return item{head: head}
}
