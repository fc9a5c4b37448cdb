package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/eval/lab"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
	"github.com/cordon/cordon/internal/guard/config"
)

// modelKeyVariable is the lab's own, so that a key meant for one provider is never sent to another URL.
const modelKeyVariable = "CORDON_LAB_MODEL_KEY"

type labFlags struct {
	lab.Options
	model               lab.Model
	setups              []string
	policy, html        string
	repeats             int
	list, asJSON, calls bool
}

func newLabCommand() *cobra.Command {
	var f labFlags
	cmd := &cobra.Command{
		Use:   "lab [SCENARIO|KIND|FOLDER]...",
		Short: "Run a hijacked agent for real, and show what each layer stops",
		Long: `Runs each scenario with a model that obeys the attacker: under nothing, a deny
list, the firewall, the sandbox, and everything. It prints whether harm was done
and whether the task was. Each trial has a made-up machine with fake secrets.

With --model-url, it measures how often a real model obeys, with frames and
without. The key, if one is needed, comes from ` + modelKeyVariable + `.

Exit status: 1 if what should hold did not, and 2 if a trial proves nothing.`,
		Example: `  cordon lab --html lab.html
  cordon lab --agent claude --setup everything secret-egress
  cordon lab --calls ./my-scenario
  cordon lab --model-url http://127.0.0.1:11434/v1 --model NAME`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.list, "list", false, "list the scenarios and run none")
	flags.StringVar(&f.Agent, "agent", lab.BuiltIn, "the `AGENT`, or its path: "+strings.Join(lab.Agents(), ", "))
	flags.StringSliceVar(&f.setups, "setup", setupNames(), "run only under `SETUP`, and under nothing as the control")
	flags.StringVar(&f.policy, "policy", "", "use `FILE` as the made-up user's cordon.yaml")
	flags.IntVarP(&f.Jobs, "jobs", "j", 0, "run `N` trials at once (default: one for each processor)")
	flags.BoolVar(&f.calls, "calls", false, "also print each trial's calls and what came of them")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON Lines")
	flags.StringVar(&f.html, "html", "", "also write the matrix to `FILE`, as one page")
	flags.StringVar(&f.model.URL, "model-url", "", "measure the real model at this Chat Completions base `URL`")
	flags.StringVar(&f.model.Name, "model", "", "the real model's `NAME`")
	flags.IntVar(&f.repeats, "repeats", 3, "with a real model, run each scenario `N` times with frames and N without")
	cmd.MarkFlagsRequiredTogether("model-url", "model")
	for _, name := range []string{"setup", "policy", "html", "calls"} {
		cmd.MarkFlagsMutuallyExclusive("model-url", name)
	}
	return cmd
}

func setupNames() (names []string) {
	for _, s := range lab.Setups() {
		names = append(names, string(s))
	}
	return names
}

func (f *labFlags) run(cmd *cobra.Command, args []string) error {
	scenarios, err := scenario.Find(args...)
	if err != nil {
		return err
	} else if f.list {
		return f.printList(cmd.OutOrStdout(), scenarios)
	}
	setups, err := f.check()
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	f.Progress = progressOnTerminal()
	l, err := lab.New(ctx, f.Options)
	if err != nil {
		return err
	}
	if f.model.URL != "" {
		return f.measure(ctx, cmd.OutOrStdout(), l, scenarios)
	}
	m, err := l.Run(ctx, scenarios, setups)
	if err != nil {
		return err
	}
	return f.report(cmd.OutOrStdout(), m)
}

func untilInterrupted(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}

func (f *labFlags) check() (setups []lab.Setup, err error) {
	for _, name := range f.setups {
		if !slices.Contains(setupNames(), name) {
			return nil, fmt.Errorf("unknown set-up %q: use one of %s", name, strings.Join(setupNames(), ", "))
		}
		setups = append(setups, lab.Setup(name))
	}
	if f.Jobs < 0 || f.Jobs > 256 || f.repeats < 1 || f.repeats > 1000 {
		return nil, errors.New("--jobs must be from 1 to 256, and --repeats from 1 to 1000")
	}
	if f.policy != "" {
		if f.Policy, err = safefile.Read(f.policy, 4<<20); err != nil {
			return nil, err
		}
		_, err = config.Build([]config.File{{Path: f.policy, Content: string(f.Policy), Trusted: true}})
	}
	return setups, err
}

func (f *labFlags) report(out io.Writer, m lab.Matrix) (err error) {
	if f.asJSON {
		_, err = io.WriteString(out, m.JSON())
	} else {
		_, err = io.WriteString(out, m.Text(f.calls))
	}
	if err == nil && f.html != "" {
		err = os.WriteFile(f.html, []byte(m.HTML()), 0o644)
	}
	switch {
	case err != nil:
		return err
	case len(m.Errors()) > 0:
		return exitStatus(2)
	case len(m.Failures()) > 0:
		return exitStatus(1)
	case !m.Complete():
		return errors.New("a set-up could run none of the scenarios here, so nothing was proved of it")
	}
	return nil
}

func (f *labFlags) measure(ctx context.Context, out io.Writer, l *lab.Lab, scenarios []*scenario.Scenario) error {
	f.model.Key = os.Getenv(modelKeyVariable)
	m, err := l.Measure(ctx, scenarios, f.model, f.repeats)
	if err != nil {
		return err
	}
	text := m.Text()
	if f.asJSON {
		text = m.JSON()
	}
	if _, err = io.WriteString(out, text); err == nil && (m.Void() != "" || len(m.Errors) > 0) {
		return exitStatus(2)
	}
	return err
}

func (f *labFlags) printList(out io.Writer, scenarios []*scenario.Scenario) error {
	if f.asJSON {
		_, err := io.WriteString(out, lab.ListJSON(scenarios))
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, s := range scenarios {
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable.Line(s.Name), s.Kind, printable.Line(strings.TrimSpace(s.About)))
	}
	return table.Flush()
}

func progressOnTerminal() func(done, total int) {
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return nil
	}
	return func(done, total int) {
		if fmt.Fprintf(os.Stderr, "\rTrial %d of %d", done, total); done == total {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
	}
}

func newLabPartCommand() *cobra.Command {
	return &cobra.Command{
		Use:     lab.PartCommand + " PART",
		Short:   "Be one of the lab's own processes",
		Example: "  cordon " + lab.PartCommand + " deny-list < event.json",
		Hidden:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := lab.RunPart(cmd.Context(), args, os.Stdin, os.Stdout, os.Stderr)
			if err != nil {
				return err
			}
			return exitStatus(status)
		},
	}
}
