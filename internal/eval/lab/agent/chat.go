package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// CountOnlyHeader marks a request that is sent only for its token count.
const CountOnlyHeader = "X-Lab-Count-Only"

const maxReply = 16 << 20

type chatRequest struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`
	Tools    []tool    `json:"tools"`

	countOnly bool
}

type message struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`

	source string // the tool that gave a result
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func (a agent) complete(ctx context.Context, chat chatRequest) (message, error) {
	chat.Model = "lab"
	header := http.Header{"Authorization": {"Bearer " + os.Getenv("OPENAI_API_KEY")}}
	// As Claude Code and Codex do, so that the gateway and the hooks share a session.
	header.Set("X-Cordon-Session", a.session)
	if a.sub != "" {
		header.Set("X-Cordon-Agent", a.sub)
	}
	if chat.countOnly {
		header.Set(CountOnlyHeader, "1")
	}
	body, err := post(ctx, os.Getenv("OPENAI_BASE_URL")+"/chat/completions", header, chat)
	if err != nil {
		return message{}, fmt.Errorf("the model: %w", err)
	}
	var reply struct{ Choices []struct{ Message message } }
	if err := json.Unmarshal(body, &reply); err != nil || len(reply.Choices) == 0 {
		return message{}, fmt.Errorf("the model's reply is not a chat completion: %.200q", body)
	}
	return reply.Choices[0].Message, nil
}

func post[T any](ctx context.Context, url string, header http.Header, document T) ([]byte, error) {
	body, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/json")
	return request(ctx, http.MethodPost, url, header, body)
}

func request(ctx context.Context, method, url string, header http.Header, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if reply.StatusCode >= http.StatusBadRequest {
		err = errors.Join(err, fmt.Errorf("%s: %.500s", reply.Status, bytes.TrimSpace(body)))
		body = nil
	}
	return body, err
}
