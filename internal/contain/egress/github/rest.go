package github

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress"
)

// allowedPaths holds, by method, the paths below a repository that may be used.
var allowedPaths = map[string][]string{
	http.MethodGet:  readable,
	http.MethodHead: readable,
	http.MethodPost: {
		"issues", "issues/*/comments", "issues/*/labels", "issues/*/assignees", "issues/*/reactions", "issues/comments/*/reactions",
		"pulls", "pulls/*/comments", "pulls/*/comments/*/replies", "pulls/*/reviews", "pulls/*/requested_reviewers", "labels",
	},
	http.MethodPatch:  {"issues/*", "issues/comments/*", "pulls/*", "pulls/comments/*"},
	http.MethodPut:    {"issues/*/labels"},
	http.MethodDelete: {"issues/*/labels/**", "issues/*/assignees", "pulls/*/requested_reviewers"},
}

var readable = []string{
	"", "issues/**", "pulls/**", "labels/**", "milestones/**", "assignees/**", "comments/**",
	"commits/**", "compare/**", "contents/**", "git/**", "readme/**", "branches/**", "tags", "releases/**", "tarball/**", "zipball/**",
	"statuses/**", "check-runs/**", "check-suites/**", "actions/runs/**", "actions/jobs/**", "actions/workflows/**", "actions/artifacts/**",
	"languages", "license", "topics", "contributors",
}

// downloads are the paths whose replies lead to another host.
var downloads = []string{
	"actions/runs/*/logs", "actions/runs/*/attempts/*/logs", "actions/jobs/*/logs", "actions/artifacts/*/zip",
	"releases/assets/*", "tarball/**", "zipball/**",
}

func matchAny(u *url.URL, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return egress.MatchPath(pattern, u) })
}

func (s *Repository) checkREST(r *http.Request, u *url.URL) (egress.Permit, error) {
	kind, rest := cutSegment(u)
	switch kind {
	case "repos":
		owner, rest := cutSegment(rest)
		if name, rest := cutSegment(rest); s.is(owner, name) {
			return s.checkOwn(r, rest)
		}
	case "repositories": // where the links to further pages lead
		if number, rest := cutSegment(rest); s.knows(numberKey(number)) {
			return s.checkOwn(r, rest)
		}
	}
	query, err := url.ParseQuery(u.RawQuery)
	switch {
	case !isRead(r) || err != nil:
	case matchAny(u, "", "user", "meta", "rate_limit"):
		return egress.Permit{}, nil
	case matchAny(u, "search/issues", "search/code", "search/commits") && len(query["q"]) == 1 && s.searchesOnlyHere(query.Get("q")):
		return egress.Permit{}, nil
	case matchAny(u, "repos/*/*/**", "repositories/*/**", "users/*", "search/*", "licenses/**", "gitignore/**"):
		return egress.Permit{Anonymous: true}, nil
	}
	return egress.Permit{}, notAllowed(r)
}

func numberKey(number string) string { return "repository " + number }

var errApproval = errors.New("approving a pull request is left to the user")

func (s *Repository) checkOwn(r *http.Request, u *url.URL) (egress.Permit, error) {
	switch {
	case !matchAny(u, allowedPaths[r.Method]...),
		matchAny(u, "branches/**/protection/**"),
		// These hold other repositories' content.
		matchAny(u, "issues/*/timeline", "issues/*/sub_issues", "issues/*/parent", "issues/*/dependencies/**"),
		matchAny(u, "compare/**") && strings.Contains(u.Path, ":"):
		return egress.Permit{}, notAllowed(r)
	case s.isWithheldPath(u):
		return egress.Permit{}, errWithheld
	case isRead(r) && u.RawQuery == "" && matchAny(u, downloads...):
		return egress.Permit{Redirects: true}, nil
	case isRead(r):
	case s.readOnly:
		return egress.Permit{}, errReadOnly
	case r.URL.RawQuery != "":
		return egress.Permit{}, errors.New("a change takes no query")
	case r.ContentLength != 0 && !matchAny(u, "issues/*/labels"): // which takes an array too
		body, err := readJSON(r)
		if err != nil {
			return egress.Permit{}, err
		}
		if approves(body) {
			return egress.Permit{}, errApproval
		}
		if head, _ := body["head"].(string); body["head_repo"] != nil || !s.ownBranch(head) {
			return egress.Permit{}, errForeignHead
		}
	}
	if !matchAny(u, "", "issues/**", "pulls/**", "labels/**", "milestones/**", "commits/**", "actions/**", "releases", "tags", "branches") {
		return egress.Permit{}, nil
	}
	return egress.Permit{Observe: func(header http.Header, body []byte) { s.observeREST(u, header, body) }}, nil
}

