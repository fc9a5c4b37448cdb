package mcp

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A stateless request repeats parts of its body in headers, for routers to read.

// headerParam is an argument that a tool's schema marks with x-mcp-header.
type headerParam struct {
	header string
	path   []string
}

func findHeaderParams(schema value, path []string) (found []headerParam) {
	const deepest = 16
	fields, _ := parseObject(schema)
	if name := text(fields.get("x-mcp-header")); httpguts.ValidHeaderFieldName(name) && len(path) > 0 {
		found = append(found, headerParam{"Mcp-Param-" + name, path})
	}
	if properties, _ := parseObject(fields.get("properties")); len(path) < deepest {
		for _, p := range properties {
			found = append(found, findHeaderParams(p.value, append(slices.Clip(path), p.name))...)
		}
	}
	return found
}

func setRoutingHeaders(h http.Header, m message, headerParams []headerParam) {
	if m.method != "" {
		h.Set("Mcp-Method", headerValue(m.method))
	}
	switch m.method {
	case "resources/read":
		h.Set("Mcp-Name", headerValue(text(m.params.get("uri"))))
	case "prompts/get":
		h.Set("Mcp-Name", headerValue(text(m.params.get("name"))))
	case "tasks/get", "tasks/update", "tasks/cancel":
		h.Set("Mcp-Name", headerValue(text(m.params.get("taskId"))))
	case "tools/call":
		h.Set("Mcp-Name", headerValue(text(m.params.get("name"))))
		arguments, _ := parseObject(m.params.get("arguments"))
		for _, param := range headerParams {
			switch v := arguments.at(param.path...); v.Kind() {
			case '"', '0', 't', 'f':
				h.Set(param.header, headerValue(textOrJSON(value(canonical(v)))))
			}
		}
	}
}

// headerValue wraps in base64 what a header cannot carry as it is.
func headerValue(s string) string {
	const opening, closing = "=?base64?", "?="
	if strings.Trim(s, " ") == s && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) &&
		!(strings.HasPrefix(s, opening) && strings.HasSuffix(s, closing)) {
		return s
	}
	return opening + base64.StdEncoding.EncodeToString([]byte(s)) + closing
}
