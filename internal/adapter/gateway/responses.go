package gateway

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// responses is OpenAI's Responses API.
type responses struct{}

func (responses) read(request *tree.Node, c *conversation) {
	c.follows = request.Get("previous_response_id").Text()
	c.name = cmp.Or(request.Get("conversation").Text(), request.Get("conversation", "id").Text())
	c.structured = isJSONFormat(request.Get("text", "format"))
	c.stored = !request.Get("store").IsFalse()
	for _, list := range responsesToolLists(request) {
		eachResponsesTool(list, "", func(t tool) bool {
			c.tools = append(c.tools, t)
			return true
		})
	}
	c.addText(system, request.Get("instructions"))
	c.addText(user, request.Get("input"))
	for _, item := range request.Get("input").Items() {
		switch kind := item.Get("type").Text(); {
		case item.Get("role").Exists():
			by := roleOf(item.Get("role").Text())
			c.addReply(by, item)
			c.addText(by, item.Get("content"))
			for _, part := range item.Get("content").Items() {
				c.addText(by, part.Get("text"))
			}
		case kind == "item_reference", kind == "" && item.Get("id").Exists():
			c.partial = true
		case strings.HasSuffix(kind, "_output"):
			c.result(cmp.Or(item.Get("call_id").Text(), item.Get("id").Text()), "", item.Get("output"), false)
		case isResponsesCall(item):
			c.addReply(model, item)
			c.call(responsesCall(item))
		case serverOutput(item).Exists():
			c.entries = append(c.entries, resultEntry(c.seed, c.agent, serverResult(item), serverOutput(item)))
		case kind == "reasoning":
			c.addReply(model, item)
		default:
			c.attach(item.Get("content")) // such as one agent's message to another
		}
	}
}

// responsesToolLists includes those that Codex sends as items.
func responsesToolLists(request *tree.Node) []*tree.Node {
	lists := []*tree.Node{request.Get("tools")}
	for _, item := range request.Get("input").Items() {
		if list := item.Get("tools"); list.IsArray() && item.Get("type").Text() != "mcp_list_tools" {
			lists = append(lists, list)
		}
	}
	return lists
}

func eachResponsesTool(list *tree.Node, namespace string, keep func(tool) bool) {
	list.Filter(func(t *tree.Node) bool {
		name := t.Get("name").Text()
		if inner := t.Get("tools"); len(inner.Items()) > 0 {
			eachResponsesTool(inner, name, keep)
			return len(inner.Items()) > 0
		}
		return name == "" || keep(tool{qualified(namespace, name), t.Get("description"), t.Get("parameters")})
	})
}

// qualified names an MCP server's tool as hooks do.
func qualified(namespace, name string) string {
	if strings.HasPrefix(namespace, "mcp__") {
		return strings.TrimSuffix(namespace, "__") + "__" + name
	}
	return name
}

// isResponsesCall reports whether the client runs item. It assumes so for an unknown kind of call.
func isResponsesCall(item *tree.Node) bool {
	switch kind := item.Get("type").Text(); kind {
	case "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call":
		return false
	default:
		return kind == "mcp_approval_request" || strings.HasSuffix(kind, "_call") && item.Get("execution").Text() != "server"
	}
}

// serverOutput returns the output of a tool that the provider runs, if item has any.
func serverOutput(item *tree.Node) *tree.Node {
	if !strings.HasSuffix(item.Get("type").Text(), "_call") {
		return nil
	}
	return cmp.Or(item.Get("output"), item.Get("results"), item.Get("outputs"))
}

func responsesCall(item *tree.Node) call {
	kind := item.Get("type").Text()
	c := call{
		id: cmp.Or(item.Get("call_id").Text(), item.Get("id").Text()), wire: item,
		tool: cmp.Or(qualified(item.Get("namespace").Text(), item.Get("name").Text()), strings.TrimSuffix(kind, "_call")),
		args: cmp.Or(item.Get("arguments"), item.Get("input"), item.Get("action"), item.Get("actions"), item),
	}
	switch {
	case kind == "apply_patch_call":
		op := item.Get("operation")
		verb := cmp.Or(map[string]string{"create_file": "Add", "delete_file": "Delete"}[op.Get("type").Text()], "Update")
		patch := fmt.Sprintf("*** Begin Patch\n*** %s File: %s\n%s\n*** End Patch", verb, op.Get("path").Text(), strings.TrimSuffix(op.Get("diff").Text(), "\n"))
		c.args, c.encoded = tree.Build(`{"patch":%s}`, tree.String(patch)), op
		if strings.ContainsAny(op.Get("path").Text(), "\r\n") { // the patch would name only its start
			c.unreadable = errors.New("its path holds a line break")
		}
	case kind == "mcp_approval_request":
		c.tool = qualified("mcp__"+item.Get("server_label").Text(), c.tool)
	}
	if item.Get("arguments").IsString() {
		c = c.withArguments(item.Get("arguments"))
	}
	return c
}

