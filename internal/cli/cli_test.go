package cli

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"cordon": func() { os.Exit(Main()) }})
}

// TestScripts runs testdata/script/*.txtar. Each script has its own HOME and
// CORDON_HOME under $WORK.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("HOME", home)
			env.Setenv("USERPROFILE", home)
			cordonHome := filepath.Join(env.WorkDir, "cordon-home")
			env.Setenv("CORDON_HOME", cordonHome)
			release, err := filepath.Abs(filepath.Join("testdata", "release"))
			if err != nil {
				return err
			}
			env.Setenv("RELEASE", release)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Defer(func() { clientFor(cordonHome).Stop(context.Background()) })
			return os.MkdirAll(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":      cmdStatus,
			"hook":        cmdHook,
			"remedy":      cmdRemedy,
			"kill-daemon": cmdKillDaemon,
		},
	})
}

// The release's examples of the Go API compile, and print what they did.
func TestTheReleasesExamples(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command("go", "test", "-v", "./testdata/release").CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: Example")) {
		t.Errorf("%v\n%s", err, out)
	}
}

// cmdStatus is "status N PROGRAM ARG...": exec, with an exact exit status.
func cmdStatus(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM ARG...")
	}
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}
