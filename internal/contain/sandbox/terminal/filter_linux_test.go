package terminal

import (
	"strings"
	"testing"
)

func TestOnlyHarmlessControlStringsPass(t *testing.T) {
	const same = "="
	spell := strings.NewReplacer("<", "\x1b", "!", "\a").Replace
	for written, shown := range map[string]string{
		"<[1;31mré”d<[0m<7<(B<[?2004h\r\n":              same,
		`<]0;title!<]8;;https://a.example<\link<]8;;<\`: same,
		`<]11;?<\<]104!<]9;4;1;50!<]9;Done!<P+q544e<\`:  same,
		`<P0;1q#0~~<\`: same,

		"a<]52;c;ZWNobw==!b":                "ab",
		`a<]52;c;?<\b`:                      `a<\b`,
		"a<]052;c;?!b":                      "ab",
		"a<]5\x002;c;?!b":                   "ab",
		"a<\x00\n]52;c;?!b":                 "a\x00\nb",
		"a<<]52;c;?!b":                      "ab",
		"a<\xff]52;c;?!b":                   "a\xff]52;c;?!b",
		"<]0;title<]52;c;?!b":               "<]0;titleb",
		`a<Ptmux;<<]52;c;?!<\b`:             `a<\b`,
		"a\u009d52;c;?!b":                   "a\u00a052;c;?!b",
		"a\xc2<]7;x!\x9d52;c;?!b":           "a\u00a052;c;?!b",
		"a<]1337;OpenURL=:aHR0cHM6Ly9hLg!b": "ab",
		"a<]9;7;calc!b":                     "ab",
		`a<_Gt=f;L2V0Yy9ob3N0cw==<\b`:       `a<\b`,
		`a<P@kitty-cmd{"cmd":"ls"}<\b`:      `a<\b`,
	} {
		if shown == same {
			shown = written
		}
		data := []byte(spell(written))
		for cut := range data {
			var s outputFilter
			if got := string(s.filter(s.filter(nil, data[:cut]), data[cut:])); got != spell(shown) {
				t.Errorf("%q, cut at %d, shows as %q", written, cut, got)
			}
		}
	}
}
