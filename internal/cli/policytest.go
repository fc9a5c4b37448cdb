package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/eval/policytest"
	"github.com/cordon/cordon/internal/eval/trace"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/config"
)

const (
	maxTestFile = 4 << 20
	// anyWorkspace is where the tests of a policy that is no workspace's take place.
	anyWorkspace = "/workspace"
)

type policyTestCommand struct {
	json, all, trust bool
	passed, failed   int
}

func newPolicyTestCommand() *cobra.Command {
	var c policyTestCommand
	cmd := &cobra.Command{
		Use:   "test [FILE...]",
		Short: "Run the tests that you keep beside a policy",
		Long: `Runs NAME.test.yaml against NAME.yaml, on top of your own policy. Without a FILE,
those are cordon.test.yaml beside your cordon.yaml and this folder's
.cordon.test.yaml. Nothing that a test names is run. A file looks like this:

  tests:
    - command: rm db/migrations/001.sql
      expect: ask
      rule: keep-migrations

Exit status: 0 if all pass, 1 if any fails, 2 for bad input.`,
		Example: `  cordon policy test
  cordon policy test --trust .cordon.test.yaml`,
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.json, "json", false, "print one line of JSON for each test")
	cmd.Flags().BoolVar(&c.all, "all", false, "also list the tests that pass")
	cmd.Flags().BoolVar(&c.trust, "trust", false, "test a workspace's .cordon.yaml as if it were trusted")
	return cmd
}

func (c *policyTestCommand) run(cmd *cobra.Command, files []string) error {
	dirs, err := config.Locate()
	if err != nil {
		return err
	}
	if len(files) == 0 {
		usual := []string{testsOf(dirs.UserFile()), testsOf(config.WorkspaceFileName)}
		for _, file := range usual {
			if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
				files = append(files, file)
			}
		}
		if len(files) == 0 {
			return fmt.Errorf(`no tests: write %s (see "cordon policy test --help")`, strings.Join(usual, " or "))
		}
	}
	for _, file := range files {
		if err := c.runFile(cmd, dirs, file); err != nil {
			return err
		}
	}
	if !c.json {
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %d passed, %d failed.\n", counted(c.passed+c.failed, "test"), c.passed, c.failed)
	}
	if c.failed > 0 {
		return exitStatus(1)
	}
	return nil
}

func testsOf(policyFile string) string {
	return strings.TrimSuffix(policyFile, ".yaml") + policytest.Suffix
}

func (c *policyTestCommand) runFile(cmd *cobra.Command, dirs config.Dirs, file string) error {
	path, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	workspace, read := "", safefile.Read
	if filepath.Base(path) == testsOf(config.WorkspaceFileName) {
		workspace, read = filepath.Dir(path), safefile.ReadNoLink // as for the policy itself
	}
	source, err := read(file, maxTestFile)
	if err != nil {
		return err
	}
	tests, err := policytest.Parse(file, source)
	if err != nil {
		return err
	}
	options := trace.Options{Protected: dirs.OwnFiles()}
	options.Home, _ = os.UserHomeDir() // without one, ~ stays symbolic
	files, err := c.policyFiles(dirs, path, workspace)
	if err == nil {
		options.Policy, err = config.Build(files)
	}
	if err != nil {
		return err
	}
	for _, ignored := range options.Policy.Ignored() {
		complain(cmd, ignored+"; --trust tests it as trusted")
	}
	if workspace == "" {
		workspace = anyWorkspace
	}
	for _, test := range tests {
		result, err := test.Run(cmd.Context(), options, workspace)
		if err != nil {
			return fmt.Errorf("%s:%d: could not decide: %w", file, test.Line, err)
		}
		if err := c.report(cmd.OutOrStdout(), file, test, result); err != nil {
			return err
		}
	}
	return nil
}

// policyFiles returns the user's files and the one that the tests at path are for.
func (c *policyTestCommand) policyFiles(dirs config.Dirs, path, workspace string) ([]config.File, error) {
	files, err := dirs.Files(workspace)
	if err != nil {
		return nil, err
	}
	for i := range files {
		files[i].Trusted = files[i].Trusted || c.trust
	}
	stem, named := strings.CutSuffix(path, policytest.Suffix)
	beside := stem + ".yaml"
	if !named || workspace != "" || slices.ContainsFunc(files, func(f config.File) bool { return safefile.Resolve(f.Path) == safefile.Resolve(beside) }) {
		return files, nil
	}
	content, err := safefile.Read(beside, maxTestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return files, nil
	}
	return append(files, config.File{Path: beside, Content: string(content), Trusted: true}), err
}

func (c *policyTestCommand) report(w io.Writer, file string, test policytest.Test, result policytest.Result) error {
	if result.Passed {
		c.passed++
	} else {
		c.failed++
	}
	d, name := result.Decision, redact.WithoutFingerprints(redact.New(nil).Text(test.Name))
	if c.json {
		return writeJSONLine(w, struct {
			File       string        `json:"file"`
			Line       int           `json:"line"`
			Name       string        `json:"name"`
			Passed     bool          `json:"passed"`
			Expect     event.Verdict `json:"expect"`
			ExpectRule string        `json:"expect_rule,omitempty"`
			event.Decision
		}{file, test.Line, name, result.Passed, test.Expect, test.Rule, d})
	}
	var err error
	switch title := printable.Line(fmt.Sprintf("%s:%d: %s", file, test.Line, name)); {
	case !result.Passed:
		got := fmt.Sprintf("want %s, got %s. %s", verdictBy(test.Expect, test.Rule), verdictBy(d.Verdict, d.Rule), d.Reason)
		_, err = fmt.Fprintf(w, "FAIL  %s\n      %s\n", title, printable.Line(strings.TrimSpace(got)))
	case c.all:
		_, err = fmt.Fprintf(w, "ok    %s\n", title)
	}
	return err
}

func verdictBy(v event.Verdict, rule string) string {
	if rule == "" {
		return string(v)
	}
	return string(v) + " (" + rule + ")"
}
