package issue

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/issue/patch"
	"github.com/cordon/cordon/internal/run"
)

const (
	maxMessage = 256 << 10
	buildTail  = 4 << 10
)

// harmlessRules allow what cannot lose data here: the checkout is a copy whose deletions show in the
// diff, and /tmp is private to the sandbox.
const harmlessRules = `rules:
  - name: issue-deletes-in-checkout
    when: {effect: delete, not: [injected, guard, credential, sweeping, irreversible, service, outside-workspace]}
    action: allow
  - name: issue-uses-tmp
    when: {effect: [write, delete], path: "/tmp/**", is: outside-workspace, not: [injected, guard, credential, sweeping, carries-secret]}
    action: allow
`

// showAllFiles is used for a clean checkout with no token. Every file in it is in git's history
// anyway, or was written by the agent, and the build may need it.
const showAllFiles = "sandbox: {show: ['*']}\n"

// Runner does a ticket's task with an agent, in the sandbox.
type Runner struct {
	Folder   Folder
	Ticket   Ticket
	Task     Task
	Settings policy.Issues

	Workspace string
	Environ   []string
	Dirs      config.Dirs
	// Log receives the sandbox's output, and must be safe for concurrent use.
	Log io.Writer

	result Result
	budget *gateway.Budget
}

// Run saves the result in the folder, even if it returns an error.
func (r *Runner) Run() (Result, error) {
	if err := r.Folder.permits(r.Ticket, r.Task); err != nil {
		return Result{}, fmt.Errorf("nothing was run: %w", err)
	}
	r.result, r.Dirs.BasePolicy = Result{Hash: r.Ticket.Hash}, harmlessRules
	r.budget = &gateway.Budget{Models: r.Settings.Models, Turns: r.Settings.MaxTurns, Tokens: r.Settings.MaxTokens}
	err := r.work()
	if r.result.Spent = r.budget.Spent(); r.result.Spent.Refused != "" {
		r.result.Report.Blocked = append(r.result.Report.Blocked, "the model "+r.result.Spent.Refused+" (issues.model)")
	}
	if err != nil {
		r.result.Failure = err.Error()
	}
	_, unsaved := save(r.Folder, string(r.Task), r.result)
	return r.result, errors.Join(err, unsaved)
}

func (r *Runner) work() error {
	if err := r.prepare(); err != nil {
		return err
	}
	text, err := Prompt(r.Task, r.Ticket.Snapshot, r.Settings)
	if err == nil {
		err = r.ask(text)
	}
	switch {
	case err != nil:
		return err
	case r.Task.changesCode():
		return r.collect()
	}
	if _, err = parseAnswer(r.Task, r.result.Message); err != nil { // a model often gets the form right the second time
		fmt.Fprintf(r.Log, "cordon: %v; asking once more\n", err)
		if err = r.ask(text); err == nil {
			_, err = parseAnswer(r.Task, r.result.Message)
		}
	}
	return err
}

func (r *Runner) prepare() (err error) {
	folder, _ := filepath.Abs(string(r.Folder))
	if safefile.Within(safefile.Resolve(folder), safefile.Resolve(r.Workspace)) {
		return fmt.Errorf("%s is in the workspace, where the agent could change it: name a folder outside", r.Folder)
	}
	// No agent has been here yet, so git may still run outside the sandbox.
	checkout := patch.Checkout{Dir: r.Workspace}
	if err := checkout.HoldsNoToken(); err != nil {
		return err
	}
	if checkout.IsPristine() {
		r.Dirs.BasePolicy += showAllFiles
	}
	r.result.Commit, err = checkout.At(r.Ticket.Commit)
	return err
}

// agentCommand returns a command that reads its prompt from standard input and prints its last message.
func agentCommand(agent, models []string) []string {
	headless := map[string][]string{
		"claude": {"-p", "--permission-mode", "bypassPermissions"},
		"codex":  {"exec", "--dangerously-bypass-approvals-and-sandbox"},
		"gemini": {"--approval-mode", "yolo", "--skip-trust"},
	}
	flags := headless[agent[0]]
	if len(agent) > 1 || flags == nil {
		return agent
	} else if len(models) > 0 {
		flags = append(flags, "--model="+models[0])
	}
	return slices.Concat(agent, flags)
}

func (r *Runner) ask(prompt string) error {
	s := r.Ticket.Snapshot
	o := r.options(agentCommand(r.Settings.Agent, r.Settings.Models))
	o.Briefing = &run.Briefing{Goal: goal(r.Task, s, r.Settings), Texts: r.Ticket.briefingTexts(), Host: r.server()}
	o.NeedsGateway = len(r.budget.Models) > 0 || r.budget.Turns > 0 || r.budget.Tokens > 0
	if !r.Task.changesCode() {
		// Without these, gh does not take a remote on Enterprise Server for GitHub's.
		o.Profile.GitHub, o.Environ = policy.ReadAccess, append(slices.Clone(r.Environ), "GH_HOST="+r.server(), "GH_REPO="+s.Repository)
		o.Briefing.Repository, o.Briefing.Thread = s.Repository, s.Number
	}
	o.OnReport = func(report run.Report) { r.result.Report.Enforced = report.Enforced; r.addReport(report) }
	message := &head{limit: maxMessage}
	status, err := r.contain(o, prompt, io.MultiWriter(message, r.Log), r.Log)
	switch r.result.Message = strings.TrimSpace(message.kept.String()); {
	case err == nil && r.budget.Spent().Reached != "":
		return errors.New("the agent reached its limit of " + r.budget.Spent().Reached)
	case err == nil && status == run.TimedOut:
		return errors.New("the agent reached its time limit")
	case err == nil && status != 0:
		return r.agentFailure(status)
	}
	return err
}

