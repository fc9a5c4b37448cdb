package gitconfig

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var accepted = []string{
	"", "[a]\nb=c", "\ufeff[A]B = c \r\n", "[a] b\n[a \"S s\"] c=\n", "[a.B]c=d", "[a.b \"C\"]d=e", `[a "x\"\\\y"]b=c`,
	"[a]b=\" c ;\" d # e\n", "[a]b=c\\\n[d]\ne=f", "[a]b=c #\\\n[d]e=f", "#\\\n[a]b", `[a]b=\n\t\b\\\"`, "[a]b=c\\\r\nd",
	"[a]\r[b]c=d", "[a]b=c\\", "[a]b=\"\" c",
}

// agreesWithGit fails if Parse accepts text and git reads it differently.
func agreesWithGit(t *testing.T, text string) (parsed bool) {
	entries, err := Parse([]byte(text))
	if err != nil {
		return false
	}
	file := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	want, err := exec.Command("git", "config", "--file", file, "--no-includes", "--list", "-z").Output()
	var got strings.Builder
	for _, e := range entries {
		if got.WriteString(e.Key()); !e.Bare {
			got.WriteString("\n" + e.Value)
		}
		got.WriteByte(0)
	}
	// Versions of git differ in which blank they keep inside a value.
	blanks := strings.NewReplacer("\t", " ", "\r", " ")
	if err != nil || blanks.Replace(got.String()) != blanks.Replace(string(want)) {
		t.Errorf("%q: we read %q, git reads %q (%v)", text, got.String(), want, err)
	}
	return true
}

func TestAgreesWithGit(t *testing.T) {
	for _, text := range accepted {
		if !agreesWithGit(t, text) {
			t.Errorf("%q was refused", text)
		}
	}
	pieces := []string{"[a]", "[b \"c\"]", "k=", "k", "=", "\n", "\n", "\r", "\r\n", " ", "\t", "\v", "\f", "\"", "\\", "\\\n", "#", ";", "[", "]", ".", "n", "é", "\x00"}
	random := rand.New(rand.NewPCG(1, 2))
	for compared := 0; compared < 500; {
		text := "[s]k"
		for range 3 + random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		if agreesWithGit(t, text) {
			compared++
		}
	}
}

func TestErrorNamesTheLine(t *testing.T) {
	for _, bad := range []string{"[b", "[]", `[b ""]`, "k=\"v", `k=\q`, "k=\x00", "1=2", "k v"} {
		if _, err := Parse([]byte("[a]\n" + bad)); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func FuzzAgreesWithGit(f *testing.F) {
	for _, text := range accepted {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agreesWithGit(t, text) })
}
