package actions

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/cordon/cordon/internal/firewall/policy"
)

//go:embed workflow.yml.tmpl
var workflowTemplate string

// File is where a repository keeps the workflow.
const File = ".github/workflows/cordon.yml"

// AllowTarget is what a public repository must do for a workflow that [Workflow.ReviewsForks].
const AllowTarget = "In Settings > Actions > Policies, allow the event pull_request_target for " + File + "."

// Workflow holds the options of the workflow that Cordon writes.
type Workflow struct {
	policy.Issues
	// Action is where Cordon's own action is: OWNER/NAME@REF. A local one would
	// come from the checkout, which some jobs lack and an agent may have written.
	Action string
	// Release, if set, is the version whose archive the action installs instead of building its source.
	// Checksums, if set, is the SHA-256 that the release's SHA256SUMS must have.
	Release, Checksums string
	// KeyVariable names both the secret and the variable that hold the model's key.
	KeyVariable string
	RunsOn      string
	// Enterprise picks the versions of the artifact actions that Enterprise Server has.
	Enterprise bool
}

// KeyVariable returns the variable from which a known agent takes its key, or "".
func KeyVariable(agent string) string {
	return map[string]string{"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY"}[agent]
}

// Render returns the workflow's file.
func (w Workflow) Render() (string, error) {
	// These are inserted into YAML and expressions without escaping.
	for _, field := range [][3]string{
		{"the action", w.Action, `^\w[\w.-]*/[\w./-]+@[\w./-]+$`},
		{"the release", w.Release, `^(v[\d.]+)?$`},
		{"the digest of the release's checksums", w.Checksums, `^([0-9a-f]{64})?$`},
		{"the key's variable", w.KeyVariable, `^[A-Z][A-Z0-9_]*$`},
		{"the runner", w.RunsOn, `^\w[\w.-]*$`},
		{"the label", w.Label, `^[^\pC'{}]+$`},
		{"the command", w.Command, `^[/@][\w-]+$`},
	} {
		if !regexp.MustCompile(field[2]).MatchString(field[1]) {
			return "", fmt.Errorf("%s, %q, cannot stand in a workflow: it must match %s", field[0], field[1], field[2])
		}
	}
	var text strings.Builder
	t := template.Must(template.New("").Delims("<<", ">>").Parse(workflowTemplate))
	err := t.Execute(&text, w)
	return text.String(), err
}

// Installs returns the agent that the action is to install, if it knows one.
func (w Workflow) Installs() string {
	if KeyVariable(w.Agent[0]) == "" {
		return "none"
	}
	return w.Agent[0]
}

// ReviewsForks reports whether strangers' pull requests are reviewed unasked. Only that needs
// pull_request_target, which public repositories block by default.
func (w Workflow) ReviewsForks() bool { return w.Review && w.Dispatch == policy.DispatchAll }
