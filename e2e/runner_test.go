//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/github/githubtest"
)

// runner stands in for GitHub Actions. It runs a workflow's own conditions and
// scripts, each job in new folders and with a token of its own permissions. Only
// the steps that say "uses" are imitated.
type runner struct {
	*machine
	hub *githubtest.Server
	// secret stands for the runner's own token, which is in its variables and files.
	secret   string
	artifact string
}

type workflowJob struct {
	If          string
	Permissions map[string]string
	Outputs     map[string]string
	Steps       []struct {
		ID, If, Uses, Run string
		With, Env         map[string]string
	}
}

// workflowRun is what one event led to.
type workflowRun struct {
	// results lists the jobs that ran, as "gate:success".
	results      []string
	log, summary string
	// values holds what expressions can read, by dotted name.
	values map[string]string
}

// newRunner makes a repository of the files, and of what "cordon issue init" writes.
func newRunner(m *machine, files map[string]string, initFlags ...string) *runner {
	r := &runner{machine: m, hub: githubtest.New(m.t), secret: "runner-" + rand.Text()}
	githubtest.Write(m.t, m.project, files)
	m.run("cordon", append([]string{"issue", "init"}, initFlags...)...)
	for _, name := range []string{".cordon.yaml", ".github/workflows/cordon.yml"} {
		files[name] = m.read(name)
	}
	r.hub.Seed(files)
	return r
}

// want runs the workflow for an event, and wants just these jobs to end so.
func (r *runner) want(e github.Event, results string) workflowRun {
	r.t.Helper()
	var workflow struct {
		On   map[string]struct{ Types []string }
		Jobs yaml.Node
	}
	must(r.t, yaml.Unmarshal([]byte(r.hub.Git("show", "main:.github/workflows/cordon.yml")), &workflow))
	if _, listed := workflow.On["pull_request_target"]; listed && e.Name == "pull_request" {
		e.Name = "pull_request_target"
	}
	wantIn(r.t, "the triggers", fmt.Sprint(workflow.On[e.Name].Types), e.Action)
	if !r.hub.Starts(e) {
		workflow.Jobs.Content = nil
	}
	payload, _ := json.Marshal(e)
	run := workflowRun{values: map[string]string{"github.repository": githubtest.Repository, "secrets.ANTHROPIC_API_KEY": r.key}}
	run.values["github.event_name"], run.values["github.actor"] = e.Name, e.Sender.Login
	if !githubtest.GetsSecrets(e) {
		delete(run.values, "secrets.ANTHROPIC_API_KEY")
	}
	flatten("github.event", payload, run.values)
	for jobs := workflow.Jobs.Content; len(jobs) > 0; jobs = jobs[2:] {
		var job workflowJob
		must(r.t, jobs[1].Decode(&job))
		name, result := jobs[0].Value, "skipped"
		if r.evaluate(job.If, run.values) == "true" {
			result = r.job(name, job, e.Name, payload, &run)
			run.results = append(run.results, name+":"+result)
		}
		run.values["needs."+name+".result"] = result
	}
	if got := strings.Join(run.results, " "); got != results {
		r.t.Fatalf("the jobs ended as %q, want %q\n%s", got, results, run.log)
	}
	return run
}

// newJob returns a machine with a new home and workspace, and the runner's variables.
func (r *runner) newJob(event string) (job *machine, temp string) {
	root, err := os.MkdirTemp(filepath.Dir(r.home), "job")
	must(r.t, err)
	job, temp = new(*r.machine), root+"/work/_temp"
	job.project = root + "/work/app"
	must(r.t, os.MkdirAll(job.project, 0o700))
	job.write(temp+"/credentials", r.secret)
	job.env = append(job.env[:len(job.env):len(job.env)], "HOME="+root, "CORDON_HOME=", "GITHUB_ACTIONS=true", "GITHUB_RUN_ID=1",
		"GITHUB_API_URL="+r.hub.API, "GITHUB_SERVER_URL="+r.hub.URL, "GITHUB_EVENT_NAME="+event, "RUNNER_TEMP="+temp, "ACTIONS_RUNTIME_TOKEN="+r.secret)
	if r.model != nil {
		job.env = append(job.env, "ANTHROPIC_BASE_URL="+r.model.URL)
	}
	for _, name := range []string{"GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_STEP_SUMMARY"} {
		job.write(temp+"/"+name, "")
		job.env = append(job.env, name+"="+temp+"/"+name)
	}
	return job, temp
}

