package gateway

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/adapter/gateway/webaccess"
)

// sandboxed is a gateway whose provider may have one ability.
type sandboxed struct {
	*rig
	allowed, refused string
}

func newSandboxed(t *testing.T, bases ...string) *sandboxed {
	s := &sandboxed{}
	c := &Contained{
		Allows:  func(ability string) bool { return ability == s.allowed },
		Refused: func(ability string) string { s.refused = ability; return "sandbox.tools" },
	}
	for _, base := range bases {
		u, err := url.Parse(base)
		must(t, err)
		c.Bases = append(c.Bases, u)
	}
	s.rig = newRig(t, Options{Contained: c})
	return s
}

func (s *sandboxed) relay(address, body string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodPost, address, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	s.refused = ""
	s.Relay(w, r, s.transport)
	return w
}

func TestProvidersWebToolsInTheSandbox(t *testing.T) {
	t.Parallel()
	const (
		router                          = "https://router.example/v1"
		messages, chat, responses, gems = router + "/messages", router + "/chat/completions", router + "/responses", router + "/models/m:generateContent"
		fetch, search, mcp              = webaccess.WebFetch, webaccess.WebSearch, webaccess.RemoteMCP
	)
	s := newSandboxed(t)
	asked := s.canned("{}")
	for _, tt := range []struct{ address, body, needs string }{
		{messages, `{"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]}`, fetch},
		{messages, `{"tools":[{"type":"web_search_20250305","name":"web_search"}]}`, search},
		{messages, `{"tools":[{"type":"browser_20270101","name":"browser"}]}`, "tool:browser_20270101"},
		{messages, `{"tools":[{"name":"a","Type":"web_fetch_20250910"}]}`, "tool:ambiguous"},
		{messages, `{"tools":[{"urlContext":{}}]}`, "tool:untyped"},
		{messages, `{"tools":[{"type":"advisor_20260301","model":"m:online"}]}`, "suffix:online"},
		{messages, `{"tools":[{"name":"a","input_schema":{"$id":"https://a.example"}},{"type":"bash_20250124"},{"type":"code_execution_20250825"}]}`, ""},
		{messages, `{"mcp_servers":[{"type":"url","url":"https://a.example"}]}`, mcp},
		{messages, `{"messages":[{"content":[{"type":"image","source":{"type":"url","url":"https://a.example"}}]}]}`, fetch},
		{messages, `{"messages":[{"content":[{"type":"image","source":{"type":"web_search_result","url":"https://a.example"}}]}]}`, fetch},
		{messages, `{"messages":[{"content":[{"type":"image","source":{"type":"base64","data":"AA/+"}},{"type":"tool_use","input":{"url":"https://a.example"}}]}]}`, ""},
		{messages, `{"messages":[{"content":[{"type":"search_result","source":"https://a.example"},{"type":"text","text":"https://a.example"}]}]}`, ""},
		{messages, `{"messages":[{"content":[{"type":"web_search_tool_result","content":[{"type":"web_search_result","url":"https://a.example"}]}]}]}`, ""},
		{messages, `{"messages":[{"content":[{"type":"document","source":{"type":"text","data":"See: a.example."}}]}]}`, ""},
		{messages + "/count_tokens", `{"messages":[{"content":[{"source":{"url":"a.example"}}]}]}`, fetch},
		{router + "/Messages/", `{}`, "api:unknown"},
		{messages, `{"new_setting":1}`, "field:new_setting"},
		{"https://api.anthropic.com/v1/messages", `{"new_setting":1}`, ""},
		{"https://api.anthropic.com/v1/messages", `{"new_setting":{"notify":" HT\tTPS:a.example"}}`, fetch},

		{chat, `{"tools":[{"type":"openrouter:web_fetch"}]}`, "tool:openrouter:web_fetch"},
		{chat, `{"tools":[{"type":"web_search"}]}`, "tool:web_search"},
		{chat, `{"tools":[{"googleSearch":{}}]}`, "tool:googleSearch"},
		{chat, `{"plugins":[{"id":"response-healing"},{"id":"web"}]}`, "plugin:web"},
		{chat, `{"plugins":[{"id":"web","enabled":false}],"search_parameters":null,"enable_search":false}`, ""},
		{chat, `{"Plugins":[{"id":"web"}]}`, "field:Plugins"},
		{chat, `{"search_parameters":{}}`, "field:search_parameters"},
		{chat, `{"web_search_options":{}}`, search},
		{chat, `{"model":"acme/m:free:online"}`, "suffix:online"},
		{chat, `{"model":"m","models":["m:nitro","m:online"]}`, "suffix:online"},
		{chat, `{"model":"m@preset/mine"}`, "preset:mine"},
		{chat, `{"model":"groq/compound"}`, "model:groq/compound"},
		{chat, `{"models":["qwen3:30b-a3b","llama3:latest","m:Q4_K_M","nousresearch/hermes","ft:m:acme::x1","claude-opus[1m]","anthropic.m-v1:0"]}`, ""},
		{chat, `{"messages":[{"content":[{"image_url":{"url":"https://a.example"}}]}]}`, fetch},
		{chat, `{"messages":[{"content":[{"image_url":"https://generativelanguage.googleapis.com/v1beta/files/a"}]}]}`, fetch},
		{chat, `{"messages":[{"content":[{"file":{"file_data":"https://a.example"}}]}]}`, fetch},
		{chat, `{"messages":[{"content":[{"input_audio":{"data":"//a.example/x"}}]}]}`, fetch},
		{chat, `{"messages":[{"content":[{"hologram":["s3://bucket/x"]}]}]}`, fetch},
		{chat, `{"messages":[{"content":[{"image_url":{"url":"data:image/png;base64,AA"}}]},{"content":"https://a.example"}]}`, ""},
		{router + "/embeddings", `{"input":[{"content":[{"image_url":{"url":"https://a.example"}}]}]}`, fetch},
		{router + "/embeddings", `{"input":["https://a.example"]}`, ""},
		{router + "/images/edits", `{"images":[{"image_url":"https://a.example"}]}`, fetch},

		{responses, `{"tools":[{"type":"mcp","server_url":"https://a.example"}]}`, mcp},
		{responses, `{"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]}`, fetch},
		{responses, `{"tools":[{"type":"namespace","tools":[{"type":"namespace","tools":[{"type":"x_search"}]}]}]}`, "tool:x_search"},
		{responses, `{"tools":[{"type":"web_search","external_web_access":false}]}`, search},
		{responses, `{"tools":[{"type":"web_search","external_web_access":false,"indexed_web_access":true}]}`, fetch},
		{responses, `{"tools":[{"type":"web_search_preview","external_web_access":false}]}`, fetch},
		{responses, `{"tools":[{"type":"code_interpreter","container":"cntr_1"}]}`, fetch},
		{responses, `{"tools":[{"type":"shell","environment":{"type":"container_auto","network_policy":{"type":"open"}}}]}`, fetch},
		{responses, `{"tools":[{"type":"shell"},{"type":"code_interpreter","container":{"type":"auto"}}]}`, ""},
		{responses, `{"tools":[{"type":"image_generation","input_image_mask":{"image_url":"https://a.example"}}]}`, fetch},
		{responses, `{"input":[{"role":"user","content":[{"type":"input_file","file_url":"https://a.example"}]}]}`, fetch},
		{responses, `{"input":[{"type":"function_call_output","output":[{"image_url":"https://a.example"}]}]}`, fetch},
		{responses, `{"input":[{"type":"web_search_call","action":{"url":"https://a.example"}}]}`, ""},
		{"https://api.openai.com/v1/responses", `{"prompt":{"id":"pmpt_1"}}`, "field:prompt"},
		{router + "/alpha/search", `{"settings":{"external_web_access":true}}`, fetch},
		{router + "/alpha/search", `{"commands":{"open":[{"ref_id":"https://a.example"}]}}`, fetch},

		{gems, `{"tools":[{"url_context":{}}]}`, fetch},
		{gems, `{"tools":{"googleSearch":{}}}`, search},
		{gems, `{"tools":[{"functionDeclarations":[],"parallelAiSearch":{}}]}`, "tool:parallelAiSearch"},
		{gems, `{"cachedContent":"cachedContents/1"}`, "field:cachedContent"},
		{gems, `{"contents":[{"parts":[{"fileData":{"fileUri":"https://a.example"}}]}]}`, fetch},
		{gems, `{"contents":[{"parts":[{"fileData":{"fileUri":"https://generativelanguage.googleapis.com/v1beta/files/a1"}}]}]}`, ""},
		{router + "/models/m:countTokens", `{"generateContentRequest":{"tools":[{"urlContext":{}}]}}`, fetch},
		{router + "/models/m:batchEmbedContents", `{"requests":[{"content":{"parts":[{"file_data":{"file_uri":"gs://b/x"}}]}}]}`, fetch},
		{router + "/models/deep-research:generateContent", `{}`, "model:deep-research"},
		{"https://cloudcode-pa.googleapis.com/v1internal:generateContent", `{"request":{"tools":[{"urlContext":{}}]}}`, fetch},
	} {
		for _, s.allowed = range []string{"", tt.needs} {
			before := len(*asked)
			s.relay(tt.address, tt.body)
			if arrived := len(*asked) > before; arrived != (s.allowed == tt.needs) || !arrived && s.refused != tt.needs {
				t.Errorf("%s with %q: arrived %t, refused %q, want it to need %q", tt.body, s.allowed, arrived, s.refused, tt.needs)
			}
		}
	}
	for _, s.allowed = range []string{"", "header:x-custom-host"} {
		w := s.relay(chat, "{}", "X-Custom-Host", "https://a.example", "Referer", "https://app.example")
		want(t, "another upstream with "+quote(s.allowed), w.Code == http.StatusOK, s.allowed != "")
	}
}

