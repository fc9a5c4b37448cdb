package pii

import (
	"strings"
	"testing"
)

// The cards are the networks' test numbers.
var cases = map[string][]string{
	Card: {
		"«4111111111111111»", "pay «4111 1111 1111 1111» 12/30", "«5555-5555-5555-4444».", "«3782 822463 10005»", "a,«378282246310005»,b",
		"x.example/?n=«4111111111111111»&y", `a\n«4111111111111111»`, "a%20«4111111111111111»", "card_«4111111111111111»", "card «4222222222222»",
	},
	IBAN: {"«DE89370400440532013000»", "to «GB82 WEST 1234 5698 7654 32» NOW", "iban=«NO9386011117947»&x",
		"«gb82west12345698765432»", "«de89 3704 0044 0532 0130 00»", "IBAN: «de89370400440532013000»"},
	SSN: {"«219-09-9999»", "SSN: «219099999»", `{"userSsn":"«219 09 9999»"}`, "social security number is «219099999»"},
	Email: {
		"<«a.b+c@mail.example»>", "write to «bob@x.example».", `hi\n«bob@x.example»`, "mailto:«bob@x.example»", "https://x.example/?to=«bob@x.example»",
	},
	Phone: {
		"«(415) 555-0132»", "call «415-555-0132».", "«415.555.0132»x12", "«+44 20 7946 0958»", "«+1 (415) 555-0132»", "to «+14155550132»",
		"Phone: «020 7946 0958»", "«1-800-555-0132»",
	},
	"nothing": {
		"4111111111111112", "1735689600000004", "0.4111111111111111", "4111111111111111.5", "a4111111111111111", "4111111111111111f",
		"run_4111111111111111", `"id": 4111111111111111`, "4222222222222", "9111111111111110", "ab-4111-1111-1111-1111", "2020 4111 1111 1111 1111",
		"DE89370400440532013001", "DE8937040044053201300", "XDE89370400440532013000", "ZZ89370400440532013000",
		"commit de89370400440532013000", "gb82west12345698765433", "gB82WEST12345698765433",
		"219099999", "000-12-3456", "666-12-3456", "900-12-3456", "219-00-9999", "219-09-0000", "p-219-09-9999", "classname 219099999",
		"git@git.example:a/b", "logo@2x.png", "pkg@1.2.3", "https://u:p@x.example/", "scp f me@x.example:/tmp", "@app.route", "a@b.dot(c)",
		"4155550132", "2031-01-02 10:11:12 +0100", "192.168.100.1001", "\n+14155550132", "x+14155550132", "+1.2345678901", "q=phone&t=1753156414",
		"mobile 2031-01-02", "@@ -1234,56 +1234,78 @@",
	},
}

func TestFind(t *testing.T) {
	for rule, marked := range cases {
		for _, want := range marked {
			text := strings.NewReplacer("«", "", "»", "").Replace(want)
			got, done := "", 0
			for _, f := range Find(text) {
				got, done = got+text[done:f.Start]+"«"+text[f.Start:f.End]+"»", f.End
				if f.Rule != rule {
					t.Errorf("%q: rule %s, want %s", text, f.Rule, rule)
				}
			}
			if got += text[done:]; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func FuzzSpansAreDisjoint(f *testing.F) {
	for _, marked := range cases {
		f.Add(strings.NewReplacer("«", "", "»", "").Replace(strings.Join(marked, " ")))
	}
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, f := range Find(text) {
			if f.Start < end || f.End <= f.Start || f.End > len(text) {
				t.Fatalf("bad span %+v after %d", f, end)
			}
			end = f.End
		}
	})
}

func BenchmarkFind(b *testing.B) {
	for name, unit := range map[string]string{
		"prose":  "The build of 2031-01-02 took 12.5 s and wrote its report to the usual folder, as bob@x.example asked.\n",
		"digits": "4111 ",
		"at":     "a@",
	} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(unit, 1<<20/len(unit))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Find(text)
			}
		})
	}
}
