package trace

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestReadWhole(t *testing.T) {
	const text = "café 😀\r\nb"
	for file, want := range map[string]string{
		"": "", text: text, "\ufeff" + text: "\ufeff" + text, "a\xffb": "a\xffb", gzipped(text): text,
		utf16(unicode.LittleEndian, text): text, gzipped(utf16(unicode.BigEndian, text)): text,
	} {
		if got, err := readWhole(strings.NewReader(file), 100); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", file, got, err, want)
		}
	}
	for file, want := range map[string]string{
		gzipped(text)[:15]:                    "cannot undo gzip",
		gzipped(strings.Repeat("a", 101)):     "longer than the limit",
		utf16(unicode.LittleEndian, text)[2:]: "without a byte order mark",
		"\xff\xfe\x00\x00a\x00\x00\x00":       "UTF-32",
	} {
		if _, err := readWhole(strings.NewReader(file), 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestOnlyTheExactKeyIsTheText(t *testing.T) {
	var got []string
	for text, err := range ReadTexts([]string{"-"}, strings.NewReader(`{"text":"real","Text":"decoy"}`)) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, text.ID, text.Content)
	}
	if strings.Join(got, " ") != "stdin:1 real" {
		t.Errorf("got %q", got)
	}
}
