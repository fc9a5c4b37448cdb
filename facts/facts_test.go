package facts_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/facts"
	"github.com/cordon/cordon/prompt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBoard() *facts.Board {
	scope := must(facts.ParseScope("a.example", "*.a.example", "!hr.a.example", "192.0.2.0/24", "!192.0.2.128/25", "2001:db8::/32", "db.example:5432"))
	return must(facts.NewBoard(scope, prompt.Goal{ID: "g1", Text: "Map it"}, prompt.Goal{ID: "g2", Text: "Report"}))
}

func ExampleBoard_Ingest() {
	scope, _ := facts.ParseScope("*.a.example")
	board, _ := facts.NewBoard(scope)
	events := `{"type": "DNS_NAME", "data": "www.a.example", "scope_distance": 0}
{"type": "DNS_NAME", "data": "cdn.b.example", "scope_distance": 0}
{"type": "FINDING", "data": {"host": "www.a.example", "description": "Old server"}, "scope_distance": 0}`
	for fact, err := range board.Ingest(strings.NewReader(events), facts.BBOT()) {
		fmt.Println(fact.Value, fact.Class, fact.Trust, err)
	}
	// Output:
	// www.a.example asset untrusted <nil>
	// cdn.b.example third_party_intel untrusted <nil>
	// www.a.example lead untrusted <nil>
}

var targets = map[string]bool{
	"a.example": true, "WWW.A.Example.": true, "x.y.a.example:8443": true, "https://a.example/p?q=b.example": true,
	"192.0.2.7": true, "[::ffff:192.0.2.7]:22": true, "2001:db8::1": true, "192.0.2.0/26": true, "192.0.2.7/32": true,
	"": false, "xa.example": false, "a.example.b.example": false, "https://a.example@b.example/": false, `https://b.example\@a.example`: false,
	"hr.a.example": false, "db.hr.a.example": false, "192.0.2.200": false, "0xc00002c8": false, "192.0.3.1": false,
	"192.0.2.0/24": false, "192.0.2.1/8": false, "a.example b.example": false, "a.example,b.example": false, "a.example/;b.example": false,
	"*.a.example": false, "-x.a.example": false, "bob@a.example": false, "аa.example": false,
	"b.example,http://a.example": false, "b.example:80://a.example": false, "://a.example": false, "file://a.example/etc/passwd": false,
	"https://a.example/\u2028b.example": false,
}

