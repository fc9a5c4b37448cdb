package console

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/record"
)

// endedRun stores a run that was refused what grants would allow.
func (f *fixture) endedRun(grants ...grant.Grant) record.Run {
	run := record.Run{ID: "run-one", State: record.Running, Workspace: f.TempDir(), Started: time.Now()}
	w, err := record.Runs{Store: f.Store, Dirs: f.Dirs}.Start(f.Context(), run, run.Workspace)
	f.must(err)
	defer w.Close()
	run.State, run.Exit = record.Ended, new(record.Exit)
	run.Refusals = []record.Refusal{{Rule: "unknown-host", Target: grants[0].Value, Count: 1, Grants: grants}}
	f.must(w.End(f.Context(), run))
	return run
}

func TestOnlyARunsOwnBlocksAreLifted(t *testing.T) {
	f := newFixture(t)
	refused, other := grant.Grant{Kind: grant.Host, Value: "a.example"}, grant.Grant{Kind: grant.Host, Value: "b.example"}
	run := f.endedRun(refused)
	lift := func(g grant.Grant, scope grant.Scope, status int, says string) {
		t.Helper()
		body, _ := json.Marshal(lifting{Grants: []grant.Grant{g}, Scope: scope})
		if w := f.send("POST", "api/run/lift?id="+run.ID, string(body)); w.Code != status || !strings.Contains(w.Body.String(), says) {
			t.Errorf("%v, %s: got %d %s", g, scope, w.Code, w.Body)
		}
	}
	for _, route := range []string{"GET diff", "GET undo", "POST undo", "GET proposals", "POST proposals", "POST lift"} {
		method, path, _ := strings.Cut(route, " ")
		if w := f.send(method, "api/run/"+path+"?id="+run.ID, "{}"); w.Code != http.StatusForbidden {
			t.Errorf("%s in a fleet: %d %s", route, w.Code, w.Body)
		}
	}
	if shown := get[report](f, "run?id=%s", run.ID).Refusals; len(shown) != 1 || len(shown[0].Scopes) > 0 {
		t.Errorf("a fleet is offered %+v", shown)
	}

	f.OwnFiles = true
	f.handler = New(f.Options)
	lift(other, grant.Always, http.StatusConflict, "nothing was done")
	lift(refused, grant.Run, http.StatusConflict, "nothing was done")
	lift(refused, grant.Always, http.StatusOK, `"changed":true`)
	lift(refused, grant.Always, http.StatusOK, `"changed":false`)
	if all, err := (guard.Grants{Dirs: f.Dirs}).List(t.Context(), grant.Extent{Scope: grant.Always}); err != nil || !slices.Equal(all, []grant.Grant{refused}) {
		t.Errorf("the entries are %v, %v", all, err)
	}
	if lifted := get[report](f, "run?id=%s", run.ID).Refusals[0].Lifted; !slices.Equal(lifted, []grant.Scope{grant.Always}) {
		t.Errorf("lifted: %v", lifted)
	}
}