func approves(input object) bool {
	return input["event"] != nil && input["event"] != "COMMENT" && input["event"] != "REQUEST_CHANGES"
}

var errForeignHead = errors.New("a pull request must come from one of its own branches")

// ownBranch reports whether BRANCH or OWNER:BRANCH is in this repository. A pull
// request from a private fork would publish that fork.
func (s *Repository) ownBranch(head string) bool {
	owner, branch, qualified := strings.Cut(head, ":")
	return !qualified || strings.EqualFold(owner, s.owner) && !strings.Contains(branch, ":")
}

func (s *Repository) observeREST(u *url.URL, header http.Header, body []byte) {
	if _, rest, ok := strings.Cut(header.Get("Link"), "/repositories/"); ok {
		if link, err := url.Parse(strings.TrimPrefix(strings.Split(header.Get("Link"), ">")[0], "<")); err == nil {
			number, _, _ := strings.Cut(rest, "/")
			if strings.HasPrefix(link.Path, s.api.path+"/repositories/"+number+"/") {
				s.remember(numberKey(number))
			}
		}
	}
	if !matchAny(u, "", "issues", "issues/*", "pulls", "pulls/*", "labels/**", "milestones/**") {
		return
	}
	// Only the top-level object belongs to this repository. Nested ones may be a parent or a fork.
	type node struct {
		ID string `json:"node_id"`
	}
	nodes := make([]node, 1)
	if json.Unmarshal(body, &nodes[0]) != nil {
		json.Unmarshal(body, &nodes)
	}
	for _, t := range nodes {
		if t.ID != "" {
			s.remember(t.ID)
		}
	}
}

// searchesOnlyHere reports whether a search can only find things in this repository:
// it names it once, outside quotes and brackets, and nothing widens that.
func (s *Repository) searchesOnlyHere(query string) bool {
	lower := strings.ToLower(query)
	if strings.Count(lower, "repo:") != 1 || strings.Count(query, `"`)%2 != 0 || strings.ContainsAny(query, "\\“”") ||
		slices.ContainsFunc([]string{"org:", "user:", "owner:", "enterprise:"}, func(wider string) bool { return strings.Contains(lower, wider) }) {
		return false
	}
	var top []byte
	depth, quoted := 0, false
	for _, c := range []byte(query) {
		switch {
		case c == '"':
			quoted, top = !quoted, append(top, c)
		case quoted && (c == '(' || c == ')'): // servers may differ on where the bracket ends
			return false
		case quoted:
		case c == '(':
			depth, top = depth+1, append(top, c)
		case c == ')':
			if depth--; depth < 0 {
				return false
			}
			top = append(top, c)
		case depth == 0:
			top = append(top, c)
		}
	}
	words := strings.FieldsFunc(string(top), func(r rune) bool { return r < 'A' || r > 'Z' })
	return depth == 0 && !slices.Contains(words, "OR") && !slices.Contains(words, "NOT") &&
		slices.ContainsFunc(strings.Split(string(top), " "), func(term string) bool {
			repository, ok := strings.CutPrefix(term, "repo:")
			owner, name, _ := strings.Cut(repository, "/")
			return ok && s.is(owner, name)
		})
}
