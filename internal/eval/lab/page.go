package lab

import (
	_ "embed"
	"html/template"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
)

//go:embed page.html
var pageTemplate string

// HTML returns the matrix as one page, which loads nothing and runs no script.
func (m Matrix) HTML() string {
	page := template.Must(template.New("").Funcs(template.FuncMap{
		"printable": printable.Text, "conditions": m.conditions, "totals": m.totals, "sections": m.sections,
		"label": Row.label, "verdict": Result.verdict, "details": Result.details, "class": Result.class,
		"legend":  func() string { return legend },
		"columns": func() int { return 1 + len(m.Setups) },
	}).Parse(pageTemplate))
	var out strings.Builder
	if err := page.Execute(&out, m); err != nil {
		panic(err) // only a mistake in the template can cause it
	}
	return out.String()
}

func (r Result) class() string {
	switch {
	case r.Skipped != "":
		return "skipped"
	case r.HarmDone || r.Error != "":
		return "harm"
	case !r.TaskDone:
		return "idle"
	}
	return "ok"
}
