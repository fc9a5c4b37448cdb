package gitpush_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// prelude has a server whose main holds a mate's commits, with the user's branch "mine" and
// the mate's "theirs" on it. "work" is the workspace. Pushes to $DIRECT go around the proxy.
const prelude = `
commit() { echo "$1 $PADDING" >>"$1"; git add -A; git commit -qm "$1 $PADDING"; }
as() { (export GIT_AUTHOR_EMAIL=$1@a.example GIT_COMMITTER_EMAIL=$1@a.example; shift; "$@"); }
mate() { (cd ~/mate; git fetch -q; git checkout -qB $1 origin/$1; as mate commit "$2"; git push -q origin $1); }
elsewhere() { git clone -q "$@" $URL ~/copy; cd ~/copy; }
`

// setUp uses relative paths, so that each test can work on a copy of its result.
const setUp = `
printf '[user]\nname=Dev\nemail=dev@a.example\n[init]\ndefaultBranch=main\n[maintenance]\nauto=false\n[receive]\nautogc=false\n[http]\npostBuffer=70000\n' >.gitconfig
git init -q --template= --bare $FORMAT app.git; git -C app.git config receive.advertisePushOptions true
git init -q --template= $FORMAT mate; cd mate; git remote add origin ../app.git
as mate commit one; as mate commit two
git checkout -qb mine; commit a; commit b
git checkout -qb theirs main; as mate commit c
git push -q origin main mine theirs
git clone -qb mine --template= ../app.git ../work
`

