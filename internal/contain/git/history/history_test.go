package history_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/git/gitobject/gittest"
	"github.com/cordon/cordon/internal/contain/git/history"
)

const settings = ".vscode/settings.json"

// world is a user's repository and Cordon's state.
type world struct {
	gittest.Repo
	state   string
	trusts  func(string) bool
	servers history.Servers
}

func newWorld(t *testing.T, flags ...string) *world {
	t.Parallel()
	w := &world{Repo: gittest.Init(t, flags...), state: t.TempDir()}
	w.Commit(settings, "first")
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) history() *history.History {
	git := gittest.Git(w.T)
	h := history.New(history.Options{StateDir: w.state, Git: func() string { return git }, Trusts: w.trusts})
	h.UseServers(w.servers)
	return h
}

// run is a run in which the command does something.
func (w *world) run(command func(*history.History)) {
	w.T.Helper()
	h := w.history()
	h.Enter(w.Dir)
	h.Begin(w.GitDir())
	command(h)
	must(w.T, h.Close())
}

func file(content string) history.Version {
	return history.Version{Kind: history.File, Content: []byte(content)}
}

func (w *world) expect(h *history.History, want bool, contents ...string) {
	w.T.Helper()
	for _, content := range contents {
		if got := h.Had(w.GitDir(), settings, file(content)); got != want {
			w.T.Errorf("Had(%q) = %v, want %v", content, got, want)
		}
	}
}

// later expects an answer in a new run.
func (w *world) later(want bool, contents ...string) {
	w.T.Helper()
	w.run(func(h *history.History) { w.T.Helper(); w.expect(h, want, contents...) })
}

// stranger commits content where only a tracking ref reaches it.
func (w *world) stranger(content string) string {
	w.Git("switch", "--detach")
	id := w.Commit(settings, content)
	w.Git("update-ref", "refs/remotes/origin/stranger", id)
	w.Git("switch", "main")
	return id
}

func (w *world) remove(id string) { must(w.T, os.Remove(filepath.Join(w.Dir, gittest.Loose(id)))) }

func onLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has runs")
	}
}

// tick lets the clock that stamps files move on.
func tick() { time.Sleep(20 * time.Millisecond) }

func TestWhatTheUserHad(t *testing.T) {
	for _, flag := range []string{"--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"} {
		t.Run(flag, func(t *testing.T) {
			if _, err := gittest.Folder(t).Try("init", flag); err != nil {
				t.Skip("this git is too old: ", err)
			}
			w := newWorld(t, flag)
			w.Git("switch", "-c", "topic")
			w.Commit(settings, "two\nlines\n")
			w.Git("switch", "main")
			must(t, os.Symlink("target", filepath.Join(w.Dir, "link")))
			w.Git("add", "link")
			w.Commit(settings, "second")
			w.Git("gc")
			w.stranger("stranger's")
			w.Write(settings, "in the index")
			w.Git("add", settings)
			w.Write(settings, "stashed")
			w.Write(".envrc", "untracked")
			w.Git("stash", "-u")
			w.Write(settings, "stashed later")
			w.Git("stash")
			w.run(func(h *history.History) {
				w.expect(h, true, "first", "second", "two\nlines\n", "two\r\nlines\r\n", "in the index", "stashed", "stashed later")
				w.Commit(settings, "agent's")
				w.expect(h, false, "new", "stranger's", "agent's", "two\r\nlines\n", "untracked")
				for _, c := range []struct {
					rel     string
					kind    history.Kind
					content string
					want    bool
				}{
					{".envrc", history.File, "untracked", true},
					{".envrc", history.Executable, "untracked", false},
					{"link", history.Symlink, "target", true},
					{"link", history.File, "target", false},
					{"link", history.Absent, "", true},
				} {
					if got := h.Had(w.GitDir(), c.rel, history.Version{Kind: c.kind, Content: []byte(c.content)}); got != c.want {
						t.Errorf("%+v: got %v", c, got)
					}
				}
			})
			w.Commit(settings, "third")
			w.later(true, "third")
			w.later(false, "agent's", "stranger's")
		})
	}
}

func TestRemember(t *testing.T) {
	t.Parallel()
	w := &world{Repo: gittest.Folder(t), state: t.TempDir()}
	w.expect(w.history(), false, "accepted")
	must(t, history.New(history.Options{StateDir: w.state}).Remember(w.GitDir(), settings, file("accepted")))
	h := w.history()
	w.expect(h, true, "accepted")
	if h.Had(w.GitDir(), ".envrc", file("accepted")) || h.Had(w.Dir, settings, file("accepted")) {
		t.Error("a version counts at another path")
	}
}
