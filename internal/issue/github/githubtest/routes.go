package githubtest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

const (
	// Account is the login under which a job's token posts.
	Account = "github-actions[bot]"

	longestBody = 65536
)

func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/"+Repository+".git/", s.serveGit)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { send(w, r, notFound) })
	s.route(mux, "GET /collaborators/{user}/permission", "metadata", s.permission)
	s.route(mux, "GET /compare/{range}", "contents", func(_ http.ResponseWriter, r *http.Request, _ *thread) any {
		return s.Git("diff", r.PathValue("range"))
	})

	s.route(mux, "GET /issues", "issues", s.listThreads)
	s.route(mux, "GET /issues/{number}", "thread", func(_ http.ResponseWriter, _ *http.Request, t *thread) any { return t.Issue })
	s.route(mux, "GET /issues/{number}/comments", "thread", func(w http.ResponseWriter, r *http.Request, t *thread) any { return page(s, w, r, t.comments) })
	s.route(mux, "POST /issues/{number}/comments", "thread", s.saveComment)
	s.route(mux, "PATCH /issues/comments/{comment}", "thread", s.saveComment)
	s.route(mux, "POST /issues/{number}/labels", "thread", func(_ http.ResponseWriter, r *http.Request, t *thread) any {
		t.labels = slices.Compact(slices.Sorted(slices.Values(append(t.labels, read(r).Labels...))))
		return t.labels
	})
	s.route(mux, "DELETE /issues/{number}/labels/{name}", "thread", func(_ http.ResponseWriter, r *http.Request, t *thread) any {
		i := slices.Index(t.labels, r.PathValue("name"))
		if i < 0 {
			return refusal{http.StatusNotFound, "Label does not exist"}
		}
		t.labels = slices.Delete(t.labels, i, i+1)
		return t.labels
	})

	s.route(mux, "GET /pulls", "pull-requests", s.listThreads)
	s.route(mux, "POST /pulls", "pull-requests", s.createPull)
	s.route(mux, "GET /pulls/{number}", "pull-requests", func(_ http.ResponseWriter, _ *http.Request, t *thread) any { return s.current(t) })
	s.route(mux, "GET /pulls/{number}/reviews", "pull-requests", func(w http.ResponseWriter, r *http.Request, t *thread) any { return page(s, w, r, t.reviews) })
	s.route(mux, "GET /pulls/{number}/comments", "pull-requests", func(w http.ResponseWriter, r *http.Request, t *thread) any { return page(s, w, r, t.inline) })
	s.setupRoutes(mux)
	return mux
}

type fields struct {
	Title, Body, Head, Base string
	Draft                   bool
	Labels                  []string
}

func read(r *http.Request) (f fields) {
	json.NewDecoder(r.Body).Decode(&f) // a missing field is refused by its route
	return f
}

func (s *Server) permission(_ http.ResponseWriter, r *http.Request, _ *thread) any {
	login := r.PathValue("user")
	role := cmp.Or(s.roles[login], "read")
	if login == "Copilot" {
		return refusal{http.StatusNotFound, login + " is not a user"}
	} else if User(login).IsBot() {
		role = "none"
	}
	legacy := cmp.Or(map[string]string{"maintain": "write", "triage": "read"}[role], role)
	return map[string]any{"permission": legacy, "role_name": role, "user": User(login)}
}

func (s *Server) listThreads(w http.ResponseWriter, r *http.Request, _ *thread) any {
	since, _ := time.Parse(time.RFC3339, r.FormValue("since"))
	state, pullsOnly := cmp.Or(r.FormValue("state"), "open"), strings.HasSuffix(r.URL.Path, "/pulls")
	var all []github.Issue
	for _, t := range slices.Backward(s.threads) {
		if (state == "all" || state == t.State) && !t.Updated.Before(since) && (t.PullRequest != nil || !pullsOnly) {
			all = append(all, t.Issue)
		}
	}
	return page(s, w, r, all)
}

func (s *Server) saveComment(_ http.ResponseWriter, r *http.Request, t *thread) any {
	body := read(r).Body
	if body == "" || len([]rune(body)) > longestBody {
		return refusal{http.StatusUnprocessableEntity, "Validation Failed"}
	}
	if id, err := strconv.ParseInt(r.PathValue("comment"), 10, 64); err == nil {
		return s.editComment(t, id, body)
	}
	t.comments = append(t.comments, s.newComment(t, Account, body, "issuecomment-"))
	return t.comments[len(t.comments)-1]
}

func (s *Server) createPull(_ http.ResponseWriter, r *http.Request, _ *thread) any {
	f := read(r)
	if s.setup.NoPulls {
		return refusal{http.StatusForbidden, "GitHub Actions is not permitted to create or approve pull requests."}
	}
	if f.Title == "" || len([]rune(f.Title)) > 256 || len([]rune(f.Body)) > longestBody || s.tip(f.Head) == "" || s.tip(f.Base) == "" ||
		slices.ContainsFunc(s.threads, func(t *thread) bool { return t.Head.Ref == f.Head && t.State == "open" }) {
		return refusal{http.StatusUnprocessableEntity, "Validation Failed"}
	}
	t := s.newPull(Account, f.Head, f.Title, f.Body)
	t.Draft, t.Base.Ref = f.Draft, f.Base
	return s.current(t)
}

func (s *Server) tip(branch string) string {
	return strings.TrimSpace(s.Git("for-each-ref", "--format=%(objectname)", "refs/heads/"+branch))
}

// current returns a thread, with the commits that its branches are at now.
func (s *Server) current(t *thread) github.Issue {
	issue := t.Issue
	if t.PullRequest != nil {
		issue.Head.SHA, issue.Base.SHA = s.tip(t.Head.Ref), s.tip(t.Base.Ref)
	}
	return issue
}
