package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/issue/actions"
	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/github/githubtest"
)

func TestIssueDoctor(t *testing.T) {
	workflow, _ := actions.Workflow{Issues: policy.Default().Issues(), Action: "a/b@c", KeyVariable: "MODEL_KEY", RunsOn: "linux"}.Render()
	type repository struct {
		githubtest.Setup
		files, token map[string]string
	}
	for name, c := range map[string]struct {
		change func(*repository)
		status exitStatus
		// want has a part of each line that is not "ok".
		want []string
	}{
		"ready":     {func(*repository) {}, 0, nil},
		"no secret": {func(r *repository) { r.Secrets = []string{"OTHER"} }, 1, []string{"gh secret set MODEL_KEY"}},
		"the organisation's secret": {func(r *repository) {
			r.Secrets, r.OrganizationSecrets = nil, append(slices.Repeat([]string{"OTHER"}, 100), "MODEL_KEY")
		}, 0, nil},
		"no label":           {func(r *repository) { r.Labels = nil }, 1, []string{"gh label create cordon"}},
		"nothing allowed":    {func(r *repository) { r.NoActions, r.NoPulls = true, true }, 1, []string{"Actions is off", "may not open"}},
		"unprotected":        {func(r *repository) { r.DefaultRules = []github.Rule{{Type: "deletion"}} }, 0, []string{"can push to main"}},
		"classic protection": {func(r *repository) { r.DefaultRules, r.Protection = nil, &github.Protection{PullRequests: &struct{}{}} }, 0, nil},
		"signed commits":     {func(r *repository) { r.OtherRules = []github.Rule{{Type: "required_signatures"}} }, 1, []string{"(required_signatures)"}},
		"another label":      {func(r *repository) { r.files[".cordon.yaml"] = "issues: {build: make, label: go ahead}" }, 1, []string{"init --force", "create 'go ahead'"}},
		"broken settings":    {func(r *repository) { r.files[".cordon.yaml"] = "issues: {lable: x}" }, 1, []string{"lable", "could not check  label"}},
		"a blocked event":    {func(r *repository) { r.files[actions.File] += "  pull_request_target:\n" }, 0, []string{"Actions > Policies"}},
		"no workflow":        {func(r *repository) { delete(r.files, actions.File) }, 1, []string{"cordon issue init", "set ANTHROPIC_API_KEY"}},
		"an older workflow": {func(r *repository) {
			r.files[actions.File] = workflow[:strings.Index(workflow, "\n  stop:")] + workflow[strings.Index(workflow, "\n  triage:"):]
		}, 0, []string{"cancels no agent"}},
		"a weak token": {func(r *repository) {
			r.DefaultRules, r.token = nil, map[string]string{"contents": "read", "issues": "read"}
		}, 2,
			[]string{"could not check  actions", `"Secrets"`, "could not check  pull requests", "could not check  default branch"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := repository{
				githubtest.Setup{Secrets: []string{"MODEL_KEY"}, Labels: []string{"cordon"}, DefaultRules: []github.Rule{{Type: "pull_request"}}},
				map[string]string{actions.File: workflow, ".cordon.yaml": "issues: {build: make}"},
				map[string]string{"contents": "write", "issues": "write", "secrets": "write", "administration": "write"},
			}
			c.change(&r)
			hub, checkout := githubtest.New(t), t.TempDir()
			hub.Seed(r.files)
			hub.Configure(r.Setup)
			hub.Checkout(checkout, "main")
			t.Chdir(checkout)
			for variable, value := range map[string]string{"API_URL": hub.API, "SERVER_URL": "", "REPOSITORY": "", "TOKEN": hub.Token(r.token)} {
				t.Setenv("GITHUB_"+variable, value)
			}
			before := len(hub.Requests())
			var out strings.Builder
			root := newRootCommand()
			root.SetOut(&out)
			root.SetArgs([]string{"issue", "doctor"})

			err := root.Execute()

			lines := slices.DeleteFunc(slices.Collect(strings.Lines(out.String())), func(line string) bool { return strings.HasPrefix(line, "ok ") })
			if status, _ := errors.AsType[exitStatus](err); status != c.status || out.Len() == 0 || !slices.EqualFunc(lines, c.want, strings.Contains) {
				t.Errorf("got %v and\n%s", err, &out)
			}
			if requests := hub.Requests()[before:]; strings.Count(fmt.Sprint(requests), "GET ") != len(requests) {
				t.Errorf("it did more than read: %q", requests)
			}
		})
	}
}
