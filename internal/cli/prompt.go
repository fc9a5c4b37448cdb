package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/prompt"
)

const maxFramed = 64 << 20

func newPromptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prompt",
		Short:   "Frame a system prompt, untrusted text or a planner's input",
		Example: "  cordon prompt fence --source 'issue 12' < issue.md",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return errors.New("say what to frame: system, fence or anchor") },
	}
	cmd.AddCommand(newSystemCommand(), newFenceCommand(), newAnchorCommand())
	return cmd
}

// framing completes a command that prints a frame around its standard input.
func framing(cmd *cobra.Command, required string, frame func(input string) (prompt.Text, error)) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.MarkFlagRequired(required)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var input []byte
		// At a terminal, only a fence is worth waiting for: the others have a use without input.
		if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 || cmd.Name() == "fence" {
			if input, err = safefile.ReadAll(safefile.TextReader(cmd.InOrStdin()), maxFramed); err != nil {
				return fmt.Errorf("reading standard input: %w", err)
			}
		}
		text, err := frame(string(input))
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
		}
		return err
	}
	return cmd
}

func newSystemCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "system --role ROLE",
		Short: "End a system prompt with the role's rule on untrusted data",
		Long: `Prints the body on standard input, or else the role's default one, and then the
role's rule, exactly once. A role that is not built in gets the general rule.`,
		Example: "  cordon prompt system --role planner < planner.md",
	}
	role := cmd.Flags().String("role", "", "the `ROLE`: "+listed(prompt.Roles())+", or your own")
	rule := cmd.Flags().String("rule", "", "add `TEXT` to the role's rule")
	return framing(cmd, "role", func(body string) (prompt.Text, error) {
		r := prompt.Role(strings.ToLower(strings.TrimSpace(*role)))
		if *rule == "" && !slices.Contains(prompt.Roles(), r) {
			complain(cmd, fmt.Sprintf("%q is not a built-in role, so it gets the general rule", r))
		}
		return prompt.Frames{
			Body:  func(prompt.Role) (string, error) { return body, nil },
			Rules: map[prompt.Role]prompt.Text{r: prompt.TrustedByOperator(*rule)},
		}.System(r)
	})
}

func newFenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fence --source NAME",
		Short:   "Put untrusted text between markers that it cannot close",
		Example: "  curl -s https://docs.example/page | cordon prompt fence --source docs.example",
	}
	source := cmd.Flags().String("source", "", "`NAME` the place that the text came from")
	return framing(cmd, "source", func(content string) (prompt.Text, error) { return prompt.Fence(*source, content), nil })
}

func newAnchorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "anchor --goal [ID=]GOAL...",
		Short: "End a planner's input with the goals",
		Long: `Prints standard input as it is, so fence its untrusted parts first, and then the
goals and constraints. A goal without an id gets g1, g2 and so on.`,
		Example: "  cordon prompt anchor --goal 'map=List the hosts of a.example' --constraint 'Only read.' < round.txt",
	}
	texts := cmd.Flags().StringArray("goal", nil, "a `GOAL`; repeat for more")
	constraints := cmd.Flags().StringArray("constraint", nil, "a `CONSTRAINT` of the operator's; repeat for more")
	return framing(cmd, "goal", func(input string) (prompt.Text, error) {
		round := prompt.Round{Situation: prompt.TrustedByOperator(input)}
		for i, text := range *texts {
			goal := prompt.Goal{ID: "g" + strconv.Itoa(i+1), Text: text}
			if id, rest, ok := strings.Cut(text, "="); ok && !strings.ContainsAny(id, " \t\n/?") {
				goal = prompt.Goal{ID: id, Text: rest}
			}
			round.Goals = append(round.Goals, goal)
		}
		for _, text := range *constraints {
			round.Constraints = append(round.Constraints, prompt.TrustedByOperator(text))
		}
		return round.Render()
	})
}
