package cli

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func TestInitPinsEveryAction(t *testing.T) {
	commitOf := func(action string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(action))) }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/{owner}/{name}/commits/{ref}", func(w http.ResponseWriter, r *http.Request) {
		switch ref := r.PathValue("ref"); ref {
		case "gone":
			http.NotFound(w, r)
		case "odd":
			fmt.Fprint(w, `{"sha": "x\n      - run: y"}`)
		default:
			fmt.Fprintf(w, `{"sha": %q}`, commitOf(r.PathValue("owner")+"/"+r.PathValue("name")+"@"+ref))
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	t.Setenv("GITHUB_API_URL", server.URL)
	t.Setenv("GITHUB_TOKEN", "made-up")
	t.Chdir(t.TempDir())
	render := func(args ...string) (string, error) {
		var out strings.Builder
		root := newRootCommand()
		root.SetOut(&out)
		root.SetArgs(append([]string{"issue", "init", "--dry-run"}, args...))
		err := root.Execute()
		return out.String(), err
	}

	plain, _ := render("--action", "acme/cordon@release/1")
	want := regexp.MustCompile(`uses: \S+`).ReplaceAllStringFunc(plain, func(step string) string {
		name, ref, _ := strings.Cut(step, "@")
		return name + "@" + commitOf(strings.TrimPrefix(step, "uses: ")) + " # " + ref
	})
	if got, err := render("--pin", "--action", "acme/cordon@release/1"); err != nil || got != want || got == plain {
		t.Errorf("got %v and\n%s", err, got)
	}
	for _, action := range []string{"acme/cordon@gone", "acme/cordon@odd"} {
		if got, err := render("--pin", "--action", action); got != "" || err == nil || !strings.Contains(err.Error(), action) {
			t.Errorf("%s: got %v and %q", action, err, got)
		}
	}
}
