package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/base/grant"
)

func newDirs(t *testing.T) Dirs {
	return Dirs{Config: t.TempDir(), State: filepath.Join(t.TempDir(), "state")}
}

func TestLocate(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, HomeVariable: "", "XDG_CONFIG_HOME": filepath.Join(home, "x"), "XDG_STATE_HOME": "relative",
	} {
		t.Setenv(name, value)
	}
	if got, err := Locate(); got != (Dirs{Config: filepath.Join(home, "x/cordon"), State: filepath.Join(home, ".local/state/cordon")}) {
		t.Errorf("by XDG: %v, %v", got, err)
	}
	t.Setenv(HomeVariable, "c")
	if got, err := Locate(); got != (Dirs{Config: filepath.Join(home, "c"), State: filepath.Join(home, "c/state")}) {
		t.Errorf("by %s: %v, %v", HomeVariable, got, err)
	}
}

func TestRacesMakeOneKeyAndLoseNoEdit(t *testing.T) {
	const n = 16
	dirs := newDirs(t)
	var keys [n]string
	var racers sync.WaitGroup
	for i := range n {
		racers.Go(func() {
			key, err := dirs.Key()
			keys[i] = string(key)
			if err == nil {
				err = dirs.EditAllowed(dirs.AllowedFile(), func(all []grant.Grant) ([]grant.Grant, error) {
					return append(all, grant.Grant{Kind: grant.Host, Value: fmt.Sprintf("h%d.example", i)}), nil
				})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if len(keys[0]) != 32 || strings.Join(keys[:], "") != strings.Repeat(keys[0], n) {
		t.Error("the keys differ")
	}
	if a, err := ReadAllowed(dirs.AllowedFile()); len(a) != n {
		t.Errorf("%d of %d hosts: %v", len(a), n, err)
	}
}

func TestOddTargetsSurvive(t *testing.T) {
	dirs := newDirs(t)
	for i, target := range []string{"~", "null", "123", "a: b #c", "two\nlines\n", " x ", "\x1b\t", "- *é"} {
		err := dirs.EditAllowed(dirs.AllowedFile(), func(all []grant.Grant) ([]grant.Grant, error) {
			return append(all, grant.Grant{Kind: grant.Exception, Rule: "r", Value: target}), nil
		})
		if a, _ := ReadAllowed(dirs.AllowedFile()); err != nil || a[i].Value != target {
			t.Fatalf("%q: %v, %q", target, err, a)
		}
	}
}

func TestUnreadableFilesAreErrors(t *testing.T) {
	dirs, workspace := newDirs(t), t.TempDir()
	os.WriteFile(filepath.Join(workspace, WorkspaceFileName), make([]byte, MaxWorkspaceFile+1), 0o600)
	if _, err := dirs.Files(workspace); err == nil || !strings.Contains(err.Error(), "larger than 256 KiB") {
		t.Errorf("a huge workspace file: %v", err)
	}
	if os.Symlink("gone", dirs.UserFile()) != nil {
		t.Skip("no symbolic links here")
	}
	if _, err := dirs.Files(""); err == nil {
		t.Error("a broken link passed for no file")
	}
}
