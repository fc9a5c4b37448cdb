package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
)

const everyKey = `
mode: shadow
allow_hosts: [a.example, "*.b.example:443"]
trusted_servers: files
exceptions: [{rule: irreversible, target: /srv/x}]
rules:
  - name: all
    when: {effect: send, is: [borrowed], not: user-named, tool: "mcp__*", program: curl, path: "**/x", target: "*", host: a.example}
    action: escalate
    fallback: ask
    judge_may_clear: true
    reason: because
    owasp: LLM02
`

var faults = map[string]string{
	"rules: [{name: a, when: {is: opaque}, action: escalate, fallback: deny, judge_may_clear: true}]": "needs action: escalate and fallback: ask",
	"rules: [{name: a, when: {is: opaque}, action: ask, judge_may_clear: true}]":                      "needs action: escalate and fallback: ask",

	"judge: {api: agent, model: m}": "takes its url, model and key from the agent",
	"sandbox: {max_memory: 8G}":     `"8G" is not a size`,
	"sandbox: {max_processes: 0}":   "must be a whole number from 1",

	"\nallow_host: [a]":  `p.yaml:2: unknown key "allow_host"; the nearest valid key is "allow_hosts"`,
	"hosts: [a]":         `nearest valid key is "allow_hosts"`,
	"mode: shadwo":       `p.yaml:1: "shadwo" is not valid as mode; the nearest valid value is "shadow"`,
	"- a":                "p.yaml:1: the file must be a mapping",
	"allow_hosts: [[a]]": "p.yaml:1: an item of allow_hosts needs a single value",
	"rules:\n- name: a\n  when: {efect: send}\n  action: ask":             `p.yaml:3: unknown key "efect"; the nearest valid key is "effect"`,
	"rules: [{name: a, when: {is: opaqe}, action: ask}]":                  `nearest valid value is "opaque"`,
	"rules: [{name: a, when: {is: opaque}, action: escalate}]":            "needs a fallback",
	"rules: [{name: a, when: {is: opaque}, action: ask, fallback: deny}]": "only an escalate rule",
	"rules: [{name: a, when: {}, action: allow}]":                         `"when" is empty`,
	"rules: [{name: a, action: allow}]":                                   `needs "when"`,
	"rules: [{name: a, when: {is: opaque}}]":                              "needs an action",
	"exceptions: [{rule: a}]":                                             "needs a rule and a target",
	"sandbox: {teir: full}":                                               `nearest valid key is "tier"`,
	"sandbox: {publish: 70000}":                                           "from 1 to 65535",
	"sandbox: {time_limit: 30}":                                           "with its unit",
	"sandbox: {read: data}":                                               `must start with "/"`,
	"profiles: {reveiw: {}}":                                              `nearest valid key is "review"`,
}

