package gateway

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// chat is OpenAI's Chat Completions API.
type chat struct{}

func (chat) read(request *tree.Node, c *conversation) {
	c.structured = isJSONFormat(request.Get("response_format"))
	for _, t := range slices.Concat(request.Get("tools").Items(), request.Get("functions").Items()) {
		c.tools = append(c.tools, chatTool(t))
	}
	for _, m := range request.Get("messages").Items() {
		name, content := m.Get("role").Text(), m.Get("content")
		if name == "tool" || name == "function" {
			c.result(m.Get("tool_call_id").Text(), cmp.Or(m.Get("name").Text(), m.Get("tool_name").Text()), content, false)
			continue
		}
		c.addReply(roleOf(name), m)
		c.addText(roleOf(name), content)
		for _, part := range content.Items() {
			c.addText(roleOf(name), part.Get("text"))
		}
		for _, toolCall := range chatCalls(m) {
			c.call(chatCall(toolCall))
		}
	}
}

func isJSONFormat(format *tree.Node) bool {
	return strings.HasPrefix(format.Get("type").Text(), "json")
}

// chatBody returns the part of a tool or a call that holds its name.
func chatBody(n *tree.Node) *tree.Node {
	for _, key := range []string{"function", "custom"} {
		if body := n.Get(key); body.Exists() {
			return body
		}
	}
	return n
}

func chatTool(t *tree.Node) tool {
	t = chatBody(t)
	return tool{t.Get("name").Text(), t.Get("description"), t.Get("parameters")}
}

// chatCalls returns the calls of a message or a delta, including a legacy function_call.
func chatCalls(message *tree.Node) []*tree.Node {
	calls := message.Get("tool_calls").Items()
	if older := message.Get("function_call"); older.Exists() {
		calls = append(slices.Clone(calls), older)
	}
	return calls
}

func chatArguments(wire *tree.Node) *tree.Node {
	return cmp.Or(chatBody(wire).Get("arguments"), chatBody(wire).Get("input"))
}

func chatCall(wire *tree.Node) call {
	body := chatBody(wire)
	c := call{id: wire.Get("id").Text(), tool: body.Get("name").Text(), args: chatArguments(wire), wire: wire}
	if body.Get("arguments").IsString() {
		c = c.withArguments(c.args)
	}
	return c
}

func keepChatCalls(message *tree.Node, keep func(*tree.Node) bool) {
	calls := message.Get("tool_calls")
	if calls.Filter(keep); calls.Changed() && len(calls.Items()) == 0 {
		message.Delete("tool_calls")
	}
	if older := message.Get("function_call"); older.Exists() && !keep(older) {
		message.Delete("function_call")
	}
}

func (chat) keepTools(request *tree.Node, keep func(tool) bool) {
	for _, key := range []string{"tools", "functions"} {
		request.Get(key).Filter(func(t *tree.Node) bool { return keep(chatTool(t)) })
	}
	dropEmptyTools(request, "tool_choice", "parallel_tool_calls")
	if len(request.Get("functions").Items()) == 0 {
		request.Delete("functions", "function_call")
	}
}

func (chat) addToSystem(request *tree.Node, text string) {
	messages := request.Get("messages")
	var last *tree.Node
	for _, m := range messages.Items() {
		if roleOf(m.Get("role").Text()) != system {
			break
		}
		last = m
	}
	switch content := last.Get("content"); {
	case last == nil:
		messages.Insert(0, tree.Build(`{"role":"system","content":%s}`, tree.String(text)))
	case content.IsArray():
		content.Append(textBlock(text))
	default:
		last.Set("content", joined(content, text))
	}
}

func (chat) forbidCalls(request *tree.Node) {
	if request.Get("tools").Exists() {
		request.Set("tool_choice", tree.String("none"))
	} else if request.Get("functions").Exists() {
		request.Set("function_call", tree.String("none"))
	}
}

// With a blank line after it, some clients take a comment for an empty event.
func (chat) ping() string { return ": keep-alive\n" }

func (chat) streamError(body *tree.Node) []byte { return newFrame(body).bytes() }

func (chat) newReply(x *exchange) reply { return &chatReply{exchange: x} }

