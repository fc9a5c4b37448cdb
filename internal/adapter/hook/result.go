package hook

import (
	"bytes"
	"encoding/json"
	"strings"
)

// ResultText returns what the model reads of a tool's response. If that is an
// object, readable picks its part. What has an unknown shape is kept as JSON.
func ResultText(response json.RawMessage, readable func(fields map[string]any) any) string {
	var value any
	dec := json.NewDecoder(bytes.NewReader(response))
	dec.UseNumber()
	if dec.Decode(&value) != nil || value == nil {
		return ""
	}
	dropMedia(value)
	if fields, ok := value.(map[string]any); ok {
		value = readable(fields)
	}
	return textOf(value)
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
		if text, ok := v["text"].(string); ok && (v["type"] == "text" || len(v) == 1) && onlyKeys(v, "type", "text", "citations", "annotations", "_meta") {
			return text
		}
	}
	return string(Marshal(value))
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

// Marshal is for values that cannot fail to encode. It leaves <, > and & readable.
func Marshal(value any) json.RawMessage {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(buf.Bytes())
}
