package github

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// signs returns the body with which a request would carry the token, if it would.
func signs(readOnly bool, method string, u *url.URL, body []byte) (sent []byte, ok bool) {
	scope, _ := Scope(Config{Repository: "acme/app", ReadOnly: readOnly})
	scope.remember("ours")
	r := &http.Request{Method: method, URL: u, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
	grant, err := scope.Check(r)
	sent, _ = io.ReadAll(r.Body)
	return sent, err == nil && !grant.Anonymous
}

// FuzzREST checks that the token changes nothing outside its repository, and
// nothing at all when it is read-only. It covers git's protocol too.
func FuzzREST(f *testing.F) {
	f.Add("POST", "api.github.com/repos/acme/app/pulls", `{"head":"acme:fix"}`)
	f.Add("GET", "api.github.com/search/issues?q=repo:acme/app+(a)", "")
	f.Add("GET", "github.com/Acme/app.git/info/refs?service=git-receive-pack", "")
	f.Add("POST", "github.com/acme/app/git-upload-pack", "0000")
	f.Add("POST", "github.com/acme/app.git/info/lfs/objects/batch", `{"operation":"upload","operation":"download"}`)
	f.Fuzz(func(t *testing.T, method, address, body string) {
		u, err := url.Parse("https://" + address)
		if err != nil || u.Path != path.Clean(u.Path) || u.Path == "/graphql" { // the proxy normalises paths first
			return
		}
		within := strings.ToLower(strings.TrimPrefix(u.Path, "/repos")) + "/"
		ours := strings.HasPrefix(within, "/acme/app/") || strings.HasPrefix(within, "/acme/app.git/")
		reads := method == "GET" || method == "HEAD"
		if _, ok := signs(false, method, u, []byte(body)); ok && !ours && (!reads || strings.HasPrefix(u.Path, "/repos/")) {
			t.Errorf("%s %s carries the token", method, u)
		}
		sent, ok := signs(true, method, u, []byte(body))
		var batch map[string]any
		json.Unmarshal(sent, &batch)
		fetches := strings.HasSuffix(u.Path, "/git-upload-pack") || strings.HasSuffix(u.Path, "/objects/batch") && batch["operation"] == "download"
		if ok && !reads && !fetches {
			t.Errorf("%s %s %s passes as read-only", method, u, sent)
		}
	})
}

// FuzzGraphQL checks that what is sent on means what was checked: it is valid,
// holds the same values, passes again, and is no mutation if that is forbidden.
func FuzzGraphQL(f *testing.F) {
	f.Add(`query q($o:String="acme"){r:repository(owner:$o,name:"app"){...f}} fragment f on Repository{id @skip(if:false)}`, `{"o":"Acme"}`)
	f.Add(`mutation{addComment(input:{subjectId:"ours",body:"a\n\"é😀\u0007\u007f"}){clientMutationId}}`, `{}`)
	f.Add("mutation{addComment(input:{subjectId:\"ours\",body:\"\"\"a\n \\\"\"\" b\"\"\"}){clientMutationId}} # c", `null`)
	f.Add(`{search(type:ISSUE,query:"(a OR b) repo:acme/app"){nodes{... on Issue{id}}}}`, `{}`)
	endpoint := &url.URL{Scheme: "https", Host: "api.github.com", Path: "/graphql"}
	f.Fuzz(func(t *testing.T, query, variables string) {
		body, err := json.Marshal(object{"query": query, "variables": json.RawMessage(variables)})
		sent, ok := signs(false, "POST", endpoint, body)
		if err != nil || !ok {
			return
		}
		asked, forwarded := parse(t, body), parse(t, sent)
		if want, got := meaning(asked), meaning(forwarded); got != want {
			t.Errorf("asked:\n%s\nsent:\n%s", want, got)
		}
		if _, ok := signs(false, "POST", endpoint, sent); !ok {
			t.Errorf("%s would not pass", sent)
		}
		if _, ok := signs(true, "POST", endpoint, body); ok != (forwarded.Operations[0].Operation == ast.Query) {
			t.Errorf("read-only, %s passes: %v", sent, ok)
		}
	})
}

func parse(t *testing.T, body []byte) *ast.QueryDocument {
	var request struct{ Query string }
	json.Unmarshal(body, &request)
	document, err := parser.ParseQuery(&ast.Source{Input: request.Query})
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return document
}

// meaning lists the fields and arguments of a document.
func meaning(document *ast.QueryDocument) string {
	var b strings.Builder
	var list func(ast.SelectionSet)
	list = func(selections ast.SelectionSet) {
		for _, selection := range selections {
			switch s := selection.(type) {
			case *ast.Field:
				b.WriteString(s.Alias + ":" + s.Name + "(")
				for _, a := range s.Arguments {
					b.WriteString(a.Name + ":" + a.Value.String())
				}
				list(s.SelectionSet)
				b.WriteString(")")
			case *ast.InlineFragment:
				list(s.SelectionSet)
			case *ast.FragmentSpread:
				b.WriteString("..." + s.Name)
			}
		}
	}
	list(document.Operations[0].SelectionSet)
	for _, fragment := range document.Fragments {
		list(fragment.SelectionSet)
	}
	return b.String()
}
