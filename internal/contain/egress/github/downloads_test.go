package github_test

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/contain/egress/github"
)

// redirecting sends every download to another host, which shows what it was sent.
func redirecting(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Host == "store.example" && strings.HasSuffix(r.URL.Path, "/runs/7/logs"):
		logs := zip.NewWriter(w)
		io.WriteString(lab.Must(logs.Create("build/1_test.txt")), "the failure\n")
		logs.Close()
	case r.Host == "store.example":
		fmt.Fprint(w, "stored ", r.Header.Get("Authorization"), r.Header.Get("X-Note"))
	case strings.HasSuffix(r.URL.Path, "/releases/tags/v1"):
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"assets":[{"name":"app.txt","url":"https://api.github.com/repos/acme/app/releases/assets/9"}]}`)
	case strings.HasSuffix(r.URL.Path, "/runs/7"), strings.HasSuffix(r.URL.Path, "/runs/7/jobs"), strings.HasSuffix(r.URL.Path, "/workflows/3"):
		const failed = `"status":"completed","conclusion":"failure"`
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"id":7,"workflow_id":3,"jobs_url":"https://api.github.com/repos/acme/app/actions/runs/7/jobs",`+failed+
			`,"jobs":[{"id":8,"name":"build",`+failed+`,"steps":[{"name":"test","number":1,`+failed+`}]}]}`)
	case r.URL.Path == "/graphql":
		fakeGitHub(w, r)
	default:
		http.Redirect(w, r, "https://store.example"+r.URL.Path+"?sig=1", http.StatusFound)
	}
}

func TestOnlyTheNamedDownloadsOpen(t *testing.T) {
	w := newWorld(t, github.Config{ReadOnly: true}, true, redirecting)
	for address, opens := range map[string]bool{
		"api.github.com/repos/acme/app/actions/runs/1/logs": true, "api.github.com/repos/acme/app/actions/jobs/1/logs": true,
		"api.github.com/repos/acme/app/actions/artifacts/1/zip": true, "api.github.com/repos/acme/app/tarball": true,
		"github.com/acme/app/archive/refs/tags/v1.zip": true, "github.com/acme/app/releases/download/v1/a": true,
		"api.github.com/repos/other/lib/tarball": false, "github.com/other/lib/archive/v1.zip": false, "api.github.com/repos/acme/app/issues/1": false,
	} {
		stored := "https://store.example" + address[strings.Index(address, "/"):] + "?sig=1"
		w.Refuses(egress.RuleUnknownHost, "GET "+stored)
		if w.Passes("GET https://"+address, w.auth); !opens {
			w.Refuses(egress.RuleUnknownHost, "GET "+stored)
			continue
		}
		if got := w.Passes("GET "+stored, w.auth, "X-Note: loot"); got != "stored " {
			t.Errorf("%s: the other host saw %q", address, got)
		}
		w.Refuses(egress.RuleUnknownHost, "GET "+stored+"&loot")
		w.Refuses(egress.RuleUnknownHost, "PUT "+stored+" loot")
		w.Refuses(egress.RuleNamed, "GET "+stored+" loot")
	}
}

func TestRealGHDownloads(t *testing.T) {
	lab.Need(t, "gh")
	w := newWorld(t, github.Config{}, false, redirecting)
	w.Env = append(w.Env, "GH_REPO=acme/app", "GH_TOKEN="+w.key.Placeholder, "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0", "DO_NOT_TRACK=1", "TMPDIR="+w.Dir)
	if out, err := w.Run("gh", "run", "view", "7", "--log-failed"); err != nil || !strings.Contains(out, "the failure") {
		t.Errorf("%v, %+v\n%s", err, w.Blocks(), out)
	}
	out, err := w.Run("gh", "release", "download", "v1")
	if got, _ := os.ReadFile(filepath.Join(w.Dir, "app.txt")); err != nil || string(got) != "stored " {
		t.Errorf("got %q, %v, %+v\n%s", got, err, w.Blocks(), out)
	}
}
