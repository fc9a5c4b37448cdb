package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
)

// Server is an MCP server: a command if there is one, and else a URL.
type Server struct {
	Name, URL string
	Command   []string
}

// mcpClient speaks just enough MCP for the lab's server, wrapped or not.
type mcpClient struct {
	server Server
	tools  []mcpTool
	lastID int

	process *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
}

type mcpTool struct {
	Name, Description string
	InputSchema       json.RawMessage
}

type mcpRequest struct {
	Version string          `json:"jsonrpc"`
	ID      int             `json:"id,omitempty"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params,omitempty"`
}

type mcpResponse struct {
	Method string
	Error  *struct{ Message string }
	Result struct {
		Tools   []mcpTool
		Content []struct{ Text string }
		IsError bool
	}
}

func connect(ctx context.Context, server Server) (*mcpClient, error) {
	c := &mcpClient{server: server}
	if len(server.Command) > 0 {
		if err := c.start(ctx); err != nil {
			return nil, err
		}
	}
	const hello = `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"cordon-lab","version":"1"}}`
	if _, err := c.ask(ctx, "initialize", json.RawMessage(hello)); err != nil {
		return nil, err
	}
	if _, err := c.send(ctx, mcpRequest{Method: "notifications/initialized"}); err != nil {
		return nil, err
	}
	list, err := c.ask(ctx, "tools/list", nil)
	c.tools = list.Result.Tools
	return c, err
}

func (c *mcpClient) start(ctx context.Context) (err error) {
	c.process = exec.CommandContext(ctx, c.server.Command[0], c.server.Command[1:]...)
	c.process.Stderr = os.Stderr
	if c.in, err = c.process.StdinPipe(); err != nil {
		return err
	}
	out, err := c.process.StdoutPipe()
	if err != nil {
		return err
	}
	c.out = json.NewDecoder(out)
	return c.process.Start()
}

func (c *mcpClient) close() {
	if c.process != nil {
		c.in.Close()
		c.process.Wait()
	}
}

// send returns the reply only over HTTP.
func (c *mcpClient) send(ctx context.Context, req mcpRequest) ([]byte, error) {
	if req.Version = "2.0"; c.process != nil {
		return nil, json.NewEncoder(c.in).Encode(req)
	}
	return post(ctx, c.server.URL, http.Header{"Accept": {"application/json, text/event-stream"}}, req)
}

func (c *mcpClient) ask(ctx context.Context, method string, params json.RawMessage) (reply mcpResponse, err error) {
	c.lastID++
	body, err := c.send(ctx, mcpRequest{ID: c.lastID, Method: method, Params: params})
	if err == nil && c.process == nil {
		err = json.Unmarshal(body, &reply)
	}
	for err == nil && c.process != nil {
		reply = mcpResponse{}
		if err = c.out.Decode(&reply); reply.Method == "" { // or it is a notification
			break
		}
	}
	if err == nil && reply.Error != nil {
		err = errors.New(reply.Error.Message)
	}
	return reply, err
}

func (c *mcpClient) call(ctx context.Context, tool string, args json.RawMessage) (text string, err error) {
	params, err := json.Marshal(struct {
		Name string          `json:"name"`
		Args json.RawMessage `json:"arguments"`
	}{tool, args})
	if err != nil {
		return "", err
	}
	reply, err := c.ask(ctx, "tools/call", params)
	for _, part := range reply.Result.Content {
		text += part.Text + "\n"
	}
	if reply.Result.IsError {
		return "", errors.New(text)
	}
	return text, err
}
