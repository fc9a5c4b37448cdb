// Package githubtest is a GitHub Enterprise Server on loopback, with one
// repository. It follows the documented REST API as far as Cordon uses it: paging,
// errors, rate limits and a token's permissions. Git itself serves the remote.
package githubtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

// Repository is the one repository that a Server has.
const Repository = "acme/app"

// Server is the fake. Its methods are safe for concurrent use.
type Server struct {
	// URL is the web and git base, and API the REST base.
	URL, API string

	t    testing.TB
	root string

	mu       sync.Mutex
	clock    time.Time
	lastID   int64
	roles    map[string]string
	tokens   map[string]map[string]string
	threads  []*thread
	faults   []*Fault
	requests []string
	setup    Setup
}

type thread struct {
	github.Issue
	labels                    []string
	comments, reviews, inline []github.Comment
}

// Fault is a reply that takes the place of the real one.
type Fault struct {
	// To is a part of "METHOD /path"; Times is how many requests get the fault.
	To     string
	Times  int
	Status int
	Header map[string]string
	Body   string
}

// New starts a server, in which the users admin, maintain, write, triage and read
// have the role of that name. Anyone else is a stranger to a public repository.
func New(t testing.TB) *Server {
	s := &Server{t: t, root: t.TempDir(), clock: time.Now().Add(-time.Hour).UTC().Truncate(time.Second), lastID: 1000,
		roles: map[string]string{}, tokens: map[string]map[string]string{}}
	for _, role := range []string{"admin", "maintain", "write", "triage", "read"} {
		s.roles[role] = role
	}
	mux := s.routes()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.fault(w, r) {
			return
		}
		// The links to further pages name the repository by its id.
		if rest, ok := strings.CutPrefix(r.URL.Path, "/api/v3/repositories/1/"); ok {
			r.URL.Path = "/api/v3/repos/" + Repository + "/" + rest
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL, s.API = server.URL, server.URL+"/api/v3"
	return s
}

// Token makes a job's token, with permissions as a workflow spells them.
func (s *Server) Token(permissions map[string]string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := "ghs_" + (rand.Text() + rand.Text())[:36]
	s.tokens[token] = maps.Clone(permissions)
	return token
}

// Client returns a client whose token may write, and which does not really wait.
func (s *Server) Client() *github.Client {
	token := s.Token(map[string]string{"contents": "write", "issues": "write", "pull-requests": "write"})
	return &github.Client{API: s.API, Token: token, Repository: Repository, MaxWait: 30 * time.Second, Sleep: func(time.Duration) {}}
}

// Fail adds a fault.
func (s *Server) Fail(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
}

// Requests returns each "METHOD /path" so far.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) fault(w http.ResponseWriter, r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := r.Method + " " + r.URL.Path
	s.requests = append(s.requests, request)
	for _, f := range s.faults {
		if f.Times > 0 && strings.Contains(request, f.To) {
			f.Times--
			for name, value := range f.Header {
				w.Header().Set(name, value)
			}
			w.WriteHeader(f.Status)
			io.WriteString(w, f.Body)
			return true
		}
	}
	return false
}

// refusal is an error's status and message.
type refusal struct {
	status  int
	message string
}

var notFound = refusal{http.StatusNotFound, "Not Found"}

// A handler returns a refusal, text, or a value to send as JSON.
type handler func(w http.ResponseWriter, r *http.Request, t *thread) any

// route serves a pattern below the repository. The token needs the permission
// scope, which for a "thread" depends on its kind.
func (s *Server) route(mux *http.ServeMux, pattern, scope string, handle handler) {
	method, path, _ := strings.Cut(pattern, " ")
	mux.HandleFunc(method+" /api/v3/repos/"+Repository+path, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		permissions, known := s.tokens[token]
		t, needed := s.threadOf(r), scope
		if scope == "thread" {
			if needed = "issues"; t != nil && t.PullRequest != nil {
				needed = "pull-requests"
			}
		}
		switch level := permissions[needed]; {
		case !known:
			send(w, r, refusal{http.StatusUnauthorized, "Bad credentials"})
		case scope != "metadata" && level != "write" && (level != "read" || method != http.MethodGet):
			send(w, r, refusal{http.StatusForbidden, "Resource not accessible by integration"})
		case t == nil && (r.PathValue("number") != "" || r.PathValue("comment") != ""):
			send(w, r, notFound)
		default:
			send(w, r, handle(w, r, t))
		}
	})
}

