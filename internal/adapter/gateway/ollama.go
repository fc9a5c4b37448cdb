package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// ollama is Ollama's own API. Its requests for a chat are those of Chat Completions, and a stream has
// one JSON object on each line, in which each call is whole.
type ollama struct {
	chat
	// generate is true for /api/generate, which takes one prompt and whose reply has no message.
	generate bool
}

func (o ollama) read(request *tree.Node, c *conversation) {
	o.chat.read(request, c)
	c.addText(system, request.Get("system"))
	c.addText(roleOf("user"), request.Get("prompt"))
	c.structured = request.Get("format").IsObject() || request.Get("format").Text() != ""
}

func (o ollama) addToSystem(request *tree.Node, text string) {
	if o.generate {
		request.Set("system", joined(request.Get("system"), text))
	} else {
		o.chat.addToSystem(request, text)
	}
}

// Ollama has no choice of tool, and accepts a history with calls to tools that are gone.
func (ollama) forbidCalls(request *tree.Node) { request.Delete("tools") }

func (o ollama) buildQuestion(q question, target *url.URL) *tree.Node {
	replaceEnding(target, "/api/generate", "/api/chat")
	return o.chat.buildQuestion(q, target).Set("stream", tree.Build("false"))
}

func (ollama) answerIn(doc *tree.Node) string { return doc.Get("message", "content").Text() }

func (ollama) isStream(h http.Header) bool {
	return strings.HasPrefix(h.Get("Content-Type"), "application/x-ndjson")
}

func (ollama) readFrame(in *bufio.Reader) (*frame, error) {
	for {
		line, err := in.ReadBytes('\n')
		if line = bytes.TrimSpace(line); err != nil && (err != io.EOF || len(line) == 0) {
			return nil, err
		} else if len(line) == 0 {
			continue
		}
		doc, _ := tree.Parse(line)
		if !doc.IsObject() {
			return nil, errors.New("its stream has a line that is not a JSON object")
		}
		return &frame{doc: doc}, checkKeyCase(doc)
	}
}

// encode drops line breaks, which in JSON can only be spacing, since a client might split the object there.
func (ollama) encode(f *frame) []byte {
	return []byte(strings.NewReplacer("\r", "", "\n", "").Replace(f.doc.String()) + "\n")
}

func (o ollama) ping() string {
	if o.generate {
		return `{"model":"","response":"","done":false}` + "\n"
	}
	return `{"model":"","message":{"role":"assistant","content":""},"done":false}` + "\n"
}

func (o ollama) streamError(body *tree.Node) []byte { return o.encode(&frame{doc: body}) }

func (o ollama) newReply(x *exchange) reply { return &ollamaReply{exchange: x, generate: o.generate} }

type ollamaReply struct {
	*exchange
	generate bool
	// said holds the model's text and thinking in this attempt.
	said   deltaText
	filter *textFilter
	// closing is the stream's last line.
	closing *frame
}

func (r *ollamaReply) restart() { r.said, r.filter, r.closing = deltaText{}, r.newTextFilter(), nil }

// textOf returns the object that holds a reply's text, and the text's key.
func (r *ollamaReply) textOf(doc *tree.Node) (holder *tree.Node, key string) {
	if r.generate {
		return doc, "response"
	}
	return doc.Get("message"), "content"
}

func (r *ollamaReply) appendText(doc *tree.Node, text string) {
	if text == "" {
		return
	}
	if !r.generate && !doc.Get("message").IsObject() {
		doc.Set("message", tree.Build(`{"role":"assistant"}`))
	}
	holder, key := r.textOf(doc)
	holder.Set(key, tree.String(holder.Get(key).Text()+text))
}

// filterCalls judges the calls in a reply or in one of its lines, and returns its text.
func (r *ollamaReply) filterCalls(doc *tree.Node) (text *tree.Node) {
	for _, holder := range []*tree.Node{doc, doc.Get("message")} {
		keepChatCalls(holder, func(toolCall *tree.Node) bool {
			written := toolCall.Clone()
			r.masker.restoreIn(chatArguments(toolCall))
			c := chatCall(toolCall)
			c.wire = written
			chatBody(toolCall).Get("index").SetInt(r.released)
			return r.admit(c)
		})
	}
	holder, key := r.textOf(doc)
	r.said.add(holder, key, "thinking")
	return holder.Get(key)
}

func (r *ollamaReply) filterBody(doc *tree.Node) { r.filterText(r.filterCalls(doc)) }

func (r *ollamaReply) finishBody(doc *tree.Node, notice string) {
	if notice != "" && len(r.said) > 0 {
		notice = "\n\n" + notice
	}
	r.appendText(doc, notice)
	r.report.addTo(doc)
}

func (r *ollamaReply) frame(f *frame) error {
	if r.closing != nil {
		return nil // clients stop at the last line
	}
	r.filter.apply(r.filterCalls(f.doc))
	if !f.doc.Get("done").IsTrue() {
		r.out.send(f)
		return nil
	}
	r.appendText(f.doc, r.filter.rest())
	r.closing = f
	return nil
}

func (r *ollamaReply) sawFinalEvent() bool { return r.closing != nil }

func (r *ollamaReply) endOfStream() bool { return r.closing != nil }

func (r *ollamaReply) finishStream(notice string) {
	r.finishBody(r.closing.doc, notice)
	r.out.send(r.closing)
}

func (r *ollamaReply) retry(request *tree.Node, denials []denial) bool {
	messages := request.Get("messages")
	if r.generate || !messages.IsArray() {
		return false
	}
	modelOutput, calls, results := tree.Build(`{"role":"assistant","content":""}`), tree.Array(), []*tree.Node{}
	for _, name := range []string{"content", "thinking"} {
		if text := r.said[name]; text != nil {
			modelOutput.Set(name, tree.String(text.String()))
		}
	}
	for _, d := range denials {
		calls.Append(d.wire)
		results = append(results, tree.Build(`{"role":"tool","tool_name":%s,"tool_call_id":%s,"content":%s}`,
			tree.String(d.tool), tree.String(d.id), tree.String(d.result)))
	}
	messages.Append(modelOutput.Set("tool_calls", calls)).Append(results...)
	return true
}
