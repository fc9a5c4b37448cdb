package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/pin"
	"github.com/cordon/cordon/internal/guard/store"
)

// pinCommand is the body of a command on the pins of the server in args[0], or of all.
type pinCommand func(cmd *cobra.Command, args []string, at pinPlace) error

type pinPlace struct {
	dirs config.Dirs
	db   *store.Store
	pins []store.Pin

	exemptions pin.Exemptions
}

func newPinsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "pins [SERVER]",
		Short: "Show the MCP tools that are withheld, and how they changed",
		Long: `"cordon mcp" pins each tool's definition when it first sees it, and withholds a
tool that has changed since or is poisoned. This shows each difference, with the
command that approves it.`,
		Example: `  cordon pins
  cordon pins files --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: withPins(func(cmd *cobra.Command, _ []string, at pinPlace) error {
			if asJSON {
				return writePinsJSON(cmd.OutOrStdout(), at.pins)
			}
			showPins(cmd.OutOrStdout(), at.pins)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every pin as JSON Lines")
	cmd.AddCommand(&cobra.Command{
		Use:   "approve SERVER [TOOL[@DIGEST]...]",
		Short: "Accept what a server now offers, for some tools or all",
		Long: `Pins the withheld definitions. With the digest that "cordon pins" prints, it
refuses if the server has changed the tool again since you read it.`,
		Example: `  cordon pins approve files read_file@3f9a1c20b7de
  cordon pins approve files`,
		Args: cobra.MinimumNArgs(1),
		RunE: withPins(approvePins),
	}, &cobra.Command{
		Use:     "withdraw SERVER TOOL",
		Short:   "Take back an approval, so that the tool is withheld again",
		Example: `  cordon pins withdraw files read_file`,
		Args:    cobra.ExactArgs(2),
		RunE:    withPins(withdrawPin),
	}, &cobra.Command{
		Use:     "forget SERVER",
		Short:   "Drop a server's pins, so that its tools are pinned anew",
		Example: `  cordon pins forget files`,
		Args:    cobra.ExactArgs(1),
		RunE: withPins(func(cmd *cobra.Command, args []string, at pinPlace) error {
			err := at.db.DeletePins(cmd.Context(), args[0])
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Forgot the pins of %s.\n", printable.Line(args[0]))
			}
			return err
		}),
	})
	for _, c := range append(cmd.Commands(), cmd) {
		new(storeFlag).register(c)
	}
	return cmd
}

func withPins(body pinCommand) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		var at pinPlace
		if at.dirs, err = outsideDirs(); err != nil {
			return err
		}
		var server string
		if len(args) > 0 {
			if server = args[0]; server == "" {
				return errors.New("the server's name is empty")
			}
		}
		source := storeFlag{cmd.Flag("store").Value.String()}
		if remote, _ := at.dirs.Server(); remote.URL != "" && source.named() == "" {
			return fmt.Errorf("this machine's pins are kept by %s: use its console, or name its store with --store", remote.URL)
		}
		if at.db, err = source.edit(at.dirs); err != nil {
			return err
		}
		defer at.db.Close()
		at.exemptions = guard.Exemptions{Grants: source.grants(at.dirs, at.db)}
		if at.pins, err = at.db.Pins(cmd.Context(), server); err != nil {
			return err
		}
		if server != "" && len(at.pins) == 0 {
			return fmt.Errorf(`no server named %q has pins; "cordon pins" lists those that do`, server)
		}
		return body(cmd, args, at)
	}
}

func showPins(out io.Writer, pins []store.Pin) {
	if pins = slices.DeleteFunc(pins, func(p store.Pin) bool { return p.Unlisted }); len(pins) == 0 {
		fmt.Fprintln(out, `No tool is pinned yet: no server has listed its tools through "cordon mcp".`)
	}
	for len(pins) > 0 {
		n := 1
		for n < len(pins) && pins[n].Server == pins[0].Server {
			n++
		}
		withheld := slices.DeleteFunc(slices.Clone(pins[:n]), func(p store.Pin) bool { return !pin.Withheld(p) })
		fmt.Fprintf(out, "%s: %d pinned, %d withheld\n", printable.Line(pins[0].Server), n-len(withheld), len(withheld))
		for _, p := range withheld {
			showDiff(out, p)
			fmt.Fprintf(out, "To accept it: cordon pins approve -- %s\n\n", printable.Line(printable.ShellWord(p.Server)+" "+printable.ShellWord(p.Tool+"@"+pin.Digest(p))))
		}
		pins = pins[n:]
	}
}

func showDiff(out io.Writer, p store.Pin) {
	fmt.Fprintf(out, "\n%s\n", printable.Line(fmt.Sprintf("%s/%s (rule %s)", p.Server, p.Tool, p.Why)))
	for _, line := range pin.Diff(p) {
		fmt.Fprintf(out, "%c %s\n", line.Op, printable.Line(line.Text))
	}
}

func writePinsJSON(out io.Writer, pins []store.Pin) error {
	for _, p := range pins {
		row := struct {
			Server   string          `json:"server"`
			Tool     string          `json:"tool"`
			Time     time.Time       `json:"time"`
			Pinned   json.RawMessage `json:"pinned,omitempty"`
			Offered  json.RawMessage `json:"offered,omitempty"`
			Rule     string          `json:"rule,omitempty"`
			Digest   string          `json:"digest,omitempty"`
			Unlisted bool            `json:"unlisted,omitempty"`
		}{p.Server, p.Tool, p.Time, p.Pinned, p.Offered, p.Why, "", p.Unlisted}
		if pin.Withheld(p) {
			row.Digest = pin.Digest(p)
		}
		if err := writeJSONLine(out, row); err != nil {
			return err
		}
	}
	return nil
}

func approvePins(cmd *cobra.Command, args []string, at pinPlace) error {
	chosen, err := choosePins(slices.DeleteFunc(at.pins, func(p store.Pin) bool { return !pin.Withheld(p) || p.Unlisted }), args[1:])
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	for _, p := range chosen {
		if err := pin.Approve(cmd.Context(), at.db, at.exemptions, p); errors.Is(err, store.ErrNotFound) {
			return changedAgain(p.Tool)
		} else if err != nil {
			return err
		}
		showDiff(out, p)
		fmt.Fprintln(out, "Approved. Calls pass from now on; a client shows the tool when it next lists them.")
	}
	return nil
}

func withdrawPin(cmd *cobra.Command, args []string, at pinPlace) error {
	i := slices.IndexFunc(at.pins, func(p store.Pin) bool { return p.Tool == args[1] && p.Accepted != "" })
	if i < 0 {
		return fmt.Errorf("no tool of %q named %q was approved", args[0], args[1])
	}
	err := pin.Withdraw(cmd.Context(), at.db, at.exemptions, at.pins[i])
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "%s is withheld again.\n", printable.Line(args[0]+"/"+args[1]))
	}
	return err
}

// choosePins returns the withheld pins that names mean, or all of them.
func choosePins(withheld []store.Pin, names []string) (chosen []store.Pin, err error) {
	if len(withheld) == 0 {
		return nil, errors.New("no tool of that server is withheld")
	}
	if len(names) == 0 {
		return withheld, nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		i := slices.IndexFunc(withheld, func(p store.Pin) bool { return name == p.Tool+"@"+pin.Digest(p) })
		if i < 0 && !strings.Contains(name, "@") {
			i = slices.IndexFunc(withheld, func(p store.Pin) bool { return name == p.Tool })
		}
		switch tool, _, _ := strings.Cut(name, "@"); {
		case i >= 0:
			chosen = append(chosen, withheld[i])
		case slices.ContainsFunc(withheld, func(p store.Pin) bool { return p.Tool == tool }):
			return nil, changedAgain(tool)
		default:
			return nil, fmt.Errorf("no tool named %q is withheld", tool)
		}
	}
	return chosen, nil
}

func changedAgain(tool string) error {
	return fmt.Errorf(`%q has changed again, and was not approved: read it anew with "cordon pins"`, tool)
}
