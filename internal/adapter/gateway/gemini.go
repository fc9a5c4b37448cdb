package gateway

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	geminicli "github.com/cordon/cordon/internal/adapter/hook/gemini"
)

// gemini is the generateContent API.
type gemini struct {
	// codeAssist is true for the variant used with a Google login, which wraps each request and reply in an envelope.
	codeAssist bool
}

// unwrapEnvelope returns the request or reply inside doc.
func (g gemini) unwrapEnvelope(doc *tree.Node, key string) *tree.Node {
	if g.codeAssist {
		return doc.Get(key)
	}
	return doc
}

// field reads a key that may also be spelt with underscores.
func field(n *tree.Node, camel, snake string) *tree.Node {
	if value := n.Get(camel); value.Exists() {
		return value
	}
	return n.Get(snake)
}

func functionCall(part *tree.Node) *tree.Node { return field(part, "functionCall", "function_call") }

func declarations(group *tree.Node) *tree.Node {
	return field(group, "functionDeclarations", "function_declarations")
}

func systemInstruction(request *tree.Node) *tree.Node {
	return field(request, "systemInstruction", "system_instruction")
}

// unwrapCountTokens returns the request that a countTokens body may wrap.
func unwrapCountTokens(request *tree.Node) *tree.Node {
	return cmp.Or(field(request, "generateContentRequest", "generate_content_request"), request)
}

func (g gemini) read(request *tree.Node, c *conversation) {
	request = unwrapCountTokens(g.unwrapEnvelope(request, "request"))
	c.partial = field(request, "cachedContent", "cached_content").Exists()
	c.structured = asksForStructure(field(request, "generationConfig", "generation_config"))
	for _, group := range request.Get("tools").List() {
		for _, t := range declarations(group).List() {
			c.tools = append(c.tools, geminiTool(t))
		}
	}
	for _, part := range systemInstruction(request).Get("parts").List() {
		c.addText(system, part.Get("text"))
	}
	var open []call // which have no result yet
	for _, content := range request.Get("contents").List() {
		c.addReply(roleOf(content.Get("role").Text()), content)
		attached := false
		for _, part := range content.Get("parts").List() {
			text, response := part.Get("text"), field(part, "functionResponse", "function_response")
			attached = attached || c.agent == geminiCLI && strings.Contains(text.Text(), geminicli.AttachmentsMark)
			switch {
			case functionCall(part).Exists():
				toolCall := geminiCall(part)
				open = append(open[max(0, len(open)-maxCalls):], toolCall)
				c.call(toolCall)
			case response.Exists():
				attached = c.agent == geminiCLI // it puts the rest of a result in parts of their own
				c.result(takeAnswered(&open, response), response.Get("name").Text(), response.Get("response"), response.Get("response", "error").Exists())
			case attached:
				c.attach(text)
			default:
				c.addText(roleOf(content.Get("role").Text()), text)
			}
		}
	}
}

func asksForStructure(config *tree.Node) bool {
	mimeType := field(config, "responseMimeType", "response_mime_type").Text()
	return mimeType != "" && mimeType != "text/plain" || field(config, "responseSchema", "response_schema").Exists() ||
		field(config, "responseJsonSchema", "response_json_schema").Exists() || field(config, "responseFormat", "response_format").Get("text", "schema").Exists()
}

// takeAnswered returns the id of a response's call: by the wire's id, which is
// optional, or else the oldest open one of that tool.
func takeAnswered(open *[]call, response *tree.Node) (id string) {
	wireID := response.Get("id").Text()
	i := slices.IndexFunc(*open, func(c call) bool { return wireID != "" && functionCall(c.wire).Get("id").Text() == wireID })
	if i < 0 {
		i = slices.IndexFunc(*open, func(c call) bool { return c.tool == response.Get("name").Text() })
	}
	if i >= 0 {
		id, *open = (*open)[i].id, slices.Delete(*open, i, i+1)
	}
	return id
}

