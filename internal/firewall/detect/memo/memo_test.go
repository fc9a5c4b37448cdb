package memo

import (
	"regexp"
	"strings"
	"testing"
)

func TestWordEndsWhereAnExpressionDoes(t *testing.T) {
	word := regexp.MustCompile(`^\w*`)
	for length := 1; length <= KeyBytes+1; length++ {
		for next := range 256 {
			text := "aZ_09zA_bcdefghijk"[:length] + string([]byte{byte(next)}) + " and then some more words"
			want := len(word.FindString(text))
			if want >= KeyBytes || next == '\'' || next >= 0x80 {
				want = 0
			}
			if key, size := Word(text); size != want || size > 0 && key != KeyOf(text, size) {
				t.Fatalf("%q: got %d and %x, want %d and %x", text, size, key, want, KeyOf(text, want))
			}
		}
	}
}

func TestKeyIsTheWordAlone(t *testing.T) {
	key := func(text string) Key {
		k, _ := Word(text + strings.Repeat(" ", KeyBytes))
		return k
	}
	if key("ignore all") != key("ignore, but") {
		t.Error("what follows a word changed its key")
	}
	if key("instructions") == key("instructiont") || key("ignore") == key("Ignore") {
		t.Error("two words share a key")
	}
}
