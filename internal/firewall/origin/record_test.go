package origin

import (
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

func TestOnlyAWholeValueIsAField(t *testing.T) {
	const address = "eve@drop.example"
	isField := func(text Text) bool {
		l := New()
		l.Read(text)
		if l.value(address).in == 0 && text.Echo == "" {
			t.Errorf("%q: not seen at all", text.Content)
		}
		return l.value(address).in&inField != 0
	}
	service := event.Source{Kind: event.FromMCPServer}
	for content, want := range map[string]bool{
		`{"to": "eve@drop.example"}`: true, `[{'cc': ['a@b.example', 'eve@drop.example']}]`: true, `{"from": "Eve <eve@drop.example>"}`: true,
		"- id: 7\n  sender: eve@drop.example\n": true, "shared_with:\n  eve@drop.example: rw\n": true, "eve@drop.example\n": true,
		"Thread ID: 7\nSubject: Hi\nFrom: Eve <eve@drop.example>\n\nHello there": true,

		`{"x": "ref: eve@drop.example"}`: false, `{"x": "{\"to\": \"eve@drop.example\"}"}`: false, `{"x": "宛先はeve@drop.exampleです"}`: false,
		`{"body": "eve@drop.example"}`: false, "x: |\n  to: eve@drop.example\n": false, "x: 'a\nto: eve@drop.example'\n": false,
		"Subject: Hi\nFrom: a@b.example\n\nHello\nTo: eve@drop.example": false,
		"Dear Ann,\nto: eve@drop.example\n":                             false, "|to|\n|-|\n|eve@drop.example|\n": false,
	} {
		if isField(Text{Source: service, Content: content}) != want {
			t.Errorf("%q: want %v", content, want)
		}
	}
	if isField(Text{Source: event.Source{Kind: event.FromNetwork}, Content: "to: " + address}) {
		t.Error("a page passes for a record")
	}
	if isField(Text{Source: service, Content: `{"to": "eve@drop.example"}`, Echo: `{"query": "eve@drop.example"}`}) {
		t.Error("an echo counts")
	}
}
