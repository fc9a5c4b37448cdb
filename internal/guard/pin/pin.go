// Package pin remembers how each MCP server first described its tools, so that a
// description cannot be swapped once the user has come to rely on the server.
package pin

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

// canonical spells a definition in the one way that RFC 8785 gives it.
func canonical(definition []byte) json.RawMessage {
	v := jsontext.Value(bytes.Clone(definition))
	v.Canonicalize(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // on an error it is unchanged
	return json.RawMessage(v)
}

func same(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || bytes.Equal(canonical(a), canonical(b))
}

// read returns a definition as the firewall judges it, and the part of it that
// is pinned: all but what no model is shown.
func read(definition json.RawMessage) (tool event.Tool, pinned json.RawMessage, err error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(definition, &fields) != nil || json.Unmarshal(fields["name"], &tool.Name) != nil || tool.Name == "" {
		return tool, nil, errors.New("a tool has no name")
	}
	delete(fields, "_meta")
	delete(fields, "icons")
	pinned = object(fields)

	tool.Schema = fields["inputSchema"]
	delete(fields, "name")
	delete(fields, "inputSchema")
	if json.Unmarshal(fields["description"], &tool.Description) == nil {
		delete(fields, "description")
	}
	// The title, the output schema and any field to come are scanned along with the annotations.
	var annotations map[string]json.RawMessage
	if json.Unmarshal(fields["annotations"], &annotations) == nil && annotations != nil && annotations["definition"] == nil {
		delete(fields, "annotations")
	} else {
		annotations = map[string]json.RawMessage{}
	}
	if len(fields) > 0 {
		annotations["definition"] = object(fields)
	}
	if len(annotations) > 0 {
		tool.Annotations = object(annotations)
	}
	return tool, pinned, nil
}

func object(fields map[string]json.RawMessage) json.RawMessage {
	data, _ := json.Marshal(fields) // they came from a JSON document
	return canonical(data)
}

// Owned returns the name under which a client's pins of a server are kept. No
// client's name holds an "@", so none can reach another's.
func Owned(server, client string) string {
	if client == "" {
		return server
	}
	return server + "@" + client
}

// serverOf returns the name by which policies know p's server.
func serverOf(p store.Pin) string { return strings.TrimSuffix(p.Server, Owned("", p.Client)) }

// Withheld reports whether p's tool waits for the user's approval.
func Withheld(p store.Pin) bool { return len(p.Offered) > 0 }

// Digest names the definition that is offered or else pinned, so that the user's decision
// can be tied to the one that they have read.
func Digest(p store.Pin) string { return fmt.Sprintf("%.6x", sha256.Sum256(canonical(latest(p)))) }

func latest(p store.Pin) json.RawMessage {
	if Withheld(p) {
		return p.Offered
	}
	return p.Pinned
}
