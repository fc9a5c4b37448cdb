package gateway

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/firewall/judge"
)

// question is what the gateway itself asks of a client's model.
type question struct {
	// model and project are the client's, where its API has them in the body.
	model, project     string
	instructions, text string
}

// agentModel lets the judge reach the model as the client did: at the same
// address, and with the same key or login.
func (x *exchange) agentModel() judge.AgentModel {
	return judge.AgentModel{ID: x.client.id + " " + x.target.Path + " " + x.model, Ask: x.askModel}
}

// askModel may be called after the exchange has ended, and so does not modify it.
func (x *exchange) askModel(ctx context.Context, instructions, text string) (string, error) {
	target := *x.target
	body := x.dialect.buildQuestion(question{x.model, x.project, instructions, x.newMasker().mask(text)}, &target)
	r := x.outgoing().WithContext(ctx)
	r.URL = &target
	setBody(r, body.Bytes())
	r.Header.Del("Idempotency-Key")
	r.Header.Set("Accept-Encoding", "identity")
	response, err := x.upstream.RoundTrip(r)
	if err != nil {
		return "", err
	}
	reply, err := judge.ReadReply(response)
	if err != nil {
		return "", err
	}
	if doc, err := tree.Parse(reply); err == nil {
		return x.dialect.answerIn(doc), nil
	}
	var answer strings.Builder
	for in := bufio.NewReader(bytes.NewReader(reply)); ; {
		f, err := readFrame(in)
		if err == io.EOF {
			return answer.String(), nil
		} else if err != nil {
			return "", err
		}
		answer.WriteString(x.dialect.answerIn(f.doc))
	}
}

func (anthropic) buildQuestion(q question, _ *url.URL) *tree.Node {
	return tree.Build(`{"model":%s,"max_tokens":1024,"system":%s,"messages":[{"role":"user","content":%s}]}`,
		tree.String(q.model), tree.String(q.instructions), tree.String(q.text))
}

func (anthropic) answerIn(doc *tree.Node) string { return textOfParts(doc.Get("content")) }

func (chat) buildQuestion(q question, _ *url.URL) *tree.Node {
	return tree.Build(`{"model":%s,"messages":[{"role":"system","content":%s},{"role":"user","content":%s}]}`,
		tree.String(q.model), tree.String(q.instructions), tree.String(q.text))
}

func (chat) answerIn(doc *tree.Node) string {
	return first(doc.Get("choices")).Get("message", "content").Text()
}

// buildQuestion asks for a stream, as Codex does, so that it works wherever Codex's requests do.
func (responses) buildQuestion(q question, _ *url.URL) *tree.Node {
	return tree.Build(`{"model":%s,"stream":true,"store":false,"instructions":%s,"input":[{"role":"user","content":[{"type":"input_text","text":%s}]}]}`,
		tree.String(q.model), tree.String(q.instructions), tree.String(q.text))
}

func (responses) answerIn(doc *tree.Node) string {
	if doc.Get("type").Text() != "response.output_item.done" || doc.Get("item", "type").Text() != "message" {
		return ""
	}
	return textOfParts(doc.Get("item", "content"))
}

func (g gemini) buildQuestion(q question, target *url.URL) *tree.Node {
	target.Path, target.RawPath = strings.Replace(target.Path, ":streamGenerateContent", ":generateContent", 1), ""
	query := target.Query()
	query.Del("alt")
	target.RawQuery = query.Encode()
	request := tree.Build(`{"systemInstruction":{"parts":[%s]},"contents":[{"role":"user","parts":[%s]}]}`, textPart(q.instructions), textPart(q.text))
	if g.codeAssist {
		return tree.Build(`{"model":%s,"project":%s,"request":%s}`, tree.String(q.model), tree.String(q.project), request)
	}
	return request
}

func (g gemini) answerIn(doc *tree.Node) string {
	return textOfParts(first(g.unwrapEnvelope(doc, "response").Get("candidates")).Get("content", "parts"))
}

func textOfParts(parts *tree.Node) (text string) {
	for _, part := range parts.Items() {
		if !part.Get("thought").IsTrue() {
			text += part.Get("text").Text()
		}
	}
	return text
}

func first(list *tree.Node) *tree.Node {
	if items := list.Items(); len(items) > 0 {
		return items[0]
	}
	return nil
}