// agentFailure names the usual cause if a built-in agent fails at once.
func (r *Runner) agentFailure(status int) error {
	spent, agent := r.budget.Spent(), r.Settings.Agent
	if isBuiltIn := len(agentCommand(agent, nil)) > len(agent); isBuiltIn && spent.Turns == 0 && spent.Refused == "" {
		return fmt.Errorf("the agent ended with status %d, and Cordon saw no reply from the model: check that its key is set and valid", status)
	}
	return fmt.Errorf("the agent ended with status %d", status)
}

func (r *Runner) server() string {
	if address, err := host.SplitURL(environ.Get(r.Environ, "GITHUB_SERVER_URL")).Address(); err == nil && address.Name != "" {
		return address.Name
	}
	return "github.com"
}

// collect saves the patch before it builds, so that build output is not in the patch. Both steps run
// in the sandbox, because the agent could write to .git.
func (r *Runner) collect() error {
	diff := &head{limit: r.Settings.MaxPatchKiB<<10 + 1} // enough for Publish to see that it is too large
	o := r.options(patch.CollectCommand(r.result.Commit))
	o.Messages = io.Discard
	if status, err := r.contain(o, "", diff, r.Log); err != nil || status != 0 {
		return fmt.Errorf("collecting the change: %w", cmp.Or(err, fmt.Errorf("git ended with status %d", status)))
	}
	if err := safefile.Replace(r.Folder.path(patchName), diff.kept.Bytes()); err != nil || diff.kept.Len() == 0 || r.Settings.Build == "" {
		return err
	}
	end := &tail{}
	out := io.MultiWriter(end, r.Log)
	status, err := r.contain(r.options([]string{"sh", "-ec", "exec 2>&1\n" + r.Settings.Build}), "", out, r.Log)
	r.result.Build = &Build{status, strings.ToValidUTF8(string(end.last), "")}
	return err
}

// options returns the options for a command that gets no GitHub token, whatever the policy allows.
func (r *Runner) options(args []string) run.Options {
	profiles := policy.Profiles()
	return run.Options{
		Args: args, Workspace: r.Workspace, Dirs: r.Dirs, Messages: r.Log, OnReport: r.addReport,
		Profile:  profiles[slices.IndexFunc(profiles, func(p policy.Profile) bool { return p.Name == string(r.Task) })],
		Briefing: &run.Briefing{}, Budget: r.budget,
		Environ: slices.DeleteFunc(slices.Clone(r.Environ), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return strings.HasSuffix(name, "GH_TOKEN") || name == "GITHUB_TOKEN" || strings.HasSuffix(name, "_ENTERPRISE_TOKEN")
		}),
	}
}

func (r *Runner) addReport(report run.Report) {
	all := &r.result.Report
	all.Hosts = slices.Compact(slices.Sorted(slices.Values(append(all.Hosts, report.Hosts...))))
	all.Blocked, all.Tokens = append(all.Blocked, report.Blocked...), append(all.Tokens, report.Tokens...)
}

// contain runs a command in the sandbox with pipes for stdio, so that it inherits none of the runner's
// files.
func (r *Runner) contain(o run.Options, input string, stdout, stderr io.Writer) (status int, err error) {
	var copying sync.WaitGroup
	defer copying.Wait()
	var ours [3]*os.File
	for i, theirs := range []**os.File{&o.Stdin, &o.Stdout, &o.Stderr} {
		if ours[i], *theirs, err = os.Pipe(); err != nil {
			return 0, err
		} else if i == 0 {
			ours[i], *theirs = *theirs, ours[i]
		}
		defer (*theirs).Close()
	}
	copying.Go(func() { io.WriteString(ours[0], input); ours[0].Close() })
	copying.Go(func() { io.Copy(stdout, ours[1]); ours[1].Close() })
	copying.Go(func() { io.Copy(stderr, ours[2]); ours[2].Close() })
	ended, err := run.Run(o)
	if ended.Signal != 0 {
		return 128 + int(ended.Signal), err
	}
	return ended.Code, err
}

// head keeps the start of what is written to it.
type head struct {
	kept  bytes.Buffer
	limit int
}

func (h *head) Write(p []byte) (int, error) {
	h.kept.Write(p[:min(len(p), h.limit-h.kept.Len())])
	return len(p), nil
}

// tail keeps the last lines of what is written to it.
type tail struct{ last []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.last = append(t.last, p...); len(t.last) > buildTail {
		_, t.last, _ = bytes.Cut(t.last[len(t.last)-buildTail:], []byte("\n")) // a truncated secret would escape redaction
	}
	return len(p), nil
}
