//go:build linux

package undo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
)

// fixture is a workspace, base/work, with its state folder and small limits.
type fixture struct {
	testing.TB
	base, work, state string
	limits            limits
	guard             *Guard // of the last snapshot
}

func smallLimits() limits {
	l := defaultLimits()
	l.newCache, l.file = 10, 4<<20
	return l
}

// TestMain is also an undo that is killed part way: see killedUndo.
func TestMain(m *testing.M) {
	var state, work string
	var id, steps int
	if n, _ := fmt.Sscanf(os.Getenv("KILLED_UNDO"), "%q %q %d %d", &state, &work, &id, &steps); n < 4 {
		os.Exit(m.Run())
	}
	beforeStep = func() {
		if steps--; steps < 0 {
			syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	s, err := openStore(context.Background(), state, work, smallLimits())
	if err == nil {
		_, err = s.restore(id, false)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// killedUndo kills an undo after some changes, and reports whether it had more to make.
func (f *fixture) killedUndo(id, steps int) bool {
	f.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), fmt.Sprintf("KILLED_UNDO=%q %q %d %d", f.state, f.work, id, steps))
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != -1 {
		f.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

func newFixture(t testing.TB, script string) *fixture {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t, base, filepath.Join(base, "work"), filepath.Join(base, "state"), smallLimits(), nil}
	root, err := os.OpenRoot(base)
	f.check(err)
	t.Cleanup(func() { // TempDir's own removal fails on closed folders
		safefile.RemoveAll(root, "work")
		root.Close()
	})
	f.check(os.Mkdir(f.work, 0o755))
	f.sh(script)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// sh runs a script in the workspace. "many DIR" makes a folder of 30 files, and "noise SIZE" prints random bytes.
func (f *fixture) sh(script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", `many() { mkdir -p "$1"; for i in $(seq 30); do echo "$1 $i" >"$1/$i"; done; }
noise() { head -c "$1" /dev/urandom; }
commit() { echo "$1" >"$1"; git add -A; git commit -qm "$1"; }
`+script)
	cmd.Dir = f.work
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.base, "GIT_CONFIG_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0",
		"GIT_TEMPLATE_DIR=", "GIT_CONFIG_PARAMETERS='maintenance.auto=false'",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@mail.example", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@mail.example"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

func (f *fixture) expect(script, want string) {
	f.Helper()
	if got := f.sh(script); got != want {
		f.Errorf("%s\ngot:\n%s\nwant:\n%s", script, got, want)
	}
}

func (f *fixture) snapshot() Point {
	f.Helper()
	point, guard, err := begin(Run{StateDir: f.state, Workspace: f.work}, "run", f.limits).Finish()
	f.check(err)
	f.guard = guard
	return point
}

// ask does what the file broker does before a change.
func (f *fixture) ask(name string) error { return f.guard.Keep(filepath.Join(f.work, name), true) }

// other is another workspace with the same state folder.
func (f *fixture) other(name string) *fixture {
	other := *f
	other.work = filepath.Join(f.base, name)
	f.check(os.MkdirAll(other.work, 0o755))
	return &other
}

func (f *fixture) points() []int {
	ids, err := pointIDs(storeDir(f.state, f.work))
	f.check(err)
	return ids
}

func (f *fixture) used() int64 { return diskUse(rootDir(f.state)) }

func (f *fixture) open() *store {
	s, err := openStore(f.Context(), f.state, f.work, f.limits)
	f.check(err)
	return s
}

func (f *fixture) undo(id int) Result {
	f.Helper()
	s := f.open()
	defer s.close()
	r, err := s.restore(id, false)
	f.check(err)
	return r
}

// settle waits until the stamps of what has been written can be relied on.
func settle() { time.Sleep(50 * time.Millisecond) }

// describe lists a folder without the code under test.
func describe(dir string) map[string]string {
	all := map[string]string{}
	var walk func(rel string)
	walk = func(rel string) {
		path := filepath.Join(dir, rel)
		info, err := os.Lstat(path)
		if err != nil {
			return
		}
		var content []byte
		if info.Mode().IsRegular() || info.IsDir() {
			if info.Mode()&0o400 == 0 || info.IsDir() && info.Mode()&0o100 == 0 {
				os.Chmod(path, 0o700)
				defer os.Chmod(path, info.Mode())
			}
			content, _ = os.ReadFile(path)
		}
		link, _ := os.Readlink(path)
		all[rel] = fmt.Sprintf("%v %.20q %x %q", info.Mode(), content, sha256.Sum256(content), link)
		if info.Mode().Type() == fs.ModeDir {
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				walk(filepath.Join(rel, entry.Name()))
			}
		}
	}
	walk(".")
	return all
}

func (f *fixture) same(what string, want, got map[string]string) {
	f.Helper()
	all := maps.Clone(want)
	maps.Copy(all, got)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if want[name] != got[name] {
			f.Errorf("%s: %q is %.80s, want %.80s", what, name, got[name], want[name])
		}
	}
}

func paths(skips []Skip) (names []string) {
	for _, skip := range skips {
		names = append(names, skip.Path)
	}
	slices.Sort(names)
	return names
}

func (f *fixture) skips(got []Skip, want ...string) {
	f.Helper()
	if !slices.Equal(paths(got), want) {
		f.Errorf("got %q, want %q", got, want)
	}
}
