package history_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/gitobject/gittest"
	"github.com/cordon/cordon/internal/contain/git/history"
)

// cloned returns a user's clone, and its origin, in which teammates commit.
func cloned(t *testing.T) (user, origin *world) {
	origin = newWorld(t)
	origin.Git("config", "receive.denyCurrentBranch", "updateInstead")
	user = &world{Repo: gittest.Folder(t), state: origin.state}
	user.Git("clone", origin.Dir, ".")
	return user, origin
}

const theServer = "git.example:443"

// folderServer serves any folder as if it were at theServer.
type folderServer struct {
	gittest.Repo
	asked atomic.Int32
	down  atomic.Bool
}

func served(t *testing.T) (user, origin *world, server *folderServer) {
	user, origin = cloned(t)
	server = &folderServer{Repo: origin.Repo}
	user.servers = server
	return user, origin, server
}

func (*folderServer) Name(string) string { return theServer }

func (s *folderServer) Get(url string, _ int64) ([]byte, error) {
	if s.asked.Add(1); s.down.Load() {
		return nil, errors.New("down")
	}
	dir, _, _ := strings.Cut(url, "/info/refs")
	refs, err := s.Try("upload-pack", "--stateless-rpc", "--advertise-refs", dir)
	return []byte("001e# service=git-upload-pack\n0000" + refs), err
}

func (w *world) fetch(h *history.History) {
	h.Fetching(theServer, true)
	w.Git("fetch")
}

func TestAnOriginOnThisMachine(t *testing.T) {
	t.Parallel()
	for name, trusted := range map[string]bool{"out of reach": true, "within reach": false} {
		t.Run(name, func(t *testing.T) {
			w, origin := cloned(t)
			w.trusts = func(string) bool { return trusted }
			origin.Git("switch", "-c", "stranger")
			origin.Commit(settings, "stranger's")
			origin.Git("switch", "main")
			w.run(func(h *history.History) {
				origin.Commit(settings, "teammate's")
				w.Git("fetch")
				origin.Commit(settings, "not fetched yet")
				w.expect(h, trusted, "teammate's")
				w.expect(h, false, "stranger's")
				origin.Commit(settings, "only fetched")
				w.Git("fetch")
			})
			w.trusts = nil
			w.later(trusted, "only fetched")
		})
	}
}

func TestAServerIsAskedOnlyAfterAFetch(t *testing.T) {
	w, origin, server := served(t)
	origin.Commit(settings, "teammate's")
	w.run(func(h *history.History) {
		w.Git("fetch")
		h.Fetching("other.example:443", true)
		if w.expect(h, false, "teammate's"); server.asked.Load() > 0 {
			t.Error("a server was asked that the command has not contacted")
		}
		w.fetch(h)
		w.expect(h, true, "teammate's")
		origin.Commit(settings, "second fetch")
		w.fetch(h)
	})
	w.later(true, "second fetch")
}

func TestAnOriginThatARunSet(t *testing.T) {
	w, _, _ := served(t)
	evil := gittest.Init(t)
	evil.Commit(settings, "evil")
	w.run(func(h *history.History) {
		w.Git("remote", "set-url", "origin", evil.Dir)
		w.fetch(h)
		w.expect(h, false, "evil")
	})
	evil.Commit(settings, "fetched outside")
	w.Git("fetch")
	w.run(func(h *history.History) {
		w.fetch(h)
		w.expect(h, false, "evil", "fetched outside")
	})
	w.Git("remote", "set-url", "origin", evil.GitDir())
	w.run(func(h *history.History) {
		w.fetch(h)
		w.expect(h, true, "evil")
	})
}

func TestWhatARunPushedNeverCounts(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"seen", "unseen", "unseen, and the server is down at the end", "unseen, and the server is down throughout"} {
		t.Run(way, func(t *testing.T) {
			w, origin, server := served(t)
			origin.Commit(settings, "before")
			w.Git("fetch")
			server.down.Store(strings.Contains(way, "throughout"))
			w.run(func(h *history.History) {
				w.Git("pull")
				tip := w.Commit(settings, "evil")
				if way == "seen" {
					must(t, h.Pushing(theServer, []gitobject.ID{gitobject.ID(tip)}))
				} else {
					must(t, h.Writing(theServer))
				}
				w.Git("push")
				w.fetch(h)
				w.expect(h, false, "evil")
				if way == "seen" {
					origin.Commit(settings, "meanwhile")
					w.fetch(h)
					w.expect(h, true, "meanwhile")
					w.expect(h, false, "evil")
				}
				server.down.Store(strings.Contains(way, "down"))
			})
			server.down.Store(false)
			for _, name := range []string{"other", settings} {
				origin.Commit(name, "after")
				w.run(func(h *history.History) {
					w.fetch(h)
					w.expect(h, false, "evil")
				})
			}
			w.later(true, "before", "after")
		})
	}
}

// The user and the agent take turns to commit and to pull, and git collects garbage.
func TestContentFromMainIsNeverInDoubt(t *testing.T) {
	w, origin, _ := served(t)
	var onMain []string
	teammate := func() {
		onMain = append(onMain, strings.Repeat("teammate's ", len(onMain)+1))
		origin.Commit(settings, onMain[len(onMain)-1])
	}
	for range 2 {
		teammate()
		w.Git("pull", "--rebase")
		w.Commit("users", onMain[len(onMain)-1])
		w.run(func(h *history.History) {
			teammate()
			w.fetch(h)
			w.Git("rebase")
			w.Commit("agents", onMain[len(onMain)-1])
		})
		w.Git("commit", "--amend", "-m", "reworded")
		w.run(func(*history.History) {
			teammate()
			w.Git("pull", "--rebase") // outside, while the run goes on
		})
		w.Git("push")
		w.Git("reflog", "expire", "--expire=now", "--all")
		w.Git("gc", "--prune=now")
	}
	w.later(true, onMain...)
}
