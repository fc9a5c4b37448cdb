package actions

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/firewall/policy"
)

func FuzzLogIssuesNoCommand(f *testing.F) {
	f.Add("::add-mask::x\n  ::error::y\ra ##[set-output]z\r::warning::w\u2028", "#")
	f.Add("#", "#[error]x")
	f.Setenv("GITHUB_ACTIONS", "true")
	f.Fuzz(func(t *testing.T, first, second string) {
		var out strings.Builder
		log := OpenLog(&out)
		fmt.Fprint(log, first)
		fmt.Fprint(log, second)
		log.Close()
		lines := strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' || r == '\r' })
		if token, ok := strings.CutPrefix(lines[0], "::stop-commands::"); !ok || len(token) < 20 || lines[len(lines)-1] != "::"+token+"::" {
			t.Errorf("it is not wrapped: %q", lines)
		}
		for _, line := range lines[1 : len(lines)-1] {
			if !strings.HasPrefix(line, "|") || strings.Contains(line, "##[") {
				t.Errorf("the runner could obey %q", line)
			}
		}
	})
}

func TestLogRedacts(t *testing.T) {
	var out strings.Builder
	log, secret := OpenLog(&out), strings.ToLower(rand.Text()[:18])+rand.Text()[:18]
	fmt.Fprint(log, "token ghp_")
	fmt.Fprintln(log, secret)
	if log.Close(); !strings.Contains(out.String(), "| token REDACTED_github_pat\n") {
		t.Errorf("the log is %q", out.String())
	}
}

func TestOutputsAreWords(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out")
	t.Setenv("GITHUB_OUTPUT", file)
	good, bad := SetOutputs(map[string]string{"a": "run"}), SetOutputs(map[string]string{"b": "x\ndispatch"})
	if got, _ := os.ReadFile(file); good != nil || bad == nil || string(got) != "a=run\n" {
		t.Errorf("got %v, %v and %q", good, bad, got)
	}
}

const risky = `on: issues
env: {TITLE: "${{ github.event.issue.title }}"}
jobs:
  a:
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: |
          echo "$TITLE" ${{ github.event.issue.number }} ${{ contains(github.event.issue.body, 'x') }}
          echo "${{ github.event['comment'].BODY }}"
      - run: echo ${{ env.TITLE }}
      - uses: actions/github-script@v7
        with: {script: "log(${{ toJSON(github.event) }})"}
      - {run: 'echo "$BODY"', env: {BODY: "${{ github.event.issue.body }}"}}
`

func TestAudit(t *testing.T) {
	for _, source := range []string{risky, "\ufeff" + strings.ReplaceAll(risky, "\n", "\r\n")} {
		warnings, err := Audit("w.yml", []byte(source))
		var got []string
		for _, w := range warnings {
			got = append(got, fmt.Sprint(w.Line, " ", w.Rule))
		}
		if want := []string{"6 persisted-token", "11 text-in-script", "12 text-in-script", "14 text-in-script"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func FuzzAudit(f *testing.F) {
	f.Add(risky)
	f.Add("a: &a {steps: [*a]}")
	f.Fuzz(func(t *testing.T, source string) {
		warnings, _ := Audit("w.yml", []byte(source))
		for _, w := range warnings {
			if w.Line < 1 || w.Line > len(source) {
				t.Errorf("%+v is not in the file", w)
			}
		}
	})
}

func TestWorkflowKeepsKeyAndWritingTokenApart(t *testing.T) {
	w := Workflow{Issues: policy.Default().Issues(), Action: "a/b@v1", KeyVariable: "MODEL_KEY", RunsOn: "linux"}
	text, err := w.Render()
	var parsed struct{ Jobs map[string]yaml.Node }
	if warnings, _ := Audit("", []byte(text)); err != nil || warnings != nil || yaml.Unmarshal([]byte(text), &parsed) != nil || len(parsed.Jobs) == 0 {
		t.Fatalf("%v, %v in:\n%s", err, warnings, text)
	}
	for name, node := range parsed.Jobs {
		job, _ := yaml.Marshal(&node)
		has := func(part string) bool { return strings.Contains(string(job), part) }
		if has("secrets.") != has("cordon issue run") || has("secrets.") && has(": write") || !has("permissions:") ||
			has("contents: write") != (name == "publish") || name == "change" && has("github.token") {
			t.Errorf("the job %s is:\n%s", name, job)
		}
	}
	w.Label = "x' || true || '"
	if _, err := w.Render(); err == nil {
		t.Error("a label became part of an expression")
	}
}

func TestOnlyWorkSharesAConcurrencyGroup(t *testing.T) {
	text, _ := Workflow{Issues: policy.Default().Issues(), Action: "a/b@v1", KeyVariable: "MODEL_KEY", RunsOn: "linux"}.Render()
	var parsed struct {
		Concurrency struct{ Group string }
		Jobs        struct{ Gate struct{ If string } }
	}
	err := yaml.Unmarshal([]byte(text), &parsed)
	wanted, answer, ok := strings.Cut(parsed.Jobs.Gate.If, " || (github.event.action == 'created'")
	group := "'/cordon stop') && github.run_id || ( " + wanted + " ) && 'work' || (github.event.action == 'created'" + answer + " && 'answer' || github.run_id }}"
	if err != nil || !ok || !strings.HasSuffix(parsed.Concurrency.Group, group) {
		t.Errorf("got %+v, %v", parsed, err)
	}
}

func TestALocalActionIsRefused(t *testing.T) {
	for _, action := range []string{"./", "./tools/cordon@v1"} {
		if _, err := (Workflow{Issues: policy.Default().Issues(), Action: action, KeyVariable: "MODEL_KEY", RunsOn: "linux"}).Render(); err == nil {
			t.Errorf("%s was taken", action)
		}
	}
}
