package gitobject_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/gitobject/gittest"
)

func open(t *testing.T, repo gittest.Repo, timeout time.Duration) *gitobject.Repository {
	git, scratch := gittest.Git(t), t.TempDir()
	r := gitobject.Open(repo.GitDir(), gitobject.Options{Git: func() string { return git }, Scratch: scratch, Timeout: timeout})
	t.Cleanup(func() {
		err := r.Close()
		if left, _ := os.ReadDir(scratch); err != nil || len(left) > 0 {
			t.Errorf("Close = %v, and left %v", err, left)
		}
	})
	return r
}

func TestReadsWhatGitWrote(t *testing.T) {
	for _, flag := range []string{"--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"} {
		t.Run(flag, func(t *testing.T) {
			if _, err := gittest.Folder(t).Try("init", flag); err != nil {
				t.Skip("this git is too old: ", err)
			}
			repo := gittest.Init(t, flag)
			r := open(t, repo, time.Minute)
			if stashes, err := r.Stashes(); err != nil || len(stashes) > 0 {
				t.Errorf("Stashes = %v, %v before there is one", stashes, err)
			}
			first := gitobject.ID(repo.Commit("a/b", "one"))
			repo.Git("branch", "topic/packed")
			repo.Git("gc")
			second := gitobject.ID(repo.Commit("a/b", "two"))
			repo.Git("symbolic-ref", "refs/heads/alias", "refs/heads/main")
			repo.Git("worktree", "add", "--detach", "wt", string(first))
			var stashes []gitobject.ID
			for _, content := range []string{"three", "four"} {
				repo.Write("a/b", content)
				repo.Git("stash")
				stashes = slices.Insert(stashes, 0, gitobject.ID(repo.Git("rev-parse", "stash")))
			}

			c, err := r.Commit(second)
			if err != nil || !slices.Equal(c.Parents, []gitobject.ID{first}) || c.Time == 0 {
				t.Fatalf("Commit = %+v, %v", c, err)
			}
			for path, want := range map[string]gitobject.Entry{"a/b": {gitobject.File, r.Format().BlobID([]byte("two"))}, "a/c": {}, "a/b/c": {}} {
				if got, err := r.Lookup(c.Tree, path); got != want || err != nil {
					t.Errorf("Lookup(%s) = %v, %v, want %v", path, got, err, want)
				}
			}
			if o, err := r.Read(r.Format().BlobID([]byte("one"))); err != nil || string(o.Content) != "one" {
				t.Errorf("a packed blob = %q, %v", o.Content, err)
			}
			want := map[string]gitobject.Ref{
				"refs/heads/main": {ID: second}, "refs/heads/topic/packed": {ID: first},
				"refs/heads/alias": {Target: "refs/heads/main"}, "refs/stash": {ID: stashes[0]},
			}
			if got, err := r.Refs(); err != nil || !maps.Equal(got, want) {
				t.Errorf("Refs = %v, %v, want %v", got, err, want)
			}
			if got, err := r.Stashes(); err != nil || !slices.Equal(got, stashes) {
				t.Errorf("Stashes = %v, %v, want %v", got, err, stashes)
			}
			dirs, err := r.GitDirs()
			if err != nil || len(dirs) != 2 {
				t.Fatalf("GitDirs = %v, %v", dirs, err)
			}
			for i, want := range []gitobject.Ref{{Target: "refs/heads/main"}, {ID: first}} {
				if got, err := r.Head(dirs[i]); got != want || err != nil {
					t.Errorf("Head(%s) = %v, %v, want %v", dirs[i], got, err, want)
				}
			}
		})
	}
}

func TestBadObjectsFailAndReadingGoesOn(t *testing.T) {
	repo := gittest.Init(t)
	repo.Commit("a", "good")
	id := func(content string) gitobject.ID { return gitobject.SHA1.BlobID([]byte(content)) }
	large := strings.Repeat("x", gitobject.MaxSize+1)
	repo.Store(string(id("real")), "blob", "forged")
	repo.Store(string(id(large)), "blob", large)
	repo.Write(gittest.Loose(string(id("corrupt"))), "not zlib")
	r := open(t, repo, time.Minute)
	for content, want := range map[string]error{"real": gitobject.ErrForged, large: gitobject.ErrTooLarge, "absent": gitobject.ErrMissing, "corrupt": nil} {
		if _, err := r.Read(id(content)); err == nil || want != nil && !errors.Is(err, want) {
			t.Errorf("%.10s: %v, want %v", content, err, want)
		}
		if _, err := r.Read(id("good")); err != nil {
			t.Errorf("after %.10s: %v", content, err)
		}
	}
	if _, err := r.Read("HEAD:a"); !errors.Is(err, gitobject.ErrMissing) {
		t.Errorf("an expression: %v", err)
	}
}