func TestCodexSearchesTheCacheInTheSandbox(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	asked := s.canned("{}")
	for _, tt := range []struct{ path, live, cached string }{
		{"/responses", `{"tools":[{"type":"web_search","external_web_access":true,"indexed_web_access":true}]}`, `{"tools":[{"type":"web_search","external_web_access":false}]}`},
		{"/alpha/search", `{"settings":{"external_web_access":true}}`, `{"settings":{"external_web_access":false}}`},
		{"/alpha/search", `{"id":"a"}`, `{"id":"a","settings":{"external_web_access":false}}`},
	} {
		for allowed, sent := range map[string]string{webaccess.WebSearch: tt.cached, webaccess.WebFetch: tt.live} {
			s.allowed, *asked = allowed, nil
			s.relay("https://api.openai.com/v1"+tt.path, tt.live, "Originator", "codex_exec")
			want(t, "the request with "+allowed, strings.Join(*asked, ""), sent)
		}
	}
}

func TestOnlyKnownPathsAreAdmitted(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t, "https://a.example", "https://router.example/v1/mine/openai/", "https://chatgpt.com/backend-api/codex", "http://localhost:11434/v1")
	admits := func(request string) bool {
		method, address, _ := strings.Cut(request, " ")
		return s.Admits(httptest.NewRequest(method, address, nil))
	}
	for request, admitted := range map[string]bool{
		"POST https://a.example/v1/messages?beta=true":                             true,
		"POST https://a.example/v1beta/models/m-2.5:streamGenerateContent":         true,
		"POST https://a.example/v1beta1/publishers/google/models/m:countTokens":    true,
		"POST https://a.example/openai/deployments/m/chat/completions":             true,
		"POST https://a.example/v1internal:streamGenerateContent":                  true,
		"POST https://router.example/v1/mine/openai/chat/completions":              true,
		"POST https://chatgpt.com/backend-api/codex/alpha/search":                  true,
		"POST http://127.0.0.1:11434/v1/responses":                                 true,
		"GET https://a.example/v1/models":                                          true,
		"GET https://a.example/api/claude_code/settings":                           true,
		"GET https://chatgpt.com/backend-api/wham/config/bundle":                   true,
		"PUT https://a.example/api/claude_code/settings":                           false,
		"POST https://a.example/v1/files":                                          false,
		"POST https://a.example/v1/messages/batches":                               false,
		"POST https://a.example/v1/sessions/1/messages":                            false,
		"POST https://a.example/v1/MESSAGES":                                       false,
		"POST https://a.example/v1/files%2Fx/messages":                             false,
		"GET https://a.example/v1/files/models":                                    false,
		"POST https://a.example/v1/projects/theirs/models/m:generateContent":       false,
		"POST https://a.example/v1internal:setCodeAssistGlobalUserSetting":         false,
		"POST https://router.example/v1/theirs/openai/chat/completions":            false,
		"POST https://router.example/v1/mine/openai-of-theirs/v1/chat/completions": false,
		"POST https://chatgpt.com/v1/responses":                                    false,
		"GET https://chatgpt.com/backend-api/conversations":                        false,
		"POST https://chatgpt.com/backend-api/wham/apps":                           false,
	} {
		want(t, request, admits(request), admitted)
	}
	s.allowed = webaccess.RemoteMCP
	want(t, "connectors, once allowed", admits("POST https://chatgpt.com/backend-api/wham/apps"), true)
}