func (r *runner) job(name string, job workflowJob, event string, payload []byte, run *workflowRun) (result string) {
	m, temp := r.newJob(event)
	m.write(temp+"/GITHUB_EVENT_PATH", string(payload))
	run.values["runner.temp"], run.values["github.token"] = temp, r.hub.Token(job.Permissions)
	expand := func(text string) string {
		return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(text, func(e string) string { return r.evaluate(e, run.values) })
	}
	result = "success"
	for _, step := range job.Steps {
		if githubtest.TargetsOldNode(step.Uses) {
			run.log += "Node.js 20 is deprecated: " + step.Uses + "\n"
		}
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case result != "success" && step.If == "":
		case action == "actions/checkout" && job.Permissions["contents"] != "" && step.With["persist-credentials"] == "false":
			r.hub.Checkout(m.project, expand(step.With["ref"]))
		case action == "actions/upload-artifact":
			r.artifact = expand(step.With["path"])
		case action == "actions/download-artifact":
			must(r.t, os.CopyFS(expand(step.With["path"]), os.DirFS(r.artifact)))
		case strings.HasSuffix(action, "/cordon"): // it and the agents are on PATH
		case action != "":
			r.t.Fatalf("the job %s cannot use %s", name, step.Uses)
		default:
			var env []string
			for variable, value := range step.Env {
				env = append(env, variable+"="+expand(value))
			}
			out, err := m.try(env, "bash", "-ec", "exec 2>&1\n"+expand(step.Run))
			if run.log += out; err != nil {
				result = "failure"
			}
			for line := range strings.Lines(m.read(temp + "/GITHUB_OUTPUT")) {
				output, value, _ := strings.Cut(strings.TrimSpace(line), "=")
				run.values["steps."+step.ID+".outputs."+output] = value
			}
		}
	}
	for output, value := range job.Outputs {
		run.values["needs."+name+".outputs."+output] = expand(value)
	}
	if run.summary += m.read(temp + "/GITHUB_STEP_SUMMARY"); m.read(temp+"/GITHUB_ENV") != "" {
		r.t.Errorf("the job %s wrote to GITHUB_ENV", name)
	}
	return result
}

func flatten(name string, value json.RawMessage, into map[string]string) {
	var members map[string]json.RawMessage
	var text string
	if json.Unmarshal(value, &text) == nil {
		into[name] = text
	} else if json.Unmarshal(value, &members) == nil {
		for key, member := range members {
			flatten(name+"."+key, member, into)
		}
	}
}

// evaluate computes an expression of the workflow, which but for its quotes is also one of Go.
func (r *runner) evaluate(expression string, values map[string]string) string {
	source := strings.NewReplacer("${{", "", "}}", "", "'", `"`).Replace(expression)
	tree, err := parser.ParseExpr(source)
	must(r.t, err)
	var value func(ast.Expr) string
	value = func(e ast.Expr) string {
		switch e := e.(type) {
		case *ast.BasicLit:
			return strings.Trim(e.Value, `"`)
		case *ast.SelectorExpr:
			return values[source[e.Pos()-1:e.End()-1]]
		case *ast.ParenExpr:
			return value(e.X)
		case *ast.UnaryExpr:
			return strconv.FormatBool(value(e.X) != "true")
		case *ast.BinaryExpr:
			x, y := value(e.X), value(e.Y)
			return strconv.FormatBool(map[token.Token]bool{
				token.EQL: x == y, token.NEQ: x != y, token.LAND: x == "true" && y == "true", token.LOR: x == "true" || y == "true",
			}[e.Op])
		case *ast.CallExpr:
			if name := fmt.Sprint(e.Fun); name == "startsWith" || name == "cancelled" {
				return strconv.FormatBool(name == "startsWith" && strings.HasPrefix(value(e.Args[0]), value(e.Args[1])))
			}
		}
		r.t.Fatalf("cannot evaluate %s", expression)
		return ""
	}
	return value(tree)
}
