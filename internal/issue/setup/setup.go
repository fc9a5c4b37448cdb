// Package setup checks, through GitHub's API, that a repository is ready for the workflow. It only reads.
package setup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/issue/actions"
	"github.com/cordon/cordon/internal/issue/github"
)

// Status is how one check ended.
type Status string

// The statuses. The workflow works despite a Warning, but not despite a Problem.
const (
	OK        Status = "ok"
	Warning   Status = "warning"
	Problem   Status = "problem"
	Unchecked Status = "could not check"
)

// Finding is the result of one check. Detail holds the remedy, and may quote GitHub.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
}

// Examine runs every check. It fails only if the repository cannot be read at all.
func Examine(ctx context.Context, client *github.Client) ([]Finding, error) {
	repository, err := client.Describe(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the repository %s: %w", client.Repository, err)
	}
	e := &exam{ctx: ctx, client: client, repository: repository}
	var all []Finding
	for _, c := range []struct {
		name  string
		check func() (Status, string)
	}{
		{"settings", e.readSettings}, {"workflow", e.readWorkflow}, {"actions", e.actionsRun}, {"secret", e.secret}, {"label", e.label},
		{"pull requests", e.pulls}, {"default branch", e.defaultBranch}, {"Cordon's branches", e.ownBranches},
	} {
		status, detail := c.check()
		all = append(all, Finding{c.name, status, detail})
	}
	return all, nil
}

// exam is the state of one Examine.
type exam struct {
	ctx        context.Context
	client     *github.Client
	repository github.Repository
	// settings is nil, and workflow empty, until they have been read.
	settings *policy.Issues
	workflow string
}

// unchecked names the fine-grained permission that a refused request needs.
func unchecked(err error, permission string) (Status, string) {
	if github.IsDenied(err) {
		return Unchecked, fmt.Sprintf("the token may not look: it needs to read %q (%v)", permission, err)
	}
	return Unchecked, err.Error()
}

func (e *exam) readSettings() (Status, string) {
	content, err := e.client.DefaultBranchFile(e.ctx, config.WorkspaceFileName)
	if err != nil {
		return unchecked(err, "Contents")
	}
	p, err := config.Settings([]config.File{{Path: config.WorkspaceFileName, Content: content, Trusted: true}})
	if err != nil {
		return Problem, err.Error()
	}
	if e.settings = new(p.Issues()); content == "" {
		return Warning, fmt.Sprintf("%s has no %s, so the defaults apply and no change is built", e.repository.DefaultBranch, config.WorkspaceFileName)
	} else if e.settings.Build == "" {
		return Warning, "issues.build is not set, so no change is built"
	}
	return OK, config.WorkspaceFileName + " is valid"
}

func (e *exam) readWorkflow() (Status, string) {
	var err error
	if e.workflow, err = e.client.DefaultBranchFile(e.ctx, actions.File); err != nil {
		return unchecked(err, "Contents")
	}
	const again = `run "cordon issue init --force", and push it`
	switch has := func(part string) bool { return strings.Contains(e.workflow, part) }; {
	case e.workflow == "":
		return Problem, fmt.Sprintf(`%s has no %s: run "cordon issue init", and push it`, e.repository.DefaultBranch, actions.File)
	case e.settings != nil && !(has("'"+e.settings.Label+"'") && has("'"+e.settings.Command+"'")):
		return Problem, "it does not start for the label and the command in the settings: " + again
	case !has("outputs.task == 'stop'"):
		return Warning, "it is an older one, in which the command to stop cancels no agent and a reporter's answer starts no triage: " + again
	case has("  pull_request_target:") && !e.repository.Private:
		return Warning, "public repositories block one of its events by default. " + actions.AllowTarget
	case has("actions/checkout@v4"):
		return Warning, "its actions target Node 20: " + again
	}
	return OK, actions.File + " is on " + e.repository.DefaultBranch
}

func (e *exam) actionsRun() (Status, string) {
	switch p, err := e.client.ActionsPolicy(e.ctx); {
	case err != nil:
		return unchecked(err, "Administration")
	case !p.Enabled:
		return Problem, "GitHub Actions is off: turn it on in Settings > Actions > General"
	case p.Allowed != "all":
		return Warning, "only some actions are allowed: see that Cordon's and GitHub's own are, in Settings > Actions > General"
	}
	return OK, "GitHub Actions is on"
}

func (e *exam) secret() (Status, string) {
	name := ""
	if m := regexp.MustCompile(`\$\{\{ secrets\.(\w+) \}\}`).FindStringSubmatch(e.workflow); m != nil {
		name = m[1]
	} else if e.settings != nil {
		name = actions.KeyVariable(e.settings.Agent[0])
	}
	if name == "" {
		return Unchecked, "neither the workflow nor the settings gave its name"
	}
	found, err := e.client.HasSecret(e.ctx, name, false)
	if err == nil && !found && e.repository.Owner.Type == "Organization" {
		found, err = e.client.HasSecret(e.ctx, name, true)
	}
	if err != nil {
		return unchecked(err, "Secrets")
	} else if !found {
		return Problem, "it is not set: gh secret set " + name
	}
	return OK, name + " is set; nobody can read whether it is right"
}

func (e *exam) label() (Status, string) {
	if e.settings == nil {
		return Unchecked, "the settings, which name it, were not read"
	}
	name := printable.ShellWord(e.settings.Label)
	if found, err := e.client.HasLabel(e.ctx, e.settings.Label); err != nil {
		return unchecked(err, "Issues")
	} else if !found {
		return Problem, "it does not exist: gh label create " + name
	}
	return OK, name + " exists"
}

func (e *exam) pulls() (Status, string) {
	if may, err := e.client.JobsMayOpenPulls(e.ctx); err != nil {
		return unchecked(err, "Administration")
	} else if !may {
		return Problem, "jobs may not open them: allow it in Settings > Actions > General"
	}
	return OK, "jobs may open them"
}

// rules returns which of some kinds of rule hold for a branch.
func (e *exam) rules(branch string, kinds ...string) ([]string, error) {
	rules, err := e.client.Rules(e.ctx, branch)
	return slices.DeleteFunc(kinds, func(kind string) bool { return !slices.Contains(rules, github.Rule{Type: kind}) }), err
}

// defaultBranch matters because GitHub cannot limit the token of the job "publish" to some branches.
func (e *exam) defaultBranch() (Status, string) {
	branch := e.repository.DefaultBranch
	rules, noRules := e.rules(branch, "pull_request", "update")
	if len(rules) > 0 {
		return OK, "a ruleset stops direct pushes to " + branch
	}
	switch p, err := e.client.Protection(e.ctx, branch); {
	case p.PullRequests != nil || p.Pushers != nil:
		return OK, "branch protection stops direct pushes to " + branch
	case err != nil:
		return unchecked(err, "Administration")
	case noRules != nil:
		return unchecked(noRules, "Metadata")
	}
	return Warning, "a job's token can push to " + branch + ": require pull requests in Settings > Rules"
}

func (e *exam) ownBranches() (Status, string) {
	// Cordon creates a branch and pushes to it directly, with unsigned commits that nothing has run on.
	rules, err := e.rules("cordon/issue-1-00000000", "creation", "update", "pull_request", "required_signatures", "required_status_checks", "required_deployments")
	if err != nil {
		return unchecked(err, "Metadata")
	} else if len(rules) > 0 {
		return Problem, "a ruleset would refuse Cordon's pushes (" + strings.Join(rules, ", ") + "): exclude cordon/* from it"
	}
	return OK, "no ruleset stops pushes to cordon/*"
}
