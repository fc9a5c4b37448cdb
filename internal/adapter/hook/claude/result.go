package claude

import (
	"encoding/json"

	"github.com/cordon/cordon/internal/adapter/hook"
)

// resultText returns what the model reads of a tool's response. It goes by the
// tool's name, not by the fields present, which an MCP server is free to choose.
// A response of an unknown shape is kept as JSON.
func resultText(tool string, response json.RawMessage) string {
	switch tool {
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		return "" // the response echoes the model's own text
	}
	return hook.ResultText(response, func(fields map[string]any) any { return readablePart(tool, fields) })
}

func readablePart(tool string, fields map[string]any) any {
	var parts []any
	switch tool {
	case "Bash", "PowerShell":
		parts = []any{fields["stdout"], fields["stderr"], fields["structuredContent"]}
		if fields["isImage"] == true {
			parts[0] = ""
		}
	case "Read":
		if file, ok := fields["file"].(map[string]any); ok {
			parts = []any{file["content"], file["cells"]}
		}
	case "Grep", "Glob":
		parts = []any{fields["content"], fields["filenames"]}
	case "WebFetch":
		parts = []any{fields["result"]}
	case "WebSearch":
		parts = []any{fields["results"]}
	case "Agent", "Task":
		delete(fields, "prompt") // an echo
		delete(fields, "description")
		parts = []any{fields["content"]}
	}
	for _, part := range parts {
		if part != nil {
			return parts
		}
	}
	return fields
}