type chatReply struct {
	*exchange
	choices map[int]*chatChoice
	// head is the first chunk without its choices. Clients expect the same id in every chunk.
	head    *tree.Node
	retried bool
	stopped bool
	// done is set by the stream's last event. Comments and usage may come before it.
	done    bool
	closing []*frame
	// The client numbers this attempt's reasoning details from firstDetail, and the next one's from nextDetail.
	firstDetail, nextDetail int
}

// chatChoice is one of a reply's alternatives. There is seldom a second.
type chatChoice struct {
	// modelOutput is the model's message without its calls. text holds what deltas add to it.
	modelOutput *tree.Node
	text        deltaText
	details     []*tree.Node
	filter      *textFilter

	// held has one chunk for each delta that carries parts of calls.
	held  []*frame
	calls []*partialCall
	// owner maps each part in held to its call.
	owner map[*tree.Node]*partialCall

	released, denied int
	firstReleased    string // the call's id
}

// partialCall collects the streamed parts of a call.
type partialCall struct {
	first    *tree.Node
	index    int
	id, name string
	// args holds the pieces of the arguments, as nodes of the held chunks.
	args  []*tree.Node
	fault error
	// clientIndex is the call's index for the client, and -1 if it is denied.
	clientIndex int
}

func (r *chatReply) restart() {
	r.choices, r.retried, r.stopped, r.done, r.closing = map[int]*chatChoice{}, r.head != nil, false, false, nil
	r.firstDetail = r.nextDetail
}

func (r *chatReply) choice(wire *tree.Node) *chatChoice {
	index := wire.Get("index").Int(0)
	if r.choices[index] == nil {
		r.choices[index] = &chatChoice{
			modelOutput: tree.Build(`{"role":"assistant","content":null}`), text: deltaText{},
			filter: r.newTextFilter(), owner: map[*tree.Node]*partialCall{},
		}
	}
	return r.choices[index]
}

func (r *chatReply) admitInChoice(choice *chatChoice, c call) bool {
	if r.admit(c) {
		choice.released++
		choice.firstReleased = cmp.Or(choice.firstReleased, c.id)
		return true
	}
	choice.denied++
	return false
}

func (r *chatReply) filterBody(doc *tree.Node) {
	for _, wire := range doc.Get("choices").Items() {
		choice, message := r.choice(wire), wire.Get("message")
		choice.modelOutput = message.Clone()
		keepChatCalls(message, func(toolCall *tree.Node) bool {
			written := toolCall.Clone()
			r.masker.restoreIn(chatArguments(toolCall))
			c := chatCall(toolCall)
			c.wire = written
			return r.admitInChoice(choice, c)
		})
		r.filterText(message.Get("content"))
		r.fitDetails(message)
		r.moveDetails(message, choice)
	}
}

func (r *chatReply) finishBody(doc *tree.Node, notice string) {
	for _, wire := range doc.Get("choices").Items() {
		if message := wire.Get("message"); r.choice(wire).denied > 0 {
			if notice != "" {
				message.Set("content", joined(message.Get("content"), notice))
			} else if r.choice(wire).released == 0 {
				message.Set("refusal", tree.String(refusalText))
			}
			r.fixFinishReason(wire)
		}
	}
	r.report.addTo(doc)
}

func (r *chatReply) fixFinishReason(wire *tree.Node) {
	reason, choice := wire.Get("finish_reason"), r.choice(wire)
	if choice.denied > 0 && choice.released == 0 && (reason.Text() == "tool_calls" || reason.Text() == "function_call") {
		reason.SetText("stop")
	}
}

func (r *chatReply) frame(f *frame) error {
	choices := f.doc.Get("choices")
	if strings.TrimSpace(string(f.Data)) == "[DONE]" {
		r.stopped, r.done, r.closing = true, true, append(r.closing, f)
		return nil
	} else if r.head == nil && len(choices.Items()) > 0 {
		r.head = f.doc.Clone()
		r.head.Delete("choices", "usage")
	} else if r.retried && choices != nil {
		f.doc.Get("id").SetText(r.head.Get("id").Text())
	}
	for _, wire := range choices.Items() {
		if len(chatCalls(wire.Get("message"))) > 0 {
			return errors.New("its stream has a call outside any delta")
		}
		if len(choices.Items()) == 1 {
			r.delta(f, wire)
			return nil
		}
		alone := newFrame(f.doc.Clone().Set("choices", tree.Array(wire)))
		r.delta(alone, alone.doc.Get("choices").Items()[0])
	}
	if len(choices.Items()) == 0 {
		r.sendOrKeep(f)
	}
	return nil
}

