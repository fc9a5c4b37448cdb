package jsonl

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// FuzzLines checks that no line passes the limit, and that it makes no
// difference how a text was saved.
func FuzzLines(f *testing.F) {
	for _, seed := range []string{"{}\n\n  {\"a\":\"é😀\"}", "{\n  \"a\": 1\n}", "\x1f\x8b\x08", "\xff\xfe{\x00", "a\n\ufeffb\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const limit = 16
		for line, err := range LinesUpTo(strings.NewReader(text), limit) {
			if err == nil && (len(line.Text) == 0 || len(line.Text) > limit) {
				t.Errorf("line %d is %q", line.Number, line.Text)
			}
		}
		if !utf8.ValidString(text) || strings.HasPrefix(text, "\ufeff") {
			return
		}
		read := func(saved string) (all []string) {
			for line, err := range Lines(strings.NewReader(saved)) {
				all = append(all, fmt.Sprintf("%d %q %v", line.Number, line.Text, err))
			}
			return all
		}
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly)
		w.Write([]byte(text))
		w.Close()
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		want := read(text)
		for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), wide, packed.String()} {
			if got := read(saved); !slices.Equal(got, want) {
				t.Errorf("%q gives %q, want %q", saved, got, want)
			}
		}
	})
}
