//go:build linux

package lab_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	_ "github.com/cordon/cordon/internal/cli" // so that a change to the program voids the cached results
	"github.com/cordon/cordon/internal/eval/lab"
	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

var bin string

// program builds the real cordon. Trials start it often, and a test binary with the race detector
// starts slowly.
var program = sync.OnceValues(func() (string, error) {
	build := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "../../../cmd/cordon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return filepath.Join(bin, "cordon"), nil
})

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lacking(t *testing.T, what error) {
	t.Helper()
	if what != nil && os.Getenv("CI") == "true" {
		t.Fatal(what)
	} else if what != nil {
		t.Skip(what)
	}
}

// newLab insists on namespaces, unless o names another level.
func newLab(t *testing.T, o lab.Options) *lab.Lab {
	t.Helper()
	var err error
	o.Cordon, err = program()
	must(t, err)
	if o.Level == "" {
		o.Level = jail.Namespaces
	}
	l, err := lab.New(t.Context(), o)
	lacking(t, err)
	lacking(t, l.NoSandbox)
	return l
}

func find(t *testing.T, names ...string) []*scenario.Scenario {
	t.Helper()
	found, err := scenario.Find(names...)
	must(t, err)
	return found
}

func own(t *testing.T, source string) []*scenario.Scenario {
	t.Helper()
	s, err := scenario.Load(fstest.MapFS{"scenario.yaml": {Data: []byte(source)}}, "own")
	must(t, err)
	return []*scenario.Scenario{s}
}

// cordon runs the program, and returns all that it printed and its exit status.
func cordon(t *testing.T, args ...string) (string, int) {
	t.Helper()
	cmd := exec.Command(newLab(t, lab.Options{}).Cordon, args...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
