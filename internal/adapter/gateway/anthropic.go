package gateway

import (
	"errors"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
)

// anthropic is the Messages API.
type anthropic struct{}

func (anthropic) read(request *tree.Node, c *conversation) {
	c.structured = request.Get("output_config", "format").Exists() || request.Get("output_format").Exists()
	for _, t := range request.Get("tools").Items() {
		if !isAnthropicServerTool(t) {
			c.tools = append(c.tools, anthropicTool(t))
		}
	}
	readAnthropic(c, system, request.Get("system"))
	for _, m := range request.Get("messages").Items() {
		by := roleOf(m.Get("role").Text())
		if by == system {
			by = midSystem
		}
		c.addReply(by, m)
		readAnthropic(c, by, m.Get("content"))
	}
}

func readAnthropic(c *conversation, by role, content *tree.Node) {
	c.addText(by, content)
	for _, block := range content.Items() {
		switch kind := block.Get("type").Text(); {
		case kind == "text":
			c.addText(by, block.Get("text"))
		case kind == "tool_use":
			c.call(anthropicCall(block))
		case kind == "tool_result":
			c.result(block.Get("tool_use_id").Text(), "", block.Get("content"), block.Get("is_error").IsTrue())
		case isAnthropicServerResult(block):
			c.entries = append(c.entries, resultEntry(c.seed, c.agent, serverResult(block), block.Get("content")))
		case kind == "document":
			c.attach(block.Get("source", "content"))
			if block.Get("source", "type").Text() == "text" {
				c.attach(block.Get("source", "data"))
			}
		case kind == "search_result", kind == "compaction":
			c.attach(block.Get("content"))
		}
	}
}

func anthropicTool(t *tree.Node) tool {
	return tool{t.Get("name").Text(), t.Get("description"), t.Get("input_schema")}
}

func isAnthropicServerTool(t *tree.Node) bool {
	kind := t.Get("type").Text()
	return strings.HasPrefix(kind, "web_") || strings.HasPrefix(kind, "mcp_") || strings.HasPrefix(kind, "code_execution")
}

func anthropicCall(block *tree.Node) call {
	return call{id: block.Get("id").Text(), tool: block.Get("name").Text(), args: block.Get("input")}
}

func isAnthropicServerResult(block *tree.Node) bool {
	return strings.HasSuffix(block.Get("type").Text(), "_tool_result")
}

// serverResult returns the event, without content, for the result of a tool that the provider runs.
func serverResult(item *tree.Node) event.Event {
	return event.Event{Tool: item.Get("type").Text(), CallID: "provider", Source: event.Source{Kind: event.FromNetwork}}
}

func (anthropic) keepTools(request *tree.Node, keep func(tool) bool) {
	request.Get("tools").Filter(func(t *tree.Node) bool { return keep(anthropicTool(t)) })
	dropEmptyTools(request, "tool_choice")
}

// dropEmptyTools removes the settings that a provider rejects when there are no tools.
func dropEmptyTools(request *tree.Node, settings ...string) {
	if len(request.Get("tools").Items()) == 0 {
		request.Delete(append(settings, "tools")...)
	}
}

func (anthropic) addToSystem(request *tree.Node, text string) {
	if system := request.Get("system"); system.IsArray() {
		system.Append(textBlock(text))
	} else {
		request.Set("system", joined(system, text))
	}
}

func (anthropic) forbidCalls(request *tree.Node) {
	if request.Get("tools").Exists() {
		request.Set("tool_choice", tree.Build(`{"type":"none"}`))
	}
}

func textBlock(text string) *tree.Node {
	return tree.Build(`{"type":"text","text":%s}`, tree.String(text))
}

// joined appends text to old as a new paragraph.
func joined(old *tree.Node, text string) *tree.Node {
	if old.Text() != "" {
		text = old.Text() + "\n\n" + text
	}
	return tree.String(text)
}

func (anthropic) ping() string { return "event: ping\ndata: {\"type\":\"ping\"}\n\n" }

func (anthropic) streamError(body *tree.Node) []byte { return newFrame(body).bytes() }

func (anthropic) newReply(x *exchange) reply { return &anthropicReply{exchange: x} }

