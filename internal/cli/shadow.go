package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/tune"
	"github.com/cordon/cordon/internal/guard/store"
)

type shadowCommand struct {
	logFilter
	json, whole bool
}

func newShadowCommand() *cobra.Command {
	var c shadowCommand
	cmd := &cobra.Command{
		Use:   "shadow",
		Short: "Sum up what shadow mode would have interrupted",
		Long: `With "mode: shadow" in cordon.yaml the firewall stops nothing, and logs what it
would have done. This counts those verdicts by rule and by what they would have
stopped. "cordon log --outcome shadow" shows each one.`,
		Example: `  cordon shadow --since 7d
  cordon shadow --workspace . --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.read(cmd, func(db *store.Store) error { return c.run(cmd, db) })
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVar(&c.whole, "all", false, "list all that each rule would have stopped, not only the five most frequent")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one line of JSON for each rule")
	return cmd
}

func (c shadowCommand) run(cmd *cobra.Command, db *store.Store) error {
	var (
		summary tune.Summary
		calls   int
		held    = map[event.Verdict]int{}
	)
	c.All = true
	for entry, err := range db.Log(cmd.Context(), c.Query) {
		if err != nil {
			return err
		}
		if entry.Event.Kind == event.ToolCall && entry.Decision.Answer == "" {
			calls++
		}
		if entry.Outcome == store.Shadowed {
			summary.Add(entry.Session, entry.Decision)
			held[entry.Decision.Shadowed]++
		}
	}
	out := cmd.OutOrStdout()
	if err := writeSummary(out, &summary, c.json, c.whole); err != nil || c.json {
		return err
	}
	last := fmt.Sprintf("Shadow mode held nothing back in %s. \"mode: shadow\" in cordon.yaml turns it on.\n", counted(calls, "call"))
	if len(held) > 0 {
		last = fmt.Sprintf("In %s, Cordon would have denied %d and asked about %d. \"cordon suggest\" proposes settings.\n",
			counted(calls, "call"), held[event.Deny], held[event.Ask])
	}
	_, err := io.WriteString(out, last)
	return err
}

func writeSummary(w io.Writer, summary *tune.Summary, asJSON, whole bool) error {
	if !asJSON {
		_, err := io.WriteString(w, summary.Text(whole))
		return err
	}
	for _, rule := range summary.Rules() {
		if err := writeJSONLine(w, rule); err != nil {
			return err
		}
	}
	return nil
}
