package redact

import (
	"encoding/base32"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

func b32(s string) string {
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString([]byte(s))
}

func reverse(s string) string {
	b := []byte(s)
	slices.Reverse(b)
	return string(b)
}

func TestRememberedValuesInDisguise(t *testing.T) {
	r, long := newRedactor(), random(130)
	learn(r, "A_PASSWORD=hunter2\nB_TOKEN="+long+"\n")
	for text, want := range map[string]string{
		"a " + reverse("hunter2") + " bc":              "a <credential> bc",
		reverse(long) + "/x":                           "<generic>/x",
		b64(reverse("hunter2")):                        "<credential>",
		"x.example/AB" + b32("hunter2"):                "x.example/AB<credential>",
		strings.ToLower(b32("hunter2")) + ".x.example": "<credential>.x.example",
		"é hun\u200b\u200dter\u00ad2\u200b!":           "é <credential>\u200b!",
	} {
		if got := brief(r.Text(text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := newRedactor().Text(text); got != text {
			t.Errorf("%q became %q with nothing remembered", text, got)
		}
	}
}

func TestFormatsInDisguise(t *testing.T) {
	spread := func(s string) string { return strings.Join(strings.Split(s, ""), "\u200b") }
	for text, want := range map[string]string{
		"a\u2060b " + spread(token) + " c":   "a\u2060b <github_pat> c",
		spread("4111 1111 1111 1111") + ".":  "<card>.",
		spread(b64(token)):                   "<github_pat>",
		b32(token):                           "<github_pat>",
		spread("4111 1111 1111 1112"):        spread("4111 1111 1111 1112"),
		b32("nothing to hide in this line."): b32("nothing to hide in this line."),
	} {
		if got := brief(newRedactor().Text(text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestJSONReadsNameAndValuePairs(t *testing.T) {
	doc := `[{"name":"API_KEY","type":"text","value":"V"},{"value":"V"},{"Key":"commit","Value":"V"}]`
	want := strings.ReplaceAll(strings.Replace(doc, `"V"`, `"<generic>"`, 1), `"V"`, `"`+random(24)+`"`)
	if got := brief(string(newRedactor().JSON(json.RawMessage(strings.ReplaceAll(doc, `"V"`, `"`+random(24)+`"`))))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADisguiseAcrossTheEdgeOfAWindow(t *testing.T) {
	spelled := fmt.Sprintf("% x", token)
	for _, before := range []int{window - len(spelled)/2, window - overlap - len(spelled)/2, window} {
		padding := strings.Repeat("\n", before)
		if got := brief(strings.TrimPrefix(newRedactor().Text(padding+spelled), padding)); got != "<github_pat>" {
			t.Errorf("after %d bytes: got %.200q", before, got)
		}
	}
}

func TestWordsAndNumbersThatOnlyLookLikeADisguise(t *testing.T) {
	r := newRedactor()
	learn(r, "A_PASSWORD=mysecretpassword\nB_PASSWORD=hunter2\n")
	for _, text := range []string{"Where is my secret password?", "See hunter 2 on the second page.", fmt.Sprintf("ages: % x", "4111111111111111")} {
		if found := r.FindOutgoing(text); slices.ContainsFunc(found, func(f event.Finding) bool { return f.Kind == event.FoundSecret || f.Rule == "card" }) {
			t.Errorf("%q: found %v", text, found)
		}
	}
}

func BenchmarkFindOutgoing(b *testing.B) {
	source, err := os.ReadFile("memory.go")
	if err != nil {
		b.Fatal(err)
	}
	r, text := newRedactor(), string(source)
	for i := range 20 {
		learn(r, "TOKEN=9"+random(8+2*i))
	}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.FindOutgoing(text)
	}
}
