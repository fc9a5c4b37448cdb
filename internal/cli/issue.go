package cli

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/issue/actions"
	"github.com/cordon/cordon/internal/issue/github"
)

func newIssueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issue",
		Short: "Take strangers' issues to draft pull requests, safely",
		Long: `Lets an unattended agent triage and fix the issues of a public repository.
"init" writes a GitHub Actions workflow, whose jobs run gate, run, reply and publish.`,
		Example: `  cordon issue init --build 'make test'
  cordon issue try bug.md
  cordon issue gate --event saved.json --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newIssueInitCommand(), newIssueTryCommand(), newIssueDoctorCommand(), newIssueAuditCommand(), newIssueGateCommand(),
		newIssueReplyCommand(), newIssuePromptCommand(), newIssueRunCommand(), newIssuePublishCommand())
	return cmd
}

// loggable returns text as one line for a runner's log, with no secret and no command in it.
func loggable(text string) string { return actions.Inert(withoutToken(text)) }

// loggableError is for an error that may quote the agent or GitHub.
func loggableError(err error) error {
	if _, isStatus := errors.AsType[exitStatus](err); err == nil || isStatus {
		return err
	}
	return errors.New(loggable(err.Error()))
}

// readPayload reads a saved event or issue.
func readPayload(path string, stdin io.Reader) ([]byte, error) {
	if path == "-" {
		return safefile.ReadAll(stdin, github.MaxEvent)
	}
	return safefile.Read(path, github.MaxEvent)
}

func withoutToken(text string) string {
	if token := os.Getenv("GITHUB_TOKEN"); len(token) >= 8 {
		text = strings.ReplaceAll(text, token, "REDACTED_github_token")
	}
	return redact.WithoutFingerprints(redact.New(nil).Text(text))
}

func gitHubClient(repository string, patience time.Duration) *github.Client {
	return &github.Client{API: os.Getenv("GITHUB_API_URL"), Token: os.Getenv("GITHUB_TOKEN"), Repository: repository, MaxWait: patience}
}

// issueSettings reads the user's files, and then the workspace's unless that is
// empty. It needs no home folder, which a job may lack.
func issueSettings(workspace string, more ...config.File) (policy.Issues, error) {
	var files []config.File
	if dirs, err := config.Locate(); err == nil {
		if files, err = dirs.Files(workspace); err != nil {
			return policy.Issues{}, err
		}
	}
	p, err := config.Settings(append(files, more...))
	if err != nil {
		return policy.Issues{}, err
	}
	return p.Issues(), nil
}

func defaultBranchPolicy(content string) config.File {
	return config.File{Path: config.WorkspaceFileName, Content: content, Trusted: true}
}

// readWorkspacePolicy returns the content of a folder's policy file, which may be absent.
func readWorkspacePolicy(dir string) (string, error) {
	file, err := config.Dirs{}.WorkspaceFile(dir)
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	return file.Content, err
}
