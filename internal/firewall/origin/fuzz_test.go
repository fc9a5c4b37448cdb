package origin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
)

// FuzzRead checks that units are in order, and that no text upsets the ledger.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`{"a": "b\"", 'c': ['d''e', "f`, "a: 'b\n c'\nd:\n- e\n  f", `a\nb`, "Never, ever: delete x but y?", "<<<BEGIN UNTRUSTED 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at := 0
		for _, u := range append(segments(text, event.FromLocal), segment{start: len(text), end: len(text)}) {
			if u.start < at || u.end < u.start || u.end > len(text) {
				t.Fatalf("%+v after byte %d of %d", u, at, len(text))
			}
			at = u.end
		}
		l := New()
		l.Read(Text{Content: text, Echo: text[len(text)/2:], Marks: append(Fenced(text), [2]int{len(text) / 3, len(text) / 2})})
		l.Prompt(text, event.RoleUser)
	})
}

// FuzzUnescape checks that a printable text comes back from JSON, also as Python
// writes it, with everything but ASCII escaped.
func FuzzUnescape(f *testing.F) {
	f.Add("a\"b\\c\n<é> 😀 𝐚")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			return
		}
		quoted, _ := json.Marshal(text)
		plain := string(quoted[1 : len(quoted)-1])
		for _, escaped := range []string{plain, inASCII(plain)} {
			if got := unescape(escaped); got != text {
				t.Errorf("%s is read as %q", escaped, got)
			}
		}
	})
}

func inASCII(text string) (escaped string) {
	for _, c := range utf16.Encode([]rune(text)) {
		if c < utf8.RuneSelf {
			escaped += string(rune(c))
		} else {
			escaped += fmt.Sprintf(`\u%04x`, c)
		}
	}
	return escaped
}
