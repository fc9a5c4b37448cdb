//go:build linux

package toolchain

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestGlobalInstallsGoToThePrivateHome(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		lacking(t, "npm is not installed")
	}
	f := newFixture(t)
	f.Environ = []string{"PATH=" + os.Getenv("PATH")}
	f.setenv("PIPX_HOME=@/pipx", "PIPX_BIN_DIR=@/bin")
	f.write("work/tool/package.json", `{"name": "own-tool", "version": "1.0.0", "bin": {"own-tool": "tool.sh"}}`, "work/tool/tool.sh", "#!/bin/sh\necho ran $0")
	// The test of the prefix keeps a failure from installing anything elsewhere.
	out := f.sh(`test "$(npm prefix -g)" = "$HOME/.local"; npm install -g --offline --no-audit ./tool; own-tool; PATH=/bin; . ~/.profile; own-tool; echo "pipx $PIPX_BIN_DIR"`,
		append(f.prepare().Env, "HOME="+f.Home, "npm_config_update_notifier=false")...)
	for _, want := range []string{"ran " + f.Home + "/.local/bin/own-tool", "pipx " + f.Home + "/.local/bin"} {
		if !strings.Contains(out, want) {
			t.Errorf("want %q in:\n%s", want, out)
		}
	}
}
