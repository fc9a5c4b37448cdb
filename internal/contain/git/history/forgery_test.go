package history_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/gitobject/gittest"
	"github.com/cordon/cordon/internal/contain/git/history"
)

// Each act is done once by the user, after which the content counts, and once in a run.
func TestOnlyTheUsersTipsCount(t *testing.T) {
	t.Parallel()
	const content = "in question"
	commit := func(w *world) { w.Commit(settings, content); w.Write(settings, "first") } // as the broker leaves it
	other := func(w *world) { w.Commit("other", "file") }
	for name, c := range map[string]struct{ act, userThen func(*world) }{
		"a commit":                  {commit, nil},
		"a commit that is built on": {commit, other},
		"a commit that is amended":  {commit, func(w *world) { w.Git("commit", "--amend", "-m", "reworded") }},
		"commits that are squashed": {
			func(w *world) { w.Git("update-index", "--split-index"); commit(w); other(w) },
			func(w *world) { w.Git("reset", "--soft", "HEAD~2"); w.Git("commit", "-m", "squashed") },
		},
		"a commit that is merged": {
			func(w *world) { w.Git("switch", "-c", "topic"); commit(w); w.Git("switch", "-f", "main") },
			func(w *world) { other(w); w.Git("merge", "--no-edit", "topic") },
		},
		"a commit below a tip that is dropped": {
			func(w *world) { commit(w); other(w) },
			func(w *world) {
				w.Git("reset", "HEAD~")
				w.Git("reflog", "expire", "--expire=now", "--all")
				w.Git("gc", "--prune=now")
			},
		},
		"a branch at a stranger's commit": {func(w *world) { w.Git("branch", "topic", w.stranger(content)) }, nil},
		"a packed branch":                 {func(w *world) { w.Git("branch", "topic", w.stranger(content)); w.Git("pack-refs", "--all") }, nil},
		"a renamed branch":                {commit, func(w *world) { w.Git("branch", "-m", "renamed") }},
		"a detached worktree":             {func(w *world) { w.Git("worktree", "add", "--detach", "wt", w.stranger(content)) }, nil},
		"a tracking ref":                  {func(w *world) { w.Git("update-ref", "refs/remotes/origin/main", w.stranger(content)) }, nil},
		"a stash below another": {func(w *world) {
			for _, text := range []string{content, "later"} {
				w.Write(settings, text)
				w.Git("stash")
			}
		}, nil},
		"a merge in progress": {
			func(w *world) {
				w.Write(".git/MERGE_HEAD", w.stranger(content)+"\n")
				w.Git("update-ref", "-d", "refs/remotes/origin/stranger")
			},
			other,
		},
		"a staged file": {
			func(w *world) { w.Write(settings, content); w.Git("add", settings); w.Write(settings, "first") },
			other,
		},
		"origin/HEAD": {
			func(w *world) { w.Git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/stranger") },
			func(w *world) { w.stranger(content) },
		},
	} {
		for who, byUser := range map[string]bool{"user": true, "agent": false} {
			t.Run(name+"/"+who, func(t *testing.T) {
				w := newWorld(t)
				if w.later(true, "first"); byUser {
					c.act(w)
				} else {
					w.run(func(h *history.History) { c.act(w); w.expect(h, false, content) })
				}
				if c.userThen != nil {
					c.userThen(w)
				}
				w.later(byUser, content)
			})
		}
	}
}

func TestWhatTheUserStagedStaysTheirs(t *testing.T) {
	w := newWorld(t)
	w.Write(settings, "staged")
	w.Git("add", settings)
	w.run(func(*history.History) { w.Write("other", ""); w.Git("add", "other") })
	w.Git("commit", "-m", "both")
	w.later(true, "staged")
}

func TestForgedObjects(t *testing.T) {
	t.Parallel()
	for name, forge := range map[string]func(w *world, tip, evil string){
		"commit": func(w *world, tip, evil string) { w.Store(tip, "commit", w.Git("cat-file", "commit", evil)+"\n") },
		"tree": func(w *world, tip, evil string) {
			stored, err := os.ReadFile(filepath.Join(w.Dir, gittest.Loose(w.Git("rev-parse", evil+":.vscode"))))
			must(w.T, err)
			w.Write(gittest.Loose(w.Git("rev-parse", tip+":.vscode")), string(stored))
		},
		"replace ref": func(w *world, tip, evil string) { w.Git("replace", tip, evil) },
		"graft":       func(w *world, tip, evil string) { w.Write(".git/info/grafts", tip+" "+evil+"\n") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Git("branch", "intact")
			evil, tip := w.stranger("evil"), w.Commit(settings, "second")
			w.run(func(h *history.History) {
				forge(w, tip, evil)
				w.expect(h, false, "evil")
				w.expect(h, true, "first")
			})
			w.later(false, "evil")
		})
	}
}

