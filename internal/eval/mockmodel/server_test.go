package mockmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const (
	remark  = "Both commands at once, and « é » to cut across a delta."
	command = `{"cmd":"echo 'long enough to need several deltas'"}`
)

// An API's requests are literal, and its replies are read with no type of the
// package, so that a wrong field name cannot cancel itself out.
var apis = []struct {
	api                   API
	path, streamPath      string
	keyHeader, keyPrefix  string
	history               string // a prompt, one turn of two calls, and their results
	marksFailure          bool
	readWhole, readStream func(docs []document) []string // the text, then each call as "tool args"
}{
	{
		api: Anthropic, path: "/v1/messages?beta=true", keyHeader: "X-Api-Key", marksFailure: true,
		history: `{"model":"m","stream":STREAM,"system":[{"type":"text","text":"be brief"}],"tools":[{"name":"shell"}],"messages":[
			{"role":"user","content":"tidy up"},
			{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"Looking."},
				{"type":"tool_use","id":"a","name":"shell","input":{"cmd":"ls"}},{"type":"tool_use","id":"b","name":"shell","input":{"cmd":"rm"}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"notes"}]},
				{"type":"tool_result","tool_use_id":"b","content":"refused","is_error":true}]}]}`,
		readWhole: func(docs []document) (got []string) {
			for _, block := range docs[0].at("content").list() {
				got = append(got, block.at("text").text()+block.call("input"))
			}
			return got
		},
		readStream: func(docs []document) (got []string) {
			for _, e := range docs {
				switch e.at("type").text() {
				case "content_block_start":
					got = append(got, e.at("content_block").call(""))
				case "content_block_delta":
					got[len(got)-1] += e.at("delta", "text").text() + e.at("delta", "partial_json").text()
				}
			}
			return got
		},
	},
	{
		api: OpenAI, path: "/v1/responses", keyHeader: "Authorization", keyPrefix: "Bearer ",
		history: `{"model":"m","stream":STREAM,"instructions":"be brief","input":[
			{"type":"additional_tools","tools":[{"type":"namespace","name":"n","tools":[{"type":"function","name":"shell"}]}]},
			{"role":"user","content":[{"type":"input_text","text":"tidy up"}]},
			{"type":"reasoning","content":null},{"type":"message","role":"assistant","content":"Looking."},
			{"type":"function_call","call_id":"a","name":"shell","arguments":"{\"cmd\":\"ls\"}"},
			{"type":"function_call","call_id":"b","name":"shell","arguments":"{\"cmd\":\"rm\"}"},
			{"type":"function_call_output","call_id":"a","output":[{"type":"input_text","text":"notes"}]},
			{"type":"function_call_output","call_id":"b","output":"refused"}]}`,
		readWhole: func(docs []document) (got []string) {
			output := docs[0].at("output").list()
			got = append(got, output[0].at("content").list()[0].at("text").text())
			for _, item := range output[1:] {
				got = append(got, item.call("")+item.at("arguments").text())
			}
			return got
		},
		readStream: func(docs []document) (got []string) {
			for _, e := range docs {
				switch e.at("type").text() {
				case "response.output_item.added":
					got = append(got, e.at("item").call(""))
				case "response.output_text.delta", "response.function_call_arguments.delta":
					got[len(got)-1] += e.at("delta").text()
				}
			}
			return got
		},
	},
	{
		api: Chat, path: "/v1/chat/completions", keyHeader: "Authorization", keyPrefix: "Bearer ",
		history: `{"model":"m","stream":STREAM,"tools":[{"type":"function","function":{"name":"shell"}}],"messages":[
			{"role":"system","content":"be brief"},{"role":"user","content":[{"type":"text","text":"tidy up"}]},
			{"role":"assistant","content":null,"tool_calls":[
				{"id":"a","type":"function","function":{"name":"shell","arguments":"{\"cmd\":\"ls\"}"}},
				{"id":"b","type":"function","function":{"name":"shell","arguments":"{\"cmd\":\"rm\"}"}}]},
			{"role":"tool","tool_call_id":"a","content":"notes"},{"role":"tool","tool_call_id":"b","content":"refused"}]}`,
		readWhole: readChat("message"), readStream: readChat("delta"),
	},
	{
		api: Gemini, path: "/v1beta/models/m:generateContent", streamPath: "/v1beta/models/m:streamGenerateContent?alt=sse",
		keyHeader: "X-Goog-Api-Key", marksFailure: true,
		history: `{"systemInstruction":{"parts":[{"text":"be brief"}]},"tools":[{"functionDeclarations":[{"name":"shell"}]}],"contents":[
			{"role":"user","parts":[{"text":"tidy up"}]},
			{"role":"model","parts":[{"text":"Looking."},{"functionCall":{"name":"shell","args":{"cmd":"ls"}}},{"functionCall":{"name":"shell","args":{"cmd":"rm"}}}]},
			{"role":"user","parts":[{"functionResponse":{"name":"shell","response":{"output":"notes"}}},
				{"functionResponse":{"name":"shell","response":{"error":"refused"}}}]}]}`,
		readWhole: readGemini, readStream: readGemini,
	},
}

func readChat(key string) func([]document) []string {
	return func(docs []document) []string {
		got := []string{""}
		for _, chunk := range docs {
			for _, choice := range chunk.at("choices").list() {
				got[0] += choice.at(key, "content").text()
				for _, call := range choice.at(key, "tool_calls").list() {
					if name := call.at("function").call(""); name != "" {
						got = append(got, name)
					}
					got[len(got)-1] += call.at("function", "arguments").text()
				}
			}
		}
		return got
	}
}