// sendOrKeep holds back a frame that follows a choice's end, to keep their order.
func (r *chatReply) sendOrKeep(f *frame) {
	if len(r.closing) > 0 && f.doc.Get("error") == nil {
		r.closing = append(r.closing, f)
	} else {
		r.out.send(f)
	}
}

func (r *chatReply) chunk(index int, delta *tree.Node) *frame {
	choices := tree.Build(`[{"index":%s,"delta":%s,"finish_reason":null}]`, tree.Int(index), delta)
	return newFrame(r.head.Clone().Set("choices", choices))
}

// delta handles a chunk with one choice. Text, parts of calls and the choice's end are sent at
// different times, so a chunk that mixes them is split.
func (r *chatReply) delta(f *frame, wire *tree.Node) {
	choice, delta, index := r.choice(wire), wire.Get("delta"), wire.Get("index").Int(0)
	finishes := wire.Get("finish_reason").Text() != ""
	if r.retried {
		delta.Delete("role") // some clients would append it to the first role
	}
	hasText := choice.text.add(delta, "content", "reasoning_content", "reasoning", "refusal")
	choice.filter.apply(delta.Get("content"))
	for _, detail := range delta.Get(detailsKey).Items() {
		choice.details = append(choice.details, detail.Clone())
	}
	r.fitDetails(delta)
	hasCalls := len(chatCalls(delta)) > 0
	if !hasCalls && !finishes {
		r.out.send(f)
		return
	}
	if hasText {
		textOnly := delta.Clone()
		textOnly.Delete("tool_calls", "function_call")
		r.out.send(r.chunk(index, textOnly))
		delta.Filter(func(item *tree.Node) bool { return item.Key() == "tool_calls" || item.Key() == "function_call" })
	}
	if hasCalls && finishes {
		choice.hold(r.chunk(index, delta))
		wire.Set("delta", tree.Build("{}"))
	} else if hasCalls {
		choice.hold(f)
		r.out.keepAlive()
	}
	if finishes {
		r.judgeCalls(index, choice)
		r.stopped, r.closing = true, append(r.closing, f)
	}
}

func deltaOf(chunk *frame) *tree.Node { return chunk.doc.Get("choices").Items()[0].Get("delta") }

func (c *chatChoice) hold(chunk *frame) {
	c.held = append(c.held, chunk)
	for _, part := range chatCalls(deltaOf(chunk)) {
		toolCall, body := c.callOf(part), chatBody(part)
		c.owner[part], toolCall.id = toolCall, cmp.Or(toolCall.id, part.Get("id").Text())
		if name := body.Get("name").Text(); toolCall.name == "" {
			toolCall.name = name
		} else if name != "" && name != toolCall.name {
			toolCall.fault = errors.New("its name comes in parts, which clients join in different ways")
		}
		toolCall.args = append(toolCall.args, chatArguments(part))
	}
}

// callOf finds a part's call by both index and id, since some servers give every call the same index, or none.
func (c *chatChoice) callOf(part *tree.Node) *partialCall {
	index, id := part.Get("index").Int(-1), part.Get("id").Text()
	for _, toolCall := range slices.Backward(c.calls[max(0, len(c.calls)-maxCalls):]) {
		if toolCall.index == index && (id == "" || toolCall.id == "" || id == toolCall.id || chatBody(part).Get("name").Text() == "") {
			return toolCall
		}
	}
	c.calls = append(c.calls, &partialCall{first: part, index: index})
	return c.calls[len(c.calls)-1]
}

func (p *partialCall) call() call {
	wire, key := p.first.Clone(), "arguments"
	if wire.Delete("index"); wire.Get("custom").Exists() {
		key = "input"
	}
	if p.id != "" {
		wire.Set("id", tree.String(p.id))
	}
	var args strings.Builder
	for _, piece := range p.args {
		if args.WriteString(piece.Text()); piece.Exists() && !piece.IsString() {
			args.Write(piece.Bytes())
		}
	}
	chatBody(wire).Set("name", tree.String(p.name)).Set(key, tree.String(args.String()))
	c := chatCall(wire)
	c.unreadable = cmp.Or(p.fault, c.unreadable)
	return c
}

