package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type endless struct{}

func (endless) Read(b []byte) (int, error) { clear(b); return len(b), nil }

func TestHugeInputIsRefused(t *testing.T) {
	t.Setenv("CORDON_HOME", t.TempDir())
	huge := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(huge, make([]byte, 17<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"prompt", "fence", "--source", "a"}, "standard input: larger than 64 MiB"},
		{[]string{"check", "--command", "ls", "--policy", huge}, "--policy: larger than 16 MiB"},
		{[]string{"replay", "--policy", huge}, "--policy: larger than 16 MiB"},
	} {
		cmd := newRootCommand()
		cmd.SetArgs(c.args)
		cmd.SetIn(endless{})
		cmd.SetOut(io.Discard)
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.args[0], err, c.want)
		}
	}
}
