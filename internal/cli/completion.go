package cli

import "github.com/spf13/cobra"

// addCompletionExamples adds cobra's completion command, with an example for each shell.
func addCompletionExamples(root *cobra.Command) {
	examples := map[string]string{
		"bash":       "  source <(cordon completion bash)",
		"zsh":        "  source <(cordon completion zsh)",
		"fish":       "  cordon completion fish | source",
		"powershell": "  cordon completion powershell | Out-String | Invoke-Expression",
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = examples["bash"]
		// By itself, cobra answers a mistyped shell with help and success, and the shell would source that.
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		for _, shell := range completion.Commands() {
			shell.Example = examples[shell.Name()]
		}
	}
}