// responsesResult answers a denied call, or returns nil for a kind that takes no text.
func responsesResult(d denial) *tree.Node {
	id, text := tree.String(d.id), tree.String(d.result)
	switch kind := d.wire.Get("type").Text(); kind {
	case "function_call", "custom_tool_call":
		return tree.Build(`{"type":%s,"call_id":%s,"output":%s}`, tree.String(kind+"_output"), id, text)
	case "local_shell_call":
		return tree.Build(`{"type":"local_shell_call_output","id":%s,"output":%s}`, id, text)
	case "apply_patch_call":
		return tree.Build(`{"type":"apply_patch_call_output","call_id":%s,"status":"failed","output":%s}`, id, text)
	case "shell_call":
		return tree.Build(`{"type":"shell_call_output","call_id":%s,"output":[{"stdout":"","stderr":%s,"outcome":{"type":"exit","exit_code":1}}]}`, id, text)
	case "mcp_approval_request":
		return tree.Build(`{"type":"mcp_approval_response","approval_request_id":%s,"approve":false}`, id)
	}
	return nil
}

// inputOf returns a request's input, after converting it to a list if necessary.
func inputOf(request *tree.Node) *tree.Node {
	if input := request.Get("input"); input.IsString() {
		request.Set("input", tree.Build(`[{"role":"user","content":%s}]`, input))
	} else if !input.IsArray() {
		request.Set("input", tree.Array())
	}
	return request.Get("input")
}

func (responses) keepTools(request *tree.Node, keep func(tool) bool) {
	for _, list := range responsesToolLists(request) {
		eachResponsesTool(list, "", keep)
	}
	if request.Get("tools").Changed() {
		dropEmptyTools(request, "tool_choice")
	}
}

func (responses) addToSystem(request *tree.Node, text string) {
	request.Set("instructions", joined(request.Get("instructions"), text))
}

func (responses) forbidCalls(request *tree.Node) { request.Set("tool_choice", tree.String("none")) }

func (responses) ping() string { return chat{}.ping() }

func (responses) streamError(body *tree.Node) []byte {
	return newFrame(tree.Build(`{"type":"error","code":"cordon","message":%s,"error":%s}`, body.Get("error", "message"), body.Get("error"))).bytes()
}

func (responses) newReply(x *exchange) reply { return &responsesReply{exchange: x} }

type responsesReply struct {
	*exchange
	// modelOutput is the model's output, denied calls included.
	modelOutput []*tree.Node
	// verdicts says which calls were admitted, for when the last event repeats them.
	verdicts map[uint64]bool

	// sent is the output that the client has, over all streams.
	sent        []*tree.Node
	retried     bool
	altered     bool
	sequence    int
	indexes     indexes
	held        map[string][]*frame
	textFilters map[string]*textFilter
	closing     []*frame
	// reasoning holds the events of the latest reasoning, until an item that follows it is sent.
	reasoning []*frame
	// reasoningDenied is true if only denied calls have followed it.
	reasoningDenied bool
}

func (r *responsesReply) restart() {
	r.retried, r.reasoningDenied = r.closing != nil, false
	r.modelOutput, r.closing, r.reasoning, r.indexes.given = nil, nil, nil, nil
	r.verdicts, r.held, r.textFilters = map[uint64]bool{}, map[string][]*frame{}, map[string]*textFilter{}
}

// accept inspects a complete item, and reports whether the client may have it.
func (r *responsesReply) accept(item *tree.Node, fault error) bool {
	r.modelOutput = append(r.modelOutput, item.Clone())
	if r.filterItem(item); !isResponsesCall(item) {
		if output := serverOutput(item); output.Exists() {
			r.session.observe(resultEntry(r.seed, r.client.agent, serverResult(item), output))
		}
		return true
	}
	c := responsesCall(item)
	c.unreadable = cmp.Or(fault, c.unreadable)
	admitted := r.admit(c)
	r.verdicts[c.entry(r.seed).sum], r.altered = admitted, r.altered || !admitted
	return admitted
}

// filterItem makes an item's text and arguments fit for the client.
func (r *responsesReply) filterItem(item *tree.Node) {
	for _, part := range item.Get("content").Items() {
		r.filterPart(part)
	}
	// The provider runs an approved call with the arguments that it has.
	if isResponsesCall(item) && item.Get("type").Text() != "mcp_approval_request" {
		r.masker.restoreIn(cmp.Or(item.Get("arguments"), item.Get("input"), item.Get("action"), item.Get("actions"), item.Get("operation")))
	}
}