func TestAFIFODoesNotHang(t *testing.T) {
	repo := gittest.Init(t)
	id := repo.Commit("a", "good")
	path := filepath.Join(repo.Dir, gittest.Loose(id))
	if err := errors.Join(os.Remove(path), exec.Command("mkfifo", path).Run()); err != nil {
		t.Skip(err)
	}
	if _, err := open(t, repo, 100*time.Millisecond).Commit(gitobject.ID(id)); err == nil {
		t.Error("a FIFO was read as a commit")
	}
}

func TestTheRepositoryHasNoSay(t *testing.T) {
	repo := gittest.Init(t)
	first, second := repo.Commit("a", "one"), repo.Commit("a", "two")
	repo.Git("replace", first, second)
	repo.Write(".git/shallow", second+"\n")
	repo.Git("config", "remote.origin.promisor", "true")
	repo.Git("config", "remote.origin.url", repo.Dir)
	marker := filepath.Join(repo.Dir, "fetched")
	repo.Git("config", "remote.origin.uploadpack", "touch "+marker+"; false")
	absent := gitobject.SHA1.BlobID([]byte("absent"))

	r := open(t, repo, time.Minute)
	for id, parents := range map[string]int{first: 0, second: 1} {
		if c, err := r.Commit(gitobject.ID(id)); err != nil || len(c.Parents) != parents {
			t.Errorf("Commit = %+v, %v, want %d parents", c, err, parents)
		}
	}
	if _, err := r.Read(absent); !errors.Is(err, gitobject.ErrMissing) {
		t.Error(err)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("the repository's command ran")
	}
	if got := repo.Git("show", first+":a"); got != "two" {
		t.Errorf("control: git itself read %q", got)
	}
}

func FuzzParseCommit(f *testing.F) {
	id := strings.Repeat("ab", 20)
	f.Add("tree " + id + "\nparent " + id + "\nauthor a <b> 1 +0000\ncommitter a <b> 2 +0000\n\nparent " + id)
	f.Fuzz(func(t *testing.T, content string) {
		c, err := gitobject.ParseCommit([]byte(content))
		start := "tree " + string(c.Tree)
		for _, p := range c.Parents {
			start += "\nparent " + string(p)
		}
		if err == nil && (!strings.HasPrefix(content, start) || strings.HasPrefix(content, start+"\nparent ")) {
			t.Errorf("%q was read as %+v", content, c)
		}
	})
}

func FuzzFindEntry(f *testing.F) {
	f.Add("100644 a\x00"+strings.Repeat("x", 20), "b")
	f.Fuzz(func(t *testing.T, tree, name string) {
		before, err := gitobject.SHA1.FindEntry([]byte(tree), name)
		if err != nil || strings.Contains(name, "\x00") {
			return
		}
		want := before
		if want == (gitobject.Entry{}) {
			want = gitobject.Entry{Mode: gitobject.Executable, ID: gitobject.ID(strings.Repeat("79", 20))}
		}
		if got, err := gitobject.SHA1.FindEntry([]byte(tree+"100775 "+name+"\x00"+strings.Repeat("y", 20)), name); got != want || err != nil {
			t.Errorf("with one more entry: %v, %v, want %v", got, err, want)
		}
	})
}

func FuzzAdvertisedHead(f *testing.F) {
	const service = "001e# service=git-upload-pack\n0000"
	f.Add(service + "0155" + strings.Repeat("ab", 20) + " HEAD\x00multi_ack")
	f.Add(service + "0155" + strings.Repeat("ab", 20) + " refs/heads/a HEAD\x00multi_ack")
	f.Fuzz(func(t *testing.T, answer string) {
		id, err := gitobject.AdvertisedHead([]byte(answer))
		if err == nil && (len(id) < 40 || !strings.HasPrefix(answer[len(service)+4:], string(id)+" HEAD\x00")) {
			t.Errorf("%q was read as %s", answer, id)
		}
	})
}