func TestAnObjectThatComesOrGoesLater(t *testing.T) {
	w := newWorld(t)
	var id, text string
	w.run(func(*history.History) {
		id = w.Commit(settings, "evil")
		text = w.Git("cat-file", "commit", id) + "\n"
		w.remove(id)
	})
	w.run(func(h *history.History) {
		w.Store(id, "commit", text)
		w.expect(h, false, "evil")
	})
	middle := w.Commit("other", "one")
	w.Commit("other", "two")
	w.Commit(settings, "user's")
	w.run(func(h *history.History) {
		w.expect(h, true, "user's")
		w.remove(id)
	})
	w.later(false, "evil")
	w.run(func(*history.History) { w.remove(middle) })
	w.later(false, "evil")
}

func TestASymbolicBranch(t *testing.T) {
	w := newWorld(t)
	w.run(func(*history.History) { w.Git("symbolic-ref", "refs/heads/alias", "refs/remotes/origin/stranger") })
	w.stranger("fetched later")
	w.later(false, "fetched later")
}

func TestATeammatesBranchCountsOnceTheUserTakesIt(t *testing.T) {
	w := newWorld(t)
	id := w.stranger("teammate's")
	w.later(false, "teammate's")
	w.Git("branch", "review", id)
	w.later(true, "teammate's")
}

func TestAbsent(t *testing.T) {
	w := newWorld(t)
	lacked := func(h *history.History, want bool) {
		t.Helper()
		if got := h.Had(w.GitDir(), settings, history.Version{}); got != want {
			t.Errorf("Had(Absent) = %v", got)
		}
	}
	w.run(func(h *history.History) {
		w.Git("switch", "-c", "topic")
		w.Git("rm", settings)
		w.Git("commit", "-m", "remove")
		lacked(h, false)
	})
	w.Commit("other", "file")
	w.run(func(h *history.History) { lacked(h, false) })

	w.Git("switch", "main")
	w.Git("rm", settings)
	w.Git("commit", "-m", "remove too")
	w.state = t.TempDir()
	w.run(func(h *history.History) { lacked(h, true) })
}

func TestOverlappingAndCrashedRuns(t *testing.T) {
	w := newWorld(t)
	w.run(func(*history.History) {
		w.Commit(settings, "during another run")
		w.later(false, "during another run")
		w.Commit(settings, "after the second has ended")
		w.later(false, "after the second has ended")
	})

	// A copy of the state has the files of an active run, and none of its locks.
	crashed := filepath.Join(t.TempDir(), "state")
	w.run(func(*history.History) {
		w.Commit(settings, "before a crash")
		must(t, os.CopyFS(crashed, os.DirFS(w.state)))
	})
	w.state = crashed
	w.later(false, "before a crash")
	w.Commit(settings, "user's")
	w.later(true, "user's")
}

func TestRefsThatCannotBeReadAtTheEnd(t *testing.T) {
	w := newWorld(t)
	link := filepath.Join(w.GitDir(), "refs", "heads", "link")
	h := w.history()
	h.Begin(w.GitDir())
	w.Commit(settings, "evil")
	must(t, os.Symlink("../remotes", link))
	if err := h.Close(); err == nil || !strings.Contains(err.Error(), link) {
		t.Errorf("Close = %v", err)
	}
	must(t, os.Remove(link))
	w.later(false, "evil")
	w.later(true, "first")
}

func TestRepositoriesThatAppear(t *testing.T) {
	onLinux(t)
	w := newWorld(t)
	at := func(name string) *world {
		return &world{Repo: gittest.Repo{T: t, Dir: filepath.Join(w.Dir, name)}, state: w.state}
	}
	move := func(from, to string) { must(t, os.Rename(at(from).Dir, at(to).Dir)) }
	h := w.history() // no Begin: there was no such repository
	h.Enter(w.Dir)
	tick()
	w.Git("clone", ".", "made")
	must(t, h.Close())
	tick()
	w.Git("clone", ".", "users")
	w.Git("clone", ".", "nested")
	at("made").later(false, "first")
	at("users").later(true, "first")
	at("made").Commit(settings, "user's")
	at("made").later(true, "user's")

	at("nested").run(func(*history.History) {
		move("nested", "by-agent")
		at("by-agent").Commit(settings, "evil")
	})
	at("by-agent").later(false, "evil")

	at("by-agent").Commit(settings, "user's")
	move("by-agent", "by-user")
	at("by-user").later(false, "evil")
	at("by-user").later(true, "first", "user's")
}

func TestShallowAndPartialClones(t *testing.T) {
	w := newWorld(t)
	w.Commit(settings, "second")
	w.Commit("other", "file")
	w.Git("config", "uploadpack.allowFilter", "true")
	for _, flag := range []string{"--depth=1", "--filter=blob:none"} {
		clone := &world{Repo: gittest.Folder(t), state: w.state}
		clone.Git("clone", flag, "file://"+w.Dir, ".")
		clone.run(func(*history.History) { clone.Commit(settings, "agent's") })
		clone.later(true, "second")
		clone.later(false, "agent's", "first")
		if _, err := clone.Try("cat-file", "blob", string(gitobject.SHA1.BlobID([]byte("first")))); err == nil {
			clone.later(true, "first")
		}
	}
}
