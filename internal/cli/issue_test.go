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

// initAgainst returns what prints the workflow for some flags, with mux as GitHub.
func initAgainst(t *testing.T, mux http.Handler) func(args ...string) (string, error) {
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("GITHUB_API_URL", server.URL)
	t.Setenv("GITHUB_TOKEN", "made-up")
	t.Chdir(t.TempDir())
	return func(args ...string) (string, error) {
		var out strings.Builder
		root := newRootCommand()
		root.SetOut(&out)
		root.SetArgs(append([]string{"issue", "init", "--dry-run"}, args...))
		err := root.Execute()
		return out.String(), err
	}
}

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
	render := initAgainst(t, mux)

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

func TestInitNamesTheReleaseOfItsAction(t *testing.T) {
	digest := strings.Repeat("ab", 32)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/{owner}/{name}/commits/{ref}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"sha": %q}`, digest[:40]) })
	mux.HandleFunc("GET /repos/acme/cordon/releases/tags/v1.2.3", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"assets": [{"name": "other", "digest": "sha256:00"}, {"name": "SHA256SUMS", "digest": "sha256:%s"}]}`, digest)
	})
	render := initAgainst(t, mux)
	for flags, want := range map[string][2]bool{"v1.2.3": {true, false}, "v1.2.3 --pin": {true, true}, "v9.9.9 --pin": {}, "main": {}} {
		got, err := render(strings.Fields("--action acme/cordon@" + flags)...)
		inEachJob := func(line string) bool { return strings.Count(got, line) == strings.Count(got, "uses: acme/cordon@") }
		if err != nil || want != [2]bool{inEachJob("release: v"), inEachJob(`checksums: "` + digest)} {
			t.Errorf("%s: got %v and\n%s", flags, err, got)
		}
	}
}
