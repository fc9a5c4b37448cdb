package hook

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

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
			status := RunHook(toy{}, Timeout, io.MultiReader(strings.NewReader(input), r), &stdout, &stderr)
			if (status == 2) != (want != "") || !strings.Contains(stderr.String(), want) || stdout.Len() > 0 {
				t.Errorf("%q: status %d, stdout %q, stderr %q", input, status, &stdout, &stderr)
			}
		})
	}
}

func TestOversizedInput(t *testing.T) {
	if _, err := readPayload(strings.NewReader(`"` + strings.Repeat("a", daemon.MaxRequest) + `"`)); !errors.Is(err, daemon.ErrTooLarge) {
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
	env := userEnviron(daemon.Request{Workspace: project, Home: home}, []string{"GOPROXY"})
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
