package gateway

import (
	"cmp"
	"hash/maphash"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
)

// conversation is what a request shows the model, in one form for every API.
type conversation struct {
	agent     agent
	described *Described
	// attachedUntil is the text that ends an attachment of several parts, while one is open.
	attachedUntil string
	// userRole is the role of the user's messages, if the application gives one.
	userRole event.Role
	seed     maphash.Seed

	entries []entry
	tools   []tool
	// workspace is the folder that a coding agent says it works in.
	workspace string
	// acted is true if the history holds a call or a result.
	acted bool
	// calls holds the history's calls by id.
	calls map[string]call

	// structured is true if the reply's text must be JSON, or follow a schema.
	structured bool
	// lastSaid is a hash of the model's latest text.
	lastSaid uint64

	// maskable holds all that may be masked, in order.
	maskable []maskable
	// replies holds the bytes of each message that the model wrote.
	replies [][]byte
	// system holds the strings of the system prompt.
	system []*tree.Node
	// results holds each string of a result, with its tool.
	results []resultText

	// These describe a history that the provider stores: its id, the previous reply's id, and whether this
	// reply will be stored.
	name, follows string
	stored        bool
	// partial is true if some of the history is only referred to.
	partial bool
}

// maskable is a string of the request, or a call's arguments.
type maskable struct {
	node        *tree.Node
	isArguments bool
}

type resultText struct {
	tool string
	text *tree.Node
}

// entry is one event of a conversation. Most are known already, so the event
// itself is built on demand.
type entry struct {
	// sum is a hash of the event's content.
	sum uint64
	// id is a hash of a call's tool and id alone, since a client may send the call back with changed arguments.
	id uint64
	// after is, for a message, a hash of the model's text before it.
	after uint64
	// setup is true for tools and system prompts.
	setup bool
	build func() event.Event
}

type role int

const (
	system role = iota
	user
	model
	midSystem // a system message in mid-conversation
)

func roleOf(name string) role {
	switch name {
	case "system", "developer":
		return system
	case "assistant", "model":
		return model
	}
	return user
}

// addText adds a string of a message.
func (c *conversation) addText(by role, text *tree.Node) {
	if !text.IsString() {
		return
	}
	if c.maskable = append(c.maskable, maskable{node: text}); by == model {
		c.lastSaid = text.Hash(c.seed)
		return
	} else if by == system {
		c.system = append(c.system, text)
	}
	for _, e := range c.agent.classify(c, by, text.Text()) {
		if e.Kind == event.UserPrompt && e.Role == "" {
			e.Role = c.userRole
		}
		c.add(e)
	}
}

// addReply keeps a message's bytes if the model wrote it.
func (c *conversation) addReply(by role, message *tree.Node) {
	if by == model {
		c.replies, c.attachedUntil = append(c.replies, message.Bytes()), ""
	}
}

// attach adds a document that came with a message, which the user did not write.
func (c *conversation) attach(content *tree.Node) {
	for _, text := range textsIn(content) {
		c.maskable = append(c.maskable, maskable{node: text})
		c.add(attachment(event.Source{Kind: event.FromFile}, text.Text()))
	}
}

func (c *conversation) add(e event.Event) {
	if strings.TrimSpace(e.Content) != "" {
		c.entries = append(c.entries, entry{
			sum: textSum(c.seed, e), after: c.lastSaid, setup: e.Role == event.RoleOperator, build: func() event.Event { return e },
		})
	}
}

func attachment(source event.Source, text string) event.Event {
	// The id keeps it from being paired with a real call.
	return event.Event{Kind: event.ToolResult, Tool: "attachment", CallID: "attachment", Source: source, Content: text}
}

// textSum is equal for an event and its record, unless something in it was redacted.
func textSum(seed maphash.Seed, e event.Event) uint64 {
	return maphash.Comparable(seed, [4]string{string(e.Kind), string(e.Role), e.CallID, e.Content})
}

func callSum(seed maphash.Seed, tool, id string) uint64 {
	return maphash.Comparable(seed, [3]string{string(event.ToolCall), tool, id})
}