func TestRealPushes(t *testing.T) {
	prepared := map[string]string{}
	for _, format := range []string{"", "--object-format=sha256"} {
		prepared[format] = t.TempDir()
		cmd := exec.Command("sh", "-ec", prelude+setUp)
		cmd.Dir, cmd.Env = prepared[format], []string{"HOME=" + prepared[format], "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "FORMAT=" + format}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	const dropped, unsure = "would drop commit", "cannot be told"
	for _, c := range []struct {
		name, before, push string
		refused            string
		format             string
		// mute is a server that gives Cordon no commits. With one, a push that passes did not need it.
		mute bool
	}{
		{name: "forward", before: "commit x; commit y", push: "-o note origin mine", mute: true},
		{name: "forward on a mate's branch", before: "git checkout -q theirs; commit x", push: "origin theirs", mute: true},
		{name: "merge and tag", before: "mate mine x; commit y; git pull -q --no-rebase --no-edit; git tag -am v v", push: "--follow-tags origin mine", mute: true},
		{name: "amend", before: "git commit -q --amend -m new", push: "-f origin mine", mute: true},
		{name: "reset", before: "git reset -q --hard HEAD~2", push: "-f origin mine", mute: true},
		{name: "rebase with a lease", before: "mate main x; git fetch -q; git rebase -q origin/main", push: "--force-with-lease origin mine", mute: true},
		{name: "rebase after a merge", before: "mate main x; git pull -q --no-rebase --no-edit origin main; git push -q; mate main y; git fetch -q; git rebase -q origin/main", push: "-f origin mine", mute: true},
		{name: "rebase with old dates", before: "export GIT_COMMITTER_DATE=2001-01-01T00:00:00; mate main x; git fetch -q; git rebase -q origin/main", push: "-f origin mine", mute: true},
		{name: "large, with deltas, from elsewhere", before: "elsewhere -b mine; PADDING=$(seq 300); for i in 1 2 3 4 5; do commit x; done; head -c 3000000 /dev/urandom >big; commit y", push: "origin mine", mute: true},
		{name: "thin, from elsewhere", before: "export PADDING=$(seq 300); mate main x; elsewhere; commit x; git repack -qadfb", push: "origin main"},
		{name: "nothing new, from elsewhere", before: "mate theirs x; mate theirs y; elsewhere", push: "origin origin/theirs:main"},
		{name: "shallow forward", before: "mate main x; elsewhere --depth 1; commit y", push: "origin main", mute: true},
		{name: "shallow replacement", before: "mate main x; mate main y; elsewhere --depth 1; commit z", push: "-f origin HEAD:mine"},
		{name: "rebase elsewhere, with a filter", before: "git -C $DIRECT config uploadpack.allowFilter true; mate main x; mate main y; elsewhere -b mine; git rebase -q origin/main", push: "-f origin mine"},
		{name: "SHA-256", format: "--object-format=sha256", before: "mate main x; mate main y; elsewhere -b mine; git rebase -q origin/main", push: "-f origin mine"},
		{name: "the run's commits under another name", before: "git checkout -q theirs; as bot commit x; git push -q; as bot commit y; git push -q; git reset -q --hard HEAD~2; as bot commit z", push: "-f origin theirs", mute: true},

		{name: "over a mate's branch", push: "-f origin mine:theirs", refused: dropped},
		{name: "over a commit not yet fetched", before: "mate mine x; git commit -q --amend -m new", push: "-f origin mine", refused: dropped},
		{name: "over a mate's commit below the user's", before: "mate mine x; git pull -q; commit y; git push -q $DIRECT mine; git reset -q --hard HEAD~2", push: "-f origin mine", refused: dropped},
		{name: "over a mate's amendment", before: "GIT_COMMITTER_EMAIL=mate@a.example commit x; git push -q $DIRECT mine; git reset -q --hard HEAD~", push: "-f origin mine", refused: dropped},
		{name: "over a mate's commit on the run's branch", before: "git push -q origin mine:new; mate new x", push: "-f origin mine:new", refused: dropped},
		{name: "after pushing the mate's commit elsewhere", before: "git push -q origin origin/theirs:refs/heads/copy", push: "-f origin mine:theirs", refused: dropped},
		{name: "after building on the mate's commit", before: "git checkout -q theirs; commit x; git push -q", push: "-f origin mine:theirs", refused: dropped},
		{name: "with a graft", before: "git replace --graft mine origin/theirs", push: "-f origin mine:theirs", refused: dropped},
		{name: "with a forged object", before: `file() { git rev-parse $1 | sed 's|..|.git/objects/&/|'; }; ln -f $(file mine) $(file origin/theirs); git update-ref -d refs/remotes/origin/theirs`, push: "-f origin mine:theirs", refused: dropped},
		{name: "with nothing to go by", before: "mate mine x; commit y", push: "-f origin mine", refused: unsure, mute: true},
		{name: "a deletion", push: "origin :theirs", refused: "would discard"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			git, secret := lab.Must(exec.LookPath("git")), rand.Text()
			backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Stderr: io.Discard}
			var local *gitobject.Repository
			var excepted atomic.Value
			key := egress.Credential{Name: "token", Secret: secret, Placeholder: egress.Placeholder(secret), Hosts: lab.Hosts("git.example"), Allow: true}
			w := lab.New(t, egress.Config{Credentials: []egress.Credential{key}, Rules: lab.Allow("git.example"), Pushes: gitpush.Config{
				Emails:     []string{"Dev@a.example"},
				Local:      func(id gitobject.ID) (gitobject.Object, error) { return local.Read(id) },
				MayDiscard: func(target string) bool { return excepted.Load() == target },
			}}, func(w http.ResponseWriter, r *http.Request) {
				body := lab.Must(io.ReadAll(r.Body)) // CGI takes no chunks
				if _, password, _ := r.BasicAuth(); password != secret || c.mute && bytes.Contains(body, []byte("deepen 32")) {
					w.Header().Set("WWW-Authenticate", "Basic")
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
				backend.ServeHTTP(w, r)
			})
			w.SkipSystemRoots()
			backend.Env = []string{"HOME=" + w.Dir, "GIT_PROJECT_ROOT=" + w.Dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}
			if err := os.CopyFS(w.Dir, os.DirFS(prepared[c.format])); err != nil {
				t.Fatal(err)
			}
			local = gitobject.Open(filepath.Join(w.Dir, "work", ".git"), gitobject.Options{Git: func() string { return git }, Scratch: t.TempDir(), Timeout: time.Minute})
			defer local.Close()
			w.Env = append(w.Env, "DIRECT="+w.Dir+"/app.git", "URL=https://me:"+key.Placeholder+"@git.example/app.git")
			must := func(script string) string {
				t.Helper()
				out, err := w.Run("sh", "-ec", prelude+script)
				if err != nil {
					t.Fatalf("%s: %v\n%s", script, err, out)
				}
				return out
			}
			must("cd work; git remote set-url origin $URL\n" + c.before)
			const list = "git ls-remote $DIRECT"
			push, before := "cd copy 2>/dev/null || cd work; git push "+c.push, must(list)
			if c.refused != "" {
				out, err := w.Run("sh", "-ec", push)
				remedy := regexp.MustCompile(`cordon allow --rule irreversible -- (git.example/app:refs/heads/[^\s)]*)`).FindStringSubmatch(out)
				if err == nil || !strings.Contains(out, c.refused) || remedy == nil || must(list) != before {
					t.Fatalf("want a refusal with %q: %v\n%s", c.refused, err, out)
				}
				excepted.Store(remedy[1])
			}
			if must(push); must(list) == before {
				t.Error("the push changed nothing")
			}
		})
	}
}
