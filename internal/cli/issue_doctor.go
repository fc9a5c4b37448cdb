package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/patch"
	"github.com/cordon/cordon/internal/issue/setup"
)

func newIssueDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor [OWNER/NAME]",
		Short: "Check that a repository is set up for the workflow",
		Long: `Asks GitHub, with GITHUB_TOKEN, for the workflow and its settings, the secret, the
label, the permission to open pull requests, branch protection and rulesets. It
changes nothing. The repository is this checkout's origin, unless you name one.

Exit status: 1 for a problem; otherwise 2 if something could not be checked.`,
		Example: "  GITHUB_TOKEN=$(gh auth token) cordon issue doctor",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := clientForRepository(args)
			if err != nil {
				return err
			}
			findings, err := setup.Examine(cmd.Context(), client)
			if err != nil {
				return loggableError(err)
			}
			for _, f := range findings {
				if f.Detail = loggable(f.Detail); asJSON {
					line, _ := json.Marshal(f)
					fmt.Fprintln(cmd.OutOrStdout(), printable.JSON(line))
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "%-15s  %s: %s\n", f.Status, f.Check, f.Detail)
				}
			}
			for i, status := range []setup.Status{setup.Problem, setup.Unchecked} {
				if slices.ContainsFunc(findings, func(f setup.Finding) bool { return f.Status == status }) {
					return exitStatus(i + 1)
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each check as a line of JSON")
	return cmd
}

// clientForRepository is for the repository in args, or else the job's or the checkout's.
func clientForRepository(args []string) (*github.Client, error) {
	client := gitHubClient(append(args, os.Getenv("GITHUB_REPOSITORY"))[0], 30*time.Second)
	if client.Repository == "" {
		origin, _ := patch.Checkout{Dir: "."}.Origin()
		remote, ok := gitremote.Parse(origin)
		if !ok {
			return nil, errors.New("this folder has no origin on a server: name the repository as OWNER/NAME")
		}
		client.Repository = remote.Repository()
		if err := checkServer(client, remote.Web().Host); err != nil {
			return nil, fmt.Errorf("%w, or name the repository as OWNER/NAME", err)
		}
	}
	if !github.IsRepository(client.Repository) {
		return nil, fmt.Errorf("%q is not a repository's OWNER/NAME", client.Repository)
	}
	return client, nil
}
