package policytest

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

const sample = `tests:
  - tool: pay
    args: {amount: 1.5, to: "12", urgent: true, day: 2026-01-02, tags: [a, null]}
    before: [{prompt: Hello, command: ls, result: a.txt}]
    expect: ask
`

func TestArgsKeepTheirTypes(t *testing.T) {
	tests, err := Parse("t.yaml", []byte(sample))
	if err != nil || len(tests[0].Events) != 4 {
		t.Fatal(tests, err)
	}
	const want = `{"amount":1.5,"day":"2026-01-02","tags":["a",null],"to":"12","urgent":true}`
	if got := string(tests[0].Events[3].Args); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPromptHasItsRole(t *testing.T) {
	tests, err := Parse("t.yaml", []byte("tests: [{prompt: a, role: operator, before: [{prompt: b, role: customer}, {prompt: c}], command: ls, expect: allow}]"))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []event.Role{event.RoleOperator, event.RoleCustomer, ""} {
		if got := tests[0].Events[i].Role; got != want {
			t.Errorf("prompt %d: got %q, want %q", i, got, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for source, want := range map[string]string{
		"":                       "no tests",
		"tests: [{command: ls}]": `t.yaml:1: a test needs "expect"`,
		"tests: [{command: ls, role: operator, expect: ask}]":         "a role needs a prompt",
		"tests: [{expect: allow}]":                                    "needs a command",
		"tests: [{command: ls, expect: block}]":                       "nearest valid value",
		"tests: [{command: ls, tool: Bash, expect: ask}]":             "either a command",
		"tests: [{tool: x, args: ls, expect: ask}]":                   "must be a mapping",
		"tests: [{command: ls, expect: allow, rule: x}]":              "does not go with",
		"tests: [{command: ls, expect: ask, before: [{result: hi}]}]": "a result needs",
		"tests: [{tool: x, args: &a {b: *a}, expect: ask}]":           "nested more than",
	} {
		if _, err := Parse("t.yaml", []byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, source string) {
		tests, _ := Parse("t.yaml", []byte(source))
		for _, test := range tests {
			if last := test.Events[len(test.Events)-1]; last.Kind != event.ToolCall || last.Validate() != nil || test.Expect == "" {
				t.Errorf("%+v cannot be judged", test)
			}
		}
	})
}
