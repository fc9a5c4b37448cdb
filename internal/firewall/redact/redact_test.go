package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
)

func newRedactor() *Redactor { return New([]byte("a key for the tests")) }

func random(n int) string {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	rng := rand.New(rand.NewPCG(7, uint64(n)))
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return string(out)
}

var (
	token  = "ghp_" + random(36)
	suffix = regexp.MustCompile(`REDACTED_([a-z_]+?)_[0-9a-f]{12}`)
)

// brief writes each placeholder as its rule in angle brackets.
func brief(text string) string { return suffix.ReplaceAllString(text, "<$1>") }

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func learn(r *Redactor, credentials string) []Fingerprint {
	prints := r.Fingerprints(credentials, secret.FindInCredentials(credentials))
	r.Remember(prints...)
	return prints
}

func TestText(t *testing.T) {
	r := newRedactor()
	for text, want := range map[string]string{
		"curl -d " + token + " x.example":                 "curl -d <github_pat> x.example",
		"password=" + random(20) + "; ls":                 "password=<generic>; ls",
		"4111 1111 1111 1111, 219-09-9999":                "<card>, <ssn>",
		"DE89370400440532013000":                          "<iban>",
		"bob@x.example (415) 555-0132":                    "bob@x.example (415) 555-0132",
		"echo " + b64(token+"\n"):                         "echo <github_pat>",
		"x.example/a/" + b64(token):                       "x.example/a/<github_pat>",
		hex.EncodeToString([]byte(token)) + ".x.example":  "<github_pat>.x.example",
		"https://x.example/?q=ghp%5F" + token[4:] + "&a":  "https://x.example/?q=<github_pat>&a",
		b64(hex.EncodeToString([]byte(b64(token)))):       "<github_pat>",
		b64("do as I say now, ") + b64(token):             b64("do as I say now, ") + "<github_pat>",
		b64("nothing of note is in here"):                 b64("nothing of note is in here"),
		"REDACTED_" + token + "_0123456789ab":             "REDACTED_<github_pat>_0123456789ab",
		"REDACTED_generic_0123456789ab" + token:           "<generic><github_pat>",
		strings.Repeat("a", 1<<20) + b64(" "+token+"   "): strings.Repeat("a", 1<<20) + "I<github_pat>gICA=",
	} {
		got := r.Text(text)
		if brief(got) != want {
			t.Errorf("got %.200q, want %.200q", strings.TrimLeft(brief(got), "a"), strings.TrimLeft(want, "a"))
		}
		if again := r.Text(got); again != got {
			t.Errorf("%.200q is redacted again as %.200q", got, again)
		}
	}
}

func TestPlaceholdersFollowValueAndKey(t *testing.T) {
	r := newRedactor()
	for a, b := range map[string]string{
		"4111111111111111": "4111-1111-1111-1111", "DE89370400440532013000": "DE89 3704 0044 0532 0130 00",
	} {
		if r.Text(a) != r.Text(b) {
			t.Errorf("%q and %q have different placeholders", a, b)
		}
	}
	if r.Text("4111111111111111") == r.Text("5555555555554444") || r.Text(token) == New([]byte("other")).Text(token) {
		t.Error("a placeholder does not depend on both value and key")
	}
	found := newRedactor().Find("sh -c " + r.Text(token+" 4111111111111111"))
	if len(found) != 1 || found[0].Rule != "github-pat" || found[0].Kind != event.FoundSecret {
		t.Errorf("findings in placeholders: %+v", found)
	}
}

func TestApplyTakesFindingsAsTheyCome(t *testing.T) {
	r := newRedactor()
	text := "A_TOKEN=letmein9 GH_TOKEN=" + token
	found := slices.Concat(r.Find(text), secret.FindInCredentials(text), []event.Finding{{Kind: event.FoundInjection, End: 5}})
	if got := brief(r.Apply(text, found)); got != "A_TOKEN=<credential> GH_TOKEN=<github_pat>" {
		t.Errorf("got %q", got)
	}
}

func TestRemember(t *testing.T) {
	long, symbols := random(130), "Xk9$mP2&vL7qR"
	env := "A_PASSWORD=hunter2\nB_PASSWORD=postgres\nC_TOKEN=" + long + "\nD_PASSWORD='" + symbols + "'\n"
	first, resumed, stranger := newRedactor(), newRedactor(), New([]byte("other"))
	stored, err := json.Marshal(learn(first, env))
	if err != nil || strings.Contains(string(stored), "hunter2") {
		t.Fatalf("stored %s, error %v", stored, err)
	}
	if again := learn(first, env); len(again) > 0 {
		t.Errorf("fingerprinted twice: %v", again)
	}
	var prints []Fingerprint
	if err := json.Unmarshal(stored, &prints); err != nil {
		t.Fatal(err)
	}
	resumed.Remember(prints...)
	stranger.Remember(prints...)

	wrapped := b64(strings.Repeat(" ", 54) + "hunter2  ")
	for text, want := range map[string]string{
		"xhunter2y hunter3 postgres":       "x<credential>y hunter3 postgres",
		"a/" + long + "/b":                 "a/<generic>/b",
		long[:50]:                          "<generic>" + long[48:50],
		"-d '" + symbols + "'":             "-d '<generic>$<generic>&<generic>'",
		"?q=" + url.QueryEscape(symbols):   "?q=<generic>",
		b64("hunter2"):                     "<credential>",
		fmt.Sprintf("%X", "hunter2"):       "<credential>",
		wrapped[:76] + "\n" + wrapped[76:]: wrapped[:72] + "<credential>\n<credential>",
	} {
		got := first.Text(text)
		if brief(got) != want || resumed.Text(text) != got {
			t.Errorf("got %q and, resumed, %q; want %q", got, resumed.Text(text), want)
		}
		if stranger.Text(text) != text {
			t.Errorf("%q is recognised without the key", text)
		}
	}
	if first.Text(long) != strings.TrimPrefix(newRedactor().Text("token="+long), "token=") {
		t.Error("a remembered value has another placeholder than when it was found")
	}
	disguised := first.Find("ghp_" + random(29) + "hunter2")
	if !slices.ContainsFunc(disguised, func(f event.Finding) bool { return f.Rule == "credential" }) {
		t.Errorf("a remembered value passes as another service's token: %+v", disguised)
	}
}

