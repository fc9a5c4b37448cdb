package egress_test

import (
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

func TestNarrowingClosesWhatTheRepositoryOpened(t *testing.T) {
	var narrowed atomic.Bool
	confirm := func() ([]string, bool) { return nil, true }
	w := lab.New(t, egress.Config{
		Narrowed: func(host.Address) bool { return narrowed.Load() },
		Dependencies: []egress.Dependency{
			{URL: lab.Must(url.Parse("https://lib.example/a/b.git")), Confirm: confirm},
			{URL: lab.Must(url.Parse("https://lib.example/archive")), IsArchive: true, Confirm: confirm},
		},
	}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"objects":[{"size":4,"actions":{"download":{"href":"https://store.example/1"},"upload":{"href":"https://store.example/2"}}}]}`)
	})
	forge := host.Address{Name: "git.example", Port: 22}
	lab.Must(w.AllowLFS(forge, egress.LFSDownload, egress.LFSAction{Href: "https://git.example/lfs"}))
	ssh, done, err := w.Admit(t.Context(), forge)
	if err != nil {
		t.Fatal(err)
	}
	defer done()
	open := []string{
		`POST https://git.example/lfs/objects/batch {"operation":"download"}`, "GET https://store.example/1",
		"GET https://lib.example/a/b/info/refs?service=git-upload-pack", "GET https://lib.example/archive",
	}
	for _, request := range open {
		w.Passes(request)
	}
	w.Refuses(egress.RuleNamed, `POST https://git.example/lfs/objects/batch {"operation":"upload"}`)
	for _, request := range []string{
		"PUT https://store.example/2 loot", "GET https://git.example/api", "GET https://lib.example/archive?loot", "GET https://lib.example/a/b/loot",
		"GET https://lib.example/a/b2/info/refs?service=git-upload-pack", "GET https://lib.example/a/b/info/refs?service=git-receive-pack",
	} {
		w.Refuses(egress.RuleUnknownHost, request)
	}

	narrowed.Store(true)
	w.Recheck()
	for _, request := range open {
		w.Refuses(egress.RuleNarrowed, request)
	}
	if _, _, err := w.Admit(t.Context(), forge); err == nil || ssh.Err() == nil {
		t.Errorf("SSH is still open: %v, %v", err, ssh.Err())
	}
}