func (c call) entry(seed maphash.Seed) entry {
	toolCall := c.event() // now, before its arguments are masked
	e := entry{build: func() event.Event { return toolCall }}
	e.sum = maphash.Comparable(seed, [2]uint64{callSum(seed, c.tool, c.id), c.args.Hash(seed)})
	if e.id = e.sum; c.id != "" {
		e.id = callSum(seed, c.tool, c.id)
	}
	return e
}

func (c *conversation) call(toolCall call) {
	if c.calls == nil {
		c.calls = map[string]call{}
	}
	c.calls[toolCall.id], c.acted = toolCall, true
	c.entries = append(c.entries, toolCall.entry(c.seed))
	c.maskable = append(c.maskable, maskable{cmp.Or(toolCall.encoded, toolCall.args), true})
}

// result adds what a tool answered. The tool's name may be left to its call.
func (c *conversation) result(id, tool string, content *tree.Node, failed bool) {
	if toolCall, ok := c.calls[id]; ok && tool == "" {
		tool = toolCall.tool
	}
	c.acted = true
	for _, text := range textsIn(content) {
		c.results = append(c.results, resultText{tool, text})
		c.maskable = append(c.maskable, maskable{node: text})
	}
	c.entries = append(c.entries, resultEntry(c.seed, c.agent, event.Event{Tool: tool, CallID: id, Failed: failed}, content))
}

// resultEntry makes an entry of e and content. It captures content as it is now, before masking or fencing.
func resultEntry(seed maphash.Seed, a agent, e event.Event, content *tree.Node) entry {
	e.Kind = event.ToolResult
	raw := content.Bytes()
	type identity struct {
		id      string
		source  event.Source
		failed  bool
		content uint64
	}
	var sum uint64
	if isBlocks(content) { // only their texts count, since clients move cache markers between blocks
		for _, text := range textsIn(content) {
			sum = maphash.Comparable(seed, [2]uint64{sum, text.Hash(seed)})
		}
	} else {
		sum = content.Hash(seed)
	}
	return entry{sum: maphash.Comparable(seed, identity{e.CallID, e.Source, e.Failed, sum}), build: func() event.Event {
		content, _ := tree.Parse(raw)
		e.Content = a.unwrap(e.Tool, readable(content))
		return e
	}}
}

// readable returns the text of a result: its strings if it is made of text, and
// otherwise JSON, in which the firewall tells fields from prose.
func readable(content *tree.Node) string {
	switch {
	case content.IsString() || !content.Exists():
		return content.Text()
	case isBlocks(content):
		var lines []string
		for _, text := range textsIn(content) {
			lines = append(lines, text.Text())
		}
		return strings.Join(lines, "\n")
	case wrapsString(content):
		return content.Items()[0].Text()
	}
	return content.String()
}

// wrapsString reports whether n is an object that holds just a result's text, as Gemini's are.
func wrapsString(n *tree.Node) bool {
	items := n.Items()
	return n.IsObject() && len(items) == 1 && items[0].IsString() && wrapsText(items[0].Key())
}

func wrapsText(key string) bool {
	return key == "output" || key == "error" || key == "result" || key == "content" || key == "text"
}

func isBlocks(n *tree.Node) bool { return n.IsArray() && len(n.Items()) > 0 && isBlock(n.Items()[0]) }

func isBlock(n *tree.Node) bool { return n.Get("type").IsString() }

// textsIn returns the strings that the model reads in some content: all but the
// labels of blocks, and encoded media.
func textsIn(content *tree.Node) (texts []*tree.Node) {
	if content.IsString() {
		return []*tree.Node{content}
	}
	labelled := isBlock(content)
	for _, item := range content.Items() {
		if !labelled || !isLabel(content, item.Key()) {
			texts = append(texts, textsIn(item)...)
		}
	}
	return texts
}

func isLabel(block *tree.Node, key string) bool {
	switch kind := block.Get("type").Text(); key {
	case "type", "cache_control", "media_type", "encrypted_content":
		return true
	case "data":
		return kind == "base64"
	case "tool_name":
		return kind == "tool_reference"
	case "image_url", "file_data", "file_id", "file_url", "detail":
		return kind == "input_image" || kind == "input_file" || kind == "image_url" || kind == "computer_screenshot"
	}
	return false
}
