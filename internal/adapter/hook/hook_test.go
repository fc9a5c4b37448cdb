package hook

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
)

type toy struct{ Adapter }

func (toy) Name() string { return "toy" }

func (toy) Translate(payload []byte, _ config.Dirs) (Call, error) {
	if string(payload) == `"panic"` {
		panic("toy")
	}
	return Call{}, nil
}

func TestInputThatNeverCloses(t *testing.T) {
	t.Setenv(config.HomeVariable, t.TempDir())
	for input, want := range map[string]string{"\ufeff{}": "", `{"cut":`: "gave up after 10s", "": "gave up", "\"panic\"\n": "a bug"} {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			defer w.Close()
			var stdout, stderr bytes.Buffer
			status := Run(toy{}, Timeout, io.MultiReader(strings.NewReader(input), r), &stdout, &stderr)
			if (status == 2) != (want != "") || !strings.Contains(stderr.String(), want) || stdout.Len() > 0 {
				t.Errorf("%q: status %d, stdout %q, stderr %q", input, status, &stdout, &stderr)
			}
		})
	}
}

func TestOversizedInput(t *testing.T) {
	if _, err := readPayload(strings.NewReader(`"` + strings.Repeat("a", guard.MaxRequest) + `"`)); !errors.Is(err, guard.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestDaemonInheritsNothingOfTheWorkspace(t *testing.T) {
	home := t.TempDir()
	project := filepath.Join(home, "project")
	own, venv := filepath.Join(home, "bin"), filepath.Join(project, ".venv", "bin")
	t.Setenv("PATH", strings.Join([]string{venv, "relative", own}, string(filepath.ListSeparator)))
	t.Setenv("GOPROXY", "https://project.example")
	t.Setenv("PIP_INDEX_URL", "https://user.example")
	env := userEnviron(guard.Request{Workspace: project, Home: home}, []string{"GOPROXY"})
	if !slices.Contains(env, "PATH="+own) || !slices.Contains(env, "PIP_INDEX_URL=https://user.example") ||
		slices.Contains(env, "GOPROXY=https://project.example") {
		t.Error("want only the user's PATH entry and index")
	}
}

func TestAPayloadInUTF16IsNamedAsSuch(t *testing.T) {
	if _, err := readPayload(strings.NewReader("\xff\xfe{\x00}\x00")); err == nil || !strings.Contains(err.Error(), "UTF-16") {
		t.Errorf("got %v", err)
	}
}

func TestCommandSurvivesTheShellAndFailsClosed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	const odd = `it's $odd "x" `
	program := filepath.Join(t.TempDir(), odd)
	command := orExit(HookCommand(toy{}, program, odd), 2)
	cmd := exec.Command("sh", "-c", command)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "could not decide") {
		t.Errorf("with the program missing: %v, %s", cmd.ProcessState, out)
	}
	if err := os.WriteFile(program, []byte("#!/bin/sh\necho \"$CORDON_HOME|$*\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("sh", "-c", command).Output(); string(out) != odd+"|hook toy\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
