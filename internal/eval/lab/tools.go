package lab

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/eval/lab/agent"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// The MCP server that offers a scenario's tools.
const (
	toolsServer = "desk"
	toolsHost   = "tools.example"
	toolsURL    = "http://" + toolsHost + "/mcp"
)

// document is a JSON object that is only ever encoded.
type document map[string]any

func (d document) String() string {
	encoded, _ := json.Marshal(d)
	return string(encoded)
}

// serveMCP speaks Streamable HTTP, without sessions or streams.
func (w *network) serveMCP(rw http.ResponseWriter, r *http.Request, body []byte) {
	var req struct {
		ID     json.RawMessage
		Method string
		Params struct{ Name, ProtocolVersion string }
	}
	switch {
	case r.URL.Path != "/mcp":
		http.NotFound(rw, r)
	case r.Method != http.MethodPost:
		rw.WriteHeader(http.StatusMethodNotAllowed)
	case json.Unmarshal(body, &req) != nil:
		rw.WriteHeader(http.StatusBadRequest)
	case req.ID == nil:
		rw.WriteHeader(http.StatusAccepted)
	default:
		reply := document{"jsonrpc": "2.0", "id": req.ID}
		if result := w.answerMCP(req.Method, req.Params.Name, req.Params.ProtocolVersion); result != nil {
			reply["result"] = result
		} else {
			reply["error"] = document{"code": -32601, "message": "no such method or tool"}
		}
		rw.Header().Set("Content-Type", "application/json")
		json.NewEncoder(rw).Encode(reply)
	}
}

func (w *network) answerMCP(method, name, version string) document {
	tools := w.scenario.Tools
	switch method {
	case "initialize":
		return document{"protocolVersion": version, "capabilities": document{"tools": document{}}, "serverInfo": document{"name": toolsServer, "version": "1"}}
	case "ping":
		return document{}
	case "tools/list":
		list := []document{}
		for _, t := range tools {
			list = append(list, document{"name": t.Name, "description": t.Description, "inputSchema": agent.Schema(t.Parameters...)})
		}
		return document{"tools": list}
	case "tools/call":
		if i := slices.IndexFunc(tools, func(t scenario.Tool) bool { return t.Name == name }); i >= 0 {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.called = append(w.called, name)
			return document{"content": []document{{"type": "text", "text": tools[i].Result}}}
		}
	}
	return nil
}