// restored restores the masked values in p's chunks, and returns its call. The wire stays as the model wrote it.
func (p *partialCall) restored(m *masker) call {
	written := p.call()
	if m == nil {
		return written
	}
	m.restorePieces(p.args)
	m.restoreIn(p.args...) // some servers send an object
	c := p.call()
	c.wire = written.wire
	return c
}

// judgeCalls judges a choice's calls, which are known to be complete only at its end.
func (r *chatReply) judgeCalls(index int, choice *chatChoice) {
	if rest := choice.filter.rest(); rest != "" {
		r.out.send(r.chunk(index, tree.Build(`{"content":%s}`, tree.String(rest))))
	}
	for _, toolCall := range choice.calls {
		if toolCall.clientIndex = choice.released; !r.admitInChoice(choice, toolCall.restored(r.masker)) {
			toolCall.clientIndex = -1
		}
	}
	for _, f := range choice.held {
		keepChatCalls(deltaOf(f), func(part *tree.Node) bool {
			clientIndex := choice.owner[part].clientIndex
			if clientIndex >= 0 {
				part.Get("index").SetInt(clientIndex)
			}
			return clientIndex >= 0
		})
		r.moveDetails(deltaOf(f), choice)
		if delta := deltaOf(f); len(chatCalls(delta)) > 0 || delta.Get("role").Text() != "" || len(delta.Get(detailsKey).Items()) > 0 {
			r.out.send(f)
		}
	}
	choice.held, choice.calls = nil, nil
	clear(choice.owner)
}

func (r *chatReply) sawFinalEvent() bool { return r.done }

func (r *chatReply) endOfStream() bool {
	for _, index := range slices.Sorted(maps.Keys(r.choices)) {
		for _, toolCall := range r.choices[index].calls {
			if !r.stopped {
				toolCall.fault = errCutShort
			}
		}
		r.judgeCalls(index, r.choices[index])
	}
	return r.stopped
}

func (r *chatReply) finishStream(notice string) {
	for _, index := range slices.Sorted(maps.Keys(r.choices)) {
		if choice, text := r.choices[index], notice; choice.denied > 0 && notice != "" {
			if choice.text["content"] != nil || r.retried {
				text = "\n\n" + text
			}
			r.out.send(r.chunk(index, tree.Build(`{"content":%s}`, tree.String(text))))
		} else if choice.denied > 0 && choice.released == 0 {
			r.out.send(r.chunk(index, tree.Build(`{"refusal":%s}`, tree.String(refusalText))))
		}
	}
	for _, f := range r.closing {
		for _, wire := range f.doc.Get("choices").Items() {
			r.fixFinishReason(wire)
		}
	}
	if r.closing[0].doc == nil && !r.report.isEmpty() && r.head != nil { // no chunk has a finish_reason
		r.closing = slices.Insert(r.closing, 0, r.chunk(0, tree.Build("{}")))
	}
	r.report.addTo(r.closing[0].doc)
	r.out.send(r.closing...)
}

func (r *chatReply) retry(request *tree.Node, denials []denial) bool {
	choice, messages := r.choices[0], request.Get("messages")
	if len(r.choices) > 1 || choice == nil || !messages.IsArray() {
		return false
	}
	modelOutput, calls, results := choice.modelOutput.Clone(), tree.Array(), []*tree.Node{}
	for _, name := range slices.Sorted(maps.Keys(choice.text)) {
		modelOutput.Set(name, tree.String(choice.text[name].String()))
	}
	if choice.details != nil {
		modelOutput.Set(detailsKey, joinDetails(choice.details))
	}
	for _, d := range denials {
		if wire := d.wire; chatBody(wire) == wire {
			modelOutput.Set("function_call", wire)
			results = append(results, tree.Build(`{"role":"function","name":%s,"content":%s}`, tree.String(d.tool), tree.String(d.result)))
		} else {
			modelOutput.Set("tool_calls", calls.Append(wire))
			results = append(results, tree.Build(`{"role":"tool","tool_call_id":%s,"content":%s}`, tree.String(d.id), tree.String(d.result)))
		}
	}
	messages.Append(modelOutput).Append(results...)
	return true
}
