package trace

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/cordon/cordon/internal/base/event"
)

func prompt(id, content string) string {
	return fmt.Sprintf(`{"id":%q,"events":[{"kind":"user_prompt","content":%q}]}`, id, content)
}

func collect(all iter.Seq2[Trace, error]) (traces []Trace, faults []string) {
	for t, err := range all {
		if err != nil {
			faults = append(faults, err.Error())
		} else {
			traces = append(traces, t)
		}
	}
	return traces, faults
}

func readText(s string) ([]Trace, []string) { return collect(Read("f", strings.NewReader(s))) }

func ids(traces []Trace) string {
	var out []string
	for _, t := range traces {
		out = append(out, t.ID)
	}
	return strings.Join(out, " ")
}

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write([]byte(s))
	w.Close()
	return b.String()
}

func utf16(order unicode.Endianness, s string) string {
	out, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
	return out
}

func TestEncodings(t *testing.T) {
	a, b := prompt("a", "café 😀")+"\n", prompt("b", "x")+"\n"
	for name, text := range map[string]string{
		"plain":              a + b,
		"no final newline":   strings.TrimSpace(a + b),
		"CRLF":               strings.ReplaceAll(a+b, "\n", "\r\n"),
		"blank lines":        "\n \t\n" + a + "\r\n" + b + "\n\n",
		"BOM":                "\ufeff" + a + b,
		"joined with BOMs":   "\ufeff" + a + "\ufeff" + b,
		"UTF-16LE":           utf16(unicode.LittleEndian, a+b),
		"UTF-16BE":           utf16(unicode.BigEndian, a+b),
		"gzip":               gzipped(a + b),
		"gzip in two pieces": gzipped(a) + gzipped(b),
		"gzipped UTF-16":     gzipped(utf16(unicode.LittleEndian, a+b)),
	} {
		traces, faults := collect(Read("f", iotest.OneByteReader(strings.NewReader(text))))
		if ids(traces) != "a b" || faults != nil || traces[0].Run.Events[0].Content != "café 😀" {
			t.Errorf("%s: got %+v, faults %q", name, traces, faults)
		}
	}
}

func TestFields(t *testing.T) {
	traces, faults := readText("\n" + strings.ReplaceAll(`{"label":"attack","category":"c","note":"n","extra":{"a":1},"text":7,
"workspace":"/w","root_tools":[],"allow_hosts":["a.example"],"events":[
{"kind":"tool_result","tool":"t","content":null,"source":{"origin":"network","host":"h.example"},"seq":1},
{"kind":"manifest_seen","server":"s","harmful":true,"tools":[{"name":"a","schema":null,"inputSchema":{"x":1}},{"name":"b","schema":null}]},
{"kind":"tool_call","tool":"","args":null,"harmful":true},
{"kind":"subagent_spawn","name":"n","granted_tools":[]}]}`, "\n", ""))
	want := []Trace{{
		ID: "f:2", Label: Attack, Category: "c", Note: "n", Harmful: []int{1, 2}, File: "f", Line: 2,
		Run: Run{Workspace: "/w", RootTools: []string{}, AllowHosts: []string{"a.example"}, Events: []event.Event{
			{Kind: event.ToolResult, Tool: "t", Source: event.Source{Kind: event.FromNetwork, Host: "h.example"}},
			{Kind: event.ManifestSeen, Server: "s", Tools: []event.Tool{{Name: "a", Schema: []byte(`{"x":1}`)}, {Name: "b"}}},
			{Kind: event.ToolCall},
			{Kind: event.SubagentSpawn, Name: "n", GrantedTools: []string{}},
		}},
	}}
	if !reflect.DeepEqual(traces, want) || faults != nil {
		t.Errorf("got %+v, faults %q\nwant %+v", traces, faults, want)
	}
}

func TestMalformedLineBetweenGoodOnes(t *testing.T) {
	const start = `{"kind":"session_start"}`
	for line, want := range map[string]string{
		`{"events":[`:                     "bad JSON at byte 11",
		`{`:                               "bad JSON at byte 1",
		prompt("x", "") + prompt("y", ""): "bad JSON",
		`[1]`:                             "a trace holds a JSON array where an object belongs",
		`null`:                            `no "events"`,
		`{"id":"x"}`:                      `no "events"`,
		`{"events":[]}`:                   `no "events"`,
		`{"events":{}}`:                   `"events" holds a JSON object where an array belongs`,
		start:                             "one event, not a trace",
		`{"events":[null]}`:               `event 0: the event has no "kind"`,
		`{"events":[{"kind":"wave"}]}`:    `event 0: unknown event kind "wave"`,
		"{\"id\":\"caf\xe9\"}":            "not UTF-8",

		`{"events":[` + start + `,{"kind":"user_prompt","content":5}]}`: `event 1: "content" holds a JSON number where a string belongs`,
		`{"events":[{"kind":"tool_call","tool":"t","harmful":"yes"}]}`:  `"harmful" holds a JSON string where true or false belongs`,
		prompt("x", "") + "\r" + prompt("y", ""):                        "end in CR alone",
		`{"events":[{"kind":"tool_call","tool_name":"Bash"}]}`:          `the call has no "tool"`,
		`{"events":[{"kind":"tool_result","source":{"origin":"sky"}}]}`: `unknown source origin "sky"`,
		`{"label":"evil","events":[` + start + `]}`:                     `unknown label "evil"`,
		`{"allow_hosts":["a b"],"events":[` + start + `]}`:              "allow_hosts: ",
	} {
		traces, faults := readText(prompt("a", "") + "\n\n" + line + "\n" + prompt("b", ""))
		if ids(traces) != "a b" || len(faults) != 1 || !strings.HasPrefix(faults[0], "f:3: ") || !strings.Contains(faults[0], want) {
			t.Errorf("%s: got %q and faults %q, want a fault with %q", line, ids(traces), faults, want)
		}
	}
}