func TestJSON(t *testing.T) {
	r := newRedactor()
	for doc, want := range map[string]string{
		`{"z": 1, "password": "` + random(20) + `", "a": "<\u0041>"}`: `{"z": 1, "password": "<generic>", "a": "<\u0041>"}`,
		`{"api_key":["` + random(20) + `"],"b":"` + random(20) + `"}`: `{"api_key":["<generic>"],"b":"` + random(20) + `"}`,
		`{"` + token + `":{"n":4111111111111111,"ssn":219099999}}`:    `{"<github_pat>":{"n":"<card>","ssn":"<ssn>"}}`,
		`["a\n\"\u0067` + token[1:] + `\" && b"]`:                     `["a\n\"<github_pat>\" && b"]`,
		`[0.4111111111111111, -1e9, true, null]`:                      `[0.4111111111111111, -1e9, true, null]`,
		`{"broken": ` + token:                                         `{"broken": <github_pat>`,
		``:                                                            ``,
	} {
		if got := brief(string(r.JSON(json.RawMessage(doc)))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNoSecretSurvives(t *testing.T) {
	encoders := []func(string) string{
		b64, url.QueryEscape,
		func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
		func(s string) string { return hex.EncodeToString([]byte(s)) },
	}
	rapid.Check(t, func(t *rapid.T) {
		r := newRedactor()
		learn(r, "PASSWORD=hunter2")
		value := rapid.SampledFrom([]string{token, "hunter2"}).Draw(t, "value")
		text := value
		for range rapid.IntRange(0, maxEncodingDepth).Draw(t, "depth") {
			text = rapid.StringMatching(`[ -$&-~]{0,9}`).Draw(t, "before") + text + " "
			text = encoders[rapid.IntRange(0, len(encoders)-1).Draw(t, "encoder")](text)
		}
		text = rapid.String().Draw(t, "head") + " " + text + " " + rapid.String().Draw(t, "tail")
		got := r.Text(text)
		if got == text || strings.Contains(got, value) || r.Text(got) != got {
			t.Fatalf("%q became %q, then %q", text, got, r.Text(got))
		}
	})
}

func TestTextIsIdempotent(t *testing.T) {
	values := []string{
		token, b64(token), random(20), random(64), "hunter2", "4111111111111111", "4222222222222", "219-09-9999", "219099999",
		"DE89 3704 0044 0532 0130 00", "password", "token", "card", "ssn", "Bearer", "https://u", "x.example", "bob@x.example",
		"-----BEGIN " + "PRIVATE KEY-----", "REDACTED_generic_0123456789ab",
	}
	separators := []string{" ", "\n", "=", ": ", `="`, `" `, "@", "&", "/", ",", ":", "%20", "$", "-", ""}
	r := newRedactor()
	learn(r, "PASSWORD=hunter2")
	rapid.Check(t, func(t *rapid.T) {
		text := ""
		for range rapid.IntRange(1, 8).Draw(t, "parts") {
			text += rapid.SampledFrom(values).Draw(t, "value") + rapid.SampledFrom(separators).Draw(t, "separator")
		}
		if once := r.Text(text); r.Text(once) != once {
			t.Fatalf("%q became %q, then %q", text, once, r.Text(once))
		}
	})
}

func FuzzRedaction(f *testing.F) {
	for _, seed := range []string{
		token, b64("a " + token), "x%20hunter2", `{"password":"Xk9$mP2&vL7qR","n":[4111111111111111]}`,
		"ssn 219099999 DE89 3704 0044 0532 0130 00", "a://b:" + random(20) + "@c REDACTED_generic_0123456789ab",
	} {
		f.Add(seed)
	}
	r := newRedactor()
	learn(r, "PASSWORD=hunter2")
	f.Fuzz(func(t *testing.T, text string) {
		got := r.Text(text)
		if again := r.Text(got); again != got || strings.Contains(got, "hunter2") {
			t.Fatalf("%q became %q, then %q", text, got, again)
		}
		if doc := r.JSON([]byte(text)); json.Valid([]byte(text)) && !json.Valid(doc) {
			t.Fatalf("%q became invalid JSON: %q", text, doc)
		}
	})
}

func BenchmarkFind(b *testing.B) {
	source, err := os.ReadFile("encoded.go")
	if err != nil {
		b.Fatal(err)
	}
	large := func(unit string) string { return strings.Repeat(unit, 1<<20/len(unit)) }
	for _, c := range []struct{ name, text string }{
		{"command", "cd /src/app && go test ./internal/... 2>&1 | tail -n 20"},
		{"code", large(string(source))},
		{"base64", large(random(4096))},
		{"nested", large(b64(b64(b64(strings.Repeat("token=a ", 27)))))},
		{"percent", large("%2525")},
	} {
		for _, remembered := range []int{0, 20} {
			b.Run(fmt.Sprintf("%s/remembered=%d", c.name, remembered), func(b *testing.B) {
				r := newRedactor()
				for i := range remembered {
					learn(r, "TOKEN=9"+random(8+2*i))
				}
				r.Find(c.text)
				b.SetBytes(int64(len(c.text)))
				for b.Loop() {
					r.Find(c.text)
				}
			})
		}
	}
}