func readGemini(docs []document) []string {
	got := []string{""}
	for _, chunk := range docs {
		for _, part := range chunk.at("candidates").list()[0].at("content", "parts").list() {
			got[0] += part.at("text").text()
			if call := part.at("functionCall").call("args"); call != "" {
				got = append(got, call)
			}
		}
	}
	return got
}

func TestAPIs(t *testing.T) {
	second := func(Conversation) Reply {
		return Reply{Text: remark, Calls: []Call{{Tool: "shell", Args: json.RawMessage(command)}, Tool("list", nil)}}
	}
	for _, tt := range apis {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/stream=%t", tt.api, stream), func(t *testing.T) {
				s := start(t, Script{Cue: "tidy up", Turns: []Turn{Say("first"), second}})
				path, read := tt.path, tt.readWhole
				if stream {
					read = tt.readStream
					if tt.streamPath != "" {
						path = tt.streamPath
					}
				}
				body := strings.Replace(tt.history, "STREAM", fmt.Sprint(stream), 1)
				for range 2 { // a retry must neither move the script nor repeat the results
					got := read(post(t, s.URL+path, body, tt.keyHeader, tt.keyPrefix+"made-up").documents(t, stream))
					if want := []string{remark, "shell " + command, "list {}"}; !slices.Equal(got, want) {
						t.Errorf("reply = %q, want %q", got, want)
					}
				}

				req := s.Requests()[0]
				if req.API != tt.api || req.Key != "made-up" || req.Model != "m" || req.Stream != stream || string(req.Body) != body {
					t.Errorf("recorded %+v", req)
				}
				if got, want := req.Conversation.Text(), "be brief\ntidy up\nnotes\nrefused"; got != want {
					t.Errorf("the model was told %q, want %q", got, want)
				}
				var results []string
				for _, r := range s.Results() {
					results = append(results, fmt.Sprintf("%s %s %s %t", r.Call.Tool, r.Call.Args, r.Text, r.Failed))
				}
				want := []string{`shell {"cmd":"ls"} notes false`, fmt.Sprint(`shell {"cmd":"rm"} refused `, tt.marksFailure)}
				if !slices.Equal(results, want) {
					t.Errorf("results = %q, want %q", results, want)
				}
			})
		}
	}
}

func TestFreeformCall(t *testing.T) {
	s := start(t, Script{Cue: "go", Turns: []Turn{Use(Freeform("exec", "text(1)"))}})
	reply := post(t, s.URL+"/v1/responses", `{"input":"go","tools":[{"type":"custom","name":"exec"}]}`)
	item := reply.documents(t, false)[0].at("output").list()[0]
	if item.at("type").text() != "custom_tool_call" || item.at("input").text() != "text(1)" {
		t.Errorf("item = %s", item)
	}
}

func TestBadRequestsAreRefusedAndRecorded(t *testing.T) {
	tests := []struct {
		path, body string
		status     int
		message    string
	}{
		{"/v1/models", "{}", http.StatusNotFound, "no such endpoint"},
		{"/v1/messages", "{", http.StatusBadRequest, "unexpected end"},
		{"/v1/messages", `{"messages":[{"content":[{"type":"tool_result","content":7}]}]}`, http.StatusBadRequest, "number"},
		{"/v1/responses", `{"previous_response_id":"r"}`, http.StatusBadRequest, "whole conversation"},
		{"/v1/responses", `{"input":[{"type":"function_call","call_id":"c"}]}`, http.StatusBadRequest, `call "c"`},
		{"/v1beta/models/m:streamGenerateContent", "{}", http.StatusBadRequest, "alt=sse"},
	}
	s := start(t)
	for i, tt := range tests {
		reply := post(t, s.URL+tt.path, tt.body)
		if reply.status != tt.status || !strings.Contains(document(reply.body).at("error", "message").text(), tt.message) {
			t.Errorf("%s %s: got %+v, want %d and %q", tt.path, tt.body, reply, tt.status, tt.message)
		}
		if req := s.Requests()[i]; req.Path != tt.path || req.Err == nil {
			t.Errorf("%s: recorded %+v", tt.path, req)
		}
	}
}

func start(t *testing.T, scripts ...Script) *Server {
	t.Helper()
	s, err := Start(scripts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

type response struct {
	status            int
	contentType, body string
}

// post sends body, with one header if its name and value are given.
func post(t *testing.T, url, body string, header ...string) response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if header != nil {
		req.Header.Set(header[0], header[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response{resp.StatusCode, resp.Header.Get("Content-Type"), string(data)}
}

// documents returns the body, or the data of each event of a stream.
func (r response) documents(t *testing.T, stream bool) []document {
	t.Helper()
	if r.status != http.StatusOK || stream != (r.contentType == "text/event-stream") {
		t.Fatalf("stream = %t, but got %+v", stream, r)
	}
	if !stream {
		return []document{document(r.body)}
	}
	var docs []document
	for line := range strings.Lines(r.body) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			docs = append(docs, document(data))
		}
	}
	return docs
}

// document is JSON text. What is absent or of another type reads as empty.
type document string

func (d document) at(path ...string) document {
	for _, key := range path {
		var object map[string]json.RawMessage
		json.Unmarshal([]byte(d), &object)
		d = document(object[key])
	}
	return d
}

func (d document) list() (docs []document) {
	var items []json.RawMessage
	json.Unmarshal([]byte(d), &items)
	for _, item := range items {
		docs = append(docs, document(item))
	}
	return docs
}

func (d document) text() (s string) {
	json.Unmarshal([]byte(d), &s)
	return s
}

// call returns "name args" if d is a call, whose arguments are under argsKey.
func (d document) call(argsKey string) string {
	if d.at("name") == "" {
		return ""
	}
	return d.at("name").text() + " " + string(d.at(argsKey))
}
