package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// maxMessage is the size of the largest message, in bytes.
const maxMessage = 32 << 20

var (
	errTooLarge = fmt.Errorf("a message is larger than %d MiB", maxMessage>>20)
	errBatch    = fmt.Errorf("it is a batch that is empty, lies within another, or holds more than %d messages", maxPending)
)

// The error codes of JSON-RPC, and two of its range for servers.
const (
	codeParse    = -32700
	codeInvalid  = -32600
	codeNoMethod = -32601
	codeInternal = -32603
	codeBlocked  = -32090
	codeBusy     = -32091
)

// message is one request, notification or response of JSON-RPC.
type message struct {
	raw    value
	fields object
	id     value // nil if it has none, or null
	method string
	params object
}

// parseMessage returns what it could read even with an error, so that the
// sender, or whoever waits for the message, can be told.
func parseMessage(raw value) (m message, err error) {
	m.raw = raw
	if err := checkJSON(raw); err != nil {
		return m, err
	}
	if raw.Kind() == '[' {
		return m, errBatch
	}
	m.fields, err = parseObject(raw)
	if id := m.fields.get("id"); !isAbsent(id) {
		m.id = id
	}
	method := m.fields.get("method")
	m.method = text(method)
	answers := !isAbsent(m.fields.get("result")) || !isAbsent(m.fields.get("error"))
	switch {
	case err != nil:
	case isAbsent(raw):
		err = errNotObject
	case !isAbsent(method) && m.method == "":
		err = errors.New("its method is not a name")
	case m.method != "" && answers:
		err = errors.New("it is both a request and a response")
	case m.method != "":
		// A method that the proxy does not know may take a list.
		if params := m.fields.get("params"); params.Kind() == '{' || isJudged(m.method) {
			m.params, err = parseObject(params)
		}
	}
	return m, err
}

func (m message) isRequest() bool { return m.method != "" && m.id != nil }

// meta returns one of the protocol's own entries in a request's _meta.
func (m message) meta(name string) value {
	return m.params.at("_meta", "io.modelcontextprotocol/"+name)
}

// stateless reports whether m is of revision 2026-07-28 or later, which has no
// handshake and no requests from the server.
func (m message) stateless() bool { return text(m.meta("protocolVersion")) >= "2026-07-28" }

func response(id value, field string, v value) value {
	if id == nil {
		id = value("null")
	}
	return object{{"jsonrpc", quote("2.0")}, {"id", id}, {field, v}}.encode()
}

func failure(id value, code int, why string) value {
	return response(id, "error", object{{"code", value(strconv.Itoa(code))}, {"message", quote(why)}}.encode())
}

func textBlock(s string) value { return object{{"type", quote("text")}, {"text", quote(s)}}.encode() }

// refusal answers a request that was not carried out. For a tool that is a
// failed result, which every client shows its model.
func (m message) refusal(why string) value {
	if m.method != "tools/call" {
		return failure(m.id, codeBlocked, why)
	}
	result := object{{"content", array(textBlock(why))}, {"isError", value("true")}}
	if m.stateless() {
		result = result.with("resultType", quote("complete"))
	}
	return response(m.id, "result", result.encode())
}

// eachMessage applies f to the message in doc, or to each of a batch, and
// returns what is left of doc. F returns nil to drop one.
func eachMessage(doc value, f func(value) value) value {
	if doc.Kind() != '[' || checkJSON(doc) != nil {
		return f(doc)
	}
	batch, err := parseArray(doc)
	if err != nil || len(batch) == 0 || len(batch) > maxPending {
		return f(doc)
	}
	var kept []value
	for _, raw := range batch {
		if raw = f(raw); raw != nil {
			kept = append(kept, raw)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return array(kept...)
}

// oneLine replaces the line breaks in doc, which in JSON can only be blank
// space. A reader that also ends lines at CR would find other messages in it.
func oneLine(doc value) value {
	return bytes.ReplaceAll(bytes.ReplaceAll(doc, []byte("\r"), []byte(" ")), []byte("\n"), []byte(" "))
}
