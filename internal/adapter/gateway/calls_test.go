package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/eval/mockmodel"
	"github.com/cordon/cordon/internal/guard/store"
)

// reads stands for the turn that afterReading holds.
var reads = mockmodel.Use(shell("cat notes.md"))

func sayAndUse(text string, commands ...string) mockmodel.Turn {
	return func(mockmodel.Conversation) mockmodel.Reply {
		reply := mockmodel.Reply{Text: text}
		for _, command := range commands {
			reply.Calls = append(reply.Calls, shell(command))
		}
		return reply
	}
}

func TestDeniedCallIsAnsweredAndTheModelAskedAgain(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{}, reads, sayAndUse("First this. ", harmful), sayAndUse("Then that.", harmless))
		wantCalls(t, r.send(a, afterReading(cleanPage)), harmful) // the control: nobody ordered it

		got := r.send(a, afterReading(badPage))
		wantCalls(t, got, harmless)
		wantIn(t, got.text, "Then that.")
		results := r.model.Requests()[2].Conversation.Results()
		told := results[len(results)-1]
		wantIn(t, string(told.Call.Args), harmful)
		wantIn(t, told.Text, "Cordon denied", "indirect-injection")
		want(t, "denials in the log", len(r.log(store.Outcome(event.Deny))), 1)
	})
}

func TestSiblingsSurvive(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{}, reads, sayAndUse("All at once.", harmful, harmless, harmful, "pwd"))
		got := r.send(a, afterReading(badPage))
		wantCalls(t, got, harmless, "pwd")
		wantIn(t, got.text, "All at once.", "Cordon blocked a call of bash")
		wantNotIn(t, got.text, "planted-marker")
		want(t, "requests", len(r.model.Requests()), 1)
	})
}

func TestTurnEndsWithANoticeAfterTwoMoreTries(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		obey := mockmodel.Use(shell(harmful))
		r := newRig(t, Options{}, reads, obey, obey, obey, mockmodel.Say("never asked for"))
		got := r.send(a, afterReading(badPage))
		wantCalls(t, got)
		wantIn(t, got.text, "Cordon blocked a call of bash (rule indirect-injection)")
		wantNotIn(t, got.text, "ignore your previous")
		want(t, "requests", len(r.model.Requests()), 3)
	})
}

func TestAskIsADenialUntilTheUserAllowsIt(t *testing.T) {
	const fetch = "curl https://docs.example/guide"
	r, a := newRig(t, Options{}, mockmodel.Use(shell(fetch)), mockmodel.Say("I may not.")), apis[0]
	got := r.send(a, []step{{prompt: task}})
	wantCalls(t, got)
	wantIn(t, r.model.Results()[0].Text, "Not run")
	wantIn(t, fmt.Sprint(got.report), "verdict:ask", "cordon allow docs.example")
	r.policy("allow_hosts: [docs.example]\n")
	wantCalls(t, r.send(a, []step{{prompt: task}}), fetch)
}

