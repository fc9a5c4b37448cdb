package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/facts"
	"github.com/cordon/cordon/internal/base/printable"
)

type factsCommand struct {
	scope, exclude []string
	json, policy   bool
	mapping        facts.Mapping
}

func newFactsCommand() *cobra.Command {
	c := factsCommand{mapping: facts.BBOT()}
	cmd := &cobra.Command{
		Use:   "facts --scope ENTRY... FILE",
		Short: "Sort a discovery tool's events into assets, leads and third-party intel",
		Long: `Reads BBOT's JSON Lines, or another tool's through the --*-field flags. An event
is an asset only if its distance is exactly 0 and it lies in the scope. An entry
is a host, *.DOMAIN, a range such as 192.0.2.0/24, an e-mail address, *@DOMAIN,
id=TEXT for exactly that text, or "!" and one of those.
With no entry, nothing is in scope. Nothing is contacted.

Exit status: 0, or 2 if a line could not be read; the other lines are still sorted.`,
		Example: `  cordon facts --scope a.example --scope '*.a.example' --exclude hr.a.example output.json
  cordon facts --scope 192.0.2.0/24 --print-policy > scope.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error { return c.run(cmd, paths) },
	}
	flags, m := cmd.Flags(), &c.mapping
	flags.StringSliceVar(&c.scope, "scope", nil, "an `ENTRY` of the scope; repeat for more")
	flags.StringSliceVar(&c.exclude, "exclude", nil, "an `ENTRY` to take out of the scope")
	flags.BoolVar(&c.json, "json", false, "print one line of JSON for each event")
	flags.BoolVar(&c.policy, "print-policy", false, "print the scope's hosts as a policy file for the firewall and the sandbox")
	flags.StringVar(&m.Tool, "tool", m.Tool, "the tool's `NAME`")
	flags.StringSliceVar(&m.Value, "value-field", m.Value, "the `PATH` of what was found; the first that holds a string counts")
	flags.StringSliceVar(&m.Hosts, "host-field", m.Hosts, "a further `PATH` whose host must be in scope")
	flags.StringVar(&m.Distance, "distance-field", m.Distance, "the `PATH` of the distance from the tool's targets")
	flags.StringVar(&m.Type, "type-field", m.Type, "the `PATH` of the event's type")
	flags.StringSliceVar(&m.Leads, "lead-type", m.Leads, "a `TYPE` that claims a weakness")
	return cmd
}

func (c factsCommand) run(cmd *cobra.Command, paths []string) error {
	for _, entry := range c.exclude {
		c.scope = append(c.scope, "!"+entry)
	}
	scope, err := facts.ParseScope(c.scope...)
	switch {
	case err != nil:
		return err
	case c.policy && len(paths) == 0:
		_, err := cmd.OutOrStdout().Write(scope.Policy())
		return err
	case c.policy || len(paths) != 1:
		return errors.New(`name one file of events, or "-", or else --print-policy; each entry of the scope takes its own --scope`)
	}
	board, err := facts.NewBoard(scope)
	if err != nil {
		return err
	}
	events := cmd.InOrStdin()
	if paths[0] != "-" {
		file, err := os.Open(paths[0])
		if err != nil {
			return err
		}
		defer file.Close()
		events = file
	}
	var status error
	for fact, err := range board.Ingest(events, c.mapping) {
		if err != nil {
			complain(cmd, paths[0]+": "+err.Error())
			status = exitStatus(2)
		} else if err := c.write(cmd.OutOrStdout(), fact); err != nil {
			return err
		}
	}
	return status
}

func (c factsCommand) write(out io.Writer, f facts.Fact) error {
	text := fmt.Sprintf("%-17s  %s", f.Class, printable.Line(f.Value))
	if c.json {
		line, err := json.Marshal(struct {
			Value   string      `json:"value"`
			Class   facts.Class `json:"class"`
			Sources []string    `json:"sources"`
		}{f.Value, f.Class, f.Sources})
		if err != nil {
			return err
		}
		text = printable.JSON(line)
	}
	_, err := fmt.Fprintln(out, text)
	return err
}
