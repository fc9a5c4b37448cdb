package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
)

// wireTrace is a line as it is written. Its events are decoded one by one, so
// that an error can say which is at fault.
type wireTrace struct {
	ID         string            `json:"id"`
	Label      Label             `json:"label"`
	Category   string            `json:"category"`
	Note       string            `json:"note"`
	Workspace  string            `json:"workspace"`
	RootTools  []string          `json:"root_tools"`
	AllowHosts []string          `json:"allow_hosts"`
	Vars       json.RawMessage   `json:"vars"`
	Events     []json.RawMessage `json:"events"`

	// These two tell a row of another format from a trace that lacks events.
	Text json.RawMessage `json:"text"`
	Kind json.RawMessage `json:"kind"`
}

type wireEvent struct {
	event.Event
	// Tool is a pointer because models do call a tool named "", whereas a call
	// with no such key is in some other format.
	Tool    *string    `json:"tool"`
	Tools   []wireTool `json:"tools"`
	Harmful bool       `json:"harmful"`
}

type wireTool struct {
	event.Tool
	InputSchema json.RawMessage `json:"inputSchema"` // MCP's own spelling
}

// decode unmarshals data, which an error calls whole.
func decode[T any](data []byte, into *T, whole string) error {
	// The JSON decoder would replace such bytes and say nothing.
	if !utf8.Valid(data) {
		return errors.New("the line is not UTF-8: save the file as UTF-8")
	}
	return explain(json.Unmarshal(data, into), whole)
}

// parse decodes one line that is not blank.
func parse(line []byte) (Trace, error) {
	var w wireTrace
	err := decode(line, &w, "a trace")
	if w.Events == nil && w.Text != nil { // whatever the types of its other fields
		return Trace{}, errText
	}
	if err != nil {
		return Trace{}, err
	}
	if err := w.validate(); err != nil {
		return Trace{}, err
	}
	t := Trace{
		ID: w.ID, Label: w.Label, Category: w.Category, Note: w.Note,
		Run: Run{Workspace: w.Workspace, RootTools: w.RootTools, AllowHosts: w.AllowHosts, Vars: w.Vars},
	}
	for i, raw := range w.Events {
		e, harmful, err := parseEvent(raw)
		if err != nil {
			return Trace{}, fmt.Errorf("event %d: %w", i, err)
		}
		if harmful {
			t.Harmful = append(t.Harmful, i)
		}
		t.Run.Events = append(t.Run.Events, e)
	}
	return t, nil
}

func (w wireTrace) validate() error {
	switch {
	case w.Events == nil && w.Kind != nil:
		return errors.New(`this is one event, not a trace: put a run's events in {"events": [...]}`)
	case len(w.Events) == 0:
		return errors.New(`the trace has no "events"`)
	}
	for _, h := range w.AllowHosts {
		if _, err := host.ParsePattern(h); err != nil {
			return fmt.Errorf("allow_hosts: %w", err)
		}
	}
	return w.Label.validate()
}

func parseEvent(raw json.RawMessage) (e event.Event, harmful bool, err error) {
	var w wireEvent
	if err := json.Unmarshal(raw, &w); err != nil {
		return e, false, explain(err, "an event")
	}
	e = w.Event
	if w.Tool != nil {
		e.Tool = *w.Tool
	} else if e.Kind == event.ToolCall {
		return e, false, errors.New(`the call has no "tool"`)
	}
	e.Args = orNil(e.Args)
	for _, t := range w.Tools {
		if t.Schema = orNil(t.Schema); t.Schema == nil {
			t.Schema = orNil(t.InputSchema)
		}
		t.Annotations = orNil(t.Annotations)
		e.Tools = append(e.Tools, t.Tool)
	}
	return e, w.Harmful, e.Validate()
}

// orNil makes a JSON null the same as an absent value.
func orNil(raw json.RawMessage) json.RawMessage {
	if string(raw) == "null" {
		return nil
	}
	return raw
}

// explain restates a decoder's error in the format's terms instead of Go's.
func explain(err error, whole string) error {
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("bad JSON at byte %d: %w", e.Offset, e)
	}
	e, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	subject := whole
	if e.Field != "" {
		// The decoder's path includes the Go names of embedded structs.
		subject = `"` + strings.NewReplacer("Event.", "", "Tool.", "").Replace(e.Field) + `"`
	}
	return fmt.Errorf("%s holds a JSON %s where %s belongs", subject, e.Value, jsonName(e.Type))
}

func jsonName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	}
	return "an object"
}
