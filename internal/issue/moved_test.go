package issue

import (
	"strings"
	"testing"
)

func TestPublishWhenTheDefaultBranchHasMoved(t *testing.T) {
	const workflow = ".github/workflows/ci.yml"
	for name, c := range map[string]struct {
		meanwhile    map[string]string
		parent, want string
	}{
		"a workflow":                {map[string]string{workflow: "on: pull_request\n"}, "main", "and applied to"},
		"the same line":             {map[string]string{"a.txt": "three\n"}, "main~1", "does not fit its tip"},
		"a workflow, the same line": {map[string]string{workflow: "on: pull_request\n", "a.txt": "three\n"}, "", "add the label again"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t)
			r.Seed(map[string]string{"a.txt": "one\n", workflow: "on: push\n"})
			pub := r.gate(r.Open("write", "Title", "Body"), Run, "")
			checkout := r.worked(pub, "main", map[string]string{"a.txt": "two\n"}, Result{Message: "Say two"})
			old, _ := checkout.At("")
			r.Commit("main", c.meanwhile)
			if err := checkout.Push(old, "cordon/old"); (err != nil) != (c.meanwhile[workflow] != "") {
				t.Fatalf("a push of the old commit gave %v", err)
			}

			_, err := pub.Publish(t.Context(), checkout)

			if (err != nil) != (c.parent == "") {
				t.Fatalf("got %v", err)
			} else if err != nil {
				wantIn(t, r.notes(1)[0], c.want)
				return
			}
			pull := r.Threads()[1]
			wantIn(t, pull.Body, c.want)
			if parents := strings.Fields(r.Git("rev-parse", pull.Head.Ref+"~1", c.parent)); parents[0] != parents[1] {
				t.Errorf("the parent is not %s", c.parent)
			}
			wantIn(t, r.Git("show", "--format=", pull.Head.Ref), "-one\n+two", "NOT "+workflow)
		})
	}
}
