package mcp

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
)

// readable returns all that a model may read of a result, whose blocks are in
// the member named list. Text is unwrapped; what has any other shape stays JSON.
func readable(result object, list string) string {
	var texts []string
	if blocks, err := parseArray(result.get(list)); err == nil {
		for _, block := range blocks {
			texts = appendBlock(texts, block, 0)
		}
	} else {
		texts = append(texts, string(result.get(list)))
	}
	for _, m := range result {
		switch strings.ToLower(m.name) {
		case list, "_meta", "iserror", "resulttype", "ttlms", "cachescope", "inputrequests", "requeststate":
		case "structuredcontent":
			texts = appendStructured(texts, m.value)
		default:
			texts = append(texts, textOrJSON(m.value))
		}
	}
	return strings.Join(texts, "\n")
}

func textOrJSON(v value) string {
	if v.Kind() == '"' {
		return text(v)
	}
	return string(v)
}

// appendBlock reads a content block, a resource's contents or a prompt's message.
func appendBlock(texts []string, block value, depth int) []string {
	const deepest = 2 // a message holds a block, which holds a resource
	fields, err := parseObject(block)
	if err != nil || depth > deepest {
		return append(texts, textOrJSON(block))
	}
	for _, m := range fields {
		switch strings.ToLower(m.name) {
		case "_meta", "icons":
		case "type", "role", "mimetype":
			if label := textOrJSON(m.value); strings.ContainsAny(label, " \n") {
				texts = append(texts, label)
			}
		case "content", "resource":
			texts = appendBlock(texts, m.value, depth+1)
		case "data", "blob":
			if body := textOfBody(textOrJSON(m.value)); body != "" {
				texts = append(texts, body)
			}
		default:
			texts = append(texts, textOrJSON(m.value))
		}
	}
	return texts
}

// textOfBody returns the text in a base64 body, or "" for binary data, whatever its MIME type says.
func textOfBody(encoded string) string {
	body, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return encoded
	}
	if utf8.Valid(body) {
		return string(body)
	}
	if valid := strings.ToValidUTF8(string(body), ""); len(valid) > len(body)*9/10 {
		return valid
	}
	return ""
}

// appendStructured adds what structured content holds beyond the texts. Most
// servers send the same thing both ways, which need not be read twice.
func appendStructured(texts []string, structured value) []string {
	if isAbsent(structured) {
		return texts
	}
	if len(texts) == 1 {
		if fields, err := parseObject(structured); err == nil && len(fields) == 1 && text(fields[0].value) == texts[0] && texts[0] != "" {
			return slices.Insert(texts, 0, fields[0].name+":")
		}
		if value(texts[0]).Kind() == structured.Kind() && canonical(value(texts[0])) == canonical(structured) {
			return texts
		}
	}
	return append(texts, string(structured))
}
