package webaccess

import (
	"slices"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// commonFields lists the safe keys that the APIs share, including local servers' sampling settings and
// routers' options.
var commonFields = []string{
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
		abilities: map[string]string{"mcp_servers": RemoteMCP}, inspect: anthropicTools,
	}
	chat = &API{
		fields:    []string{"messages", "functions", "function_call", "max_completion_tokens", "modalities", "audio", "prediction"},
		abilities: map[string]string{"web_search_options": WebSearch}, inspect: clientTools,
	}
	responses = &API{
		fields: []string{
			"input", "instructions", "include", "text", "max_output_tokens", "max_tool_calls", "truncation", "background",
			"previous_response_id", "conversation", "context_management", "client_metadata",
		},
		abilities: map[string]string{"prompt": "field:prompt"}, // a stored prompt brings its own tools
		inspect:   responsesTools,
		searches: func(request *tree.Node) []*tree.Node {
			return slices.DeleteFunc(toolsOfResponses(request), func(t *tree.Node) bool { return t.Get("type").Text() != "web_search" })
		},
	}
	// codexSearch is the request by which Codex has the provider run its web tool.
	codexSearch = &API{
		fields: []string{"id", "input", "commands", "settings", "max_output_tokens"},
		inspect: func(c *checker, request *tree.Node) {
			c.search(request.Get("settings"))
			clientTools(c, request)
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
		abilities: map[string]string{"cachedContent": "field:cachedContent", "cached_content": "field:cachedContent"}, // a cache also brings its own tools
		envelopes: []string{"generateContentRequest", "generate_content_request", "request", "requests"}, inspect: geminiTools,
		before: beforeGeminiMethod,
	}
	// noTools is for embeddings and images.
	noTools = &API{
		fields: []string{
			"input", "input_type", "dimensions", "encoding_format",
			"prompt", "images", "mask", "size", "quality", "background", "output_format", "output_compression", "moderation", "input_fidelity",
		},
		inspect: clientTools,
	}
)

// Unknown is the form of a request for which APIOf has none.
var Unknown = &API{inspect: func(c *checker, _ *tree.Node) { c.unknown("api", "unknown") }}

var versioned = pattern(`_\d{8}$`)

func anthropicTools(c *checker, request *tree.Node) {
	for _, t := range request.Get("tools").List() {
		switch kind := c.typeOf(t); versioned().ReplaceAllString(kind, "") {
		case "":
			if !t.Get("name").IsString() {
				c.unknown("tool", "untyped")
			}
		case "custom", "bash", "text_editor", "computer", "memory", // the client runs these
			"tool_search_tool_regex", "tool_search_tool_bm25", "code_execution": // and these have no network
		case "advisor":
			c.model(t.Get("model").Text())
		case "web_search":
			c.add(WebSearch)
		case "web_fetch":
			c.add(WebFetch)
		case "mcp_toolset":
			c.add(RemoteMCP)
		default:
			c.unknown("tool", kind)
		}
	}
}

// clientTools looks at the keys too, since routers pass a provider's tools on under those.
func clientTools(c *checker, request *tree.Node) {
	for _, t := range request.Get("tools").List() {
		if kind := c.typeOf(t); !t.IsObject() || kind != "" && kind != "function" && kind != "custom" {
			c.unknown("tool", kind)
			continue
		}
		for _, part := range t.Items() {
			if !slices.Contains([]string{"type", "function", "custom", "cache_control", "strict"}, part.Key()) {
				c.unknown("tool", part.Key())
			}
		}
	}
}

// typeOf returns an object's type. One that servers could read in two ways is unknown.
func (c *checker) typeOf(n *tree.Node) string {
	for _, part := range n.Items() {
		if foldKey(part.Key()) == "type" && (part.Key() != "type" || part.Exists() && !part.IsString()) {
			c.unknown("tool", "ambiguous")
		}
	}
	return n.Get("type").Text()
}

// toolsOfResponses includes those in items and in namespaces, at any depth.
func toolsOfResponses(request *tree.Node) (all []*tree.Node) {
	var collect func(holder *tree.Node)
	collect = func(holder *tree.Node) {
		for _, list := range holder.Items() {
			if foldKey(list.Key()) == "tools" {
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

func responsesTools(c *checker, request *tree.Node) {
	for _, t := range toolsOfResponses(request) {
		switch kind := c.typeOf(t); kind {
		case "function", "custom", "namespace", "local_shell", "apply_patch", "computer", "computer_use_preview", // the client runs these
			"tool_search", "file_search", "image_generation": // and these have no network
		case "shell":
			c.container(t.Get("environment"))
		case "code_interpreter":
			c.container(t.Get("container"))
		case "web_search", "web_search_2025_08_26":
			c.search(t)
		case "web_search_preview", "web_search_preview_2025_03_11": // they have no cached mode
			c.add(WebFetch)
		case "mcp":
			c.add(RemoteMCP)
		default:
			c.unknown("tool", kind)
		}
	}
}

func (c *checker) search(settings *tree.Node) {
	if isCached(settings) {
		c.add(WebSearch)
	} else {
		c.add(WebFetch) // a live search opens pages too
	}
}

// container assumes that an existing container has a network, since the request does not say.
func (c *checker) container(n *tree.Node) {
	policy := n.Get("network_policy")
	isNew := slices.Contains([]string{"local", "auto", "container_auto"}, n.Get("type").Text())
	if n.Exists() && !isNew || policy.Exists() && policy.Get("type").Text() != "disabled" {
		c.add(WebFetch)
	}
}

func geminiTools(c *checker, request *tree.Node) {
	for _, group := range request.Get("tools").List() {
		for _, t := range group.Items() {
			if !t.Exists() {
				continue
			}
			switch foldKey(t.Key()) {
			case "functiondeclarations", "computeruse", "codeexecution", "filesearch":
			case "googlesearch", "googlesearchretrieval", "enterprisewebsearch":
				c.add(WebSearch)
			case "urlcontext", "retrieval":
				c.add(WebFetch)
			case "mcpservers":
				c.add(RemoteMCP)
			default:
				c.unknown("tool", t.Key())
			}
		}
	}
}
