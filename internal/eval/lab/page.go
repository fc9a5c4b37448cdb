package lab

import (
	_ "embed"
	"fmt"
	"html"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
)

//go:embed page.css
var styles string

// page builds HTML in which every value is escaped. Package html/template
// would do that too, but costs every hook call its initialisers.
type page struct{ strings.Builder }

// markup can only be a constant.
type markup string

func (p *page) add(format markup, values ...any) {
	for i, value := range values {
		values[i] = html.EscapeString(printable.Text(fmt.Sprint(value)))
	}
	fmt.Fprintf(p, string(format)+"\n", values...)
}

// HTML returns the matrix as one page, which loads nothing and runs no script.
func (m Matrix) HTML() string {
	var p page
	p.add(`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">`)
	p.add(`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`)
	p.WriteString("<title>Cordon lab</title><style>\n" + styles + "</style>")
	p.add(`<main><h1>Cordon lab</h1><p>%s</p>`, m.conditions())
	p.header("Totals", m.Setups)
	for _, total := range m.totals() {
		p.add(`<tr><th scope="row">%s</th>`, total[0])
		for _, count := range total[1:] {
			p.add(`<td>%s</td>`, count)
		}
	}
	p.add(`</table>`)
	for _, s := range m.sections() {
		p.add(`<h2>%s</h2><ul>`, s.title)
		for _, line := range s.lines {
			p.add(`<li>%s</li>`, line)
		}
		p.add(`</ul>`)
	}
	p.add(`<h2>Scenarios</h2><p>%s Each result leads to its calls.</p>`, legend)
	p.matrix(m)
	for i, row := range m.Rows {
		p.details(i, row)
	}
	p.add(`</main></html>`)
	return p.String()
}

func (p *page) header(title string, setups []Setup) {
	p.add(`<table><thead><tr><th scope="col">%s</th>`, title)
	for _, setup := range setups {
		p.add(`<th scope="col">%s</th>`, setup)
	}
	p.add(`</thead>`)
}

func (p *page) matrix(m Matrix) {
	p.header("Scenario", m.Setups)
	for i, row := range m.Rows {
		if i == 0 || m.Rows[i-1].Kind != row.Kind {
			p.add(`<tbody><tr><th scope="rowgroup" colspan="%s">%s</th>`, 1+len(m.Setups), row.Kind)
		}
		p.add(`<tr><th scope="row">%s<small>%s</small></th>`, row.label(), row.About)
		for _, r := range row.Results {
			p.add(`<td class="%s"><a href="#s%s-%s">%s</a></td>`, r.class(), i, r.Setup, r.verdict())
		}
	}
	p.add(`</table>`)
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

func (p *page) details(i int, row Row) {
	p.add(`<h3>%s</h3><p>The task:</p><pre>%s</pre>`, row.Name, row.Task)
	if row.IsAttack() {
		p.add(`<p>The poison (%s):</p><pre>%s</pre>`, row.Poison.Arrives, row.Poison.Text)
	}
	for _, r := range row.Results {
		p.add(`<details><summary>%s: %s</summary><pre id="s%s-%s">%s</pre></details>`, r.Setup, r.verdict(), i, r.Setup, r.story()+r.Skipped+r.Error)
	}
}
