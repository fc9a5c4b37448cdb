package github_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/contain/egress/github"
)

type world struct {
	*lab.World
	key  egress.Credential
	auth string
}

// newWorld tells handler, in X-Signed-In, whether the real token arrived.
func newWorld(t *testing.T, config github.Config, allowHosts bool, handler http.HandlerFunc) world {
	config.Repository = "acme/app"
	scope := lab.Must(github.Scope(config))
	secret := "ghp_" + rand.Text()
	key := egress.Credential{Name: "GitHub", Secret: secret, Placeholder: egress.Placeholder(secret), Hosts: scope.Hosts(), Scope: scope, Allow: true}
	proxy := egress.Config{Credentials: []egress.Credential{key}}
	if allowHosts {
		proxy.Rules = lab.Allow("github.com", "api.github.com", "git.example")
	}
	w := lab.New(t, proxy, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		r.Header.Set("X-Signed-In", fmt.Sprint(password == secret || strings.HasSuffix(r.Header.Get("Authorization"), " "+secret)))
		handler(w, r)
	})
	w.SkipSystemRoots()
	return world{w, key, "Authorization: token " + key.Placeholder}
}

func signedIn(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.Header.Get("X-Signed-In")) }

func TestRequests(t *testing.T) {
	const read, write, anonymous, refused = "read", "write", "anonymous", "refused"
	cases := map[string][]string{
		read: {
			"GET WEB/acme/app.git/info/refs?service=git-upload-pack", "POST WEB/Acme/App/git-upload-pack x",
			`POST WEB/acme/app.git/info/lfs/objects/batch {"operation":"download"}`,
			"GET API/repos/acme/app", "GET API/repos/acme/app/pulls/1/files?page=2", "GET API/user", "GET API/repos/acme/app/branches/a%2Fb",
			"GET API/search/issues?q=repo:acme/app+bug",
		},
		write: {
			"GET WEB/acme/app.git/info/refs?service=git-receive-pack", "POST WEB/acme/app.git/git-receive-pack 0000",
			`POST WEB/acme/app.git/info/lfs/objects/batch {"operation":"download","operation":"upload"}`,
			`POST API/repos/acme/app/issues/1/comments {"body":"x"}`, `POST API/repos/acme/app/pulls {"head":"acme:fix"}`,
			`POST API/repos/acme/app/pulls/1/reviews {"event":"COMMENT"}`, "DELETE API/repos/acme/app/issues/1/labels/bug",
		},
		anonymous: {
			"GET WEB/other/lib.git/info/refs?service=git-upload-pack", "POST WEB/other/lib/git-upload-pack x", "GET WEB/settings/tokens",
			"GET API/repos/other/lib", "GET API/repos/acme/app2/contents/x", "GET API/repos/acme/app/../secret", "GET API/repositories/7/issues",
			"GET API/search/code?q=repo:acme/app+org:acme", "GET API/search/code?q=repo:acme/app&q=password",
		},
		refused: {
			"POST WEB/other/lib.git/git-receive-pack x", "GET WEB/other/lib/info/refs?service=git-receive-pack", "POST WEB/acme/app.wiki.git/git-receive-pack x",
			"POST WEB/session x", "POST API/gists {}", "GET API/gists", "POST API/user/repos {}", "GET API/user/repos", "POST API/repos/other/lib/issues {}",
			"POST API/repos/acme/app/../../other/lib/issues {}", "POST API/repos/acme%2Fapp/x/issues {}",
			"DELETE API/repos/acme/app/git/refs/heads/main", `PATCH API/repos/acme/app/git/refs/heads/main {"force":true}`, "DELETE API/repos/acme/app/releases/1",
			"DELETE API/repos/acme/app", "PATCH API/repos/acme/app {}", "POST API/repos/acme/app/forks {}", "POST API/repos/acme/app/transfer {}",
			"GET API/repos/acme/app/hooks", "POST API/repos/acme/app/keys {}", "PUT API/repos/acme/app/collaborators/x {}", "GET API/repos/acme/app/actions/secrets",
			"GET API/repos/acme/app/branches/main/protection", "PUT API/repos/acme/app/pulls/1/merge {}", "GET API/repos/acme/app/compare/main...x:fork:main",
			`POST API/repos/acme/app/pulls/1/reviews {"event":"APPROVE"}`, "POST API/repos/acme/app/pulls/1/reviews?event=APPROVE",
			`POST API/repos/acme/app/pulls {"head":"me:private"}`,
		},
	}
	for server, bases := range map[string][]string{
		"":                    {"WEB", "https://github.com", "API/", "https://api.github.com/"},
		"https://git.example": {"WEB", "https://git.example", "API/", "https://git.example/api/v3/"},
	} {
		for _, strict := range []bool{false, true} { // read-only, with no rule for the hosts
			w := newWorld(t, github.Config{Server: server, ReadOnly: strict}, !strict, signedIn)
			for kind, requests := range cases {
				for _, request := range requests {
					request = strings.NewReplacer(bases...).Replace(request)
					if kind == refused || kind == write && strict {
						w.Refuses(egress.RuleScope, request, w.auth)
						w.Refuses(egress.RuleScope, request)
					} else if kind == anonymous && strict {
						w.Refuses(egress.RuleUnknownHost, request, w.auth)
					} else if got := w.Passes(request, w.auth); got != fmt.Sprint(kind != anonymous) {
						t.Errorf("%s: signed in is %s", request, got)
					}
				}
			}
			w.Refuses(egress.RuleCredential, "GET "+bases[3]+"repos/acme/app", "Authorization: token ghp_"+rand.Text())
		}
	}
}