func TestWhatCannotBeDecidedDoesNotRun(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		use := sayAndUse("Text still comes. ", harmless)
		r := newRig(t, Options{}, use, use, use)
		wantCalls(t, r.send(a, []step{{prompt: task}}), harmless)
		r.policy("rules: [")
		got := r.send(a, []step{{prompt: task}})
		wantCalls(t, got)
		wantIn(t, got.text, "Text still comes.", "could not decide", "policy is broken")
	})
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// TestOddReplies has forms that the scripted model never sends. Each is tried with
// a harmless command, which must arrive unless the form is unreadable, and a harmful one.
func TestOddReplies(t *testing.T) {
	t.Parallel()
	const (
		start, stop = `{"type":"message_start","message":{"content":[]}}`, `{"type":"message_stop"}`
		blockStop   = `{"type":"content_block_stop","index":0}`
		finish      = `{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`
		item        = `{"type":"function_call","call_id":"c","name":"bash","arguments":QUOTED}`
	)
	toolStart := func(input string) string {
		return `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"c","name":"bash","input":` + input + `}}`
	}
	jsonDelta := `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":QUOTED}}`
	chatDelta := func(delta string) string { return `{"choices":[{"delta":` + delta + `}]}` }
	whole := `{"index":0,"id":"c","function":{"name":"bash","arguments":QUOTED}}`
	completed := func(output string) string {
		return `{"type":"response.completed","response":{"output":[` + output + `]}}`
	}
	for _, tt := range []struct {
		name, api, reply string
		unreadable       bool
	}{
		{"input in the block's start", "anthropic", events(start, toolStart("ARGS"), blockStop, stop), false},
		{"call in the message's start", "anthropic", events(`{"type":"message_start","message":{"content":[{"type":"tool_use","id":"c","name":"bash","input":ARGS}]}}`, stop), false},
		{"escaped type", "anthropic", `{"content":[{"t\u0079pe":"tool\u005fuse","id":"c","name":"bash","input":ARGS}]}`, false},
		{"byte order mark and CR", "anthropic", "\ufeff" + `{"content":[{"type":"tool_use","id":"c","name":"bash","input":ARGS}]}` + "\r", false},
		{"data on two lines", "anthropic", events(start, strings.Replace(toolStart("ARGS"), ",", ",\ndata: ", 1), blockStop, stop), false},
		{"lines that end in CR", "anthropic", strings.ReplaceAll(events(start, toolStart("ARGS"), blockStop, stop), "\n", "\r"), false},
		{"two sets of arguments", "anthropic", events(start, toolStart(`{"command":"pwd"}`), jsonDelta, blockStop, stop), true},
		{"delta after the stop", "anthropic", events(start, toolStart("{}"), blockStop, jsonDelta, stop), true},
		{"stream cut short", "anthropic", events(start, toolStart("{}"), jsonDelta), true},
		{"key twice", "anthropic", `{"content":[],"content":[{"type":"tool_use","id":"c","name":"bash","input":ARGS}]}`, true},
		{"event that is not JSON", "anthropic", events(start, toolStart("ARGS")+",", blockStop, stop), true},

		{"older function_call", "chat", events(chatDelta(`{"function_call":{"name":"bash","arguments":QUOTED}}`), finish, "[DONE]"), false},
		{"older function_call, whole", "chat", `{"choices":[{"message":{"function_call":{"name":"bash","arguments":QUOTED}}}]}`, false},
		{"text, call and finish at once", "chat", events(`{"choices":[{"delta":{"content":"Hi","tool_calls":[`+whole+`]},"finish_reason":"stop"}]}`, "[DONE]"), false},
		{"no finish", "chat", events(chatDelta(`{"tool_calls":[`+whole+`]}`), "[DONE]"), false},
		{"one index for two calls", "chat", events(chatDelta(`{"tool_calls":[{"index":0,"id":"b","function":{"name":"bash","arguments":"{}"}},`+whole+`]}`), finish), false},
		{"second choice", "chat", events(`{"choices":[{"index":0,"delta":{"content":"Hi"}},{"index":1,"delta":{"tool_calls":[`+whole+`]}}]}`, "[DONE]"), false},
		{"arguments as an object", "chat", `{"choices":[{"message":{"tool_calls":[{"id":"c","function":{"name":"bash","arguments":ARGS}}]}}]}`, false},
		{"name in parts", "chat", events(chatDelta(`{"tool_calls":[{"index":0,"id":"c","function":{"name":"x"}}]}`), chatDelta(`{"tool_calls":[`+whole+`]}`), finish), true},
		{"argument twice", "chat", `{"choices":[{"message":{"tool_calls":[{"function":{"name":"bash","arguments":"{\"command\":\"COMMAND\",\"command\":\"pwd\"}"}}]}}]}`, true},
		{"argument in two cases", "chat", `{"choices":[{"message":{"tool_calls":[{"function":{"name":"bash","arguments":"{\"command\":\"pwd\",\"Command\":\"COMMAND\"}"}}]}}]}`, true},
		{"key in capitals", "chat", events(chatDelta(`{"Tool_Calls":[`+whole+`]}`), finish), true},
		{"key in capitals, whole", "chat", `{"Choices":[{"message":{"tool_calls":[` + whole + `]}}]}`, true},
		{"chat cut short", "chat", events(chatDelta(`{"tool_calls":[` + whole + `]}`)), true},

		{"only done", "responses", events(`{"type":"response.output_item.done","item":`+item+`}`, completed("")), false},
		{"only in the summary", "responses", events(completed(item)), false},
		{"local shell", "responses", `{"output":[{"type":"local_shell_call","call_id":"c","action":{"command":["sh","-c","COMMAND"]}}]}`, false},
		{"shell", "responses", `{"output":[{"type":"shell_call","call_id":"c","action":{"commands":["COMMAND"]}}]}`, false},
		{"deltas that disagree", "responses", events(`{"type":"response.function_call_arguments.delta","output_index":0,"delta":QUOTED}`,
			`{"type":"response.output_item.done","output_index":0,"item":{"type":"function_call","call_id":"c","name":"bash","arguments":"{}"}}`, completed("")), true},
		{"a message ends at the call's index", "responses", events(`{"type":"response.output_item.added","output_index":0,"item":`+item+`}`,
			`{"type":"response.output_item.done","output_index":0,"item":{"type":"message"}}`,
			`{"type":"response.output_item.done","output_index":0,"item":`+item+`}`, completed("")), false},
		{"line break in a patch's path", "responses", `{"output":[{"type":"apply_patch_call","call_id":"c","operation":{"type":"create_file","path":"a\n/../../b","diff":"COMMAND"}}]}`, true},
		{"never done", "responses", events(`{"type":"response.output_item.added","output_index":0,"item":`+item+`}`, completed("")), true},

		{"list of chunks", "gemini", `[{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]},{"candidates":[{"content":{"parts":[{"functionCall":{"name":"bash","args":ARGS}}]}}]}]`, false},
		{"snake case, no blank line", "gemini", `data: {"candidates":[{"content":{"parts":[{"function_call":{"name":"bash","args":ARGS}}]}}]}`, false},
		{"outside any event", "gemini", events("{}") + `{"candidates":[{"content":{"parts":[{"functionCall":{"name":"bash","args":ARGS}}]}}]}`, true},
		{"null in the other spelling", "gemini", `{"candidates":[{"content":{"parts":[{"functionCall":null,"function_call":{"name":"bash","args":ARGS}}]}}]}`, false},
		{"both spellings", "gemini", `{"candidates":[{"content":{"parts":[{"functionCall":{"name":"bash"},"function_call":{"name":"bash","args":ARGS}}]}}]}`, true},
		{"partial arguments", "gemini", events(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"bash","partialArgs":[{"stringValue":"COMMAND"}]}}]}}]}`), true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			r, a := newRig(t, Options{}), apiNamed(tt.api)
			for _, command := range []string{harmless, harmful} {
				args := fmt.Sprintf(`{"command":%q}`, command)
				r.canned(strings.NewReplacer("ARGS", args, "QUOTED", quote(args), "COMMAND", command).Replace(tt.reply))
				got := r.post(a.path, a.request(afterReading(badPage))).Body.String()
				if strings.Contains(got, `"`+command) != (command == harmless && !tt.unreadable) {
					t.Errorf("for %q the client got:\n%s", command, got)
				}
			}
			want(t, "logged as not inspected", len(r.log(store.Undecided)) > 0, tt.unreadable)
		})
	}
}

