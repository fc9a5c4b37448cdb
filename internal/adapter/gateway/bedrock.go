package gateway

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/eventstream"
	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// bedrock is the Messages API as Bedrock's InvokeModel carries it.
type bedrock struct {
	anthropic
	bedrockStream
}

// bedrockRoute routes a POST for a method of one model. An ARN does not show whose model it is, so the
// format of its request and reply is checked too.
func bedrockRoute(model, method string) route {
	stream := bedrockStream{streamed: strings.HasSuffix(method, "-stream")}
	switch {
	case method == "count-tokens":
		return route{bedrockAPI, auxiliary, nil}
	case strings.HasPrefix(method, "converse"):
		return route{bedrockAPI, generation, converse{stream}}
	case strings.Contains(model, "anthropic.") || strings.HasPrefix(model, "arn:"):
		return route{bedrockAPI, generation, bedrock{bedrockStream: stream}}
	}
	return route{bedrockAPI, otherOnBedrock, nil}
}

var errOtherOnBedrock = refusal{http.StatusForbidden, "in Bedrock's InvokeModel, the gateway can judge tool calls only in Anthropic's Messages format: use Converse"}

func (bedrock) checkFormat(request *tree.Node) error {
	if !request.Get("anthropic_version").Exists() || !request.Get("messages").Exists() {
		return errOtherOnBedrock
	}
	return nil
}

func (bedrock) readFrame(in *bufio.Reader) (*frame, error) {
	return readBedrockEvent(in, []string{"chunk"}, unwrapChunk)
}

func unwrapChunk(_ string, payload []byte) (*frame, error) {
	chunk, _ := tree.Parse(payload)
	data, err := base64.StdEncoding.DecodeString(chunk.Get("bytes").Text())
	doc, _ := tree.Parse(data)
	if err != nil || doc.Get("type").Text() == "" {
		return nil, errors.New("its stream has a chunk that is not an event of Anthropic's Messages format")
	}
	return newFrame(doc), checkKeyCase(doc)
}

func (bedrock) encode(f *frame) []byte {
	if f.doc == nil {
		return f.Raw
	}
	return eventstream.Event("chunk", tree.Build(`{"bytes":%s}`, tree.String(base64.StdEncoding.EncodeToString(f.doc.Bytes()))).Bytes()).Bytes()
}

func (b bedrock) ping() string { return b.bedrockStream.ping() }

func (b bedrock) streamError(body *tree.Node) []byte { return b.bedrockStream.streamError(body) }

func (b bedrock) buildQuestion(q question, target *url.URL) *tree.Node {
	replaceEnding(target, "/invoke-with-response-stream", "/invoke")
	return b.hostedQuestion(q, "bedrock-2023-05-31")
}

// bedrockStream is what the streams of InvokeModel and Converse share.
type bedrockStream struct{ streamed bool }

func (b bedrockStream) isStream(http.Header) bool { return b.streamed }

// AWS's SDKs skip an event of an unknown type.
func (bedrockStream) ping() string {
	return string(eventstream.Event("keepAlive", []byte("{}")).Bytes())
}

func (bedrockStream) streamError(body *tree.Node) []byte {
	return eventstream.Exception("modelStreamErrorException", body.Bytes()).Bytes()
}

// readBedrockEvent returns the next exception, or event of a known type. Other events never reach the client.
func readBedrockEvent(in *bufio.Reader, known []string, parse func(name string, payload []byte) (*frame, error)) (*frame, error) {
	for {
		m, err := eventstream.Read(in)
		switch kind := m.Headers[":message-type"]; {
		case err != nil:
			return nil, err
		case kind == "exception", kind == "error":
			// Only the message is kept, so that no client can find a call there.
			doc, _ := tree.Parse(m.Payload)
			message := cmp.Or(doc.Get("message").Text(), doc.Get("Message").Text(), m.Headers[":error-message"])
			f := new(frame)
			f.Raw = eventstream.Exception(cmp.Or(m.Headers[":exception-type"], m.Headers[":error-code"]), tree.Build(`{"message":%s}`, tree.String(message)).Bytes()).Bytes()
			return f, nil
		case slices.Contains(known, m.Headers[":event-type"]):
			return parse(m.Headers[":event-type"], m.Payload)
		}
	}
}