func geminiTool(t *tree.Node) tool {
	return tool{t.Get("name").Text(), t.Get("description"), cmp.Or(t.Get("parameters"), field(t, "parametersJsonSchema", "parameters_json_schema"))}
}

// geminiCall derives an id from the call, since a client may add or drop the provider's.
func geminiCall(part *tree.Node) call {
	wire := functionCall(part)
	c := call{tool: wire.Get("name").Text(), args: wire.Get("args"), wire: part}
	if !c.args.Exists() {
		c.args = tree.Build("{}")
	}
	c.id = geminicli.CallID(c.tool, c.args.Bytes())
	if field(wire, "partialArgs", "partial_args").Exists() || field(wire, "willContinue", "will_continue").IsTrue() {
		c.unreadable = errors.New("its arguments are streamed in parts: turn streamFunctionCallArguments off")
	} else if part.Get("functionCall").Exists() && part.Get("function_call").Exists() {
		c.unreadable = errors.New("it is given in two spellings")
	}
	return c
}

func (g gemini) keepTools(request *tree.Node, keep func(tool) bool) {
	request = g.unwrapEnvelope(request, "request")
	groups := request.Get("tools")
	for _, group := range groups.List() {
		if list := declarations(group); list.IsArray() {
			list.Filter(func(t *tree.Node) bool { return keep(geminiTool(t)) })
		}
		if list := declarations(group); list.IsArray() && len(list.Items()) == 0 || list.IsObject() && !keep(geminiTool(list)) {
			group.Delete(list.Key())
		}
	}
	groups.Filter(func(group *tree.Node) bool { return !group.Changed() || len(group.Items()) > 0 })
	dropEmptyTools(request, "toolConfig", "tool_config")
}

func textPart(text string) *tree.Node { return tree.Build(`{"text":%s}`, tree.String(text)) }

func (g gemini) addToSystem(request *tree.Node, text string) {
	request = g.unwrapEnvelope(request, "request")
	if !request.Get("contents").Exists() || field(request, "cachedContent", "cached_content").Exists() {
		return // the provider takes no instruction beside a cached one
	}
	if system := systemInstruction(request); system.IsObject() {
		system.Set("parts", tree.Array(system.Get("parts").List()...).Append(textPart(text)))
	} else {
		request.Set("systemInstruction", tree.Build(`{"parts":[%s]}`, textPart(text)))
	}
}

func (g gemini) forbidCalls(request *tree.Node) {
	if request = g.unwrapEnvelope(request, "request"); !request.Get("tools").Exists() {
		return
	}
	config := cmp.Or(field(request, "toolConfig", "tool_config"), tree.Build("{}"))
	config.Delete("function_calling_config")
	request.Delete("tool_config")
	request.Set("toolConfig", config.Set("functionCallingConfig", tree.Build(`{"mode":"NONE"}`)))
}

// Google's clients take a comment for an error.
func (gemini) ping() string { return "data: {}\n\n" }

func (gemini) streamError(body *tree.Node) []byte { return body.Bytes() }

func (g gemini) newReply(x *exchange) reply { return &geminiReply{exchange: x, form: g} }

type geminiReply struct {
	*exchange
	form       gemini
	candidates map[int]*geminiCandidate
	// closing holds the chunks that end a candidate with a denied call, without content.
	closing []*frame
	last    *tree.Node
	failed  bool
	spoke   bool
	// reported is true once a chunk has carried the report.
	reported bool
}

type geminiCandidate struct {
	modelOutput []*tree.Node
	text        *textFilter
	denied      bool
	// signature is that of a denied call. The turn's first call must carry it.
	signature *tree.Node
	released  bool
}

func (r *geminiReply) restart() {
	r.candidates, r.closing, r.failed = map[int]*geminiCandidate{}, nil, false
}