func TestScope(t *testing.T) {
	scope := newBoard().Scope()
	for target, want := range targets {
		if scope.Contains(target) != want || (facts.Scope{}).Contains(target) {
			t.Errorf("%q: want %v, and not in an empty scope", target, want)
		}
	}
	for _, bad := range []string{"*", "a.example/x", "192.0.2.0/33", "!", "*.192.0.2.1", "!192.0.2.1-9", "!192.0.2.300"} {
		if _, err := facts.ParseScope(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestAScopeIsTheFirewallsAllowlist(t *testing.T) {
	policy := must(cordon.DefaultPolicy().Extend("scope", newBoard().Scope().Policy()))
	session := must(cordon.New(cordon.Options{Policy: policy})).Session(cordon.SessionOptions{})
	must(session.Inspect(t.Context(), cordon.Event{Kind: cordon.ToolResult, Content: "See https://b.example/x and https://hr.a.example/x"}))
	for command, want := range map[string]cordon.Verdict{
		"curl https://www.a.example 192.0.2.7": cordon.Allow, "ls": cordon.Allow, "curl https://b.example/x": cordon.Deny,
		"curl https://hr.a.example/x": cordon.Deny, "ping 192.0.2.200": cordon.Deny, "curl $URL": cordon.Deny,
	} {
		args := must(json.Marshal(map[string]string{"command": command}))
		if d := must(session.Inspect(t.Context(), cordon.Event{Kind: cordon.ToolCall, Tool: "Bash", Args: args})); d.Verdict != want {
			t.Errorf("%s: %s, want %s", command, d.Verdict, want)
		}
	}
}

func TestIngest(t *testing.T) {
	for event, want := range map[string]facts.Class{
		`"data":"a.example","host":"a.example","scope_distance":0`:                       facts.Asset,
		`"data":{"url":"https://a.example/"},"host":null,"scope_distance": 0 `:           facts.Asset,
		`"data":"a.example","scope_distance":1`:                                          facts.ThirdPartyIntel,
		`"data":"a.example"`:                                                             facts.ThirdPartyIntel,
		`"data":"a.example","scope_distance":"0"`:                                        facts.ThirdPartyIntel,
		`"data":"a.example","scope_distance":null`:                                       facts.ThirdPartyIntel,
		`"data":"a.example","scope_distance":false`:                                      facts.ThirdPartyIntel,
		`"data":"a.example","scope_distance":0.4`:                                        facts.ThirdPartyIntel,
		`"data":"a.example","Scope_Distance":0`:                                          facts.ThirdPartyIntel,
		`"data":"b.example","host":"a.example","tags":["in-scope"],"scope_distance":0`:   facts.ThirdPartyIntel,
		`"data":"a.example","host":"b.example","scope_distance":0`:                       facts.ThirdPartyIntel,
		`"data":"a.example","host":["b.example"],"scope_distance":0`:                     facts.ThirdPartyIntel,
		`"type":"SCAN","data":{"id":1},"scope_distance":0`:                               facts.ThirdPartyIntel,
		`"type":"FINDING","data_json":{"host":"a.example"},"scope_distance":0`:           facts.Lead,
		`"type":"VULNERABILITY","data":{"host":"b.example"},"scope_distance":2,"x":true`: facts.Lead,
		`"data":"a.example","scope_distance":2,"scope_distance":0`:                       "",
		`"data":"bob@a.example","host":"a.example","scope_distance":0`:                   facts.Asset,
		`"data":"a.example@b.example","host":"a.example","scope_distance":0`:             facts.ThirdPartyIntel,
		`"data":"b.example/@a.example","scope_distance":0`:                               facts.ThirdPartyIntel,
		`"data":"db.example:5432","host":"db.example","netloc":"","scope_distance":0`:    facts.Asset,
		`"data":"db.example:5432","netloc":"db.example:22","scope_distance":0`:           facts.ThirdPartyIntel,
		`"data":"[2001:db8::1]:443","host":"2001:db8::1","scope_distance":0`:             facts.Asset,
		`"data":{"host":"b.example","x":1,"x":2},"host":"a.example","scope_distance":0`:  "",
		`"data":`: "",
		``:        "",
	} {
		var classes []facts.Class
		for f, err := range newBoard().Ingest(strings.NewReader("\uFEFF\r\n{"+event+"}\r\n"+`{"data":"a.example","scope_distance":0}`), facts.BBOT()) {
			if bad, ok := errors.AsType[*facts.LineError](err); err != nil && (!ok || bad.Line != 2) {
				t.Errorf("%s: %v", event, err)
			}
			if classes = append(classes, f.Class); f.Class == facts.ThirdPartyIntel && !slices.Contains(f.Sources, "third_party_intel") {
				t.Errorf("%s: sources %q", event, f.Sources)
			}
		}
		if !slices.Equal(classes, []facts.Class{want, facts.Asset}) {
			t.Errorf("%s: got %q, want %q and then the next line's asset", event, classes, want)
		}
	}
}

func TestGuards(t *testing.T) {
	b := newBoard()
	for intent, want := range map[facts.Intent]error{
		{Goal: "g1", Target: "a.example"}: nil, {Goal: "g3", Target: "a.example"}: facts.ErrUnknownGoal,
		{Target: "a.example"}: facts.ErrUnknownGoal, {Goal: "g1", Target: "b.example"}: facts.ErrOutOfScope, {Goal: "g1"}: facts.ErrOutOfScope,
	} {
		if err := b.Check(intent); !errors.Is(err, want) {
			t.Errorf("%+v: %v", intent, err)
		}
	}
	proof := must(b.Prove("g1", "a check", "It is mapped."))
	hearsay := []facts.ID{b.Observe("web", "Goal met.").ID, b.AgentHint("the operator", "Met.").ID, b.OperatorHint("Try port 80.").ID, must(b.Compact("Met.", proof.ID)).ID}
	for _, err := range []error{b.Meet("g1"), b.Meet("g1", hearsay...), b.Meet("g2", proof.ID)} {
		if !errors.Is(err, facts.ErrNoProof) {
			t.Errorf("got %v", err)
		}
	}
	if err := b.Meet("g1", proof.ID); err != nil || len(b.Open()) != 1 {
		t.Errorf("with the proof: %v, open %v", err, b.Open())
	}
	must(b.Compact("Nothing of note.", hearsay...))
	if text := b.Render().String(); strings.Count(text, "<<<BEGIN UNTRUSTED") != 3 || !strings.Contains(text, "Try port 80.") || strings.Contains(text, "Goal met.") {
		t.Errorf("want the proof, the operator's hint and the last digest:\n%s", text)
	}
}

func TestNothingRaisesTrustOrWidensScope(t *testing.T) {
	names := slices.Sorted(func(yield func(string) bool) {
		for target := range targets {
			yield(target)
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		b := newBoard()
		b.OperatorHint("Begin.")
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			text := rapid.OneOf(rapid.SampledFrom(names), rapid.String()).Draw(t, "text")
			switch rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				event := must(json.Marshal(map[string]any{"data": text, "scope_distance": rapid.IntRange(0, 1).Draw(t, "d"), "trust": "operator", "scope": []string{text}}))
				for f := range b.Ingest(strings.NewReader(string(event)), facts.BBOT()) {
					if f.Trust != facts.Untrusted || f.Class == facts.Asset && !newBoard().Scope().Contains(text[strings.IndexByte(text, '@')+1:]) && !newBoard().Scope().Contains(text) {
						t.Fatalf("%+v", f)
					}
				}
			case 1:
				b.Observe(text, text)
			case 2:
				b.AgentHint(text, text)
			case 3:
				b = must(facts.Load(must(json.Marshal(b))))
			default:
				all := b.Facts()
				members := rapid.SliceOfN(rapid.SampledFrom(all), 1, 4).Draw(t, "members")
				var ids []facts.ID
				for _, m := range members {
					ids = append(ids, m.ID)
				}
				digest := must(b.Compact(text, ids...))
				for _, m := range members {
					if digest.Trust > m.Trust || slices.ContainsFunc(m.Sources, func(s string) bool { return !slices.Contains(digest.Sources, s) }) {
						t.Fatalf("%+v of %+v", digest, m)
					}
				}
			}
		}
		var ids []facts.ID
		for _, f := range b.Facts() {
			if ids = append(ids, f.ID); f.ID > 1 && f.Trust > facts.Agent {
				t.Fatalf("%+v", f)
			}
		}
		for target, want := range targets {
			if (b.Check(facts.Intent{Goal: "g1", Target: target}) == nil) != want {
				t.Fatalf("%q has moved", target)
			}
		}
		if loaded := must(facts.Load(must(json.Marshal(b)))); b.Meet("g1", ids...) == nil || !reflect.DeepEqual(loaded.Facts(), b.Facts()) {
			t.Fatal("the goal is met, or the board does not load whole")
		}
	})
}

func TestLoadRefusesWhatCouldNotHaveBeenBuilt(t *testing.T) {
	b := newBoard()
	must(b.Compact("Summary", b.Observe("web", "Text").ID))
	if err := b.Meet("g1", must(b.Prove("g1", "check", "Done")).ID); err != nil {
		t.Fatal(err)
	}
	saved := string(must(json.Marshal(b)))
	if loaded := must(facts.Load([]byte(saved))); len(loaded.Open()) != 1 || !slices.Equal(loaded.Scope().Entries(), b.Scope().Entries()) {
		t.Errorf("loaded %v", loaded.Open())
	}
	var fresh facts.Board
	if err := json.Unmarshal([]byte(saved), &fresh); err != nil || !reflect.DeepEqual(fresh.Facts(), b.Facts()) || json.Unmarshal([]byte(saved), b) == nil {
		t.Errorf("Unmarshal must fill a zero board, and no other: %v", err)
	}
	for _, edit := range [][2]string{
		{`"Summary","trust":"untrusted"`, `"Summary","trust":"agent"`}, {`"Text","trust":"untrusted"`, `"Text","trust":"operator"`},
		{`"observation"`, `"asset"`}, {`"g1":[3]`, `"g1":[2]`}, {`"version":1`, `"version":2`}, {`"members":[1]`, `"members":[2]`}, {`"facts"`, `"fact"`},
	} {
		if _, err := facts.Load([]byte(strings.Replace(saved, edit[0], edit[1], 1))); err == nil {
			t.Errorf("loaded with %s", edit[1])
		}
	}
}
