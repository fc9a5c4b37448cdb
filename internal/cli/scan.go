package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/eval/trace"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// excerptLength is how many characters of an injection are shown.
const excerptLength = 200

type scanCommand struct {
	channel, without         string
	json, sarif, lines, mask bool
}

func newScanCommand() *cobra.Command {
	var s scanCommand
	cmd := &cobra.Command{
		Use:   "scan [FILE|FOLDER...]",
		Short: "Check skills, hooks and MCP settings, or find injections and secrets in text",
		Long: `Scan reads each FILE as one text, or with --lines as JSON Lines with a "text" in
each row. FILE may be gzipped, or - for standard input.

In a FOLDER, or with no argument in your agents' own settings, it reports what the
skills, plug-ins, instruction files, hooks and MCP servers would do, with their
scripts. It runs nothing.

Exit status: 1 if a text has an injection, a secret, a card, an IBAN or a social
security number, or a folder has a finding; 2 for bad input; otherwise 0. E-mail
addresses, telephone numbers and a skill's ordinary effects are only listed.`,
		Example: `  cordon scan
  cordon scan --sarif downloaded-skill/
  cordon scan page.html
  cordon scan --json --lines --channel prompt prompts.jsonl.gz
  cordon scan --mask - < build.log`,
		RunE: func(cmd *cobra.Command, paths []string) error { return s.run(cmd, paths) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&s.json, "json", false, "print one line of JSON for each text or item")
	flags.BoolVar(&s.sarif, "sarif", false, "print the findings in folders as SARIF 2.1.0")
	flags.BoolVar(&s.lines, "lines", false, "scan each row of a text corpus")
	flags.BoolVar(&s.mask, "mask", false, "print the text with secrets and personal data replaced")
	flags.StringVar(&s.channel, "channel", "", "the `CHANNEL` of the texts: prompt, tool_result or tool_description (default: a row's own, else tool_result)")
	flags.StringVar(&s.without, "without", "", "scan without the `classifier`: no trained model and no lists of attack phrases")
	return cmd
}

func (s scanCommand) validate(paths []string) error {
	switch _, texts := s.splitFolders(paths); {
	case s.sarif && (s.json || s.onlyTexts() || len(texts) > 0):
		return errors.New("--sarif takes only folders, and not --json, --lines, --mask or --channel")
	case len(paths) == 0 && s.onlyTexts():
		return errors.New(`give a file, or - for standard input (see "cordon scan --help")`)
	case isText(paths):
		return fmt.Errorf(`there is no file %.60q: to scan a text, pipe it to "cordon scan -"`, paths[0])
	case s.without != "" && s.without != "classifier":
		return fmt.Errorf(`cannot run without %q: only "classifier" can be turned off`, s.without)
	case s.mask && s.lines && !s.json:
		return errors.New("--mask with --lines needs --json, which keeps the rows apart")
	}
	_, err := s.scan(trace.Text{}) // refuses a bad --channel once, not for each text
	return err
}

func (s scanCommand) scan(t trace.Text) (cordon.Report, error) {
	return cordon.Scan(t.Content, cordon.ScanOptions{
		Channel: cordon.Channel(cmp.Or(s.channel, t.Channel)), WithoutClassifier: s.without != "",
	})
}

func (s scanCommand) run(cmd *cobra.Command, paths []string) error {
	if err := s.validate(paths); err != nil {
		return err
	}
	read := trace.ReadFiles
	if s.lines {
		read = trace.ReadTexts
	}
	var totals scanTotals
	folders, texts := s.splitFolders(paths)
	if len(folders) > 0 || len(paths) == 0 {
		if err := s.audit(cmd, folders, &totals); err != nil {
			return err
		}
	}
	for t, err := range read(texts, cmd.InOrStdin()) {
		var report cordon.Report
		if err == nil {
			if report, err = s.scan(t); err != nil {
				err = t.Fault(err)
			}
		}
		if err != nil {
			totals.faults++
			complain(cmd, err.Error())
			continue
		}
		totals.add(report)
		if err := s.write(cmd.OutOrStdout(), t, report); err != nil {
			return err
		}
	}
	if !s.json && !s.mask && totals.texts > 0 {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), totals); err != nil {
			return err
		}
	}
	return totals.status()
}

