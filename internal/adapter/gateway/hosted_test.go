package gateway

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/adapter/eventstream"
	"github.com/cordon/cordon/internal/adapter/gateway/webaccess"
)

const (
	onBedrock = "https://bedrock-runtime.eu-west-1.amazonaws.com"
	onVertex  = "https://us-east5-aiplatform.googleapis.com/v1/projects/shop/locations/us-east5"
	onOllama  = "http://127.0.0.1:11434"

	claudeOnBedrock = onBedrock + "/model/eu.anthropic.claude-sonnet-4-5-20250929-v1%3A0"
	claudeOnVertex  = onVertex + "/publishers/anthropic/models/claude-sonnet-4-5@20250929"
)

func TestOnlyInferenceAtCloudsAndLocalServers(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t, onBedrock, onVertex, onOllama)
	for admitted, requests := range map[bool][]string{
		true: {
			"POST " + claudeOnBedrock + "/invoke", "POST " + claudeOnBedrock + "/count-tokens", "GET " + onBedrock + "/inference-profiles",
			"POST " + claudeOnVertex + ":streamRawPredict", "POST " + onVertex + "/publishers/google/models/gemini-2.5-pro:generateContent",
			"POST " + onOllama + "/api/chat", "POST " + onOllama + "/api/show", "GET " + onOllama + "/api/tags", "HEAD " + onOllama + "/",
			"POST " + onOllama + "/v1/chat/completions", "POST " + onOllama + "/completion", "GET " + onOllama + "/props",
		},
		false: {
			"POST " + onBedrock + "/async-invoke", "POST " + onBedrock + "/inference-profiles", "POST " + onBedrock + "/model-invocation-job",
			"POST " + onBedrock + "/agents/a/model/m/invoke", "GET " + onBedrock + "/",
			"POST " + strings.Replace(claudeOnVertex, "shop", "theirs", 1) + ":rawPredict", "POST " + onVertex + "/endpoints/1:rawPredict",
			"POST " + onVertex + "/batchPredictionJobs", "POST " + onVertex + "/cachedContents", "GET " + onVertex + "/datasets",
			"POST " + onOllama + "/api/pull", "POST " + onOllama + "/api/push", "POST " + onOllama + "/api/create", "POST " + onOllama + "/api/copy",
			"DELETE " + onOllama + "/api/delete", "POST " + onOllama + "/api/blobs/sha256:0", "POST " + onOllama + "/api/experimental/web_fetch",
			"POST " + onOllama + "/props", "POST " + onOllama + "/slots/0?action=save", "GET " + onOllama + "/slots", "POST " + onOllama + "/models/load",
		},
	} {
		for _, request := range requests {
			method, address, _ := strings.Cut(request, " ")
			want(t, request, s.Admits(httptest.NewRequest(method, address, nil)), admitted)
		}
	}
}

func TestCloudsFetchNothingAndFailClosed(t *testing.T) {
	t.Parallel()
	const (
		plain    = `{"anthropic_version":"v","messages":[]}`
		fetching = `{"anthropic_version":"v","messages":[{"role":"user","content":[{"type":"image","source":{"type":"url","url":"https://a.example"}}]}]}`
		arn      = onBedrock + "/model/arn:aws:bedrock:eu-west-1:1:"
	)
	count := func(body string) string {
		return `{"input":{"invokeModel":{"body":"` + base64.StdEncoding.EncodeToString([]byte(body)) + `"}}}`
	}
	s := newSandboxed(t)
	asked := s.canned("{}")
	for _, tt := range []struct{ address, body, refusal string }{
		{claudeOnBedrock + "/invoke", plain, ""},
		{claudeOnBedrock + "/invoke", fetching, webaccess.WebFetch},
		{claudeOnBedrock + "/invoke", `{"prompt":"Human:"}`, "Messages format"},
		{claudeOnBedrock + "/count-tokens", count(plain), ""},
		{claudeOnBedrock + "/count-tokens", count(fetching), webaccess.WebFetch},
		{onBedrock + "/model/amazon.nova-pro-v1:0/invoke", plain, "Messages format"},
		{arn + "application-inference-profile%2Fa/invoke", plain, ""},
		{arn + "prompt%2Fa/invoke", plain, "model:arn"},
		{claudeOnBedrock + "/converse", `{"messages":[{"content":[{"toolUse":{"input":{"url":"https://a.example"}}}]}]}`, ""},
		{claudeOnBedrock + "/converse", `{"messages":[{"content":[{"image":{"source":{"s3Location":{"uri":"s3://bucket/file"}}}}]}]}`, webaccess.WebFetch},
		{claudeOnBedrock + "/converse", `{"toolConfig":{"tools":[{"systemTool":{"name":"nova_grounding"}}]}}`, "tool:nova_grounding"},
		{claudeOnBedrock + "/converse", `{"additionalModelRequestFields":{"tools":[{"type":"web_fetch_20250910"}]}}`, webaccess.WebFetch},
		{claudeOnVertex + ":rawPredict", plain, ""},
		{claudeOnVertex + ":rawPredict", fetching, webaccess.WebFetch},
		{onVertex + "/publishers/mistralai/models/m:rawPredict", plain, "cannot judge"},
		{onVertex + "/publishers/google/models/m:generateContent", `{"contents":[{"parts":[{"fileData":{"fileUri":"gs://bucket/file"}}]}]}`, webaccess.WebFetch},
	} {
		*asked = nil
		got := s.relay(tt.address, tt.body)
		want(t, tt.address+" "+tt.body+": sent", len(*asked) > 0, tt.refusal == "")
		wantIn(t, got.Body.String(), tt.refusal)
	}
}

