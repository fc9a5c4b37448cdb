package dotenv

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

var (
	template = regexp.MustCompile(`\{(hex|b64|alnum|upper|digits):(\d+)\}`)
	marked   = regexp.MustCompile(`«(.*?)»`)
)

// labelled returns the lines of the table with their templates filled in.
func labelled(t testing.TB, seed uint64) (lines []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	table, err := os.ReadFile("testdata/lines.txt")
	if err != nil {
		t.Fatal(err)
	}
	alphabets := map[string]string{"hex": hexes[:16], "b64": letters + digits + "+/", "alnum": letters + digits, "upper": capitals + "234567", "digits": digits}
	for line := range strings.Lines(strings.ReplaceAll(string(table), "{uuid}", "{hex:8}-{hex:4}-{hex:4}-{hex:4}-{hex:12}")) {
		if line[0] == ';' {
			continue
		}
		lines = append(lines, template.ReplaceAllStringFunc(strings.ReplaceAll(line, `\n`, "\n"), func(match string) string {
			parts := template.FindStringSubmatch(match)
			n, _ := strconv.Atoi(parts[2])
			text := make([]byte, n)
			for i := range text {
				text[i] = alphabets[parts[1]][random.IntN(len(alphabets[parts[1]]))]
			}
			return string(text)
		}))
	}
	return lines
}

