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
	for _, t := range slices.Concat(request.Get("tools").Items(), request.Get("functions").Items()) {
		c.tools = append(c.tools, chatTool(t))
	}
	for _, m := range request.Get("messages").Items() {
		name, content := m.Get("role").Text(), m.Get("content")
		if name == "tool" || name == "function" {
			c.result(m.Get("tool_call_id").Text(), m.Get("name").Text(), content, false)
			continue
		}
		c.note(roleOf(name), m)
		c.say(roleOf(name), content)
		for _, part := range content.Items() {
			c.say(roleOf(name), part.Get("text"))
		}
		for _, made := range chatCalls(m) {
			c.call(chatCall(made))
		}
	}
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

// chatCalls returns the calls of a message or a delta, with one of the older form.
func chatCalls(message *tree.Node) []*tree.Node {
	calls := message.Get("tool_calls").Items()
	if older := message.Get("function_call"); older.Exists() {
		calls = append(slices.Clone(calls), older)
	}
	return calls
}

func chatCall(wire *tree.Node) call {
	body := chatBody(wire)
	c := call{id: wire.Get("id").Text(), tool: body.Get("name").Text(), args: cmp.Or(body.Get("arguments"), body.Get("input")), wire: wire}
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

// With a blank line after it, some clients take a comment for an empty event.
func (chat) ping() string { return ": keep-alive\n" }

func (chat) streamError(body *tree.Node) []byte { return newFrame(body).bytes() }

func (chat) newReply(x *exchange) reply { return &chatReply{exchange: x} }

type chatReply struct {
	*exchange
	choices map[int]*chatChoice
	// head is the first chunk without its choices. Clients want one id throughout.
	head    *tree.Node
	again   bool
	stopped bool
	// done is set by the stream's last event. Comments and usage may come before it.
	done    bool
	closing []*frame
}

// chatChoice is one of a reply's alternatives. There is seldom a second.
type chatChoice struct {
	// said is the model's message without its calls, and text what deltas add to it.
	said  *tree.Node
	text  deltaText
	sieve *sieve

	// held has a chunk of its own for each delta with parts of calls.
	held  []*frame
	calls []*chatParts
	// owner leads from each part in held to its call.
	owner map[*tree.Node]*chatParts

	released, denied int
}

// chatParts gathers the parts of a call.
type chatParts struct {
	first    *tree.Node
	index    int
	id, name string
	args     strings.Builder
	fault    error
	// place is the call's index for the client, and -1 if it is denied.
	place int
}

func (r *chatReply) restart() {
	r.choices, r.again, r.stopped, r.done, r.closing = map[int]*chatChoice{}, r.head != nil, false, false, nil
}

func (r *chatReply) choice(wire *tree.Node) *chatChoice {
	index := wire.Get("index").Int(0)
	if r.choices[index] == nil {
		r.choices[index] = &chatChoice{
			said: tree.Build(`{"role":"assistant","content":null}`), text: deltaText{},
			sieve: r.newSieve(), owner: map[*tree.Node]*chatParts{},
		}
	}
	return r.choices[index]
}

func (r *chatReply) admitTo(choice *chatChoice, c call) bool {
	if r.admit(c) {
		choice.released++
		return true
	}
	choice.denied++
	return false
}

func (r *chatReply) whole(doc *tree.Node) {
	for _, wire := range doc.Get("choices").Items() {
		choice, message := r.choice(wire), wire.Get("message")
		keepChatCalls(message, func(made *tree.Node) bool { return r.admitTo(choice, chatCall(made)) })
		r.clean(message.Get("content"))
		choice.said = message
	}
}

func (r *chatReply) finishWhole(doc *tree.Node, notice string) {
	for _, wire := range doc.Get("choices").Items() {
		if message := wire.Get("message"); r.choice(wire).denied > 0 {
			message.Set("content", joined(message.Get("content"), notice))
			r.mendFinish(wire)
		}
	}
}

func (r *chatReply) mendFinish(wire *tree.Node) {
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
	} else if r.again && choices != nil {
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

// sendOrKeep keeps the order of what follows a choice's end.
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

// delta deals with a chunk that has one choice. Text, parts of calls and the
// choice's end each leave at their own time, so a chunk that mixes them is split.
func (r *chatReply) delta(f *frame, wire *tree.Node) {
	choice, delta, index := r.choice(wire), wire.Get("delta"), wire.Get("index").Int(0)
	finishes := wire.Get("finish_reason").Text() != ""
	if r.again {
		delta.Delete("role") // some clients join it to the first
	}
	speaks := choice.text.add(delta, "content", "reasoning_content", "reasoning", "refusal")
	choice.sieve.sift(delta.Get("content"), false)
	hasCalls := len(chatCalls(delta)) > 0
	if !hasCalls && !finishes {
		r.out.send(f)
		return
	}
	if speaks {
		words := delta.Clone()
		words.Delete("tool_calls", "function_call")
		r.out.send(r.chunk(index, words))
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
		r.settle(index, choice)
		r.stopped, r.closing = true, append(r.closing, f)
	}
}

func deltaOf(chunk *frame) *tree.Node { return chunk.doc.Get("choices").Items()[0].Get("delta") }

func (c *chatChoice) hold(chunk *frame) {
	c.held = append(c.held, chunk)
	for _, part := range chatCalls(deltaOf(chunk)) {
		made, body := c.callOf(part), chatBody(part)
		c.owner[part], made.id = made, cmp.Or(made.id, part.Get("id").Text())
		if name := body.Get("name").Text(); made.name == "" {
			made.name = name
		} else if name != "" && name != made.name {
			made.fault = errors.New("its name comes in parts, which clients join in different ways")
		}
		if args := cmp.Or(body.Get("arguments"), body.Get("input")); args.IsString() {
			made.args.WriteString(args.Text())
		} else if args.Exists() {
			made.args.Write(args.Bytes())
		}
	}
}

// callOf goes by a part's index and id, since some servers give every call the
// same index, or none.
func (c *chatChoice) callOf(part *tree.Node) *chatParts {
	index, id := part.Get("index").Int(-1), part.Get("id").Text()
	for _, made := range slices.Backward(c.calls[max(0, len(c.calls)-maxCalls):]) {
		if made.index == index && (id == "" || made.id == "" || id == made.id || chatBody(part).Get("name").Text() == "") {
			return made
		}
	}
	c.calls = append(c.calls, &chatParts{first: part, index: index})
	return c.calls[len(c.calls)-1]
}

func (p *chatParts) call() call {
	wire, key := p.first.Clone(), "arguments"
	if wire.Delete("index"); wire.Get("custom").Exists() {
		key = "input"
	}
	if p.id != "" {
		wire.Set("id", tree.String(p.id))
	}
	chatBody(wire).Set("name", tree.String(p.name)).Set(key, tree.String(p.args.String()))
	c := chatCall(wire)
	c.unreadable = cmp.Or(p.fault, c.unreadable)
	return c
}

// settle judges a choice's calls, which are known to be whole only at its end.
func (r *chatReply) settle(index int, choice *chatChoice) {
	if rest := choice.sieve.rest(); rest != "" {
		r.out.send(r.chunk(index, tree.Build(`{"content":%s}`, tree.String(rest))))
	}
	for _, made := range choice.calls {
		if made.place = choice.released; !r.admitTo(choice, made.call()) {
			made.place = -1
		}
	}
	for _, f := range choice.held {
		keepChatCalls(deltaOf(f), func(part *tree.Node) bool {
			place := choice.owner[part].place
			if place >= 0 {
				part.Get("index").SetInt(place)
			}
			return place >= 0
		})
		if len(chatCalls(deltaOf(f))) > 0 || deltaOf(f).Get("role").Text() != "" {
			r.out.send(f)
		}
	}
	choice.held, choice.calls = nil, nil
	clear(choice.owner)
}

func (r *chatReply) over() bool { return r.done }

func (r *chatReply) ended() bool {
	for _, index := range slices.Sorted(maps.Keys(r.choices)) {
		for _, made := range r.choices[index].calls {
			if !r.stopped {
				made.fault = errCutShort
			}
		}
		r.settle(index, r.choices[index])
	}
	return r.stopped
}

func (r *chatReply) finishStream(notice string) {
	for _, index := range slices.Sorted(maps.Keys(r.choices)) {
		if choice, text := r.choices[index], notice; choice.denied > 0 {
			if choice.text["content"] != nil || r.again {
				text = "\n\n" + text
			}
			r.out.send(r.chunk(index, tree.Build(`{"content":%s}`, tree.String(text))))
		}
	}
	for _, f := range r.closing {
		for _, wire := range f.doc.Get("choices").Items() {
			r.mendFinish(wire)
		}
	}
	r.out.send(r.closing...)
}

func (r *chatReply) retry(request *tree.Node, denials []denial) bool {
	choice, messages := r.choices[0], request.Get("messages")
	if len(r.choices) > 1 || choice == nil || !messages.IsArray() {
		return false
	}
	said, calls, results := choice.said.Clone(), tree.Array(), []*tree.Node{}
	for _, name := range slices.Sorted(maps.Keys(choice.text)) {
		said.Set(name, tree.String(choice.text[name].String()))
	}
	for _, d := range denials {
		if wire := d.wire; chatBody(wire) == wire {
			said.Set("function_call", wire)
			results = append(results, tree.Build(`{"role":"function","name":%s,"content":%s}`, tree.String(d.tool), tree.String(d.result)))
		} else {
			said.Set("tool_calls", calls.Append(wire))
			results = append(results, tree.Build(`{"role":"tool","tool_call_id":%s,"content":%s}`, tree.String(d.id), tree.String(d.result)))
		}
	}
	messages.Append(said).Append(results...)
	return true
}
