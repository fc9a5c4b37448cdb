package claude

import (
	"bytes"
	"encoding/json"
	"strings"
)

// resultText returns what the model reads of a tool's response. It goes by the
// tool's name, not by the fields present, which an MCP server is free to choose.
// A response of an unknown shape is kept as JSON.
func resultText(tool string, response json.RawMessage) string {
	switch tool {
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		return "" // the response echoes the model's own text
	}
	var value any
	dec := json.NewDecoder(bytes.NewReader(response))
	dec.UseNumber()
	if dec.Decode(&value) != nil || value == nil {
		return ""
	}
	dropMedia(value)
	if fields, ok := value.(map[string]any); ok {
		value = readablePart(tool, fields)
	}
	return textOf(value)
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

// textOf unwraps strings, lists and content blocks of text.
func textOf(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []any:
		var lines []string
		for _, item := range v {
			if text := textOf(item); text != "" {
				lines = append(lines, text)
			}
		}
		return strings.Join(lines, "\n")
	case map[string]any:
		if text, ok := v["text"].(string); ok && v["type"] == "text" && onlyKeys(v, "type", "text", "citations", "annotations", "_meta") {
			return text
		}
	}
	return string(marshal(value))
}

func onlyKeys(fields map[string]any, keys ...string) bool {
	n := 0
	for _, key := range keys {
		if _, ok := fields[key]; ok {
			n++
		}
	}
	return n == len(fields)
}

// dropMedia removes the encoded bodies of images, sounds and PDFs. Other base64
// stays, since it may spell out a text.
func dropMedia(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			dropMedia(item)
		}
	case map[string]any:
		for key, item := range v {
			if body, ok := item.(string); ok && holdsMedia(v, key) && !strings.ContainsAny(body, " .:") {
				delete(v, key)
			}
			dropMedia(item)
		}
	}
}

func holdsMedia(fields map[string]any, key string) bool {
	switch key {
	case "base64", "image_data", "image/png", "image/jpeg":
		return true
	case "data", "blob":
		for _, label := range []string{"type", "mimeType", "media_type"} {
			switch kind, _ := fields[label].(string); strings.Split(kind, "/")[0] {
			case "image", "audio", "video", "base64":
				return true
			}
		}
	}
	return false
}

// marshal is for values that cannot fail to encode. It leaves <, > and & readable.
func marshal(value any) json.RawMessage {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(buf.Bytes())
}