func mask(t testing.TB, content string, public ...[]byte) *Masked {
	t.Helper()
	m, err := Mask(".env", []byte(content), public...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// shown is a masked text with each placeholder as a star.
func shown(content []byte) string {
	text, _ := decode(content)
	for _, placeholder := range FindPlaceholders(content) {
		text = strings.Replace(text, placeholder, "*", 1)
	}
	return text
}

// Each line is a file of its own, which is the harder case for comments. Run with -v for the figures.
func TestLabelledLines(t *testing.T) {
	const fillings, mostReplaced = 20, 1
	var secrets, harmless int
	leaked, replaced := map[int]string{}, map[int]string{}
	for seed := range uint64(fillings) {
		secrets, harmless = 0, 0
		for i, line := range labelled(t, seed) {
			m, wanted := mask(t, marked.ReplaceAllString(line, "$1")), marked.FindAllStringSubmatch(line, -1)
			if wanted == nil {
				if harmless++; m.HasSecrets() {
					replaced[i] = line
				}
				continue
			}
			secrets++
			for _, secret := range wanted {
				for piece := range slices.Chunk([]byte(secret[1]), 8) {
					if (len(piece) == 8 || len(secret[1]) < 8) && strings.Contains(shown(m.Content), string(piece)) {
						leaked[i] = line
					}
				}
			}
		}
	}
	report := t.Logf
	if len(leaked) > 0 || len(replaced) > mostReplaced {
		report = t.Errorf
	}
	report("%d of %d secrets shown, %d of %d harmless lines replaced\n%v\n%v", len(leaked), secrets, len(replaced), harmless, leaked, replaced)
}

func TestMaskKeepsTheShape(t *testing.T) {
	for _, c := range [][2]string{
		{"export A = 'tiger' # note\r\nPORT=1\r\n", "export A = '*' # *\r\nPORT=1\r\n"},
		{"\ufeffA=tiger\rPORT=80", "\ufeffA=*\rPORT=80"},
		{"A=\"one\ntwo \\\" three\"\nPORT=80\n", "A=\"*\"\nPORT=80\n"},
		{"A='tiger\\'\nPORT=80\n", "A='*'\nPORT=80\n"},
		{"A=caf\xe9\nAPP_NAME=shop\n", "A=*\nAPP_NAME=shop\n"},
		{"# Mail\n# ---\n# PORT=25\n# A=tiger\nsource more\n", "# *\n# ---\n# PORT=25\n# A=*\n*\n"},
		{"A=postgres://app:t@g/er@db:5432/shop?sslmode=require", "A=postgres://app:*@db:5432/shop?sslmode=require"},
		{"A=https://tiger@errors.example/42", "A=https://*@errors.example/42"},
		{"A=https://a.example:443/?pw=ti@ger", "A=https://*"},
		{"A=jdbc:mysql://db/shop?user=app&password=ti&ger=1", "A=jdbc:mysql://db/shop?user=app&password=*"},
		{"WEBHOOK_URL=https://chat.example/room", "WEBHOOK_URL=https://chat.example/*"},
		{"A=Server=db;Database=shop;Password=tiger", "A=Server=db;Database=shop;Password=*"},
	} {
		for _, like := range []string{"", "\xff\xfe", "\xfe\xff"} {
			if like != "" && (!utf8.ValidString(c[0]) || strings.HasPrefix(c[0], "\ufeff")) {
				continue
			}
			content := encodeLike([]byte(like), c[0])
			m := mask(t, string(content))
			if got := shown(m.Content); got != c[1] || !bytes.HasPrefix(m.Content, []byte(like)) {
				t.Errorf("%q reads as %q, want %q", content, got, c[1])
			}
			if restored := Restore(m.Content, []*Masked{m}); !bytes.Equal(restored, content) {
				t.Errorf("%q comes back as %q", content, restored)
			}
		}
	}
}

func TestMaskRefusesWhatIsNotText(t *testing.T) {
	for _, content := range []string{"A\x00=\x00b\x00", "\xff\xfeA\x00=", "\x00GITCRYPT\x00"} {
		if _, err := Mask(".env", []byte(content)); !errors.Is(err, ErrNotText) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestMaskLeavesWhatIsPublic(t *testing.T) {
	const content = "# Mail\nA=tiger\nB=lily\n"
	guesses := ""
	for i := range 10 {
		guesses += fmt.Sprintf("A=guess%d\n", i)
	}
	for public, want := range map[string]string{
		content:                     content,
		"# Mail\nA='tiger'\nC=lily": "# Mail\nA=tiger\nB=*\n",
		guesses + "A=tiger":         "# *\nA=*\nB=*\n",
	} {
		if got := shown(mask(t, content, []byte(public)).Content); got != want {
			t.Errorf("beside %q it reads as %q, want %q", public, got, want)
		}
	}
}

func TestRestore(t *testing.T) {
	m := mask(t, "KEY=\"ti ger\"\nURL=postgres://app:lily@db/shop\nPEM='a\nb'\n# note\n")
	p := m.Placeholders()
	fill := strings.NewReplacer("<key>", p[0], "<url>", p[1], "<pem>", p[2], "<note>", p[3])
	for content, want := range map[string]string{
		"PORT=1\nexport KEY=<key>\n":                 "PORT=1\nexport KEY=\"ti ger\"\n",
		"# KEY=<key>\n# PEM=<pem>\n# <note>":         "# KEY=\"ti ger\"\n# PEM=<pem>\n# note",
		"URL=postgres://app:<url>@db/shop":           "URL=postgres://app:lily@db/shop",
		"URL=postgres://app:<url>@elsewhere/shop":    "",
		"URL=<url>\nVITE_KEY=<key>\nKEY=x<key>\n":    "",
		"<key>\n# <key>\nAPP_NAME=a # <key>":         "",
		"VITE_A=\"\nKEY=<key>\n\"":                   "",
		"VITE_A=\"\nKEY=<key>\n":                     "",
		"PORT=1\n# <note>\n":                         "",
		"KEY=" + placeholder("other/.env", "KEY", 1): "",
	} {
		if got := string(Restore([]byte(fill.Replace(content)), []*Masked{m})); got != fill.Replace(want) {
			t.Errorf("%q becomes %q, want %q", content, got, want)
		}
	}
}

// A file is whole again after a round trip, or keeps its placeholders; and a secret stays hidden whatever follows or precedes its line.
func FuzzMask(f *testing.F) {
	for _, line := range labelled(f, 0) {
		f.Add(marked.ReplaceAllString(line, "$1"), "'\"")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "xylophone"
		content := before + "\nUNHEARD_OF=" + secret + "\n" + after
		m, err := Mask(".env", []byte(content))
		if err != nil || strings.Contains(before+after, secret) || strings.Contains(content, PlaceholderPrefix) || strings.HasPrefix(before, "\xff\xfe") || strings.HasPrefix(before, "\xfe\xff") {
			return
		}
		if bytes.Contains(m.Content, []byte(secret)) {
			t.Errorf("%q reads as %q", content, m.Content)
		}
		if restored := Restore(m.Content, []*Masked{m}); restored != nil && FindPlaceholders(restored) == nil && string(restored) != content {
			t.Errorf("%q comes back as %q", content, restored)
		}
	})
}

func BenchmarkMask(b *testing.B) {
	content := marked.ReplaceAllString(strings.Join(labelled(b, 0), ""), "$1")
	for b.Loop() {
		mask(b, content)
	}
}
