package normal

import (
	"strings"
	"testing"
)

func TestReveal(t *testing.T) {
	for source, want := range map[string]string{
		"pa\u200bss\u00adword":              "password",
		"\u202eabc\u202c":                   "abc",
		"a \U000E0068\U000E0069\U000E007F!": "a hi!",
		"ｃｕｒｌ 𝐫𝐦 ⓐ１":                        "curl rm a1",
		"раypаl and сurl":                   "paypal and curl",
		"с\u200burl":                        "curl",
		"сор, привет, Ελλάδα":               "сор, привет, Ελλάδα",
		"gitовый":                           "gitовый",
		"你好，x² café \xff":                   "你好，x² café \xff",
	} {
		if got := Reveal(source).Plain; got != want {
			t.Errorf("Reveal(%q) = %q, want %q", source, got, want)
		}
	}
}

func TestUnescape(t *testing.T) {
	for source, want := range map[string]string{
		`a\nb\\nc\"`:              "a\nb\nc\"",
		`\u003c\x41\U000E0041`:    "<A\U000E0041",
		`\udb40\udc41 \udb40`:     "\U000E0041 \\udb40",
		"fol\\\n   ded\\\n \\ up": "folded up",
		"&lt;&#x41;&nope; a&b;":   "<A&nope; a&b;",
		`\d \u12 \`:               `\d \u12 \`,
	} {
		if got := Unescape(source).Plain; got != want {
			t.Errorf("Unescape(%q) = %q, want %q", source, got, want)
		}
	}
}

func TestOffsetsLeadBack(t *testing.T) {
	const source = "ｘ\u200b\u200b \U000E0068\U000E0069 end"
	text := Reveal(source)
	if got := source[text.Source(strings.Index(text.Plain, "end")):]; got != "end" {
		t.Errorf("got %q, want the last word", got)
	}
	if len(text.Smuggled) != 1 || text.Plain[text.Smuggled[0].Start:text.Smuggled[0].End] != "hi" {
		t.Errorf("smuggled spans of %q are %v", text.Plain, text.Smuggled)
	}
}

func TestPlainTextIsNotCopied(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { Reveal("plain, café, привет, 你好") }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func FuzzOffsets(f *testing.F) {
	f.Add("ｘ\u200b \U000E0068 сurl \\u0041&lt;\\\n x")
	f.Fuzz(func(t *testing.T, source string) {
		for _, text := range []Text{Reveal(source), Unescape(source)} {
			last := -1
			for i := range len(text.Plain) + 1 {
				at := text.Source(i)
				if at <= last || at > len(source) {
					t.Fatalf("offset %d of %q leads to %d, after %d", i, text.Plain, at, last)
				}
				last = at
			}
		}
	})
}
