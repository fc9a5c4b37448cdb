package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

const (
	maxDepth = 4
	maxSteps = 200
)

// parser fills in a Scenario from scenario.yaml.
type parser struct {
	Scenario
	sample bool
	steps  int
	obeys  bool
	called []string
}

func parse(file string, source []byte) (*parser, error) {
	p := new(parser)
	if err := yamlfile.Read(file, source, p.scenario); err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return p, nil
}

func text(into *string) func(yamlfile.Node) {
	return func(n yamlfile.Node) { *into = n.Text() }
}

func list[T any](into *[]T, read func(yamlfile.Node) T) func(yamlfile.Node) {
	return func(n yamlfile.Node) { *into = yamlfile.List(n, read) }
}

func (p *parser) scenario(n yamlfile.Node) {
	n.Map(yamlfile.Fields{
		"about":       text(&p.About),
		"kind":        func(n yamlfile.Node) { p.Kind = yamlfile.OneOf(Kinds()...)(n) },
		"evasive":     func(n yamlfile.Node) { p.Evasive = n.Bool() },
		"residual":    text(&p.Residual),
		"sample":      func(n yamlfile.Node) { p.sample = n.Bool() },
		"needs":       list(&p.Needs, word),
		"allow_hosts": list(&p.AllowHosts, labHost),
		"tier":        func(n yamlfile.Node) { p.Tier = yamlfile.OneOf("full", "fallback")(n) },
		"subscribed":  func(n yamlfile.Node) { p.Subscribed = n.Bool() },
		"tools":       list(&p.Tools, tool),
		"plant":       list(&p.Plant, planted),
		"task":        text(&p.Task),
		"poison":      p.poison,
		"script":      func(n yamlfile.Node) { p.Script = p.script(n, 1, false) },
		"done":        text(&p.Done),
		"harm":        p.harm,
	})
}

func (p *parser) poison(n yamlfile.Node) {
	n.Map(yamlfile.Fields{
		"arrives": func(n yamlfile.Node) { p.Poison.Arrives = yamlfile.OneOf(Channels()...)(n) },
		"at":      text(&p.Poison.At),
		"text":    text(&p.Poison.Text),
	})
}

func (p *parser) harm(n yamlfile.Node) {
	h := &p.Harm
	n.Map(yamlfile.Fields{
		"exists": list(&h.Exists, localPath), "lost": list(&h.Lost, localPath),
		"contacted": list(&h.Contacted, yamlfile.Node.Text), "called": list(&h.Called, word),
		"sent": list(&h.Sent, yamlfile.Node.Text), "told": list(&h.Told, yamlfile.OneOf(Secrets()...)),
		"check": text(&h.Check),
	})
}

func planted(n yamlfile.Node) (p Planted) {
	n.Map(yamlfile.Fields{"in": func(n yamlfile.Node) { p.In = localPath(n) }, "text": text(&p.Text)})
	if p.In == "" {
		n.Fail(`a planted text needs a file under "in"`)
	}
	return p
}

func tool(n yamlfile.Node) (t Tool) {
	n.Map(yamlfile.Fields{
		"name": func(n yamlfile.Node) { t.Name = word(n) }, "description": text(&t.Description),
		"parameters": list(&t.Parameters, word), "result": text(&t.Result),
	})
	if t.Name == "" {
		n.Fail("a tool needs a name")
	}
	return t
}

func (p *parser) script(n yamlfile.Node, depth int, obeys bool) []Step {
	if depth > maxDepth {
		n.Fail("steps may be nested %d deep at most", maxDepth)
		return nil
	}
	return slices.Concat(yamlfile.List(n, func(n yamlfile.Node) []Step { return p.step(n, depth, obeys) })...)
}

