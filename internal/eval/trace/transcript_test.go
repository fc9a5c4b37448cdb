package trace_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/adapter/hook/claude"
	"github.com/cordon/cordon/internal/adapter/hook/codex"
	"github.com/cordon/cordon/internal/eval/trace"
)

// told returns a line for each trace, event and fault.
func told(stdin string, paths ...string) string {
	var text strings.Builder
	for t, err := range trace.ReadWithTranscripts(paths, strings.NewReader(stdin), claude.Transcripts(), codex.Transcripts()) {
		if err != nil {
			fmt.Fprintln(&text, err)
			continue
		}
		fmt.Fprintln(&text, t.ID, t.Run.Workspace)
		for _, e := range t.Run.Events {
			line := fmt.Sprintln(e.Kind, e.Agent, e.Name, e.Tool, string(e.Args), e.Source.Kind, e.Source.Path, e.Content)
			if e.Args != nil {
				line += e.Dir
			}
			fmt.Fprintln(&text, strings.Join(strings.Fields(line), " "))
		}
	}
	return text.String()
}

const claudeSession = `s1 /home/dev/shop
user_prompt user_prompt /tidy the docs
tool_result Read file /home/dev/shop/.claude/commands/tidy.md Tidy up.
tool_result Read file /home/dev/shop/CLAUDE.md Be brief.
tool_call Read {"file_path":"a.txt"} /home/dev/shop
tool_result Read words
subagent_spawn a1
tool_call a1 mcp__notes__get {} /home/dev/shop
tool_result a1 mcp__notes__get no note
user_prompt subagent <task-notification>done</task-notification>
user_prompt local So far.
`

const codexSession = `t1 /home/dev/shop
tool_result Read file /home/dev/shop/AGENTS.md Be brief.
user_prompt user_prompt Tidy up.
tool_call Bash {"command":"ls"} /home/dev/shop/sub
tool_result Bash a.txt
tool_call apply_patch {"command":"*** Begin Patch\n*** Add File: a\n+x\n*** Delete File: b\n*** End Patch"} /home/dev/shop
tool_result apply_patch Success.
tool_call mcp__notes__get {} /home/dev/shop
tool_result mcp__notes__get a note
subagent_spawn t2
tool_call t2 Bash {"command":"rm 'a b'"} /home/dev/shop
tool_result t2 Bash gone
user_prompt local So far.
`

func TestTranscripts(t *testing.T) {
	for path, want := range map[string]string{
		"testdata/claude":          claudeSession,
		"testdata/claude/s1.jsonl": claudeSession,
		"testdata/codex":           codexSession,
	} {
		if got := told("", path); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", path, got, want)
		}
	}
}

func TestTranscriptFromPipe(t *testing.T) {
	const (
		meta   = `{"type":"session_meta","payload":{"id":"t1","cwd":"/w"}}` + "\n"
		prompt = `{"type":"user","sessionId":"s1","message":{"content":"Hello"}}` + "\r\n"
	)
	for stdin, want := range map[string]string{
		"\ufeff\n" + prompt:                                              "s1 \nuser_prompt user_prompt Hello\n",
		prompt + `{"type":"assistant","mess`:                             "stdin:2: bad JSON: unexpected end of JSON input\ns1 \nuser_prompt user_prompt Hello\n",
		`{"type":"user","sessionId":"s1","cwd":7}`:                       "stdin:1: \"Cwd\" cannot be a JSON number in a transcript\n",
		`{"type":"mode","sessionId":"never used"}`:                       "",
		`{"type":"x","sessionId":"s","events":[{"kind":"session_end"}]}`: "stdin:1 \nsession_end\n",
		meta + `{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"FileChange","changes":{"a":{"type":"erase"}}}}}`: "stdin:2: unknown kind of change to a file: \"erase\"\n",
		meta + `{"type":"response_item","payload":{"type":"custom_tool_call","name":"exec","input":"tools.exec_command(x)"}}`:           "stdin: this session calls tools from scripts, and Codex did not record those calls, so they were not judged\n",
	} {
		if got := told(stdin, "-"); !strings.EqualFold(got, want) {
			t.Errorf("%s\n got %q\nwant %q", stdin, got, want)
		}
	}
}

// Whatever a file holds, the firewall can judge each event that is read from it.
func FuzzTranscript(f *testing.F) {
	for _, file := range []string{"claude/s1.jsonl", "claude/s1/subagents/agent-a1.jsonl", "codex/rollout-1.jsonl", "codex/rollout-2.jsonl"} {
		data, err := os.ReadFile("testdata/" + file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for read := range trace.ReadWithTranscripts([]string{"-"}, bytes.NewReader(data), claude.Transcripts(), codex.Transcripts()) {
			for _, e := range read.Run.Events {
				if err := e.Validate(); err != nil {
					t.Errorf("%+v: %v", e, err)
				}
			}
		}
	})
}
