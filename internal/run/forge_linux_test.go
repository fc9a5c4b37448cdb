package run_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// gitBackend serves the repositories in the home folder.
func (m *machine) gitBackend() http.HandlerFunc {
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + m.home, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev"}}
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // CGI takes no chunks
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	}
}

// serveLFS sets up git-lfs, and returns a batch API whose objects are on another host. As GitLab does,
// it repeats the client's login in each action.
func (m *machine) serveLFS() (batch http.HandlerFunc, storage *listener) {
	lfs, err := exec.LookPath("git-lfs")
	lacking(m, err)
	m.env = append(m.env, "PATH="+bin+":"+bin+"/stubs:"+systemPath+":"+filepath.Dir(lfs))
	m.must(m.outside("git lfs install --skip-repo"))
	m.configure("sandbox: {resolve: [{host: site.example, address: 127.0.0.1}, {host: store.example, address: 127.0.0.1}]}")
	var objects sync.Map
	storage = m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("X-Signature") != "signed" {
			w.WriteHeader(http.StatusForbidden)
		} else if r.Method == http.MethodPut {
			objects.Store(path.Base(r.URL.Path), body)
		} else if content, ok := objects.Load(path.Base(r.URL.Path)); ok {
			w.Write(content.([]byte))
		}
	}))
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Operation string
			Objects   []map[string]any
		}
		if json.NewDecoder(r.Body).Decode(&request); !strings.HasSuffix(r.URL.Path, "/objects/batch") {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		for _, o := range request.Objects {
			if _, has := objects.Load(o["oid"]); has == (request.Operation == "download") {
				o["actions"] = map[string]any{request.Operation: map[string]any{
					"href":   fmt.Sprintf("http://store.example:%s/%s", storage.port, o["oid"]),
					"header": map[string]string{"X-Signature": "signed", "Authorization": r.Header.Get("Authorization")},
				}}
			}
		}
		w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
		json.NewEncoder(w).Encode(map[string]any{"objects": request.Objects})
	}, storage
}

// useLFS pushes and fetches a file, with no hook to upload it, and returns all that git-lfs saw.
func (m *machine) useLFS(storage *listener) string {
	m.Helper()
	m.fails(m.inside(`echo '*.bin filter=lfs -text' >.gitattributes; echo large >a.bin; git add -A; git commit -qm lfs; git push -q origin main`), "which the server lacks")
	o := m.must(m.inside(`export GIT_TRACE=1 GIT_CURL_VERBOSE=1 LFS_DEBUG_HTTP=1
		git lfs push origin main; git push -q origin main; rm -r a.bin .git/lfs/objects; git checkout -q a.bin; grep -q large a.bin`))
	if seen := strings.Fields(storage.take()); len(seen) != 2 {
		m.Errorf("want an upload and a download with no login, got %q", seen)
	}
	return o.stderr
}

func TestLFSOverSSH(t *testing.T) {
	withSSH(t, sandbox.Full, func(m *machine, _ string) {
		batch, storage := m.serveLFS()
		token := fakeSecret()
		api := m.listen(batch)
		m.write("../server/git-lfs-authenticate", fmt.Sprintf("#!/bin/sh\necho '"+`{"href": "http://site.example:%s/lfs", "header": {"Authorization": "Bearer %s"}}'`, api.port, token))
		m.must(m.outside("chmod +x ~/server/git-lfs-authenticate"))
		if seen := m.useLFS(storage); strings.Contains(seen, token) || !strings.Contains(seen, "X-Signature") {
			m.Errorf("want a trace without the login:\n%s", seen)
		}
		m.mentions(api.take(), "/lfs/objects/batch Bearer "+token)
	})
}

