package githubtest

import (
	"encoding/base64"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/issue/github"
)

// Setup is what the repository's admins have set.
type Setup struct {
	Secrets, OrganizationSecrets, Labels []string
	// NoActions turns GitHub Actions off, and NoPulls forbids jobs to open pull requests.
	NoActions, NoPulls bool
	// AllowsTarget lifts the default policy of public repositories against pull_request_target.
	AllowsTarget bool
	// Protection is the classic protection of main, if it has any.
	Protection *github.Protection
	// DefaultRules are the rulesets' rules for main, and OtherRules those for every other branch.
	DefaultRules, OtherRules []github.Rule
}

// Configure replaces the repository's settings.
func (s *Server) Configure(setup Setup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setup = setup
}

func (s *Server) setupRoutes(mux *http.ServeMux) {
	type object = map[string]any
	get := func(path, scope string, handle func(*http.Request) any) {
		s.route(mux, "GET "+path, scope, func(_ http.ResponseWriter, r *http.Request, _ *thread) any { return handle(r) })
	}
	get("", "metadata", func(*http.Request) any { return repository() })
	get("/contents/{path...}", "contents", func(r *http.Request) any {
		if s.Git("ls-tree", "main", "--", r.PathValue("path")) == "" {
			return notFound
		}
		return object{"encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(s.Git("show", "main:"+r.PathValue("path")))) + "\n"}
	})
	get("/labels/{name}", "issues", func(r *http.Request) any {
		if !slices.Contains(s.setup.Labels, r.PathValue("name")) {
			return notFound
		}
		return object{"name": r.PathValue("name")}
	})
	for path, names := range map[string]*[]string{"secrets": &s.setup.Secrets, "organization-secrets": &s.setup.OrganizationSecrets} {
		s.route(mux, "GET /actions/"+path, "secrets", func(w http.ResponseWriter, r *http.Request, _ *thread) any {
			secrets := []object{}
			for _, name := range page(s, w, r, *names) {
				secrets = append(secrets, object{"name": name})
			}
			return object{"total_count": len(*names), "secrets": secrets}
		})
	}
	get("/actions/permissions", "administration", func(*http.Request) any { return object{"enabled": !s.setup.NoActions, "allowed_actions": "all"} })
	get("/actions/permissions/workflow", "administration", func(*http.Request) any {
		return object{"default_workflow_permissions": "read", "can_approve_pull_request_reviews": !s.setup.NoPulls}
	})
	get("/branches/main/protection", "administration", func(*http.Request) any {
		if s.setup.Protection == nil {
			return refusal{http.StatusNotFound, "Branch not protected"}
		}
		return s.setup.Protection
	})
	s.route(mux, "GET /rules/branches/{branch}", "metadata", func(w http.ResponseWriter, r *http.Request, _ *thread) any {
		if r.PathValue("branch") == "main" {
			return page(s, w, r, s.setup.DefaultRules)
		}
		return page(s, w, r, s.setup.OtherRules)
	})
}
