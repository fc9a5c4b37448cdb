package gitindex_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitindex"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// newIndex has git write an index with long shared prefixes, a conflict and extended flags.
func newIndex(t testing.TB, format gitobject.Format, version int) (dir string, data []byte) {
	dir = t.TempDir()
	shell(t, dir, fmt.Sprintf(`git init -q --object-format=%s; d=$(printf %%0200d 0); mkdir $d; for f in $d/a $d/b z "s p"; do echo "$f" >"$f"; done; ln -s z link; git add -A
		git write-tree; for stage in 1 3; do printf '100644 %%s %%d\tboth\n' $(git rev-parse :z) $stage; done | git update-index --index-info
		if [ %d != 2 ]; then echo >later; git add -N later; fi; git update-index --index-version %[2]d`, format, version))
	data, err := os.ReadFile(filepath.Join(dir, ".git", "index"))
	if err != nil {
		t.Fatal(err)
	}
	return dir, data
}

func TestReadsAndEditsAsGitDoes(t *testing.T) {
	for _, format := range []gitobject.Format{gitobject.SHA1, gitobject.SHA256} {
		for version := 2; version <= 4; version++ {
			dir, data := newIndex(t, format, version)
			x, err := gitindex.Parse(data, format)
			if err != nil {
				t.Fatal(err)
			}
			var got strings.Builder
			for _, e := range x.Entries {
				fmt.Fprintf(&got, "%o %s %s\n", e.Object().Mode, e.Object().ID, e.Path)
			}
			if want := shell(t, dir, "git ls-files --format='%(objectmode) %(objectname) %(path)'"); got.String() != want {
				t.Errorf("%s, version %d:\n%s\nwant\n%s", format, version, &got, want)
			}
			if both := x.Find("both"); len(both) != 2 || !both[1].InConflict() || x.Find("z")[0].InConflict() || len(x.Find("y")) != 0 {
				t.Errorf("%s, version %d: wrong conflicts", format, version)
			}
			z := x.Find("z")[0]
			z.SetAssumedUnchanged(true)
			z.SetObject(x.Find("s p")[0].Object())
			z.SetStat(gitindex.Stat{Size: 77})
			if err := os.WriteFile(filepath.Join(dir, ".git", "index"), x.Bytes(), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := shell(t, dir, "git fsck >/dev/null 2>&1; git ls-files -v z; git show :z; git ls-files --debug z | grep -o 'size: 77'"); got != "h z\ns p\nsize: 77\n" {
				t.Errorf("%s, version %d: after the edit, git says %q", format, version, got)
			}
		}
	}
}

func TestSplitIndexIsAnError(t *testing.T) {
	dir, _ := newIndex(t, gitobject.SHA1, 2)
	if _, err := gitindex.Parse([]byte(shell(t, dir, "git update-index --split-index; cat .git/index")), gitobject.SHA1); err == nil {
		t.Error("half of an index was taken for all of it")
	}
}

// An edit changes no path, and no other entry.
func FuzzParse(f *testing.F) {
	for version := 2; version <= 4; version++ {
		_, data := newIndex(f, gitobject.SHA1, version)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before, err := gitindex.Parse(data, gitobject.SHA1)
		if err != nil || len(before.Entries) == 0 {
			return
		}
		edited, _ := gitindex.Parse(slices.Clone(data), gitobject.SHA1)
		edited.Entries[0].SetAssumedUnchanged(true)
		edited.Entries[0].SetStat(gitindex.Stat{Size: 1})
		after, err := gitindex.Parse(edited.Bytes(), gitobject.SHA1)
		if err != nil || !slices.EqualFunc(before.Entries, after.Entries, func(a, b gitindex.Entry) bool { return a.Path == b.Path && a.Object() == b.Object() }) {
			t.Errorf("the entries changed: %v", err)
		}
	})
}