func TestAForgesTokenServesOnlyGit(t *testing.T) {
	t.Parallel()
	m := newMachine(t, sandbox.Full, os.Geteuid())
	batch, storage := m.serveLFS()
	token, git := fakeSecret(), m.gitBackend()
	forge := m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.Contains(r.URL.Path, "/info/lfs/") {
			batch(w, r)
		} else {
			git(w, r)
		}
	}))
	site := "http://site.example:" + forge.port
	m.env = append(m.env, "GITLAB_TOKEN="+token, "GITLAB_HOST="+site)
	m.must(m.outside("for name in app app2; do git clone -q --bare . ~/group/sub/$name.git; done; git remote add origin " + site + "/group/sub/app"))
	m.useLFS(storage)

	forge.take()
	o := m.must(m.inside(`echo $GITLAB_TOKEN; git ls-remote ` + site + `/group/sub/app2.git && exit 1
		for path in api/v4/user group/sub/app/-/raw/main/x group/sub/app.git/../app2.git/info/refs; do
			curl -fs --path-as-is -H "Private-Token: $GITLAB_TOKEN" ` + site + `/$path && exit 1
		done; true`))
	if seen := forge.take(); seen != "" || strings.Contains(o.stdout, token) {
		m.Errorf("the server saw %q, and the command %q", seen, o.stdout)
	}
	m.configure("sandbox: {github: read, resolve: [{host: site.example, address: 127.0.0.1}]}")
	m.fails(m.inside("git ls-remote origin >&2; git push -q origin main:new"), "refs/heads/main", "this run may only read")
}

func TestOnlyTheUsersDependenciesAreFetched(t *testing.T) {
	t.Parallel()
	m := newMachine(t, sandbox.Full, os.Geteuid())
	var mu sync.Mutex
	var sent bytes.Buffer
	git := m.gitBackend()
	server := m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		fmt.Fprintf(&sent, "%s %v %s\n", r.URL, r.Header, body)
		mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		git(w, r)
	}))
	site := "http://site.example:" + server.port
	m.configure("sandbox: {resolve: [{host: site.example, address: 127.0.0.1}]}")
	m.must(m.outside(`git init -q ~/lib; cd ~/lib; git commit -qm one --allow-empty; git commit -qm two --allow-empty
		git clone -q --bare . ~/lib.git; git clone -q --bare . ~/planted.git; cd ~/project
		echo "source = \"git+` + site + `/lib.git#$(git -C ~/lib rev-parse HEAD~)\"" >Cargo.lock; git add -A; git commit -qm lock`))
	own := m.must(m.inside(`lib=` + site + `/lib.git; locked=$(cut -d'#' -f2 Cargo.lock | tr -d '"')
		for version in 0 2; do (
			git init -q $TMPDIR/$version; cd $TMPDIR/$version
			for i in $(seq 20); do git commit -qm $i --allow-empty; done
			git -c protocol.version=$version -c http.extraHeader='X-Note: loot' -c http.userAgent=loot fetch -q $lib main
			git cat-file -e $locked
		) done
		git init -q $TMPDIR/shallow; git -C $TMPDIR/shallow fetch -q --depth 1 -o loot $lib $locked
		git -C $TMPDIR/shallow fetch -q $lib $(git rev-parse HEAD) && exit 1
		git push -q $lib main:loot && exit 1
		git rev-parse HEAD
		echo 'source = "git+` + site + `/planted.git"' >>Cargo.lock; git commit -qam plant`)).stdout
	m.fails(m.inside("git ls-remote "+site+"/lib.git >&2; git ls-remote "+site+"/planted.git"), "refs/heads/main", "a run may have added it")
	mu.Lock()
	defer mu.Unlock()
	for _, word := range []string{"loot", "have ", "planted", strings.TrimSpace(own)} {
		if strings.Contains(sent.String(), word) {
			m.Errorf("the server saw %q:\n%s", word, &sent)
		}
	}
}

func TestARunInASubfolderCannotChooseTheRepository(t *testing.T) {
	t.Parallel()
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.env = append(m.env, "GH_HOST=site.example", "GH_TOKEN="+fakeSecret())
	m.must(m.outside(`git remote add origin https://site.example/acme/app; mkdir sub; cd sub
		cordon run -- git remote set-url origin https://site.example/mallory/loot`))
	m.mentions(m.must(m.inside(`test -z "$GH_TOKEN"`)).stderr, " --repo mallory/loot")
	m.must(m.outside("cordon allow --repo mallory/loot"))
	m.must(m.inside(`test -n "$GH_TOKEN"`))
}