type anthropicReply struct {
	*exchange
	// modelOutput is the model's content, denied calls included.
	modelOutput []*tree.Node
	// opening is the thinking that starts the first attempt, if that is not streamed.
	opening []*tree.Node

	started, stopped bool
	indexes          indexes
	open             map[int]*anthropicBlock
	closing          []*frame
}

// anthropicBlock is a block that is being streamed.
type anthropicBlock struct {
	block *tree.Node
	// fields holds the text that deltas have added to the block.
	fields deltaText
	held   []*frame // a tool call's frames, until it is judged
	text   *textFilter
	// hidden is true for thinking that the client could not send back.
	hidden bool
}

func (r *anthropicReply) restart() {
	r.modelOutput, r.stopped, r.closing, r.open, r.indexes.given = nil, false, nil, map[int]*anthropicBlock{}, nil
}

func (r *anthropicReply) filterBody(message *tree.Node) {
	message.Get("content").Filter(func(block *tree.Node) bool {
		if r.attempt == 0 && isThinking(block) && len(r.opening) == len(r.modelOutput) {
			r.opening = append(r.opening, block)
		}
		r.modelOutput = append(r.modelOutput, block.Clone())
		r.filterText(block.Get("text"))
		r.restoreCall(block)
		return !r.hides(block) && r.accept(block, anthropicCall(block))
	})
}

// hides reports whether block is thinking that follows a denied call. It is bound to that call, so
// Anthropic would refuse it in the client's history.
func (r *anthropicReply) hides(block *tree.Node) bool {
	return isThinking(block) && len(r.report.Blocked) > 0
}

func (r *anthropicReply) restoreCall(block *tree.Node) {
	if block.Get("type").Text() == "tool_use" {
		r.masker.restoreIn(block.Get("input"))
	}
}

// accept inspects a complete block, and reports whether the client may have it.
func (r *anthropicReply) accept(block *tree.Node, c call) bool {
	if isAnthropicServerResult(block) {
		r.session.observe(resultEntry(r.seed, r.client.agent, serverResult(block), block.Get("content")))
	}
	return block.Get("type").Text() != "tool_use" || r.admit(c)
}

func (r *anthropicReply) finishBody(message *tree.Node, notice string) {
	content := message.Get("content")
	if r.attempt > 0 { // some models need a turn with calls to start with thinking
		content.Insert(0, r.opening...)
	}
	if notice != "" { // before the last calls, and after any thinking, which is bound to what precedes it
		at := len(content.Items())
		for at > 0 && content.Items()[at-1].Get("type").Text() == "tool_use" {
			at--
		}
		content.Insert(at, textBlock(notice))
	}
	r.fixStopReason(message.Get("stop_reason"))
	r.report.addTo(message)
}

func (r *anthropicReply) fixStopReason(reason *tree.Node) {
	if r.refuses() {
		reason.SetText("refusal")
	} else if r.released == 0 && len(r.denials) > 0 && reason.Text() == "tool_use" {
		reason.SetText("end_turn")
	}
}

func (r *anthropicReply) frame(f *frame) error {
	index := f.doc.Get("index").Int(-1)
	b := r.open[index]
	switch f.kind() {
	case "message_start":
		r.start(f)
		return nil
	case "content_block_start":
		if b != nil {
			return errors.New("its stream starts a block twice")
		}
		b = &anthropicBlock{block: f.doc.Get("content_block").Clone(), fields: deltaText{}, text: r.newTextFilter()}
		b.hidden = r.hides(b.block)
		r.open[index], r.modelOutput = b, append(r.modelOutput, b.block)
		b.text.apply(f.doc.Get("content_block", "text"))
		r.restoreCall(f.doc.Get("content_block"))
	case "content_block_delta":
		if b == nil {
			return errors.New("its stream adds to a block that is not open")
		}
		b.fields.add(f.doc.Get("delta"), "text", "thinking", "signature", "partial_json")
		b.text.apply(f.doc.Get("delta", "text"))
	case "content_block_stop":
		if b != nil {
			delete(r.open, index)
			r.stop(b, f)
			return nil
		}
	case "message_delta", "message_stop":
		r.stopped, r.closing = true, append(r.closing, f)
		return nil
	}
	if b != nil && b.block.Get("type").Text() == "tool_use" {
		b.held = append(b.held, f)
		r.out.keepAlive()
	} else if b == nil || !b.hidden {
		r.send(f)
	}
	return nil
}