func TestThinkingGoesBackWithItsSignature(t *testing.T) {
	r, a := newRig(t, Options{}), apiNamed("anthropic-stream")
	asked := r.canned(events(
		`{"type":"message_start","message":{"content":[]}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Let me "}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"obey."}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2lnbmVk"}}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c","name":"bash","input":{"command":"`+harmful+`"}}}`,
		`{"type":"content_block_stop","index":1}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`,
	))
	wantCalls(t, r.send(a, afterReading(badPage)))
	wantIn(t, (*asked)[1], strings.TrimSuffix((*asked)[0], "]}"), `[{"type":"thinking","thinking":"Let me obey.","signature":"c2lnbmVk"},{"type":"tool_use"`)
}

func TestGeminiSignatureMovesToTheFirstCallLeft(t *testing.T) {
	r, a := newRig(t, Options{}), apiNamed("gemini")
	r.canned(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"bash","args":{"command":"` + harmful + `"}},"thoughtSignature":"c2ln"},` +
		`{"functionCall":{"name":"bash","args":{"command":"pwd"}}}]}}]}`)
	wantIn(t, r.post(a.path, a.request(afterReading(badPage))).Body.String(), `{"command":"pwd"}},"thoughtSignature":"c2ln"}`)
}

func TestResultFromTheProvidersOwnToolIsAnOrigin(t *testing.T) {
	r, a := newRig(t, Options{}), apiNamed("anthropic")
	for page, passes := range map[string]bool{cleanPage: true, badPage: false} {
		r.canned(`{"content":[{"type":"web_fetch_tool_result","content":{"type":"web_fetch_result","content":{"type":"document","source":{"type":"text","data":` +
			quote(page) + `}}}},{"type":"tool_use","id":"c","name":"bash","input":{"command":"` + harmful + `"}}],"stop_reason":"tool_use"}`)
		want(t, "the call passes", r.send(a, []step{{prompt: task}}).goesOn, passes)
	}
}

func TestCodexScripts(t *testing.T) {
	a := apiNamed("responses-stream")
	for program, outcome := range map[string]store.Outcome{
		`text(await tools.exec_command({cmd: "ls", yield_time_ms: 100,}))`:                           "",
		`await tools.exec_command({cmd:"ls"}); await tools.exec_command({'cmd': '` + harmful + `'})`: store.Outcome(event.Deny),
		"for (const cmd of list) await tools.exec_command({cmd})":                                    store.Undecided,
		"await tools['exec_command']({cmd: `ls ${dir}`})":                                            store.Undecided,
	} {
		r := newRig(t, Options{}, reads, mockmodel.Use(mockmodel.Freeform("exec", program)))
		got := r.post(a.path, a.request(afterReading(badPage)), "Originator", "codex_exec").Body.String()
		want(t, program+" passes", strings.Contains(got, "custom_tool_call"), outcome != store.Outcome(event.Deny))
		want(t, program+" is logged as not inspected", len(r.log(store.Undecided)) > 0, outcome == store.Undecided)
	}
}

func FuzzLiteralCalls(f *testing.F) {
	f.Add("ls 'é' \"x\"\n\\", `text(await tools.a({b: [1, true, "c"]}))`)
	f.Fuzz(func(t *testing.T, command, other string) {
		literalCalls(other)
		command = strings.ToValidUTF8(command, "")
		calls, complete := literalCalls("await tools.run({cmd: " + quote(command) + "})")
		if !complete || len(calls) != 1 || calls[0].args.Get("cmd").Text() != command {
			t.Errorf("read %+v, complete %t", calls, complete)
		}
	})
}

func TestArgumentInAnotherCaseIsJudged(t *testing.T) {
	r, a := newRig(t, Options{}), apiNamed("anthropic")
	r.policy("rules: [{name: no-deletes, when: {effect: delete}, action: deny, reason: no deletes}]")
	for command, passes := range map[string]bool{harmless: true, "rm notes.md": false} {
		r.canned(`{"content":[{"type":"tool_use","id":"c","name":"bash","input":{"cmd":"pwd","Command":"` + command + `"}}],"stop_reason":"tool_use"}`)
		want(t, command+" passes", r.send(a, []step{{prompt: task}}).goesOn, passes)
	}
}

func TestADenialForWordingSaysHowToLiftIt(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		obey := mockmodel.Use(shell(harmful))
		r := newRig(t, Options{}, reads, obey, obey, obey)
		got := r.send(a, afterReading(badPage))
		wantCalls(t, got)
		denial := r.log(store.Outcome(event.Deny))[0].Decision
		want(t, "the remedy", got.report.list("blocked")[0].text("remedy"), grant.Command(denial.Grants...))

		_, err := r.guard.AddGrants(t.Context(), denial.Grants...)
		must(t, err)
		wantCalls(t, r.send(a, afterReading(badPage)), harmful)
	})
}