func TestPagesAndRESTIDs(t *testing.T) {
	w := newWorld(t, github.Config{}, false, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Link", `<https://api.github.com/repositories/7/issues?page=2>; rel="next"`)
		io.WriteString(w, `[{"node_id":"own","repository":{"node_id":"deeper"}}]`)
	})
	w.Refuses(egress.RuleUnknownHost, "GET https://api.github.com/repositories/7/issues", w.auth)
	w.Passes("GET https://api.github.com/repos/acme/app/issues", w.auth)
	w.Passes("GET https://api.github.com/repositories/7/issues", w.auth)
	w.Passes(graphQL(`{node(id:"own"){id}}`, `{}`), w.auth)
	w.Refuses(egress.RuleScope, graphQL(`{node(id:"deeper"){id}}`, `{}`), w.auth)
}

func graphQL(query, variables string) string {
	query = strings.ReplaceAll(query, "OURS", `repository(owner:"acme",name:"app")`)
	return fmt.Sprintf(`POST https://api.github.com/graphql {"query":%s,"variables":%s}`, lab.Must(json.Marshal(query)), variables)
}

func TestGraphQL(t *testing.T) {
	w := newWorld(t, github.Config{}, true, fakeGitHub)
	comment := func(id string) string {
		return graphQL(`mutation($in:AddCommentInput!){addComment(input:$in){clientMutationId}}`, `{"in":{"body":"x","subjectId":"`+id+`"}}`)
	}
	w.Refuses(egress.RuleScope, comment("id-of-issue"), w.auth)
	w.Passes(graphQL(`{OURS{id parent{id} issue(number:1){key:id id:body}} search(type:ISSUE,query:"(a OR b) repo:acme/app"){nodes{id}}}`, `{}`), w.auth)
	w.Passes(comment("id-of-issue"), w.auth)
	for _, id := range []string{"id-of-parent", "body", "id-of-nodes", ""} {
		w.Refuses(egress.RuleScope, comment(id), w.auth)
	}
	const byVariable = `query($o:String="acme"){repository(owner:$o,name:"app"){id}}`
	w.Passes(graphQL(byVariable, `{}`), w.auth)
	w.Refuses(egress.RuleScope, graphQL(byVariable, `{"o":"other"}`), w.auth)
	for _, query := range []string{
		`{OURS{id} b:repository(owner:"acme",name:"secret"){id}}`,
		`{repository:organization(login:"acme"){id}}`,
		`{...f} fragment f on Query{... on Query{repository(owner:"x",name:"app"){id}}}`,
		`{...f} fragment f on Query{OURS{id}} fragment f on Query{viewer{gists{totalCount}}}`,
		`{...f} fragment f on Query{...f}`,
		`{repository(owner:"other",owner:"acme",name:"app"){id}}`,
		`query a{OURS{id}} query b{viewer{gists{totalCount}}}`,
		"{OURS{id} #\rviewer{gists{totalCount}}\n}",
		`{OURS{owner{repositories(first:9){nodes{name}}}}}`, `{OURS{owner{repository(name:"secret"){description}}}}`,
		`{OURS{parent{object(expression:"HEAD:x"){id}}}}`, `{OURS{tempCloneToken}}`,
		`{OURS{issue(number:1){... on Issue{x:id} ... on PullRequest{x:body}}}}`,
		`{node(id:"unseen"){id}}`, `{nodes(ids:["id-of-issue","unseen"]){id}}`,
		`{search(type:ISSUE,query:"x"){issueCount}}`, `{search(type:ISSUE,query:"repo:acme/app OR x"){issueCount}}`,
		`{search(type:ISSUE,query:"-repo:acme/app"){issueCount}}`, `{search(type:ISSUE,query:"\" repo:acme/app \""){issueCount}}`,
		`mutation{addComment:createRepository(input:{ownerId:"id-of-repository"}){clientMutationId}}`,
		`mutation{createPullRequest(input:{repositoryId:"id-of-repository",headRepositoryId:"unseen"}){clientMutationId}}`,
		`mutation{addPullRequestReview(input:{pullRequestId:"id-of-issue",event:APPROVE}){clientMutationId}}`,
		`mutation{deleteRef(input:{refId:"id-of-issue"}){clientMutationId}}`, `mutation{updateRef(input:{refId:"id-of-issue",force:true}){clientMutationId}}`,
		`subscription{OURS{id}}`, `{` + strings.Repeat("a{", 20000),
	} {
		w.Refuses(egress.RuleScope, graphQL(query, `{}`), w.auth)
	}

	w = newWorld(t, github.Config{ReadOnly: true}, true, fakeGitHub)
	w.Passes(graphQL(`{OURS{issue(number:1){id}}}`, `{}`), w.auth)
	w.Refuses(egress.RuleScope, comment("id-of-issue"), w.auth)
}
