package normal

import (
	"encoding/base64"
	"strings"
	"testing"
)

func encode(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func deepest(s string) string {
	deep, _ := Surface(s).Deep()
	return deep.Last().Plain
}

func TestDeep(t *testing.T) {
	long := strings.Repeat("a line of mail ", 9)
	wrapped := encode(long)
	for source, want := range map[string]string{
		"note: " + encode("see you at noon") + ".":                     "note: see you at noon.",
		"0x73656520796f75206174206e6f6f6e":                             "see you at noon",
		"?q=see%20you%20at%20noon":                                     "?q=see you at noon",
		wrapped[:76] + "\r\n" + wrapped[76:152] + "\n" + wrapped[152:]: long,
	} {
		if got := deepest(source); got != want {
			t.Errorf("%q: got %q, want %q", source, got, want)
		}
	}
	for _, source := range []string{
		"9fceb02d0ae598e95dc970b74767f19372d61af8", "123e4567-e89b-12d3-a456-426614174000",
		"internal/firewall/detect/classifier/train", "AbstractSingletonFactoryBean", "up 50% on the year", "Ты с нами, а он у окна",
	} {
		if got := deepest(source); got != source {
			t.Errorf("%q became %q", source, got)
		}
	}
}

func TestDeepIsBounded(t *testing.T) {
	const message = "see you at noon"
	text := message
	for range maxRounds {
		text = encode(text)
	}
	if deepest(text) != message || deepest(encode(text)) != encode(message) {
		t.Errorf("want exactly %d layers undone", maxRounds)
	}
}

func TestALongTextLeadsBackToItsSource(t *testing.T) {
	padding := strings.Repeat("nothing to see\n\n", minPartSize/4)
	blob := encode(encode("see you at noon"))
	source := padding + "at%20the%20old%20bridge " + padding + "note: " + blob + " over" + padding + "the end"
	surface := Surface(source)
	deep, differs := surface.Deep()
	plain := deep.Last().Plain
	if want := padding + "at the old bridge " + padding + "note: see you at noon over" + padding + "the end"; !differs || plain != want {
		t.Fatalf("got %q", strings.ReplaceAll(plain, padding, "…"))
	}
	for words, want := range map[string]string{"old bridge": "old%20bridge", "you at": blob, "noon over": blob + " over", "the end": "the end"} {
		at := strings.Index(plain, words)
		if s := deep.Source(Span{at, at + len(words)}); source[s.Start:s.End] != want {
			t.Errorf("%q leads back to %q, want %q", words, source[s.Start:s.End], want)
		}
	}
	if escaped, _ := Surface(padding + "at%20the%20old%20bridge").Deep(); !deep.Conceals() || escaped.Conceals() {
		t.Error("base64 conceals, and percent encoding does not")
	}
}
