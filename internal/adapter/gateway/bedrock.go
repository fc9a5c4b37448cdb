package gateway

import (
	"bufio"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/adapter/eventstream"
	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// bedrock is the Messages API as Bedrock's InvokeModel carries it.
type bedrock struct {
	anthropic
	streamed bool
}

// bedrockRoute routes a POST for a method of one model. An ARN does not show whose model it is, so the
// format of its request and reply is checked too.
func bedrockRoute(model, method string) route {
	readable := strings.Contains(model, "anthropic.") || strings.HasPrefix(model, "arn:")
	switch {
	case method == "count-tokens":
		return route{bedrockAPI, auxiliary, nil}
	case readable && strings.HasPrefix(method, "invoke"):
		return route{bedrockAPI, generation, bedrock{streamed: method != "invoke"}}
	}
	return route{bedrockAPI, otherOnBedrock, nil}
}

var errOtherOnBedrock = refusal{http.StatusForbidden, "on Bedrock, the gateway can judge tool calls only in InvokeModel with Anthropic's " +
	"Messages format, not in Converse or another model's format"}

func (bedrock) checkFormat(request *tree.Node) error {
	if !request.Get("anthropic_version").Exists() || !request.Get("messages").Exists() {
		return errOtherOnBedrock
	}
	return nil
}

func (b bedrock) isStream(http.Header) bool { return b.streamed }

// readFrame unwraps the next chunk. It skips other events, which therefore never reach the client.
func (bedrock) readFrame(in *bufio.Reader) (*frame, error) {
	for {
		m, err := eventstream.Read(in)
		switch kind := m.Headers[":message-type"]; {
		case err != nil:
			return nil, err
		case kind == "exception", kind == "error":
			delete(m.Headers, ":event-type") // so that no client takes it for a chunk
			f := new(frame)
			f.Raw = m.Bytes()
			return f, nil
		case m.Headers[":event-type"] == "chunk":
			return unwrapChunk(m.Payload)
		}
	}
}

func unwrapChunk(payload []byte) (*frame, error) {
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

// AWS's SDKs skip an event of an unknown type, but would hand on a chunk that holds Anthropic's ping.
func (bedrock) ping() string { return string(eventstream.Event("keepAlive", []byte("{}")).Bytes()) }

func (bedrock) streamError(body *tree.Node) []byte {
	return eventstream.Exception("modelStreamErrorException", body.Bytes()).Bytes()
}

func (b bedrock) buildQuestion(q question, target *url.URL) *tree.Node {
	replaceEnding(target, "/invoke-with-response-stream", "/invoke")
	return b.hostedQuestion(q, "bedrock-2023-05-31")
}
