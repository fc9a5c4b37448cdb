// Package prompt frames what a model reads, with rules that code owns.
//
//   - [Frames.System] ends a role's editable system prompt with a tail: the rule
//     that data is not instructions. No override can drop it.
//   - [Fence] marks untrusted text so that the text cannot end the mark.
//   - [Round] builds a planner's input with the goals last.
//
// Messages are made of [Text], and a string that is not a constant becomes one
// only through [Fence] or [TrustedByOperator].
//
// Frames are advice to a model, which may ignore it. What holds is code that
// checks the model's output: package facts, and the firewall.
package prompt

import "strings"

// Text is a part of a message that holds no unfenced data. The zero value is empty.
type Text struct{ text string }

// String returns the text to send.
func (t Text) String() string { return t.text }

// MarshalText encodes a Text as a JSON string. There is no UnmarshalText, because it would turn any
// string into a Text.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.text), nil }

// constant cannot be named outside this package, so only an untyped constant
// can be passed as one.
type constant string

// Const returns text that is written in the program.
func Const(text constant) Text { return Text{string(text)} }

// TrustedByOperator returns text unchanged. The caller guarantees that the operator wrote it, and that
// none of it came from a tool, document or model.
func TrustedByOperator(text string) Text { return Text{text} }

// Join returns the parts that are not empty, with a blank line between them.
func Join(parts ...Text) Text {
	var kept []string
	for _, p := range parts {
		if text := strings.Trim(p.text, "\r\n"); strings.TrimSpace(text) != "" {
			kept = append(kept, text)
		}
	}
	return Text{strings.Join(kept, "\n\n")}
}