func (r *responsesReply) filterPart(part *tree.Node) {
	if part.Get("type").Text() == "reasoning_text" { // which would not be masked again
		r.removeImages(part.Get("text"))
	} else {
		r.filterText(part.Get("text"))
	}
}

// restoreHeld restores the masked values in a call's events.
func (r *responsesReply) restoreHeld(held []*frame) {
	var pieces []*tree.Node
	for _, f := range held {
		early := f.doc.Get("item")
		r.filterItem(early)
		r.masker.restoreIn(f.doc.Get("arguments"), f.doc.Get("input"))
		pieces = append(pieces, f.doc.Get("delta"))
	}
	r.masker.restorePieces(pieces)
}

func (r *responsesReply) filterBody(response *tree.Node) {
	filterOutput(response.Get("output"), func(item *tree.Node) bool { return r.accept(item, nil) })
	r.remember(response)
}

func (r *responsesReply) remember(response *tree.Node) {
	var pendingResults []*tree.Node
	for _, d := range r.denials {
		if result := responsesResult(d); result != nil {
			pendingResults = append(pendingResults, result)
		}
	}
	r.session.remember(response.Get("id").Text(), pendingResults)
}

func noticeItem(response *tree.Node, status string, parts ...*tree.Node) *tree.Node {
	id := fmt.Sprintf("msg_%.16x", sha256.Sum256(response.Get("id").Bytes()))
	return tree.Build(`{"type":"message","id":%s,"status":%s,"role":"assistant","content":%s}`, tree.String(id), tree.String(status), tree.Array(parts...))
}

func outputText(text string) *tree.Node {
	return tree.Build(`{"type":"output_text","text":%s,"annotations":[]}`, tree.String(text))
}

// noticePart returns the content of the message that ends the turn, or nil if it needs none.
func (r *responsesReply) noticePart(notice string) *tree.Node {
	if r.refuses() {
		return tree.Build(`{"type":"refusal","refusal":%s}`, tree.String(refusalText))
	} else if notice != "" {
		return outputText(notice)
	}
	return nil
}

func (r *responsesReply) finishBody(response *tree.Node, notice string) {
	if part := r.noticePart(notice); part != nil {
		response.Get("output").Append(noticeItem(response, "completed", part))
	}
	r.report.addTo(response)
}

func (r *responsesReply) frame(f *frame) error {
	kind, item := f.kind(), f.doc.Get("item")
	at := cmp.Or(f.doc.Get("output_index"), f.doc.Get("item_id"), item.Get("id")).String()
	switch {
	case kind == "response.completed" || kind == "response.incomplete" || kind == "response.failed" || kind == "response.done":
		r.complete(f.doc.Get("response"))
		r.closing = append(r.closing, f)
	case r.holdsReasoning(kind, item):
		r.holdReasoning(f)
	case kind == "response.output_item.done":
		var held []*frame
		if isResponsesCall(item) { // another item's end must not release a call that has its index
			held = r.held[at]
			delete(r.held, at)
		}
		if r.reasoningDenied = !r.accept(item, checkDeltas(held, item)); !r.reasoningDenied {
			r.restoreHeld(held)
			r.releaseReasoning()
			r.sent = append(r.sent, item)
			r.send(append(held, f)...)
		}
	case r.held[at] != nil || isResponsesCall(item) ||
		strings.HasPrefix(kind, "response.function_call_arguments") || strings.HasPrefix(kind, "response.custom_tool_call_input"):
		r.held[at] = append(r.held[at], f)
		r.out.keepAlive()
	case f.doc.Get("response") != nil:
		f.doc.Get("response", "output").Filter(func(item *tree.Node) bool { return !isResponsesCall(item) })
		if !r.retried {
			r.send(f)
		}
	case len(r.closing) > 0:
		r.closing = append(r.closing, f)
	default:
		if item.Exists() && !isReasoning(item) {
			r.releaseReasoning()
		}
		r.filterFrame(f, kind, at+" "+f.doc.Get("content_index").String())
		r.send(f)
	}
	return nil
}

// checkDeltas returns an error if a call's deltas and its final item differ, since clients may use either.
func checkDeltas(held []*frame, item *tree.Node) error {
	want := cmp.Or(item.Get("arguments"), item.Get("input"))
	var joined strings.Builder
	agrees := func(got, want string) bool { return got == "" || got == want }
	ok := true
	for _, f := range held {
		early := f.doc.Get("item")
		joined.WriteString(cmp.Or(early.Get("arguments"), early.Get("input"), f.doc.Get("delta")).Text())
		ok = ok && agrees(early.Get("name").Text(), item.Get("name").Text()) && agrees(cmp.Or(f.doc.Get("arguments"), f.doc.Get("input")).Text(), want.Text())
	}
	if !ok || want.IsString() && !agrees(joined.String(), want.Text()) {
		return errors.New("its deltas differ from the final item")
	}
	return nil
}