func (r *geminiReply) candidatesOf(chunk *tree.Node) *tree.Node {
	return r.form.unwrapEnvelope(chunk, "response").Get("candidates")
}

// frameLike returns a copy of chunk with one candidate in place of its own.
func (r *geminiReply) frameLike(chunk, candidate *tree.Node) *frame {
	chunk = chunk.Clone()
	r.form.unwrapEnvelope(chunk, "response").Set("candidates", tree.Array(candidate))
	return newFrame(chunk)
}

func (r *geminiReply) candidate(wire *tree.Node) *geminiCandidate {
	index := wire.Get("index").Int(0)
	if r.candidates[index] == nil {
		r.candidates[index] = &geminiCandidate{text: r.newTextFilter()}
	}
	return r.candidates[index]
}

// filter takes the denied calls out of a candidate, and reports whether that left it empty.
// No text is held back from the last chunk.
func (r *geminiReply) filter(wire *tree.Node, last bool) (emptied bool) {
	c, content := r.candidate(wire), wire.Get("content")
	if parts := content.Get("parts"); parts.IsObject() {
		content.Set("parts", tree.Array(parts))
	}
	parts := content.Get("parts")
	var lastText *tree.Node
	parts.Filter(func(part *tree.Node) bool {
		if c.modelOutput = append(c.modelOutput, part.Clone()); !functionCall(part).Exists() {
			text := part.Get("text")
			if r.spoke = r.spoke || text.Text() != ""; part.Get("thought").IsTrue() {
				c.text.images.apply(text, false)
			} else if text.IsString() {
				c.text.apply(text)
				lastText = text
			}
			return true
		}
		r.masker.restoreIn(functionCall(part).Get("args"))
		if !r.admit(geminiCall(part)) {
			c.denied, c.signature = true, cmp.Or(c.signature, part.Get("thoughtSignature"))
			return false
		}
		if !c.released && c.signature != nil && part.Get("thoughtSignature") == nil {
			part.Set("thoughtSignature", c.signature)
		}
		c.released = true
		return true
	})
	if last || wire.Get("finishReason").Exists() {
		if rest := c.text.rest(); lastText != nil {
			lastText.SetText(lastText.Text() + rest)
		} else if rest != "" {
			addPart(wire, textPart(rest))
		}
	}
	// A part whose text is all held back goes too, since Google's clients drop a turn with an empty part.
	parts.Filter(func(part *tree.Node) bool { return !part.Changed() || part.String() != `{"text":""}` })
	return parts.Changed() && len(parts.Items()) == 0
}

func addPart(candidate, part *tree.Node) {
	if parts := candidate.Get("content", "parts"); parts.IsArray() {
		parts.Append(part)
	} else {
		candidate.Set("content", tree.Build(`{"role":"model","parts":[%s]}`, part))
	}
}

// filterBody also accepts a list of chunks, which is what a stream without alt=sse returns.
func (r *geminiReply) filterBody(doc *tree.Node) {
	for i, chunk := range doc.List() {
		for _, wire := range r.candidatesOf(chunk).Items() {
			r.filter(wire, i == len(doc.List())-1)
		}
	}
}

func (r *geminiReply) finishBody(doc *tree.Node, notice string) {
	for _, chunk := range slices.Backward(doc.List()) {
		r.addNotice(chunk, notice)
		r.addReport(chunk)
	}
}

// addNotice ends each of a chunk's candidates that has lost a call.
func (r *geminiReply) addNotice(chunk *tree.Node, notice string) {
	for _, wire := range r.candidatesOf(chunk).Items() {
		c := r.candidate(wire)
		if !c.denied {
			continue
		}
		if c.denied = false; notice != "" || !wire.Get("content").Exists() {
			addPart(wire, textPart(notice))
		}
		if r.refuses() {
			wire.Set("finishReason", tree.String("OTHER"))
		}
	}
}

