package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/yamlfile"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
)

func newPolicyCommand() *cobra.Command {
	var printDefault, printSchema bool
	cmd := &cobra.Command{
		Use:   "policy [FOLDER]",
		Short: "Check the policy files, or print the default policy or the schema",
		Long: `Checks the policy files that apply in a workspace and lists them. A mistake is
reported with its file and line, and the exit status is then 2.`,
		Example: `  cordon policy
  cordon policy --default
  cordon policy --schema > cordon.schema.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch out := cmd.OutOrStdout(); {
			case printDefault:
				_, err = out.Write(policy.DefaultYAML())
			case printSchema:
				_, err = out.Write(policy.Schema())
			default:
				err = checkPolicy(out, folderArgument(args))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&printDefault, "default", false, "print the default policy")
	cmd.Flags().BoolVar(&printSchema, "schema", false, "print the JSON Schema of a policy file")
	cmd.MarkFlagsMutuallyExclusive("default", "schema")
	cmd.AddCommand(newPolicyTestCommand(), newPolicyDraftCommand())
	return cmd
}

func checkPolicy(out io.Writer, workspace string) error {
	if info, err := os.Stat(workspace); err != nil || !info.IsDir() {
		return fmt.Errorf(`%q is not a folder (see "cordon policy --help")`, workspace)
	}
	dirs, err := config.Locate()
	if err != nil {
		return err
	}
	files, err := dirs.Files(workspace)
	if err != nil {
		return err
	}
	inForce, err := config.Settings(files)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "The policy is valid. It is made of:\n  the default policy")
	for _, f := range files {
		note := ""
		if !f.Trusted {
			note = ` (can only tighten; see "cordon trust --help")`
		}
		fmt.Fprintf(out, "  %s%s\n", printable.Line(f.Path), note)
	}
	for _, message := range append(inForce.Ignored(), dirs.Misnamed(workspace)...) {
		fmt.Fprintln(out, printable.Line(message))
	}
	if inForce.HasUntrustedIssues() {
		fmt.Fprintln(out, `The workspace's "issues" apply in the workflow. On this machine only a stricter auto_dispatch does, until the file is trusted.`)
	}
	for _, name := range inForce.UnknownRules() {
		fmt.Fprintf(out, "The exceptions to %q do nothing here: no rule has that name. The nearest is %q.\n", name, yamlfile.Nearest(name, inForce.RuleNames()))
	}
	if len(files) == 0 || files[0].Path != dirs.UserFile() {
		fmt.Fprintf(out, "Your own settings go in %s.\n", printable.Line(dirs.UserFile()))
	}
	return nil
}
