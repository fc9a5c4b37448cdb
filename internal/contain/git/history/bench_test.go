package history_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitobject/gittest"
	"github.com/cordon/cordon/internal/contain/git/history"
)

// longHistory has 10,000 commits, 20 branches and 200 tags.
func longHistory(b *testing.B) *world {
	w := &world{Repo: gittest.Init(b), state: b.TempDir()}
	var script strings.Builder
	for i := range 10_000 {
		path, content := fmt.Sprintf("folder%d/file", i%30), fmt.Sprint(i)
		if i%10 == 9 {
			path = settings
		}
		fmt.Fprintf(&script, "commit refs/heads/main\ncommitter a <a> %d +0000\ndata 0\nM 644 inline %s\ndata %d\n%s\n", 1e9+i, path, len(content), content)
		if i%500 == 0 {
			fmt.Fprintf(&script, "reset refs/heads/b%d\nfrom refs/heads/main\n", i)
		}
		if i%50 == 0 {
			fmt.Fprintf(&script, "reset refs/tags/t%d\nfrom refs/heads/main\n", i)
		}
	}
	cmd := exec.Command(gittest.Git(b), "fast-import", "--quiet")
	cmd.Dir, cmd.Env, cmd.Stdin = w.Dir, []string{"GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(script.String())
	must(b, cmd.Run())
	w.Git("pack-refs", "--all")
	return w
}

func BenchmarkRun(b *testing.B) {
	w := longHistory(b)
	b.Run("no change", func(b *testing.B) {
		for b.Loop() {
			h := w.history()
			h.Enter(w.Dir)
			must(b, h.Close())
		}
	})
	b.Run("no question", func(b *testing.B) {
		for b.Loop() {
			w.run(func(*history.History) {})
		}
	})
	for _, c := range []struct {
		name, content string
		want          bool
	}{{"recent hit", "9989", true}, {"new content", "new", false}, {"miss", "0", false}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				w.state = b.TempDir()
				w.later(c.want, c.content)
			}
		})
	}
	b.Run("further miss", func(b *testing.B) {
		w.run(func(h *history.History) {
			w.expect(h, false, "0")
			for b.Loop() {
				w.expect(h, false, "1")
			}
		})
	})
}
