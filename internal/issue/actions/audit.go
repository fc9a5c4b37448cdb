package actions

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

// MaxWorkflow is the size of the largest workflow that is audited.
const MaxWorkflow = 1 << 20

// Warning is a risk in a workflow. Its message may quote the file.
type Warning struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

type auditPatterns struct{ expression, index, comparison, untrusted, variable *regexp.Regexp }

var patterns = sync.OnceValue(func() auditPatterns {
	return auditPatterns{
		expression: regexp.MustCompile(`(?s)\$\{\{.*?\}\}`),
		index:      regexp.MustCompile(`\[\s*'([\w-]+)'\s*\]`),
		// A comparison yields only true or false, so its operands cannot inject code.
		comparison: regexp.MustCompile(`(?:contains|startswith|endswith)\([^()]*\)|[\w.]+\s*[!=]=\s*'[^']*'`),
		untrusted: regexp.MustCompile(`github\.head_ref|tojson\(\s*github(?:\.event(?:\.(?:issue|comment|review|pull_request|discussion))?)?\s*\)|` +
			`github\.event\.[\w.*\[\]]*\b(?:title|body|message|page_name|display_title|head_branch|head\.ref|head\.label|author\.name|author\.email)\b`),
		variable: regexp.MustCompile(`\benv\.([\w-]+)`),
	}
})

// Audit checks a workflow or a composite action for checkouts that leave their token on disk, and for
// scripts that interpolate untrusted text.
func Audit(name string, source []byte) ([]Warning, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(source, &root); err != nil {
		return nil, fmt.Errorf("%s: not valid YAML: %w", name, err)
	}
	a := &audit{file: name, seen: map[*yaml.Node]bool{}}
	a.walk(&root, nil, false)
	return a.warnings, nil
}

type audit struct {
	file     string
	seen     map[*yaml.Node]bool // an alias is read once, so that aliases cannot multiply the work
	warnings []Warning
}

func member(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return resolved(n.Content[i+1])
		}
	}
	return &yaml.Node{}
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

// walk visits a node. Tainted lists the variables in scope that hold untrusted text.
func (a *audit) walk(n *yaml.Node, tainted []string, isStep bool) {
	if n = resolved(n); a.seen[n] {
		return
	}
	a.seen[n] = true
	env := member(n, "env").Content
	for i := 0; i+1 < len(env); i += 2 {
		if untrustedIn(resolved(env[i+1]).Value, tainted) != nil {
			tainted = append(slices.Clip(tainted), strings.ToLower(env[i].Value))
		}
	}
	if isStep {
		a.step(n, tainted)
		return
	}
	for _, step := range member(n, "steps").Content {
		a.walk(step, tainted, true)
	}
	for _, child := range n.Content {
		a.walk(child, tainted, false)
	}
}

func (a *audit) step(step *yaml.Node, tainted []string) {
	uses, with := member(step, "uses"), member(step, "with")
	action, _, _ := strings.Cut(strings.ToLower(uses.Value), "@")
	if action == "actions/checkout" && !strings.EqualFold(member(with, "persist-credentials").Value, "false") {
		a.warnings = append(a.warnings, Warning{a.file, uses.Line, "persisted-token",
			`actions/checkout leaves its token on disk for every later step: add "persist-credentials: false" under "with"`})
	}
	script := member(step, "run")
	if action == "actions/github-script" {
		script = member(with, "script")
	}
	for _, at := range untrustedIn(script.Value, tainted) {
		line := script.Line
		if script.Style&yaml.LiteralStyle != 0 {
			line += 1 + strings.Count(script.Value[:at[0]], "\n")
		}
		a.warnings = append(a.warnings, Warning{a.file, line, "text-in-script",
			fmt.Sprintf(`%.200s pastes a stranger's text into code: put it in a variable under "env", and read that as "$NAME"`, script.Value[at[0]:at[1]])})
	}
}

// untrustedIn returns the positions of the expressions in text that yield untrusted text.
func untrustedIn(text string, tainted []string) (found [][]int) {
	p := patterns()
	for _, at := range p.expression.FindAllStringIndex(text, 1000) {
		expression := p.comparison.ReplaceAllString(p.index.ReplaceAllString(strings.ToLower(text[at[0]:at[1]]), ".$1"), "")
		if p.untrusted.MatchString(expression) ||
			slices.ContainsFunc(p.variable.FindAllStringSubmatch(expression, -1), func(m []string) bool { return slices.Contains(tainted, m[1]) }) {
			found = append(found, at)
		}
	}
	return found
}