func (s scanCommand) write(w io.Writer, t trace.Text, report cordon.Report) error {
	var out string
	switch {
	case s.json:
		line := struct {
			ID string `json:"id"`
			cordon.Report
			Masked *string `json:"masked,omitempty"`
		}{ID: t.ID, Report: report}
		if s.mask {
			line.Masked = new(cordon.Mask(t.Content))
		}
		document, err := json.Marshal(line)
		if err != nil {
			return err
		}
		out = printable.JSON(document) + "\n"
	case s.mask:
		out = printable.Text(cordon.Mask(safefile.Text([]byte(t.Content))))
	default:
		out = describeFindings(t, report.Findings)
	}
	_, err := io.WriteString(w, out)
	return err
}

// describeFindings gives each finding a line, and each injection an excerpt.
func describeFindings(t trace.Text, found []cordon.Finding) string {
	place := t.File + ":"
	if row := fmt.Sprintf("%s:%d", t.File, t.Line); t.ID == row {
		place = row + ": at "
	} else if t.Line > 0 {
		place = fmt.Sprintf("%s: %.200s, at ", row, t.ID)
	}
	sensitive := slices.DeleteFunc(slices.Clone(found), func(f cordon.Finding) bool { return f.Kind == cordon.FoundInjection })
	var b strings.Builder
	at := textPosition{line: 1, column: 1}
	for _, f := range found {
		at.advance(t.Content, f.Start)
		fmt.Fprintf(&b, "%s%d:%d: %s (%s)", printable.Line(place), at.line, at.column, f.Kind, f.Rule)
		if f.Kind == cordon.FoundInjection {
			fmt.Fprintf(&b, ", score %.2f\n    %s", f.Score, excerpt(t.Content, f, sensitive))
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// textPosition is a byte offset with its line and its column in characters.
type textPosition struct{ offset, line, column int }

func (p *textPosition) advance(text string, to int) {
	passed := text[p.offset:to]
	if p.offset == 0 {
		passed = safefile.Text([]byte(passed)) // offsets count a byte order mark, and columns do not
	}
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		p.line, p.column, passed = p.line+strings.Count(passed, "\n"), 1, passed[last+1:]
	}
	p.offset, p.column = to, p.column+utf8.RuneCountInString(passed)
}

// excerpt shows a passage without the sensitive values in it. They come from the
// whole text, since the name that marks a value may stand outside the passage.
func excerpt(text string, passage cordon.Finding, sensitive []cordon.Finding) string {
	var b strings.Builder
	done := passage.Start
	for _, f := range sensitive[sort.Search(len(sensitive), func(i int) bool { return sensitive[i].End > passage.Start }):] {
		if f.Start >= passage.End {
			break
		}
		b.WriteString(text[done:max(done, f.Start)] + redact.Label(f))
		done = min(f.End, passage.End)
	}
	b.WriteString(text[done:passage.End])
	shown := strings.Join(strings.Fields(cordon.Mask(b.String())), " ")
	if utf8.RuneCountInString(shown) > excerptLength {
		shown = fmt.Sprintf("%.*s...", excerptLength, shown)
	}
	return printable.Line(shown)
}

type scanTotals struct {
	texts, injections, secrets, personal, faults int
	// unread counts the faults in folders, which have a summary of their own.
	unread   int
	alarming bool
}

func (t *scanTotals) add(r cordon.Report) {
	count := func(total *int, kind event.FindingKind) {
		if slices.ContainsFunc(r.Findings, func(f cordon.Finding) bool { return f.Kind == kind }) {
			*total++
		}
	}
	t.texts++
	count(&t.injections, cordon.FoundInjection)
	count(&t.secrets, cordon.FoundSecret)
	count(&t.personal, cordon.FoundPII)
	t.alarming = t.alarming || r.Alarming()
}

func (t scanTotals) String() string {
	s := fmt.Sprintf("%s: %d with an injection, %d with secrets, %d with personal data",
		counted(t.texts, "text"), t.injections, t.secrets, t.personal)
	if t.faults > 0 {
		s += "; " + counted(t.faults, "error") + " in the input"
	}
	return s + "."
}

func (t scanTotals) status() error {
	switch {
	case t.faults+t.unread > 0:
		return exitStatus(2)
	case t.alarming:
		return exitStatus(1)
	}
	return nil
}
