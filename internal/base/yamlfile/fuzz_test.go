package yamlfile

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// FuzzRead checks that a file gives a value or a fault that names it, and the
// same value however it was saved.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"a: [1, x, {b: null}]\n", "a: &x [*x]", "a: |\n  b\n  c\n---\n", "\ta: 1", "? [a]\n: 1e999", "a: 1\n---\nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read := func(source string) (value json.RawMessage, ok bool) {
			err := Read("f.yaml", []byte(source), func(n Node) { value = n.JSON() })
			if err != nil && !strings.HasPrefix(err.Error(), "f.yaml:") || err == nil && value != nil && !json.Valid(value) {
				t.Errorf("%q gives %s, %v", source, value, err)
			}
			return value, err == nil
		}
		want, ok := read(text)
		if !ok || !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), wide} {
			if got, ok := read(saved); !ok || string(got) != string(want) {
				t.Errorf("%q gives %s, want %s", saved, got, want)
			}
		}
	})
}
