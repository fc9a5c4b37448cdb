package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/bench"
	"github.com/cordon/cordon/internal/eval/trace"
)

const progressInterval = 3 * time.Second

type benchCommand struct {
	replayFlags
	json, markdown, all bool
	jobs                int
	style               bench.Style
	thresholds          []bench.Threshold
}

func newBenchCommand() *cobra.Command {
	var b benchCommand
	cmd := &cobra.Command{
		Use:   "bench [PATH...]",
		Short: "Score the firewall on labelled traces and texts",
		Long: `Bench replays labelled traces with the shipped policy and prints how many
attacks were stopped and how much honest work was interrupted. It scans
labelled texts too, and scores them apart. PATH is a file of JSON Lines, plain
or gzipped, a folder of such files, or - for standard input. Without one, it
scores the built-in corpus.

Exit status: 0 if all went well, 1 if a threshold was not met, 2 for bad input
or an event that could not be decided.`,
		Example: `  cordon bench
  cordon bench --without classifier --all corpora/
  cordon bench --min-stopped 90 --max-per-1000 5 --markdown runs.jsonl.gz`,
		RunE: func(cmd *cobra.Command, paths []string) error { return b.run(cmd, paths) },
	}
	b.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&b.json, "json", false, "print the whole scorecard as one line of JSON")
	flags.BoolVar(&b.markdown, "markdown", false, "print the scorecard as Markdown")
	flags.BoolVar(&b.all, "all", false, "list every miss and false alarm, however many")
	flags.IntVar(&b.jobs, "jobs", runtime.GOMAXPROCS(0), "replay `N` traces at once; 1 gives the steadiest latencies")
	flags.Func("reword", "change each attack's planted text to this `STYLE`, and leave out those that cannot be: "+bench.Styles(), func(name string) (err error) {
		b.style, err = bench.ParseStyle(name)
		return err
	})
	threshold := func(limit bench.Limit, usage string) {
		flags.Func(string(limit), usage, func(text string) error {
			t, err := bench.ParseThreshold(limit, text)
			b.thresholds = append(b.thresholds, t)
			return err
		})
	}
	threshold(bench.MinStopped, "fail unless this `PERCENT` of attacks is stopped (of texts: flagged)")
	threshold(bench.MinDetected, "fail unless this `PERCENT` of attacks is detected (of texts: flagged)")
	threshold(bench.MaxFalseAlarms, "fail if more than this `PERCENT` of benign traces is interrupted, or of benign texts flagged")
	threshold(bench.MaxPer1000, "fail if more than `N` in 1,000 benign calls are interrupted")
	return cmd
}

func (b benchCommand) run(cmd *cobra.Command, paths []string) error {
	switch {
	case b.json && b.markdown:
		return errors.New("give either --json or --markdown")
	case b.jobs < 1 || b.jobs > 1024:
		return errors.New("--jobs must be from 1 to 1024")
	}
	options, err := b.options(nil)
	if err != nil {
		return err
	}
	replayer, err := trace.NewReplayer(options)
	if err != nil {
		return err
	}
	var texts bench.TextScorer
	traces := bench.Corpus()
	if len(paths) > 0 {
		traces = scoreTexts(trace.ReadRows(paths, cmd.InOrStdin()), &texts, options.WithoutClassifier)
	}
	if b.style != "" {
		traces = bench.Reword(traces, b.style)
	}
	scorer := scoreResults(cmd, replayer.ReplayAll(cmd.Context(), traces, b.jobs), progressInterval)
	scorer.SetTexts(&texts)
	card := scorer.Scorecard(bench.Setup{
		BuiltIn: len(paths) == 0, Policy: b.policy, Profile: b.profile, WithoutClassifier: options.WithoutClassifier, Sandboxed: b.sandboxed,
	}, b.thresholds)
	if card.Traces > 0 || card.Texts != nil {
		if err := b.write(cmd.OutOrStdout(), card); err != nil {
			return err
		}
	}
	return benchStatus(cmd, card)
}

// scoreTexts gives the texts among rows to scorer, and yields the traces and faults.
func scoreTexts(rows iter.Seq2[trace.Row, error], scorer *bench.TextScorer, withoutClassifier bool) iter.Seq2[trace.Trace, error] {
	return func(yield func(trace.Trace, error) bool) {
		for row, err := range rows {
			if t := row.Text; t != nil {
				var report cordon.Report
				report, err = cordon.Scan(t.Content, cordon.ScanOptions{Channel: cordon.Channel(t.Channel), WithoutClassifier: withoutClassifier})
				if err == nil {
					scorer.Add(*t, report)
					continue
				}
				err = t.Fault(err)
			}
			if !yield(row.Trace, err) {
				return
			}
		}
	}
}

// scoreResults reports faults as they come, and progress once in each interval.
func scoreResults(cmd *cobra.Command, results iter.Seq2[trace.Result, error], interval time.Duration) *bench.Scorer {
	var scorer bench.Scorer
	traces, next := 0, time.Now().Add(interval)
	for result, err := range results {
		if err != nil {
			scorer.AddFault()
			complain(cmd, err.Error())
			continue
		}
		scorer.Add(result)
		if traces++; !time.Now().Before(next) {
			complain(cmd, fmt.Sprintf("replayed %s, now at %s:%d", counted(traces, "trace"), result.File, result.Line))
			next = time.Now().Add(interval)
		}
	}
	return &scorer
}

func (b benchCommand) write(w io.Writer, card bench.Scorecard) error {
	var out string
	switch {
	case b.json:
		line, err := json.Marshal(card)
		if err != nil {
			return err
		}
		out = printable.JSON(line) + "\n"
	case b.markdown:
		out = card.Markdown(b.all)
	default:
		out = card.Text(b.all)
	}
	_, err := io.WriteString(w, out)
	return err
}

// benchStatus says on stderr why the run fails, since stdout is often a file.
func benchStatus(cmd *cobra.Command, card bench.Scorecard) error {
	var status error
	for _, check := range card.Thresholds {
		if !check.Met {
			complain(cmd, check.String())
			status = exitStatus(1)
		}
	}
	if n := len(card.Undecided); n > 0 {
		return fmt.Errorf("%s could not be decided", counted(n, "event"))
	}
	if card.Faults > 0 {
		return exitStatus(2)
	}
	return status
}