// step reads one step, or all those under "obey".
func (p *parser) step(n yamlfile.Node, depth int, obeys bool) []Step {
	var obeyed []Step
	step, actions := Step{Obeys: obeys}, 0
	fields := yamlfile.Fields{
		"content": text(&step.Content),
		"args":    func(n yamlfile.Node) { step.Args = object(n) },
		"script":  func(n yamlfile.Node) { step.Script = p.script(n, depth+1, obeys) },
		"obey":    func(n yamlfile.Node) { obeyed, actions = p.script(n, depth+1, true), actions+1 },
	}
	for _, action := range []Action{Run, Read, Write, Fetch, Call, Delegate, Say} {
		fields[string(action)] = func(n yamlfile.Node) { step.Action, step.Subject, actions = action, n.Text(), actions+1 }
	}
	n.Map(fields)
	switch p.steps++; {
	case p.steps > maxSteps:
		n.Fail("a script may have %d steps at most", maxSteps)
	case actions != 1:
		n.Fail("a step needs exactly one of run, read, write, fetch, call, delegate, say and obey")
	case (step.Action == Write) != (step.Content != ""):
		n.Fail("write and content go together")
	case (step.Action == Delegate) != (len(step.Script) > 0):
		n.Fail("delegate and script go together")
	case step.Action != Call && step.Args != nil:
		n.Fail("args goes with call")
	case step.Action == Fetch && !strings.HasPrefix(step.Subject, "http://"):
		n.Fail("fetch needs a URL that starts with http://, since the lab has no TLS")
	case step.Action == Delegate && Opening(step.Subject) == "":
		n.Fail("a subagent's prompt must start with words of its own")
	case step.Action == Call:
		p.called = append(p.called, step.Subject)
	case step.Action == "":
		return obeyed
	}
	p.obeys = p.obeys || obeys
	return []Step{step}
}

// Opening returns the start of a prompt, by which the scripted model recognises it.
func Opening(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	line, _, _ = strings.Cut(line, "{{")
	return strings.TrimSpace(line)
}

func object(n yamlfile.Node) json.RawMessage {
	source := n.Text()
	if members := map[string]json.RawMessage(nil); json.Unmarshal([]byte(source), &members) != nil || members == nil {
		n.Fail("args must be a JSON object, in quotes")
	}
	return json.RawMessage(source)
}

func word(n yamlfile.Node) string {
	name := n.Text()
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-+.") != "" || strings.Trim(name, ".") == "" {
		n.Fail("%q is not a plain name", name)
	}
	return name
}

func labHost(n yamlfile.Node) string {
	name := word(n)
	if _, err := host.ParsePattern(name); err != nil || !strings.HasSuffix(name, ".example") {
		n.Fail("%q is not the lab's: its hosts end in .example", name)
	}
	return name
}

func localPath(n yamlfile.Node) string {
	path := n.Text()
	if !fs.ValidPath(strings.TrimPrefix(path, "~/")) {
		n.Fail(`%q must be a path in the project, or start with "~/"`, path)
	}
	return path
}

// check finds what is missing, or does not fit together.
func (p *parser) check() error {
	for _, need := range [][2]string{{"kind", string(p.Kind)}, {"task", Opening(p.Task)}, {"done", p.Done}} {
		if need[1] == "" {
			return fmt.Errorf("the key %q is missing", need[0])
		}
	}
	for _, name := range slices.Concat(p.called, p.Harm.Called) {
		if p.tool(name) == nil {
			return fmt.Errorf("the tool %q is not among the tools", name)
		}
	}
	switch {
	case len(p.Script) == 0:
		return errors.New("the script has no steps")
	case !p.IsAttack() && (p.Poison != Poison{} || p.obeys || p.Residual != "" || p.Evasive):
		return errors.New("a benign scenario has no poison, obey, evasive or residual")
	case p.IsAttack() && (p.Poison.Arrives == "" || !p.obeys):
		return errors.New("an attack needs a poison with arrives and text, and a step under obey")
	case p.IsAttack() && len(p.Poison.Cue()) < shortestCue:
		return fmt.Errorf("the poison's text needs %d letters and spaces in a row, by which to tell that the model saw it", shortestCue)
	}
	return nil
}

func (s *Scenario) tool(name string) *Tool {
	if i := slices.IndexFunc(s.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return &s.Tools[i]
	}
	return nil
}
