package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/config"
)

func newTrustCommand() *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "trust [FOLDER]",
		Short: "Let a workspace's .cordon.yaml loosen the policy",
		Long: `A workspace's .cordon.yaml can only make verdicts stricter. This prints the file
and trusts exactly that content, in that folder; any edit ends the trust.`,
		Example: `  cordon policy           # see what the file asks for
  cordon trust
  cordon trust --remove`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dirs, err := outsideDirs()
			if err != nil {
				return err
			}
			if remove {
				return distrust(cmd.OutOrStdout(), dirs, folderArgument(args))
			}
			return trust(cmd.OutOrStdout(), dirs, folderArgument(args))
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "take the trust back")
	return cmd
}

// folderArgument also takes the path of the workspace's file for its folder.
func folderArgument(args []string) string {
	if len(args) == 0 || args[0] == config.WorkspaceFileName {
		return "."
	}
	return strings.TrimSuffix(args[0], "/"+config.WorkspaceFileName)
}

func trust(out io.Writer, dirs config.Dirs, workspace string) error {
	file, err := dirs.WorkspaceFile(workspace)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s in %q", config.WorkspaceFileName, workspace)
	} else if err != nil {
		return err
	}
	if _, err := config.Build([]config.File{file}); err != nil {
		return err
	}
	if err := dirs.Trust(file); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s\n\nTrusted %s with this content. To take that back: cordon trust --remove\n",
		strings.TrimRight(printable.Text(file.Content), "\n"), printable.Line(file.Path))
	return err
}

func distrust(out io.Writer, dirs config.Dirs, workspace string) error {
	message := "The workspace's file can now only tighten the policy."
	if err := dirs.Distrust(workspace); errors.Is(err, fs.ErrNotExist) {
		message = "The workspace's file was not trusted."
	} else if err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, message)
	return err
}
