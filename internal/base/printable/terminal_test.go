package printable

import (
	"strings"
	"testing"
)

// However a text is cut into writes, the terminal gets what Text makes of the whole.
func FuzzWriter(f *testing.F) {
	for size := range uint8(5) {
		f.Add("é \x1b]0;title\a \u009b2J 日本語\r\n\r\r\xe6\x97 \U000e0041😀", size)
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		text += "\n"
		var got strings.Builder
		w := &writer{out: &got}
		for rest := text; rest != ""; {
			n, err := w.Write([]byte(rest[:min(len(rest), int(size)+1)]))
			if err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		if want := Text(text); got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	})
}
