package cli

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/internal/contain/undo"
)

// TestUndo has a command, "snapshot LABEL", in place of a run, so that it needs no sandbox.
func TestUndo(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "undo"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("CORDON_HOME", filepath.Join(env.WorkDir, "cordon-home"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": cmdStatus,
			"snapshot": func(ts *testscript.TestScript, _ bool, args []string) {
				_, err := undo.Snapshot(filepath.Join(ts.Getenv("CORDON_HOME"), "state"), ts.MkAbs("."), args[0])
				ts.Check(err)
			},
		},
	})
}
