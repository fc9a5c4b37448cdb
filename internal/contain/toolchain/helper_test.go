//go:build linux

package toolchain

import (
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// fixture is a user's home folder with a workspace in it.
type fixture struct {
	testing.TB
	Options
	base, secret string
}

func newFixture(t testing.TB) *fixture {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { RemoveAll(base) })
	f := &fixture{TB: t, base: base, secret: "s3C" + rand.Text()}
	f.RealHome, f.Temp, f.Shelf, f.Command = base+"/user", base+"/temp", base+"/shelf", "sh"
	f.Home, f.Workspace = f.RealHome+"/.local/state/cordon/home", f.RealHome+"/work"
	f.Environ = []string{"PATH=/usr/bin:/bin"}
	for _, dir := range []string{f.Workspace, f.Temp} {
		f.check(os.MkdirAll(dir, 0o700))
	}
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// expand replaces "@/" with the real home, and SECRET.
func (f *fixture) expand(s string) string {
	return strings.NewReplacer("@/", f.RealHome+"/", "SECRET", f.secret).Replace(s)
}

// write takes pairs of a path in the real home and its content, or "-> TARGET".
func (f *fixture) write(pairs ...string) {
	f.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path, content := filepath.Join(f.RealHome, pairs[i]), f.expand(pairs[i+1])
		f.check(os.MkdirAll(filepath.Dir(path), 0o700))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			f.check(os.Symlink(target, path))
		} else {
			f.check(os.WriteFile(path, []byte(content), 0o700))
		}
	}
}

func (f *fixture) setenv(variables ...string) {
	for _, variable := range variables {
		f.Environ = append(f.Environ, f.expand(variable))
	}
}

func (f *fixture) prepare() Plan {
	f.Helper()
	plan, err := Prepare(f.Options)
	f.check(err)
	f.Cleanup(func() { plan.Close() })
	return plan
}

// sh runs a script in the workspace with no sandbox.
func (f *fixture) sh(script string, env ...string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = f.Workspace, append(append([]string{"HOME=" + f.RealHome}, f.Environ...), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

// contents returns the names and content of all files in a folder.
func contents(dir string) string {
	var all strings.Builder
	filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if all.WriteString(path + "\n"); err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			all.Write(data)
		}
		return nil
	})
	return all.String()
}

func lacking(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}
