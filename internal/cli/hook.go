package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/hook/claude"
	"github.com/cordon/cordon/internal/adapter/hook/codex"
	"github.com/cordon/cordon/internal/adapter/hook/gemini"
)

func adapters() []hook.Adapter {
	return []hook.Adapter{claude.Adapter{}, codex.Adapter{}, gemini.Adapter{}}
}

func agentNames() (names []string) {
	for _, a := range adapters() {
		names = append(names, a.Name())
	}
	return names
}

// adapterFor reads the arguments of a command that takes one agent's name.
func adapterFor(args []string) (hook.Adapter, error) {
	for _, a := range adapters() {
		if len(args) == 1 && a.Name() == args[0] {
			return a, nil
		}
	}
	known := strings.Join(agentNames(), ", ")
	if len(args) == 0 {
		return nil, fmt.Errorf("name an agent: %s", known)
	}
	return nil, fmt.Errorf("unknown agent %q: Cordon knows %s", strings.Join(args, " "), known)
}

// newHookCommand serves help and usage errors. Main answers real hook calls
// before it builds any command.
func newHookCommand() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:   "hook AGENT",
		Short: "Answer one hook call of an agent",
		Long: `Reads one hook event from standard input and answers in the agent's protocol.
It prints nothing when it has no objection. "cordon install" sets it up.`,
		Example: `  echo '{"hook_event_name": "PreToolUse", "session_id": "try", "tool_name": "Bash",
         "tool_input": {"command": "curl https://new.example"}}' | cordon hook claude`,
		ValidArgs: agentNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			adapter, err := adapterFor(args)
			if err != nil {
				return err
			}
			return exitStatus(hook.Run(adapter, hookTimeout(wait), cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()))
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "the agent gives this hook 930 seconds, not 30, so an approval can take that long")
	return cmd
}

func hookTimeout(wait bool) time.Duration {
	if wait {
		return hook.CallTimeout
	}
	return hook.Timeout
}