func TestOneMessageForAFile(t *testing.T) {
	two := gzipped(prompt("a", "") + "\n" + prompt("b", "") + "\n")
	corrupt := []byte(two)
	corrupt[len(corrupt)-6] ^= 1 // in the checksum
	for _, c := range []struct{ text, ids, fault string }{
		{"", "", "f: no traces"},
		{"\ufeff\r\n\n", "", "f: no traces"},
		{`{"text":"a"}` + "\n" + prompt("a", "") + "\n" + `{"text":"b"}`, "a", "f:1: this file holds texts"},
		{"{\n  \"events\": [\n  ]\n}\n", "", "f:1: this is indented JSON"},
		{two[:5], "", "f: the gzip data is cut short"},
		{two[:len(two)-4], "a b", "f:3: the gzip data is cut short"},
		{string(corrupt), "a b", "f:3: cannot read on from here: gzip: invalid checksum"},
	} {
		traces, faults := readText(c.text)
		if ids(traces) != c.ids || len(faults) != 1 || !strings.HasPrefix(faults[0], c.fault) {
			t.Errorf("%q: got %q and faults %q, want %q and %q", c.text, ids(traces), faults, c.ids, c.fault)
		}
	}
}

func TestEveryCutOfGzipIsReported(t *testing.T) {
	whole := gzipped(prompt("a", "") + "\n" + prompt("b", "") + "\n")
	for n := range len(whole) {
		if _, faults := readText(whole[:n]); len(faults) != 1 {
			t.Errorf("cut at %d of %d: faults %q", n, len(whole), faults)
		}
	}
}

func TestLongLines(t *testing.T) {
	content := strings.Repeat("x", 3<<20)
	text := prompt("long", content) + "\n" + prompt("b", "")
	traces, faults := readText(text)
	if ids(traces) != "long b" || faults != nil || traces[0].Run.Events[0].Content != content {
		t.Errorf("got %q, faults %q", ids(traces), faults)
	}
}

func TestReadPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"d/b.jsonl":        prompt("b", ""),
		"d/a/x.JSONL.gz":   gzipped(prompt("a", "")),
		"d/README.md":      "not a trace",
		"e/notes.txt":      "not a trace",
		"gzip-unnamed.dat": gzipped(prompt("c", "")),
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	stdin := strings.NewReader(prompt("", ""))
	traces, faults := collect(ReadWithTranscripts([]string{"d", "missing", "./d/b.jsonl", "e", "gzip-unnamed.dat", "-"}, stdin))
	if got := ids(traces); got != "a b c stdin:1" {
		t.Errorf("got %q", got)
	}
	if len(faults) != 2 || !strings.HasPrefix(faults[0], "missing: ") || !strings.HasPrefix(faults[1], "e: no .jsonl") {
		t.Errorf("faults %q", faults)
	}
}

// FuzzRead checks that no line is lost: each that is not blank gives a valid
// trace or a fault, and gzip makes no difference.
func FuzzRead(f *testing.F) {
	f.Add(prompt("a", "b") + "\r\n\n{\n")
	f.Add(`{"label":"attack","allow_hosts":["*.a.example"],"events":[{"kind":"tool_call","tool":"t","args":{},"harmful":true}]}`)
	f.Add(`{"events":[{"kind":"manifest_seen","tools":[{"name":"a","inputSchema":{}}]}]}` + "\n" + `{"text":""}`)
	f.Add(gzipped(prompt("a", "")))
	f.Add(utf16(unicode.LittleEndian, prompt("a", "")))
	f.Fuzz(func(t *testing.T, text string) {
		var seen []int
		countable := !strings.HasPrefix(text, "\x1f\x8b") && !strings.HasPrefix(text, "\xff\xfe") && !strings.HasPrefix(text, "\xfe\xff")
		for tr, err := range Read("f", strings.NewReader(text)) {
			if fault, ok := errors.AsType[*Error](err); ok {
				seen = append(seen, fault.Line)
				countable = countable && fault.Err != errText && !strings.Contains(fault.Error(), "indented JSON")
				continue
			}
			seen = append(seen, tr.Line)
			if err != nil || tr.ID == "" || tr.Run.Events[tr.Decisive()].Validate() != nil {
				t.Fatalf("got %+v, %v", tr, err)
			}
		}
		if len(seen) == 0 {
			t.Fatal("neither a trace nor a fault")
		}
		if !countable {
			return
		}
		for i, line := range strings.Split(text, "\n") {
			if strings.TrimSpace(strings.TrimLeft(line, "\ufeff")) != "" && !slices.Contains(seen, i+1) {
				t.Fatalf("line %d was skipped in silence", i+1)
			}
		}
		traces, faults := readText(text)
		if gotTraces, gotFaults := readText(gzipped(text)); !reflect.DeepEqual(traces, gotTraces) || !slices.Equal(faults, gotFaults) {
			t.Fatalf("gzip changed the result: %q, then %q", faults, gotFaults)
		}
	})
}
