package closed

import (
	"slices"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// everyField lists the closed keys that the APIs share, with the sampling
// settings of local servers and the choices of routers.
var everyField = []string{
	"tools", "tool_choice", "parallel_tool_calls", "stream", "stream_options", "metadata", "user", "session_id", "store", "service_tier", "safety_identifier",
	"max_tokens", "temperature", "top_p", "top_k", "top_a", "min_p", "typical_p", "seed", "stop", "n", "logprobs", "top_logprobs", "logit_bias",
	"frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty", "min_tokens",
	"reasoning", "reasoning_effort", "reasoning_format", "include_reasoning", "thinking", "think", "enable_thinking", "thinking_budget", "chat_template_kwargs",
	"response_format", "verbosity", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "cache_control", "cache_prompt", "keep_alive",
	"provider", "route", "transforms", "usage",
}

var (
	messages = &API{
		fields: []string{
			"messages", "system", "stop_sequences", "context_management", "output_config", "output_format", "diagnostics",
			"speed", "inference_geo", "anthropic_version", "anthropic_beta", "betas",
		},
		open: map[string]string{"mcp_servers": RemoteMCP}, inspect: anthropicTools,
	}
	chat = &API{
		fields: []string{"messages", "functions", "function_call", "max_completion_tokens", "modalities", "audio", "prediction"},
		open:   map[string]string{"web_search_options": WebSearch}, inspect: clientTools,
	}
	responses = &API{
		fields: []string{
			"input", "instructions", "include", "text", "max_output_tokens", "max_tool_calls", "truncation", "background",
			"previous_response_id", "conversation", "context_management", "client_metadata",
		},
		open:    map[string]string{"prompt": "field:prompt"}, // a stored prompt brings its own tools
		inspect: responsesTools,
		searches: func(request *tree.Node) []*tree.Node {
			return slices.DeleteFunc(toolsOfResponses(request), func(t *tree.Node) bool { return t.Get("type").Text() != "web_search" })
		},
	}
	// codexSearch is the request by which Codex has the provider run its web tool.
	codexSearch = &API{
		fields: []string{"id", "input", "commands", "settings", "max_output_tokens"},
		inspect: func(w *wants, request *tree.Node) {
			w.search(request.Get("settings"))
			clientTools(w, request)
		},
		searches: func(request *tree.Node) []*tree.Node {
			if !request.Get("settings").Exists() {
				request.Set("settings", tree.Build("{}"))
			}
			return []*tree.Node{request.Get("settings")}
		},
	}
	gemini = &API{
		fields: []string{
			"contents", "systemInstruction", "system_instruction", "generationConfig", "generation_config", "toolConfig", "tool_config",
			"safetySettings", "safety_settings", "labels", "serviceTier", "content", "taskType", "title", "outputDimensionality",
			"project", "user_prompt_id", "enabled_credit_types",
		},
		open:      map[string]string{"cachedContent": "field:cachedContent", "cached_content": "field:cachedContent"}, // a cache, too
		envelopes: []string{"generateContentRequest", "generate_content_request", "request", "requests"}, inspect: geminiTools,
	}
	// toolless is for embeddings and pictures.
	toolless = &API{
		fields: []string{
			"input", "input_type", "dimensions", "encoding_format",
			"prompt", "images", "mask", "size", "quality", "background", "output_format", "output_compression", "moderation", "input_fidelity",
		},
		inspect: clientTools,
	}
)

// Unknown is the form of a request for which APIOf has none.
var Unknown = &API{inspect: func(w *wants, _ *tree.Node) { w.unknown("api", "unknown") }}

var versioned = pattern(`_\d{8}$`)

func anthropicTools(w *wants, request *tree.Node) {
	for _, t := range request.Get("tools").List() {
		switch kind := w.typeOf(t); versioned().ReplaceAllString(kind, "") {
		case "":
			if !t.Get("name").IsString() {
				w.unknown("tool", "untyped")
			}
		case "custom", "bash", "text_editor", "computer", "memory", // the client runs these
			"tool_search_tool_regex", "tool_search_tool_bm25", "code_execution": // and these have no network
		case "advisor":
			w.model(t.Get("model").Text())
		case "web_search":
			w.add(WebSearch)
		case "web_fetch":
			w.add(WebFetch)
		case "mcp_toolset":
			w.add(RemoteMCP)
		default:
			w.unknown("tool", kind)
		}
	}
}

// clientTools looks at the keys too, since routers pass a provider's tools on under those.
func clientTools(w *wants, request *tree.Node) {
	for _, t := range request.Get("tools").List() {
		if kind := w.typeOf(t); !t.IsObject() || kind != "" && kind != "function" && kind != "custom" {
			w.unknown("tool", kind)
			continue
		}
		for _, part := range t.Items() {
			if !slices.Contains([]string{"type", "function", "custom", "cache_control", "strict"}, part.Key()) {
				w.unknown("tool", part.Key())
			}
		}
	}
}

// typeOf returns an object's type. One that servers could read in two ways is unknown.
func (w *wants) typeOf(n *tree.Node) string {
	for _, part := range n.Items() {
		if plain(part.Key()) == "type" && (part.Key() != "type" || part.Exists() && !part.IsString()) {
			w.unknown("tool", "ambiguous")
		}
	}
	return n.Get("type").Text()
}

// toolsOfResponses includes those in items and in namespaces, at any depth.
func toolsOfResponses(request *tree.Node) (all []*tree.Node) {
	var collect func(holder *tree.Node)
	collect = func(holder *tree.Node) {
		for _, list := range holder.Items() {
			if plain(list.Key()) == "tools" {
				for _, t := range list.List() {
					all = append(all, t)
					collect(t)
				}
			}
		}
	}
	collect(request)
	for _, item := range request.Get("input").List() {
		if item.Get("type").Text() != "mcp_list_tools" {
			collect(item)
		}
	}
	return all
}

func responsesTools(w *wants, request *tree.Node) {
	for _, t := range toolsOfResponses(request) {
		switch kind := w.typeOf(t); kind {
		case "function", "custom", "namespace", "local_shell", "apply_patch", "computer", "computer_use_preview", // the client runs these
			"tool_search", "file_search", "image_generation": // and these have no network
		case "shell":
			w.container(t.Get("environment"))
		case "code_interpreter":
			w.container(t.Get("container"))
		case "web_search", "web_search_2025_08_26":
			w.search(t)
		case "web_search_preview", "web_search_preview_2025_03_11": // they have no cached mode
			w.add(WebFetch)
		case "mcp":
			w.add(RemoteMCP)
		default:
			w.unknown("tool", kind)
		}
	}
}

func (w *wants) search(settings *tree.Node) {
	if isCached(settings) {
		w.add(WebSearch)
	} else {
		w.add(WebFetch) // a live search opens pages too
	}
}

// container takes one that was made earlier to have a network, since the request does not say.
func (w *wants) container(c *tree.Node) {
	policy := c.Get("network_policy")
	isNew := slices.Contains([]string{"local", "auto", "container_auto"}, c.Get("type").Text())
	if c.Exists() && !isNew || policy.Exists() && policy.Get("type").Text() != "disabled" {
		w.add(WebFetch)
	}
}

func geminiTools(w *wants, request *tree.Node) {
	for _, group := range request.Get("tools").List() {
		for _, t := range group.Items() {
			if !t.Exists() {
				continue
			}
			switch plain(t.Key()) {
			case "functiondeclarations", "computeruse", "codeexecution", "filesearch":
			case "googlesearch", "googlesearchretrieval", "enterprisewebsearch":
				w.add(WebSearch)
			case "urlcontext", "retrieval":
				w.add(WebFetch)
			case "mcpservers":
				w.add(RemoteMCP)
			default:
				w.unknown("tool", t.Key())
			}
		}
	}
}
