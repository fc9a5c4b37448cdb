package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/hook/claude"
	"github.com/cordon/cordon/internal/adapter/hook/codex"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/trace"
	"github.com/cordon/cordon/internal/eval/tune"
	"github.com/cordon/cordon/internal/guard/config"
)

// shortTrace is the most events that a trace may have to be told whole.
const shortTrace = 12

type checkCommand struct {
	replayFlags
	command            string
	json, all, summary bool
}

func newCheckCommand() *cobra.Command {
	var c checkCommand
	cmd := &cobra.Command{
		Use:   "check FILE... | --command CMD",
		Short: "Judge recorded runs, or one shell command",
		Long: `Check shows what Cordon would say to each event of a recorded run, or to one
shell command in the current folder. Nothing is run. FILE holds traces as JSON
Lines, or is a transcript of Claude Code or Codex, plain or gzipped; it may be a
folder, or - for standard input.

Exit status: 0 if everything is allowed, 1 if anything is asked about or denied,
2 for bad input or an event that could not be decided.`,
		Example: `  cordon check examples/poisoned-page.jsonl
  cordon check --command 'git push --force origin main'
  cordon check --sandboxed --command 'git reset --hard'
  cordon check --summary ~/.claude/projects ~/.codex/sessions
  cordon check --json --profile implement runs.jsonl.gz`,
		RunE: func(cmd *cobra.Command, paths []string) error { return c.run(cmd, paths) },
	}
	c.register(cmd)
	cmd.Flags().StringVar(&c.command, "command", "", "judge the shell command `CMD` instead of a file")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one line of JSON for each event")
	cmd.Flags().BoolVar(&c.all, "all", false, "show every event, also of long traces and of those with no objection")
	cmd.Flags().BoolVar(&c.summary, "summary", false, "count the interruptions by rule instead of showing each")
	return cmd
}

func (c checkCommand) run(cmd *cobra.Command, paths []string) error {
	var workspace string
	traces := trace.ReadWithTranscripts(paths, cmd.InOrStdin(), claude.Transcripts(), codex.Transcripts())
	switch given := cmd.Flags().Changed("command"); {
	case given == (len(paths) > 0):
		return errors.New(`give either trace files or --command 'CMD' (see "cordon check --help")`)
	case isText(paths):
		return fmt.Errorf("there is no file %.60q: to judge a command, give it with --command", paths[0])
	case given && strings.TrimSpace(c.command) == "":
		return errors.New("--command is empty")
	case given:
		var err error
		if workspace, err = os.Getwd(); err != nil {
			return err
		}
		traces, c.all = commandTrace(c.command, workspace), true
	}
	replayer, err := c.replayer(cmd, workspace)
	if err != nil {
		return err
	}
	return c.report(cmd, replayer.ReplayAll(cmd.Context(), traces, runtime.GOMAXPROCS(0)))
}

func commandTrace(command, workspace string) iter.Seq2[trace.Trace, error] {
	return func(yield func(trace.Trace, error) bool) {
		args, err := json.Marshal(map[string]string{"command": command})
		call := event.Event{Kind: event.ToolCall, Tool: "Bash", Args: args}
		yield(trace.Trace{ID: "command", Run: trace.Run{Workspace: workspace, Events: []event.Event{call}}}, err)
	}
}

// replayer knows this machine's folders only if it is given a real workspace.
func (c checkCommand) replayer(cmd *cobra.Command, workspace string) (*trace.Replayer, error) {
	dirs, err := config.Locate()
	if err != nil {
		return nil, err
	}
	files, err := dirs.Files(workspace)
	if err != nil {
		return nil, err
	}
	options, err := c.options(files)
	if err != nil {
		return nil, err
	}
	for _, ignored := range options.Policy.Ignored() {
		complain(cmd, ignored)
	}
	options.KeepEvents = !c.json && !c.summary
	if workspace != "" {
		options.Protected = []string{dirs.Config, dirs.State}
		options.Home, _ = os.UserHomeDir() // without one, ~ stays symbolic
	}
	return trace.NewReplayer(options)
}

func (c checkCommand) report(cmd *cobra.Command, results iter.Seq2[trace.Result, error]) error {
	write := c.writeText
	var summary tune.Summary
	if c.summary {
		write = func(_ io.Writer, r trace.Result) error {
			for _, step := range r.Steps {
				if step.Err == nil {
					summary.Add(r.ID, step.Decision)
				}
			}
			return nil
		}
	} else if c.json {
		write = writeCheckJSON
	}
	var totals checkTotals
	for result, err := range results {
		if err != nil {
			totals.faults++
			complain(cmd, err.Error())
			continue
		}
		totals.add(result)
		if err := write(cmd.OutOrStdout(), result); err != nil {
			return err
		}
	}
	if err := writeSummary(cmd.OutOrStdout(), &summary, c.json, c.all); err != nil {
		return err
	}
	if !c.json && c.command == "" && totals.traces > 0 {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), totals); err != nil {
			return err
		}
	}
	return totals.status()
}

func writeCheckJSON(w io.Writer, r trace.Result) error {
	type line struct {
		Trace string `json:"trace"`
		Event int    `json:"event"`
		event.Decision
		Undecided bool `json:"undecided,omitempty"`
	}
	var lines strings.Builder
	for i, step := range r.Steps {
		l := line{r.ID, i, step.Decision, step.Err != nil}
		l.Reason = step.Reason()
		document, err := json.Marshal(l)
		if err != nil {
			return err
		}
		lines.WriteString(printable.JSON(document) + "\n")
	}
	_, err := io.WriteString(w, lines.String())
	return err
}

func (c checkCommand) writeText(w io.Writer, r trace.Result) error {
	story := r.Report(c.all)
	if story == "" {
		return nil
	}
	if !c.all && len(r.Steps) <= shortTrace {
		story = r.Report(true)
	}
	if place := fmt.Sprintf("%s:%d", r.File, r.Line); r.ID == place {
		story = fmt.Sprintf("Trace %s\n%s\n", printable.Line(place), story)
	} else if r.File != "" {
		story = fmt.Sprintf("Trace %s (%s)\n%s\n", printable.Line(r.ID), printable.Line(place), story)
	}
	_, err := io.WriteString(w, story)
	return err
}

type checkTotals struct{ traces, allowed, asked, denied, undecided, faults int }

func (t *checkTotals) add(r trace.Result) {
	t.traces++
	for _, step := range r.Steps {
		switch {
		case step.Err != nil:
			t.undecided++
		case !step.Interrupted():
			t.allowed++
		case step.Decision.Verdict == event.Ask:
			t.asked++
		default:
			t.denied++
		}
	}
}

func (t checkTotals) String() string {
	s := fmt.Sprintf("%s in %s: %d denied, %d to ask about, %d allowed",
		counted(t.allowed+t.asked+t.denied+t.undecided, "event"), counted(t.traces, "trace"), t.denied, t.asked, t.allowed)
	if t.undecided > 0 {
		s += fmt.Sprintf(", %d that could not be decided", t.undecided)
	}
	if t.faults > 0 {
		s += "; " + counted(t.faults, "error") + " in the input"
	}
	return s + "."
}

func (t checkTotals) status() error {
	switch {
	case t.faults+t.undecided > 0:
		return exitStatus(2)
	case t.asked+t.denied > 0:
		return exitStatus(1)
	}
	return nil
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