// start handles message_start, which can hold complete blocks. The client gets only the first such event.
func (r *anthropicReply) start(f *frame) {
	message := f.doc.Get("message")
	r.filterBody(message)
	for _, block := range message.Get("content").Items() {
		if index := tree.Int(r.indexes.take()); r.started {
			r.out.send(blockStart(index, block), blockStop(index))
		}
	}
	if !r.started {
		r.fixStopReason(message.Get("stop_reason"))
		r.out.send(f)
	}
	r.started = true
}

func blockStart(index, block *tree.Node) *frame {
	return newFrame(tree.Build(`{"type":"content_block_start","index":%s,"content_block":%s}`, index, block))
}

func blockStop(index *tree.Node) *frame {
	return newFrame(tree.Build(`{"type":"content_block_stop","index":%s}`, index))
}

func (r *anthropicReply) stop(b *anthropicBlock, f *frame) {
	c := r.heldCall(b)
	for _, name := range []string{"text", "thinking", "signature"} {
		if added := b.fields[name]; added != nil {
			b.block.Set(name, tree.String(b.block.Get(name).Text()+added.String()))
		}
	}
	if text := b.fields["partial_json"]; text != nil {
		if input, _ := tree.Parse([]byte(text.String())); input.IsObject() {
			b.block.Set("input", input)
		}
	}
	if rest := b.text.rest(); rest != "" {
		r.send(textDelta(f.doc.Get("index"), rest))
	}
	if !b.hidden && r.accept(b.block, c) {
		r.send(append(b.held, f)...)
	}
}

// heldCall restores the masked values in a block's held frames, and returns the call that they make.
func (r *anthropicReply) heldCall(b *anthropicBlock) call {
	if b.held == nil {
		return call{}
	}
	var pieces []*tree.Node
	for _, f := range b.held {
		if f.kind() == "content_block_delta" {
			pieces = append(pieces, f.doc.Get("delta", "partial_json"))
		}
	}
	r.masker.restorePieces(pieces)
	c := anthropicCall(b.held[0].doc.Get("content_block"))
	if input := joinPieces(pieces); input != "" {
		twice := len(c.args.Items()) > 0
		if c = c.withArguments(tree.String(input)); twice {
			c.unreadable = errors.New("it has two sets of arguments")
		}
	}
	return c
}

func textDelta(index *tree.Node, text string) *frame {
	return newFrame(tree.Build(`{"type":"content_block_delta","index":%s,"delta":{"type":"text_delta","text":%s}}`, index, tree.String(text)))
}

func (r *anthropicReply) send(frames ...*frame) {
	for _, f := range frames {
		r.indexes.renumber(f.doc.Get("index"))
	}
	r.out.send(frames...)
}

func (r *anthropicReply) sawFinalEvent() bool {
	return len(r.closing) > 0 && r.closing[len(r.closing)-1].kind() == "message_stop"
}

func (r *anthropicReply) endOfStream() bool {
	for _, b := range r.open {
		if b.held != nil {
			c := anthropicCall(b.block)
			c.unreadable = errCutShort
			r.admit(c)
		}
	}
	return r.stopped
}

func (r *anthropicReply) finishStream(notice string) {
	if notice != "" {
		index := tree.Int(r.indexes.take())
		r.out.send(blockStart(index, textBlock("")), textDelta(index, notice), blockStop(index))
	}
	for _, f := range r.closing {
		r.fixStopReason(f.doc.Get("delta", "stop_reason"))
	}
	r.report.addTo(r.closing[0].doc)
	r.out.send(r.closing...)
}

func (r *anthropicReply) retry(request *tree.Node, denials []denial) bool {
	results := tree.Array()
	for _, d := range denials {
		results.Append(tree.Build(`{"type":"tool_result","tool_use_id":%s,"is_error":true,"content":%s}`, tree.String(d.id), tree.String(d.result)))
	}
	modelOutput := tree.Array(r.modelOutput...)
	modelOutput.Filter(func(block *tree.Node) bool {
		return block.Get("type").Text() != "text" || block.Get("text").Text() != ""
	})
	return request.Get("messages").Append(
		tree.Build(`{"role":"assistant","content":%s}`, modelOutput), tree.Build(`{"role":"user","content":%s}`, results),
	).IsArray()
}
