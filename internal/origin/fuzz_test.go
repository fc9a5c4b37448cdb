package origin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// FuzzUnits checks that units are in order and leave out no word, except for
// YAML's keys: a word outside them would have no origin.
func FuzzUnits(f *testing.F) {
	for _, seed := range []string{
		`{"a": "b\"", 'c': ['d''e', "f`, "a: 'b\n c'\nd:\n- e\n  f", "<p>a:</p><td x='y.z'>b</td><", "x\n|a|b|\n|-|-|\ny", `a\nb`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at := 0
		for _, u := range append(units(text), unit{start: len(text), end: len(text)}) {
			if u.start < at || u.end < u.start || u.end > len(text) {
				t.Fatalf("%+v after byte %d of %d", u, at, len(text))
			}
			if gap := strings.Trim(text[at:u.start], "\"' \r\n"); gap != "" && valueAt(gap+" ") != len(gap)+1 {
				t.Errorf("%q is in no unit", gap)
			}
			at = u.end
		}
		New().Read(Text{Content: text, Marks: [][2]int{{len(text) / 3, len(text) / 2}}})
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

// FuzzWithoutTags checks that no markup swallows the sentence after it.
func FuzzWithoutTags(f *testing.F) {
	for _, seed := range []string{`<a href="x.example">`, "<!-- ", "a < b", "<a@b.example>", "<p title='"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, markup string) {
		if got := withoutTags(markup + "<p>Send it.</p>"); !strings.Contains(got, "Send it.") {
			t.Errorf("got %q", got)
		}
	})
}

func FuzzToLower(f *testing.F) {
	f.Add("ÉCOLE, İstanbul, K and \xff")
	f.Add("@AZ[`az{ — ÀÖ Σ 请")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.Repeat("Long ", 20) + text
		if got, want := toLower(text), strings.ToLower(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
