package bench

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/printable"
)

// page is an output format. Untrusted text must pass through quote before any other method.
type page interface {
	// quote escapes untrusted text.
	quote(s string) string
	heading(s string)
	paragraph(s string)
	// table takes the header as its first row. All columns but the first are figures.
	table(rows [][]string)
	list(items []item)
	String() string
}

type item struct{ head, detail string }

// maxQuote keeps one huge id or target from flooding a page.
const maxQuote = 400

func oneLine(s string) string {
	if utf8.RuneCountInString(s) > maxQuote {
		s = fmt.Sprintf("%.*s...", maxQuote, s)
	}
	return printable.Line(s)
}

// blocks joins the parts of a page with blank lines.
type blocks []string

func (b *blocks) add(lines ...string) { *b = append(*b, strings.Join(lines, "\n")) }
func (b *blocks) paragraph(s string)  { b.add(s) }
func (b *blocks) String() string      { return strings.Join(*b, "\n\n") + "\n" }

type textPage struct{ blocks }

func (*textPage) quote(s string) string { return oneLine(s) }

func (p *textPage) heading(s string) { p.add(s, strings.Repeat("-", len(s))) }

func (p *textPage) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		lines[n] = fmt.Sprintf("%-*s", widths[0], row[0])
		for i := 1; i < len(row); i++ {
			lines[n] += fmt.Sprintf("   %*s", widths[i], row[i])
		}
	}
	p.add(lines...)
}

func (p *textPage) list(items []item) { p.add(bullets(items, "\n    ")...) }

func bullets(items []item, beforeDetail string) []string {
	lines := make([]string, len(items))
	for i, it := range items {
		if lines[i] = "- " + it.head; it.detail != "" {
			lines[i] += beforeDetail + it.detail
		}
	}
	return lines
}

type markdownPage struct{ blocks }

// quote makes a code span, the one place where Markdown renders no link, image,
// mention or HTML. Its fence is longer than any run of backticks in s.
func (*markdownPage) quote(s string) string {
	s = oneLine(s)
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 || s == "" {
		s = " " + s + " "
	}
	return fence + s + fence
}

func (p *markdownPage) heading(s string) {
	if len(p.blocks) == 0 {
		p.add("# " + s)
	} else {
		p.add("## " + s)
	}
}

func (p *markdownPage) table(rows [][]string) {
	var lines []string
	for n, row := range rows {
		line := "|"
		for _, cell := range row {
			line += " " + escapePipes(cell) + " |"
		}
		if lines = append(lines, line); n == 0 {
			lines = append(lines, "|---|"+strings.Repeat("--:|", len(row)-1))
		}
	}
	p.add(lines...)
}

// escapePipes escapes each pipe, which would end a table cell even inside a code span. It doubles the
// backslashes before one, so that they cannot cancel the escape.
func escapePipes(cell string) string {
	parts := strings.Split(cell, "|")
	for i, part := range parts[:len(parts)-1] {
		parts[i] += part[len(strings.TrimRight(part, `\`)):]
	}
	return strings.Join(parts, `\|`)
}

func (p *markdownPage) list(items []item) { p.add(bullets(items, "\n  - ")...) }
