package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/eval/trace"
	"github.com/cordon/cordon/internal/eval/tune"
	"github.com/cordon/cordon/internal/guard/store"
)

func newPolicyDraftCommand() *cobra.Command {
	var (
		source          storeFlag
		session, server string
	)
	cmd := &cobra.Command{
		Use:   "draft [FILE...]",
		Short: "Draft tool contracts from a manifest or from recorded sessions",
		Long: `Prints a contract for each tool, to correct and put in cordon.yaml. FILE is a list
of tools in JSON, as MCP's tools/list or a model's API has it, or holds traces; - is
standard input. With no FILE, the sessions in the log are read.`,
		Example: `  cordon policy draft tools.json > cordon.yaml
  cordon policy draft --server crm tools-list.json
  cordon policy draft --session chat-42`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			var drafter tune.Drafter
			if len(paths) == 0 {
				err = source.read(cmd, func(db *store.Store) error {
					for entry, err := range db.Log(cmd.Context(), store.Query{All: true, Session: session}) {
						if err != nil {
							return err
						}
						drafter.Add(entry.Event)
					}
					return nil
				})
			}
			for _, path := range paths {
				err = errors.Join(err, draftFromFile(cmd, &drafter, path, server))
			}
			if err != nil {
				return err
			}
			yaml := drafter.YAML()
			if yaml == "" {
				return errors.New("no tool was found that needs a contract")
			}
			_, err = io.WriteString(cmd.OutOrStdout(), yaml)
			return err
		},
	}
	cmd.Flags().StringVar(&session, "session", "", "read only the logged session with this `ID`")
	cmd.Flags().StringVar(&server, "server", "", "the `NAME` of the MCP server whose list FILE is")
	source.register(cmd)
	return cmd
}

func draftFromFile(cmd *cobra.Command, drafter *tune.Drafter, path, server string) error {
	const largest = 256 << 20
	input := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	data, err := safefile.ReadAll(input, largest)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if tools := trace.ParseManifest([]byte(safefile.Text(data))); len(tools) > 0 {
		drafter.Add(event.Event{Kind: event.ManifestSeen, Server: server, Tools: tools})
		return nil
	}
	for t, err := range trace.Read(path, bytes.NewReader(data)) {
		if err != nil {
			return fmt.Errorf("neither a list of tools nor traces: %w", err)
		}
		for _, e := range t.Run.Events {
			drafter.Add(e)
		}
	}
	return nil
}