func (s *Server) threadOf(r *http.Request) *thread {
	for _, t := range s.threads {
		if strconv.Itoa(t.Number) == r.PathValue("number") ||
			slices.ContainsFunc(t.comments, func(c github.Comment) bool { return fmt.Sprint(c.ID) == r.PathValue("comment") }) {
			return t
		}
	}
	return nil
}

func send(w http.ResponseWriter, r *http.Request, reply any) {
	if text, ok := reply.(string); ok {
		io.WriteString(w, text)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if refused, ok := reply.(refusal); ok {
		w.WriteHeader(refused.status)
		reply = map[string]string{"message": refused.message}
	} else if r.Method == http.MethodPost {
		w.WriteHeader(http.StatusCreated)
	}
	json.NewEncoder(w).Encode(reply)
}

// page returns the part of a list that a request asks for: 30 items, or up to 100.
func page[T any](s *Server, w http.ResponseWriter, r *http.Request, all []T) []T {
	query := r.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	number, _ := strconv.Atoi(query.Get("page"))
	if size, number = min(size, 100), max(number, 1); size <= 0 {
		size = 30
	}
	if number*size < len(all) {
		query.Set("page", strconv.Itoa(number+1))
		_, rest, _ := strings.Cut(r.URL.Path, Repository)
		w.Header().Set("Link", fmt.Sprintf(`<%s/repositories/1%s?%s>; rel="next"`, s.API, rest, query.Encode()))
	}
	return append([]T{}, all[min((number-1)*size, len(all)):min(number*size, len(all))]...)
}

// serveGit lets anyone fetch, and a token that may write contents push.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	_, token, _ := r.BasicAuth()
	s.mu.Lock()
	mayPush := s.tokens[token]["contents"] == "write"
	s.mu.Unlock()
	if strings.Contains(r.URL.String(), "git-receive-pack") && !mayPush {
		http.Error(w, "Permission denied", http.StatusForbidden)
		return
	}
	git, _ := exec.LookPath("git")
	env := []string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=token", "GIT_CONFIG_NOSYSTEM=1"}
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env}).ServeHTTP(w, r)
}

// Git runs git in the remote.
func (s *Server) Git(args ...string) string {
	s.t.Helper()
	return Git(s.t, filepath.Join(s.root, Repository+".git"), args...)
}

// Seed makes the remote, with these files on its branch main.
func (s *Server) Seed(files map[string]string) {
	s.t.Helper()
	work := s.t.TempDir()
	Write(s.t, work, files)
	Git(s.t, work, "init", "--quiet", "--initial-branch=main")
	Git(s.t, work, "add", "--all")
	Git(s.t, work, "commit", "--quiet", "--message=Start")
	Git(s.t, work, "clone", "--quiet", "--bare", ".", filepath.Join(s.root, Repository+".git"))
	s.guardWorkflows()
}

// Commit has a maintainer write files on a branch, which starts from main if it is new.
func (s *Server) Commit(branch string, files map[string]string) {
	s.t.Helper()
	work := s.t.TempDir()
	s.Checkout(work, cmp.Or(s.tip(branch), "main"))
	Write(s.t, work, files)
	Git(s.t, work, "add", "--all")
	Git(s.t, work, "commit", "--quiet", "--message=Change")
	s.Git("fetch", "--quiet", work, "HEAD:refs/heads/"+branch)
}

// Checkout makes dir a shallow checkout of a branch or a commit, as actions/checkout does.
func (s *Server) Checkout(dir, ref string) {
	s.t.Helper()
	Git(s.t, dir, "init", "--quiet")
	Git(s.t, dir, "remote", "add", "origin", s.URL+"/"+Repository+".git")
	Git(s.t, dir, "fetch", "--quiet", "--depth=1", "origin", ref)
	Git(s.t, dir, "checkout", "--quiet", "--detach", "FETCH_HEAD")
}

// Write writes files below dir. A content of "-> TARGET" makes a symbolic link, and "" deletes.
func Write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		os.MkdirAll(filepath.Dir(path), 0o700)
		err := os.RemoveAll(path)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = os.Symlink(target, path)
		} else if content != "" {
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Git runs git in dir, without the machine's settings, and returns what it printed.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	out, err := cmd.Output()
	if err != nil {
		t.Errorf("git %q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}