// addReport adds the report to the first chunk that it is given. Google's SDKs drop unknown
// fields, so it also goes as text into one that they keep and do not send back.
func (r *geminiReply) addReport(chunk *tree.Node) {
	if r.reported || r.report.isEmpty() {
		return
	}
	r.reported, chunk = true, r.form.unwrapEnvelope(chunk, "response")
	r.report.addTo(chunk)
	if feedback := cmp.Or(chunk.Get("promptFeedback"), tree.Build("{}")); !feedback.Get("blockReasonMessage").Exists() {
		chunk.Set("promptFeedback", feedback.Set("blockReasonMessage", tree.String(chunk.Get("cordon").String())))
	}
}

func (r *geminiReply) frame(f *frame) error {
	r.failed = r.failed || f.doc.Get("error").Exists() || f.doc == nil && strings.Contains(string(f.Raw), `"error"`)
	candidates := r.candidatesOf(f.doc)
	candidates.Filter(func(wire *tree.Node) bool {
		emptied := r.filter(wire, false)
		if r.last = f.doc; r.candidate(wire).denied && wire.Get("finishReason").Exists() {
			end := wire.Clone()
			end.Delete("content")
			r.closing = append(r.closing, r.frameLike(f.doc, end))
			wire.Delete("finishReason")
			emptied = len(wire.Get("content", "parts").Items()) == 0
		}
		return !emptied
	})
	if len(r.candidates) == 1 && first(candidates).Get("finishReason").Exists() {
		r.addReport(f.doc)
	}
	if len(candidates.Items()) > 0 || !candidates.Changed() {
		r.out.send(f)
	}
	return nil
}

func (r *geminiReply) sawFinalEvent() bool { return false }

// endOfStream counts any stream without an error as complete, since Gemini has no final event.
func (r *geminiReply) endOfStream() bool {
	for _, index := range slices.Sorted(maps.Keys(r.candidates)) {
		if rest := r.candidates[index].text.rest(); rest != "" {
			r.out.send(r.chunk(index, rest))
		}
	}
	return !r.failed
}

func (r *geminiReply) chunk(index int, text string) *frame {
	wire := tree.Build(`{"index":%s}`, tree.Int(index))
	addPart(wire, textPart(text))
	return r.frameLike(r.last, wire)
}

func (r *geminiReply) finishStream(notice string) {
	if r.spoke && notice != "" {
		notice = "\n\n" + notice
	}
	for _, f := range r.closing {
		r.addNotice(f.doc, notice)
	}
	for _, index := range slices.Sorted(maps.Keys(r.candidates)) {
		if r.candidates[index].denied && notice != "" {
			r.out.send(r.chunk(index, notice))
		}
	}
	if r.closing == nil && r.last != nil && !r.reported && !r.report.isEmpty() {
		r.closing = append(r.closing, r.chunk(0, ""))
	}
	for _, f := range slices.Backward(r.closing) {
		r.addReport(f.doc)
	}
	r.out.send(r.closing...)
}

func (r *geminiReply) retry(request *tree.Node, denials []denial) bool {
	if len(r.candidates) > 1 || r.candidates[0] == nil {
		return false
	}
	request = r.form.unwrapEnvelope(request, "request")
	results := tree.Array()
	for _, d := range denials {
		response := tree.Build(`{"name":%s,"response":{"error":%s}}`, tree.String(d.tool), tree.String(d.result))
		if id := functionCall(d.wire).Get("id"); id.Exists() {
			response.Set("id", id)
		}
		results.Append(tree.Build(`{"functionResponse":%s}`, response))
	}
	modelOutput := tree.Array(r.candidates[0].modelOutput...)
	modelOutput.Filter(func(part *tree.Node) bool { return len(part.Items()) > 1 || part.Get("text").String() != `""` })
	request.Set("contents", tree.Array(request.Get("contents").List()...).Append(
		tree.Build(`{"role":"model","parts":%s}`, modelOutput), tree.Build(`{"role":"user","parts":%s}`, results),
	))
	return true
}
