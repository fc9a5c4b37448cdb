package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/issue/actions"
	"github.com/cordon/cordon/internal/issue/github"
)

type initFlags struct {
	actions.Workflow
	agent, build       string
	triage, review     bool
	pin, force, dryRun bool
}

func newIssueInitCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write the workflow",
		Long: `Writes ` + actions.File + ` from the settings in .cordon.yaml. If that file has
no "issues" yet, --agent, --build, --triage and --review are added to it.`,
		Example: `  cordon issue init --build 'npm ci && npm test' --triage
  GITHUB_TOKEN=$(gh auth token) cordon issue init --pin
  cordon issue init --force    # after a change of the label, the command, the agent or review`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.agent, "agent", "", "use the agent `NAME`: claude (the default), codex or gemini")
	flags.StringVar(&f.build, "build", "", "the `COMMAND` that builds and tests the project")
	flags.BoolVar(&f.triage, "triage", false, "have the agent triage each new issue")
	flags.BoolVar(&f.review, "review", false, "have the agent review each new pull request")
	flags.StringVar(&f.KeyVariable, "key-variable", "", "the `NAME` of the secret and the variable for the model's key; by default, the agent's usual one")
	flags.StringVar(&f.Action, "action", ownAction(), "take Cordon's action from `OWNER/NAME@REF`")
	flags.StringVar(&f.RunsOn, "runs-on", "ubuntu-24.04", "the runner's `LABEL`")
	flags.BoolVar(&f.Enterprise, "enterprise", false, "write it for GitHub Enterprise Server")
	flags.BoolVar(&f.pin, "pin", false, "name each action by its present commit, asking GitHub with GITHUB_TOKEN")
	flags.BoolVar(&f.force, "force", false, "replace a workflow that differs")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the workflow, and write nothing")
	return cmd
}

// ownAction pins the action to the source of this very program, where that is known.
func ownAction() string {
	ref := "main"
	if isRelease(version()) {
		ref = version()
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				ref = setting.Value
			}
		}
	}
	return "cordon/cordon@" + ref
}

func isRelease(version string) bool {
	return regexp.MustCompile(`^v\d+\.\d+\.\d+$`).MatchString(version)
}

// chooseRelease names the release that the action belongs to, if there is one. A release's files can be
// replaced, so --pin takes it only with a digest.
func (f *initFlags) chooseRelease(ctx context.Context) (err error) {
	repository, ref, _ := strings.Cut(f.Action, "@")
	if f.Action == ownAction() {
		ref = version()
	}
	if !isRelease(ref) || !github.IsRepository(repository) {
		return nil
	}
	if f.pin {
		if f.Checksums, err = gitHubClient(repository, 10*time.Second).AssetDigest(ctx, ref, "SHA256SUMS"); err != nil {
			return fmt.Errorf("pinning the release %s of %s: %w", ref, repository, err)
		}
	}
	if !f.pin || f.Checksums != "" {
		f.Release = ref
	}
	return nil
}

func (f initFlags) run(cmd *cobra.Command) error {
	had, err := readWorkspacePolicy(".")
	if err != nil {
		return err
	}
	content, err := f.settle(had)
	if err == nil {
		err = f.chooseRelease(cmd.Context())
	}
	if err != nil {
		return err
	}
	workflow, err := f.Render()
	if err == nil && f.pin {
		workflow, err = actions.Pin(workflow, func(repository, ref string) (string, error) {
			return gitHubClient(repository, 10*time.Second).Commit(cmd.Context(), ref)
		})
	}
	out := cmd.OutOrStdout()
	if err != nil || f.dryRun {
		fmt.Fprint(out, workflow)
		return err
	}
	if _, err := os.Lstat(".git"); err != nil {
		return errors.New("run this at the top of the repository's checkout")
	}
	if old, err := os.ReadFile(actions.File); err == nil && string(old) != workflow && !f.force {
		return fmt.Errorf("%s exists and differs: compare it with --dry-run, or replace it with --force", actions.File)
	}
	if err = writeInCheckout(actions.File, workflow); err == nil && content != had {
		err = writeInCheckout(config.WorkspaceFileName, content)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, `Wrote %s. What is left to do:
  1. gh secret set %s
  2. gh label create '%s'
  3. In Settings > Actions > General, allow GitHub Actions to create pull requests.
  4. Commit the workflow and %s to the default branch.
`, actions.File, f.KeyVariable, f.Label, config.WorkspaceFileName)
	if f.ReviewsForks() {
		fmt.Fprintf(out, "  5. %s\n     Public repositories block it by default, and reviews of forks need it.\n", actions.AllowTarget)
	} else if f.Review {
		fmt.Fprintf(out, "A fork's pull request is reviewed only when a maintainer comments \"%s review\".\n", f.Command)
	}
	fmt.Fprintln(out, `"cordon issue try" runs it all on this machine first, and "cordon issue doctor" checks the set-up.`)
	if !f.pin {
		fmt.Fprintln(out, "The workflow names actions by tags or branches, which their owners can move. --pin names commits.")
	}
	if actions.KeyVariable(f.Agent[0]) == "" {
		fmt.Fprintf(out, `Cordon does not know where %s sends its key, and withholds it until %s says,
under "profiles", for each of implement, revise, triage and review that you use:
  implement: {credentials: [{variable: %s, hosts: THE.MODELS.HOST}]}
`, printable.Line(f.Agent[0]), config.WorkspaceFileName, f.KeyVariable)
	}
	if _, err := auditWorkflows(out, nil, false); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "cordon:", printable.Text(err.Error()))
	}
	return nil
}

// settle reads the settings, and returns the policy file with the flags added.
func (f *initFlags) settle(content string) (string, error) {
	if f.agent != "" && actions.KeyVariable(f.agent) == "" {
		return "", fmt.Errorf("unknown agent %q: use claude, codex or gemini, or set issues.agent to a command", f.agent)
	}
	if text := safefile.Text([]byte(content)); !strings.Contains("\n"+text, "\nissues:") {
		added := fmt.Sprintf("issues:\n  auto_dispatch: trusted\n  agent: %s\n  triage: %t\n  review: %t\n", cmp.Or(f.agent, "claude"), f.triage, f.review)
		if f.build != "" {
			added += fmt.Sprintf("  build: %q\n", f.build)
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			added = "\n" + added
		}
		if strings.Contains(text, "\r\n") {
			added = strings.ReplaceAll(added, "\n", "\r\n")
		}
		if safefile.IsUTF16([]byte(content)) {
			content = text // in which git can show a diff, too
		}
		content += added
	} else if f.agent != "" || f.build != "" || f.triage || f.review {
		return "", fmt.Errorf(`%s has "issues" already: set agent, build, triage and review there`, config.WorkspaceFileName)
	}
	p, err := config.Settings([]config.File{defaultBranchPolicy(content)})
	if err != nil {
		return "", err
	}
	f.Issues = p.Issues()
	if f.KeyVariable = cmp.Or(f.KeyVariable, actions.KeyVariable(f.Agent[0])); f.KeyVariable == "" {
		return "", fmt.Errorf("name the variable from which %s takes the model's key, with --key-variable", f.Agent[0])
	}
	return content, nil
}

// writeInCheckout follows no link that leads out of the current folder.
func writeInCheckout(name, content string) error {
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, []byte(content), 0o644))
}
