package gateway

import (
	"bufio"
	"errors"
	"net/url"
	"slices"

	"github.com/cordon/cordon/internal/adapter/eventstream"
	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// converse is Bedrock's Converse API, which is the same for all its models.
type converse struct{ bedrockStream }

func (converse) read(request *tree.Node, c *conversation) {
	c.structured = request.Get("outputConfig", "textFormat").Exists()
	for _, t := range request.Get("toolConfig", "tools").Items() {
		if t.Get("toolSpec").Exists() {
			c.tools = append(c.tools, converseTool(t))
		}
	}
	readConverse(c, system, request.Get("system"))
	for _, m := range request.Get("messages").Items() {
		by := roleOf(m.Get("role").Text())
		if by == system {
			by = midSystem
		}
		c.addReply(by, m)
		readConverse(c, by, m.Get("content"))
	}
}

func readConverse(c *conversation, by role, content *tree.Node) {
	for _, block := range content.Items() {
		c.addText(by, block.Get("text"))
		c.addText(by, block.Get("guardContent", "text", "text"))
		if use := block.Get("toolUse"); use.Exists() {
			c.call(converseCall(use))
		}
		result := block.Get("toolResult")
		for _, part := range result.Get("content").Items() {
			if part.Get("json").Exists() {
				part = part.Get("json")
			} else if part.Get("image").Exists() || part.Get("video").Exists() || part.Get("document", "source", "bytes").Exists() {
				part = tree.String("")
			}
			c.result(result.Get("toolUseId").Text(), "", part, result.Get("status").Text() == "error")
		}
		for _, attached := range []*tree.Node{block.Get("document", "source", "text"), block.Get("document", "source", "content"), block.Get("searchResult", "content")} {
			if attached.Exists() {
				c.attach(attached)
			}
		}
	}
}

func converseTool(t *tree.Node) tool {
	spec := t.Get("toolSpec")
	return tool{spec.Get("name").Text(), spec.Get("description"), spec.Get("inputSchema", "json")}
}

func converseCall(use *tree.Node) call {
	return call{id: use.Get("toolUseId").Text(), tool: use.Get("name").Text(), args: use.Get("input")}
}

func (converse) keepTools(request *tree.Node, keep func(tool) bool) {
	tools := request.Get("toolConfig", "tools")
	if tools.Filter(func(t *tree.Node) bool { return keep(converseTool(t)) }); len(tools.Items()) == 0 {
		request.Delete("toolConfig")
	}
}

func (converse) addToSystem(request *tree.Node, text string) {
	request.Set("system", tree.Array(request.Get("system").Items()...).Append(textPart(text)))
}

// Converse cannot forbid calls, and refuses a history that has calls unless the tools are there.
func (converse) forbidCalls(*tree.Node) {}

func (converse) buildQuestion(q question, target *url.URL) *tree.Node {
	replaceEnding(target, "/converse-stream", "/converse")
	return tree.Build(`{"system":[%s],"messages":[{"role":"user","content":[%s]}]}`, textPart(q.instructions), textPart(q.text))
}

func (converse) answerIn(doc *tree.Node) string {
	return textOfParts(doc.Get("output", "message", "content"))
}

func (converse) readFrame(in *bufio.Reader) (*frame, error) {
	known := []string{"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata"}
	return readBedrockEvent(in, known, func(name string, payload []byte) (*frame, error) {
		doc, _ := tree.Parse(payload)
		if !doc.IsObject() {
			return nil, errors.New("its stream has an event that is not a JSON object")
		}
		return &frame{name: name, doc: doc}, checkKeyCase(doc)
	})
}

func (converse) encode(f *frame) []byte {
	if f.doc == nil {
		return f.Raw
	}
	return eventstream.Event(f.name, f.doc.Bytes()).Bytes()
}

func (converse) newReply(x *exchange) reply { return &converseReply{exchange: x} }

// converseReply applies neither Mask nor RemoveImages, which are never set for a sandboxed command.
type converseReply struct {
	*exchange
	// modelOutput is the model's content, denied calls included.
	modelOutput []*tree.Node

	started bool
	indexes indexes
	open    map[int]*converseBlock
	closing []*frame
}

// converseBlock is a block that is being streamed.
type converseBlock struct {
	// use is the start of a call, and held its frames until it is judged.
	use  *tree.Node
	held []*frame

	fields, reasoning deltaText
}

const blockIndex = "contentBlockIndex"

func (r *converseReply) restart() {
	r.modelOutput, r.closing, r.open, r.indexes.given = nil, nil, map[int]*converseBlock{}, nil
}

func (r *converseReply) filterBody(doc *tree.Node) {
	doc.Get("output", "message", "content").Filter(func(block *tree.Node) bool {
		r.modelOutput = append(r.modelOutput, block.Clone())
		return !block.Get("toolUse").Exists() || r.admit(converseCall(block.Get("toolUse")))
	})
}

func (r *converseReply) finishBody(doc *tree.Node, notice string) {
	if content := doc.Get("output", "message", "content"); notice != "" {
		at := len(content.Items())
		for at > 0 && content.Items()[at-1].Get("toolUse").Exists() {
			at--
		}
		content.Insert(at, textPart(notice))
	}
	r.finish(doc)
}

// finish fits the stop reason to the calls that are left, and adds the report.
func (r *converseReply) finish(doc *tree.Node) {
	if reason := doc.Get("stopReason"); r.refuses() {
		reason.SetText("content_filtered")
	} else if r.released == 0 && len(r.denials) > 0 && reason.Text() == "tool_use" {
		reason.SetText("end_turn")
	}
	r.report.addTo(doc)
}

func (r *converseReply) frame(f *frame) error {
	index, start, delta := f.doc.Get(blockIndex).Int(-1), f.doc.Get("start", "toolUse"), f.doc.Get("delta", "toolUse")
	b := r.open[index]
	// Some clients go by an event's keys and not by its name, so the two must agree.
	if start.Exists() && (f.name != "contentBlockStart" || b != nil || start.Get("input").Exists()) ||
		delta.Exists() && (f.name != "contentBlockDelta" || b == nil || b.use == nil || !delta.Get("input").IsString()) {
		return errors.New("its stream has a part of a call out of place")
	}
	switch f.name {
	case "messageStart":
		if !r.started {
			r.out.send(f)
		}
		r.started = true
	case "messageStop", "metadata":
		r.closing = append(r.closing, f)
	case "contentBlockStop":
		delete(r.open, index)
		r.stop(b, f)
	case "contentBlockStart", "contentBlockDelta":
		if b == nil { // only a call has a start
			b = &converseBlock{fields: deltaText{}, reasoning: deltaText{}}
			r.open[index] = b
		}
		if start.Exists() {
			b.use = start.Clone()
		}
		b.fields.add(delta, "input")
		b.fields.add(f.doc.Get("delta"), "text")
		b.reasoning.add(f.doc.Get("delta", "reasoningContent"), "text", "signature", "redactedContent")
		if b.use == nil {
			r.send(f)
		} else {
			b.held = append(b.held, f)
			r.out.keepAlive()
		}
	default: // an exception
		r.out.send(f)
	}
	return nil
}

func (r *converseReply) stop(b *converseBlock, f *frame) {
	if b == nil {
		r.send(f)
		return
	}
	text := func(d deltaText, name string) *tree.Node {
		if d[name] == nil {
			return tree.String("")
		}
		return tree.String(d[name].String())
	}
	switch {
	case b.use != nil:
		c := converseCall(b.use).withArguments(text(b.fields, "input"))
		r.modelOutput = append(r.modelOutput, tree.Build(`{"toolUse":%s}`, b.use.Set("input", c.args)))
		if !r.admit(c) {
			return
		}
	case b.reasoning["redactedContent"] != nil:
		r.modelOutput = append(r.modelOutput, tree.Build(`{"reasoningContent":{"redactedContent":%s}}`, text(b.reasoning, "redactedContent")))
	case b.reasoning["signature"] != nil:
		r.modelOutput = append(r.modelOutput, tree.Build(`{"reasoningContent":{"reasoningText":{"text":%s,"signature":%s}}}`,
			text(b.reasoning, "text"), text(b.reasoning, "signature")))
	case b.fields["text"] != nil:
		r.modelOutput = append(r.modelOutput, textPart(b.fields["text"].String()))
	}
	r.send(append(b.held, f)...)
}

func (r *converseReply) send(frames ...*frame) {
	for _, f := range frames {
		r.indexes.renumber(f.doc.Get(blockIndex))
	}
	r.out.send(frames...)
}

// Usage follows the stop.
func (r *converseReply) sawFinalEvent() bool { return len(r.closing) > 1 }

func (r *converseReply) endOfStream() bool {
	for _, b := range r.open {
		if b.use != nil {
			c := converseCall(b.use)
			c.unreadable = errCutShort
			r.admit(c)
		}
	}
	return slices.ContainsFunc(r.closing, isMessageStop)
}

func isMessageStop(f *frame) bool { return f.name == "messageStop" }

func (r *converseReply) finishStream(notice string) {
	if notice != "" {
		index := tree.Int(r.indexes.take())
		r.out.send(
			&frame{name: "contentBlockDelta", doc: tree.Build(`{"contentBlockIndex":%s,"delta":%s}`, index, textPart(notice))},
			&frame{name: "contentBlockStop", doc: tree.Build(`{"contentBlockIndex":%s}`, index)},
		)
	}
	r.finish(r.closing[slices.IndexFunc(r.closing, isMessageStop)].doc)
	r.out.send(r.closing...)
}

func (r *converseReply) retry(request *tree.Node, denials []denial) bool {
	results := tree.Array()
	for _, d := range denials { // with no status, which only some models accept
		results.Append(tree.Build(`{"toolResult":{"toolUseId":%s,"content":[%s]}}`, tree.String(d.id), textPart(d.result)))
	}
	return request.Get("messages").Append(
		tree.Build(`{"role":"assistant","content":%s}`, tree.Array(r.modelOutput...)), tree.Build(`{"role":"user","content":%s}`, results),
	).IsArray()
}