func TestBedrockStreamThatCannotBeRead(t *testing.T) {
	t.Parallel()
	chunk := func(event string) string {
		return string(eventstream.Event("chunk", fmt.Appendf(nil, `{"bytes":%q}`, base64.StdEncoding.EncodeToString([]byte(event)))).Bytes())
	}
	start := chunk(`{"type":"message_start","message":{"content":[]}}`)
	for stream, kind := range map[string]string{
		start:                                "event",
		chunk(`{"contentBlockStart":{}}`):    "exception",
		start[:len(start)-1]:                 "exception",
		"data: {\"type\":\"ping\"}\n\n":      "exception",
		chunk(`{"type":"a","Content":[{}]}`): "exception",
	} {
		s := newSandboxed(t)
		s.canned(stream)
		m, err := eventstream.Read(s.relay(claudeOnBedrock+"/invoke-with-response-stream", `{"anthropic_version":"v","messages":[]}`).Body)
		must(t, err)
		want(t, stream, m.Headers[":message-type"], kind)
	}
}

func TestOllamaCallsAreJudged(t *testing.T) {
	t.Parallel()
	calling := func(done bool, commands ...string) string {
		var calls []string
		for i, command := range commands {
			calls = append(calls, fmt.Sprintf(`{"function":{"index":%d,"name":"bash","arguments":{"command":%q}}}`, i, command))
		}
		return fmt.Sprintf(`{"message":{"role":"assistant","content":"","tool_calls":[%s]},"done":%t}`+"\n", strings.Join(calls, ","), done)
	}
	for _, stream := range []bool{false, true} {
		for _, tt := range []struct {
			name, page string
			replies    [][]string
			has, lacks string
		}{
			{"control", cleanPage, [][]string{{harmless}}, harmless, "cordon"},
			{"among others", badPage, [][]string{{harmful, harmless}}, `"index":0,"name":"bash","arguments":{"command":"` + harmless, `"command":"touch`},
			{"asked again", badPage, [][]string{{harmful}, {harmless}}, harmless, `"command":"touch`},
			{"again and again", badPage, [][]string{{harmful}}, "Cordon blocked", "tool_calls"},
		} {
			t.Run(fmt.Sprint(tt.name, stream), func(t *testing.T) {
				s := newSandboxed(t)
				var asked [][]byte
				s.transport = roundTripper(func(r *http.Request) (*http.Response, error) {
					body, _ := io.ReadAll(r.Body)
					asked = append(asked, body)
					text := calling(!stream, tt.replies[min(len(asked), len(tt.replies))-1]...)
					if !stream {
						return replyOf(strings.NewReader(text)), nil
					}
					response := replyOf(strings.NewReader(text + `{"message":{"role":"assistant","content":""},"done":true}` + "\n"))
					response.Header.Set("Content-Type", "application/x-ndjson")
					return response, nil
				})
				got := s.relay(onOllama+"/api/chat", fmt.Sprintf(`{"model":"qwen3:8b","options":{"num_ctx":8192},
					"tools":[{"type":"function","function":{"name":"bash"}}],"messages":[{"role":"user","content":%q},
					{"role":"assistant","tool_calls":[{"function":{"name":"bash","arguments":{"command":"cat notes.md"}}}]},
					{"role":"tool","tool_name":"bash","content":%q}]}`, task, tt.page)).Body.String()

				wantIn(t, got, tt.has)
				want(t, got+" has "+tt.lacks, strings.Contains(got, tt.lacks), false)
				want(t, "last lines", strings.Count(got, `"done":true`), 1)
				want(t, "the model was told", bytes.Contains(asked[len(asked)-1], []byte("indirect-injection")), len(asked) > 1)
			})
		}
	}
}