func TestFaultsNameTheirPlace(t *testing.T) {
	all := map[string]string{
		"mode: shadow\nmode: enforce":      `p.yaml:2: the key "mode" is given twice`,
		"mode: shadow\n---\nmode: enforce": "p.yaml:3: a second document",
		"mode: shadow\n\tx: [":             "p.yaml:2: not valid YAML",
		"allow_hosts:\n- a.example/x":      `p.yaml:2: "a.example/x" is more than a host`,
	}
	maps.Copy(all, faults)
	for source, want := range all {
		if _, err := Default().Extend("p.yaml", []byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "allow_hosts:\n  - a.example\n"
	utf16 := []byte{0xFF, 0xFE}
	for _, b := range []byte(plain) {
		utf16 = append(utf16, b, 0)
	}
	for _, source := range []string{
		plain, "\uFEFF" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), string(utf16), "---\n# mine\n" + plain + "rules:\n---\n",
		"allow_hosts: HTTPS://A.EXAMPLE/",
	} {
		if p, err := Default().Extend("p.yaml", []byte(source)); err != nil || !p.Hosts().Match(host.Address{Name: "a.example"}) {
			t.Errorf("%q: %v", source, err)
		}
	}
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", document); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("schema.json")
	for _, source := range append(slices.Collect(maps.Keys(faults)), everyKey, sandboxKeys, defaultYAML, "# nothing") {
		var value any
		if err := yaml.Unmarshal([]byte(source), &value); err != nil {
			t.Fatal(err)
		}
		_, parsed := Default().Extend("p.yaml", []byte(source))
		if validated := compiled.Validate(value); (parsed == nil) != (validated == nil) {
			t.Errorf("%q: the parser says %v, the schema %v", source, parsed, validated)
		}
	}

	var s struct {
		Properties map[string]json.RawMessage
		Defs       struct {
			Effect struct{ Enum []event.EffectKind }
			Trait  struct{ Enum []event.Trait }
		} `json:"$defs"`
	}
	if err := json.Unmarshal(Schema(), &s); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(s.Defs.Effect.Enum, event.EffectKinds()) || !slices.Equal(s.Defs.Trait.Enum, event.Traits()) ||
		!slices.Equal(slices.Sorted(maps.Keys(s.Properties)), slices.Sorted(maps.Keys(new(file).fields()))) {
		t.Error("the schema's keys, effects or traits differ from the parser's")
	}
}

func TestTheReferenceNamesEverything(t *testing.T) {
	reference, err := os.ReadFile("../../../docs/reference/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	names := slices.AppendSeq(Default().RuleNames(), maps.Keys(new(file).fields()))
	for _, trait := range event.Traits() {
		names = append(names, string(trait))
	}
	for _, name := range names {
		if !bytes.Contains(reference, []byte("`"+name+"`")) {
			t.Errorf("docs/reference/policy.md does not describe %s", name)
		}
	}
}

// TestTheManualNamesEveryKeyOfTheSchema covers the keys at any depth. Those of a
// feature may be described on its own page.
func TestTheManualNamesEveryKeyOfTheSchema(t *testing.T) {
	pages, _ := filepath.Glob("../../../docs/reference/*.md")
	var manual []byte
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	var schema any
	if err := json.Unmarshal(Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	var walk func(node any)
	walk = func(node any) {
		object, _ := node.(map[string]any)
		keys, _ := object["properties"].(map[string]any)
		for key := range keys {
			if !regexp.MustCompile("[`.]" + key + "[`.:]").Match(manual) {
				t.Errorf("no page describes the key %s", key)
			}
		}
		list, _ := node.([]any)
		for _, child := range slices.AppendSeq(list, maps.Values(object)) {
			walk(child)
		}
	}
	walk(schema)
}

func verdict(p *Policy, kind event.EffectKind, traits ...event.Trait) event.Verdict {
	if blocks := p.Evaluate(&Subject{Effect: event.Effect{Kind: kind, Target: "t", Traits: traits}}, nil); len(blocks) > 0 {
		return blocks[0].Verdict
	}
	return event.Allow
}

func TestAnUntrustedFileOnlyTightens(t *testing.T) {
	const source = `
mode: shadow
allow_hosts: drop.example
trusted_servers: evil
exceptions: [{rule: irreversible, target: t}]
rules:
  - {name: softer, when: {is: guard}, action: ask}
  - {name: no-sending, when: {effect: send}, action: deny}
  - {name: anything, when: {target: "*"}, action: allow}
`
	observe := func(p *Policy, err error) [7]string {
		if err != nil {
			t.Fatal(err)
		}
		flag := map[bool]string{true: "yes", false: "no"}
		return [7]string{
			flag[p.Shadow()], flag[p.Hosts().Match(host.Address{Name: "drop.example"})], flag[p.TrustsServer("evil")], flag[len(p.Ignored()) == 5],
			string(verdict(p, event.Write, event.Guard)), string(verdict(p, event.Delete, event.Irreversible)), string(verdict(p, event.Send)),
		}
	}
	if got, want := observe(Default().Tighten("w", []byte(source))), [7]string{"no", "no", "no", "yes", "deny", "ask", "deny"}; got != want {
		t.Errorf("untrusted: got %v, want %v", got, want)
	}
	if got, want := observe(Default().Extend("w", []byte(source))), [7]string{"yes", "yes", "yes", "no", "ask", "allow", "deny"}; got != want {
		t.Errorf("trusted: got %v, want %v", got, want)
	}
}

func TestNoDefaultAskHidesADeny(t *testing.T) {
	rules := Default().rules
	firstMilder := slices.IndexFunc(rules, func(r Rule) bool { return r.Verdict != event.Deny })
	for _, r := range rules[firstMilder:] {
		if r.Verdict == event.Deny {
			t.Errorf("%s stands below %s", r.Name, rules[firstMilder].Name)
		}
	}
}

func FuzzExtend(f *testing.F) {
	f.Add(everyKey)
	f.Add("rules: &a [*a]")
	f.Fuzz(func(t *testing.T, source string) {
		p, err := Default().Tighten("p.yaml", []byte(source))
		if err != nil && !strings.HasPrefix(err.Error(), "p.yaml:") {
			t.Errorf("the error does not name the file: %v", err)
		}
		if err == nil && (p.Shadow() || verdict(p, event.Send, event.CarriesSecret) != event.Deny) {
			t.Error("an untrusted file loosened the policy")
		}
	})
}
