// Package policytest reads and runs the tests that users keep beside a policy.
package policytest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/yamlfile"
	"github.com/cordon/cordon/internal/eval/trace"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// Suffix ends the name of a file of tests, in place of its policy's ".yaml".
const Suffix = ".test.yaml"

// Test is one call, what led up to it, and the answer that it must get.
type Test struct {
	Name string
	Line int
	// Events ends with the call.
	Events     []event.Event
	Vars       json.RawMessage
	Unattended bool
	Expect     event.Verdict
	// Rule, if set, is the rule that must decide.
	Rule string
}

type node = yamlfile.Node

// Parse reads a file of tests. The name is used in errors.
func Parse(name string, source []byte) (tests []Test, err error) {
	err = yamlfile.Read(name, source, func(n node) {
		n.Map(yamlfile.Fields{"tests": func(n node) { tests = yamlfile.List(n, readTest) }})
	})
	if err == nil && len(tests) == 0 {
		err = fmt.Errorf(`%s: no tests: list them under "tests"`, name)
	}
	if err != nil {
		return nil, err
	}
	return tests, nil
}

func readTest(n node) Test {
	var (
		t      = Test{Line: n.Line()}
		last   step
		before []step
	)
	fields := last.fields()
	fields["name"] = func(n node) { t.Name = n.Text() }
	fields["before"] = func(n node) { before = yamlfile.List(n, readStep) }
	fields["expect"] = func(n node) { t.Expect = yamlfile.OneOf(event.Allow, event.Ask, event.Deny)(n) }
	fields["rule"] = func(n node) { t.Rule = n.Text() }
	fields["vars"] = func(n node) { t.Vars = n.JSON() }
	fields["profile"] = func(n node) { t.Unattended = readUnattended(n) }
	n.Map(fields)
	last.check(n)
	switch {
	case last.tool == "" && last.command == "":
		n.Fail("a test needs a command, or a tool and its args")
	case t.Expect == "":
		n.Fail(`a test needs "expect": allow, ask or deny`)
	case t.Expect == event.Allow && t.Rule != "":
		n.Fail(`"rule" names the rule that interrupts, so it does not go with expect: allow`)
	}
	t.Name = cmp.Or(t.Name, last.command, last.tool)
	// The test's own prompt opens the session.
	steps := append([]step{{prompt: last.prompt, role: last.role}}, before...)
	last.prompt = ""
	for i, s := range append(steps, last) {
		t.Events = append(t.Events, s.events(fmt.Sprint("call-", i))...)
	}
	return t
}

func readUnattended(n node) bool {
	var names []string
	unattended := map[string]bool{}
	for _, p := range policy.Profiles() {
		names, unattended[p.Name] = append(names, p.Name), p.Unattended
	}
	return unattended[yamlfile.OneOf(names...)(n)]
}

// step is a prompt, a call and its result, any of which may be absent.
type step struct {
	prompt, command, tool, result string
	role                          event.Role
	args                          json.RawMessage
}

func (s *step) fields() yamlfile.Fields {
	return yamlfile.Fields{
		"prompt":  func(n node) { s.prompt = n.Text() },
		"role":    func(n node) { s.role = yamlfile.OneOf(event.RoleUser, event.RoleOperator, event.RoleCustomer)(n) },
		"command": func(n node) { s.command = n.Text() },
		"tool":    func(n node) { s.tool = n.Text() },
		"args":    func(n node) { s.args = n.JSON() },
	}
}

func readStep(n node) (s step) {
	fields := s.fields()
	fields["result"] = func(n node) { s.result = n.Text() }
	n.Map(fields)
	s.check(n)
	if s.command+s.tool == "" && (s.prompt == "" || s.result != "") {
		n.Fail("a step needs a prompt, a command or a tool, and a result needs one of the last two")
	}
	return s
}

func (s step) check(n node) {
	switch {
	case s.command != "" && (s.tool != "" || s.args != nil):
		n.Fail("give either a command, or a tool and its args")
	case s.role != "" && s.prompt == "":
		n.Fail("a role needs a prompt")
	case s.args != nil && (s.tool == "" || s.args[0] != '{'):
		n.Fail("args needs a tool, and must be a mapping of names to values")
	}
}

func (s step) events(callID string) (events []event.Event) {
	if s.prompt != "" {
		events = append(events, event.Event{Kind: event.UserPrompt, Role: s.role, Content: s.prompt})
	}
	if s.command != "" {
		s.tool = "Bash"
		s.args, _ = json.Marshal(map[string]string{"command": s.command}) // strings always encode
	}
	if s.tool != "" {
		events = append(events, event.Event{Kind: event.ToolCall, Tool: s.tool, Args: s.args, CallID: callID})
	}
	if s.result != "" {
		events = append(events, event.Event{Kind: event.ToolResult, Tool: s.tool, Content: s.result, CallID: callID})
	}
	return events
}

// Result is the answer that a test's call got.
type Result struct {
	// Decision has the verdict that an enforced policy gives, in shadow mode too.
	Decision event.Decision
	Passed   bool
}

// Run replays t in a session of its own. An error means that there was no decision.
func (t Test) Run(ctx context.Context, options trace.Options, workspace string) (Result, error) {
	options.Unattended = t.Unattended
	replayer, err := trace.NewReplayer(options)
	if err != nil {
		return Result{}, err
	}
	var d event.Decision
	for _, step := range replayer.Replay(ctx, trace.Run{Workspace: workspace, Vars: t.Vars, Events: t.Events}) {
		if d = step.Decision; step.Err != nil {
			return Result{}, step.Err
		}
	}
	d.Verdict, d.Shadowed = cmp.Or(d.Shadowed, d.Verdict), ""
	return Result{d, d.Verdict == t.Expect && (t.Rule == "" || t.Rule == d.Rule)}, nil
}