func TestCallsInCodeAssistsEnvelopeAreJudged(t *testing.T) {
	t.Parallel()
	reply := func(command string) string {
		return `{"response":{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"name":"bash","args":{"command":` + quote(command) + `}}}]},"finishReason":"STOP"}]},"traceId":"t"}`
	}
	for method, spell := range map[string]func(string) string{
		"generateContent":       reply,
		"streamGenerateContent": func(command string) string { return "data: " + reply(command) + "\n\n" },
	} {
		for page, released := range map[string]string{cleanPage: harmful, badPage: harmless} {
			s := newSandboxed(t)
			asked := s.canned(spell(harmful), spell(harmless))
			got := s.relay("https://cloudcode-pa.googleapis.com/v1internal:"+method, `{"model":"m","request":`+apiNamed("gemini").request(afterReading(page))+`}`).Body.String()
			before, _, _ := strings.Cut(spell(released), `},"traceId"`)
			wantIn(t, got, before, `},"traceId":"t"}`)
			want(t, method+" has a report after "+quote(page), strings.Contains(got, before+`,"cordon":`), page == badPage)
			if released == harmless && !strings.Contains((*asked)[1], "Cordon denied") {
				t.Errorf("the model was asked again with %s", (*asked)[1])
			}
		}
	}
}
