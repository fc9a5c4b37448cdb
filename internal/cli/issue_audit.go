package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/issue/actions"
)

func newIssueAuditCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "audit [FILE...]",
		Short: "Find persisted tokens, and strangers' text in scripts, in your workflows",
		Long:  "Checks each FILE, or else all of .github/workflows. Exit status 1 means that it found something.",
		Example: `  cordon issue audit
  cordon issue audit --json .github/actions/setup/action.yml`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if _, err := os.Stat(filepath.Dir(actions.File)); err != nil && len(files) == 0 {
				return fmt.Errorf("%w: run this at the top of a checkout, or name the files", err)
			}
			found, err := auditWorkflows(cmd.OutOrStdout(), files, asJSON)
			if err == nil && found {
				return exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON line for each warning")
	return cmd
}

// auditWorkflows goes on after a file that it cannot read.
func auditWorkflows(out io.Writer, files []string, asJSON bool) (found bool, failures error) {
	if len(files) == 0 {
		for _, pattern := range []string{"*.yml", "*.yaml"} {
			matches, _ := filepath.Glob(filepath.Join(filepath.Dir(actions.File), pattern))
			files = append(files, matches...)
		}
	}
	for _, name := range files {
		var warnings []actions.Warning
		source, err := safefile.Read(name, actions.MaxWorkflow)
		if err == nil {
			warnings, err = actions.Audit(name, source)
		}
		found, failures = found || len(warnings) > 0, errors.Join(failures, err)
		for _, w := range warnings {
			if line, _ := json.Marshal(w); asJSON {
				fmt.Fprintln(out, printable.JSON(line))
			} else {
				fmt.Fprintln(out, printable.Line(fmt.Sprintf("%s:%d: %s (%s)", w.File, w.Line, w.Message, w.Rule)))
			}
		}
	}
	return found, failures
}
