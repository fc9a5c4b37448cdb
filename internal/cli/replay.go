package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/tune"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

type replayCommand struct {
	logFilter
	policy        string
	json, replace bool
}

func newReplayCommand() *cobra.Command {
	var c replayCommand
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Show what a changed policy would have decided in past sessions",
		Long: `Judges the log's calls again, by your policy files as they are now, and shows
those that would get another verdict or rule. Nothing is run or changed.

Exit status: 0 if nothing differs, 1 if something does, 2 for bad input.`,
		Example: `  cordon replay                      # after editing cordon.yaml
  cordon replay --policy more.yaml   # before adding these settings to it
  cordon replay --policy draft.yaml --replace --since 7d`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			policies, err := c.policies(cmd)
			if err != nil {
				return err
			}
			return c.read(cmd, func(db *store.Store) error { return c.run(cmd, db, policies) })
		},
	}
	c.register(cmd)
	cmd.Flags().StringVar(&c.policy, "policy", "", "extend the policy with this YAML `FILE`")
	cmd.Flags().BoolVar(&c.replace, "replace", false, "use that file in place of your cordon.yaml")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one line of JSON for each difference")
	return cmd
}

// policies reports a mistake in the files even if the log is empty.
func (c replayCommand) policies(cmd *cobra.Command) (*currentPolicies, error) {
	if c.policy == "" && (c.replace || cmd.Flags().Changed("policy")) {
		return nil, errors.New("name a file with --policy")
	}
	var draft *config.File
	if c.policy != "" {
		content, err := config.ReadNamed(c.policy)
		if err != nil {
			return nil, fmt.Errorf("--policy: %w", err)
		}
		draft = &config.File{Path: c.policy, Content: string(content), Trusted: true}
	}
	return newCurrentPolicies(draft, c.replace)
}

func (c replayCommand) run(cmd *cobra.Command, db *store.Store, current *currentPolicies) error {
	policies, err := current.forSessionsOf(cmd.Context(), db)
	if err != nil {
		return err
	}
	write := writeDifferenceText
	if c.json {
		write = writeDifferenceJSON
	}
	var decisions, differing, stricter, milder, faults int
	sessions := map[string]bool{}
	home, _ := os.UserHomeDir()
	for r, err := range tune.Replay(cmd.Context(), db, c.Query, policies, home) {
		if err != nil {
			faults++
			complain(cmd, err.Error())
			continue
		}
		decisions++
		if sessions[r.Session] = true; !r.Differs() {
			continue
		}
		if differing++; r.Stricter() {
			stricter++
		} else if r.Milder() {
			milder++
		}
		if err := write(cmd.OutOrStdout(), r); err != nil {
			return err
		}
	}
	if !c.json {
		outcome := "no difference"
		if differing > 0 {
			outcome = fmt.Sprintf("%d stricter, %d milder, %d by another rule", stricter, milder, differing-stricter-milder)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Replayed %s of %s: %s.\n", counted(decisions, "decision"), counted(len(sessions), "session"), outcome)
	}
	switch {
	case faults > 0:
		return exitStatus(2)
	case differing > 0:
		return exitStatus(1)
	}
	return nil
}

func writeDifferenceText(w io.Writer, r tune.Replayed) error {
	describe := func(d event.Decision) string {
		text := verdictBy(cmp.Or(d.Shadowed, d.Verdict), d.Rule)
		if d.Shadowed != "" {
			text += " in shadow mode"
		}
		if d.Reason != "" {
			text += ": " + d.Reason
		}
		return printable.Line(text)
	}
	_, err := fmt.Fprintf(w, "%s  %-8s  %s\n    was  %s\n    now  %s\n", r.Time.Local().Format(time.DateTime), shortSession(r.Session),
		printable.Line(logSubject(r.Event)), describe(r.Decision), describe(r.Now))
	return err
}

func writeDifferenceJSON(w io.Writer, r tune.Replayed) error {
	return writeJSONLine(w, struct {
		Time      time.Time       `json:"time"`
		Session   string          `json:"session"`
		Seq       int64           `json:"seq"`
		Workspace string          `json:"workspace,omitempty"`
		Kind      event.Kind      `json:"kind"`
		Tool      string          `json:"tool,omitempty"`
		Args      json.RawMessage `json:"args,omitempty"`
		Was       event.Decision  `json:"was"`
		Now       event.Decision  `json:"now"`
	}{r.Time, r.Session, r.Seq, r.Workspace, r.Event.Kind, r.Event.Tool, r.Event.Args, r.Decision, r.Now})
}