func (r *responsesReply) filterFrame(f *frame, kind, at string) {
	if !r.RemoveImages && !r.Mask {
		return
	}
	switch kind {
	case "response.output_text.delta":
		if r.textFilters[at] == nil {
			r.textFilters[at] = r.newTextFilter()
		}
		r.textFilters[at].apply(f.doc.Get("delta"))
	case "response.output_text.done":
		if rest := r.textFilters[at].rest(); rest != "" {
			last := f.doc.Clone().Set("type", tree.String("response.output_text.delta")).Set("delta", tree.String(rest))
			last.Delete("text")
			r.altered = true
			r.send(newFrame(last))
		}
		r.filterText(f.doc.Get("text"))
	}
	if part := f.doc.Get("part"); strings.HasPrefix(kind, "response.reasoning") {
		r.removeImages(part.Get("text"))
	} else {
		r.filterPart(part)
	}
	r.filterItem(f.doc.Get("item"))
}

// complete removes the denied calls from the summary that ends a stream, and judges any that appear only there.
func (r *responsesReply) complete(response *tree.Node) {
	if !r.reasoningDenied && len(r.held) == 0 {
		r.releaseReasoning()
	}
	r.reasoning = nil
	filterOutput(response.Get("output"), func(item *tree.Node) bool {
		written := item.Clone()
		if r.filterItem(item); !isResponsesCall(item) {
			return true
		}
		admitted, judged := r.verdicts[responsesCall(item).entry(r.seed).sum]
		if !judged {
			if admitted = r.accept(written, nil); admitted {
				r.sent = append(r.sent, item)
			}
		}
		return admitted
	})
	r.remember(response)
}

func (r *responsesReply) send(frames ...*frame) {
	for _, f := range frames {
		r.indexes.renumber(f.doc.Get("output_index"))
	}
	r.sendInSequence(frames...)
}

func (r *responsesReply) sendInSequence(frames ...*frame) {
	for _, f := range frames {
		if number := f.doc.Get("sequence_number"); number != nil {
			if r.altered {
				number.SetInt(r.sequence)
			}
			r.sequence = number.Int(r.sequence) + 1
		}
	}
	r.out.send(frames...)
}

func (r *responsesReply) sawFinalEvent() bool { return r.closing != nil }

func (r *responsesReply) endOfStream() bool {
	for _, held := range r.held {
		item := held[0].doc.Get("item")
		id := item.Get("call_id").Text()
		if !slices.ContainsFunc(r.modelOutput, func(n *tree.Node) bool { return isResponsesCall(n) && n.Get("call_id").Text() == id }) {
			r.accept(cmp.Or(item, tree.Build(`{"type":"function_call"}`)), errCutShort)
		}
	}
	return r.closing != nil
}

func (r *responsesReply) finishStream(notice string) {
	response := r.closing[0].doc.Get("response")
	if r.retried {
		response.Set("output", tree.Array(r.sent...))
	}
	if part := r.noticePart(notice); part != nil {
		index, item := tree.Int(r.indexes.take()), noticeItem(response, "completed", part)
		kind, text := part.Get("type").Text(), cmp.Or(part.Get("text"), part.Get("refusal"))
		send := func(kind, field string, value *tree.Node) {
			doc := tree.Build(`{"type":%s,"sequence_number":0,"output_index":%s}`, tree.String("response."+kind), index)
			if field != "item" {
				doc.Set("item_id", item.Get("id")).Set("content_index", tree.Int(0))
			}
			r.sendInSequence(newFrame(doc.Set(field, value)))
		}
		send("output_item.added", "item", noticeItem(response, "in_progress"))
		send("content_part.added", "part", part.Clone().Set(text.Key(), tree.String("")))
		send(kind+".delta", "delta", text)
		send(kind+".done", text.Key(), text)
		send("content_part.done", "part", part)
		send("output_item.done", "item", item)
		response.Get("output").Append(item)
	}
	r.report.addTo(response)
	r.sendInSequence(r.closing...)
}

func (r *responsesReply) retry(request *tree.Node, denials []denial) bool {
	var results []*tree.Node
	for _, d := range denials {
		results = append(results, responsesResult(d))
	}
	if slices.Contains(results, nil) {
		return false
	}
	input := inputOf(request)
	if request.Get("conversation").Exists() { // the provider has added the turn to it
		input.Filter(func(*tree.Node) bool { return false })
	} else {
		input.Append(resendable(r.modelOutput, !request.Get("store").IsFalse())...)
	}
	input.Append(results...)
	return true
}
