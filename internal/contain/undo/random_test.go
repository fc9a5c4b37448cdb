//go:build linux

package undo

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// rapidTB lets a fixture fail one of rapid's cases.
type rapidTB struct {
	testing.TB
	rapid *rapid.T
}

func (t rapidTB) Fatal(args ...any)                 { t.rapid.Fatal(args...) }
func (t rapidTB) Fatalf(format string, args ...any) { t.rapid.Fatalf(format, args...) }
func (t rapidTB) Errorf(format string, args ...any) { t.rapid.Errorf(format, args...) }

// A step is a script about the paths $a and $b. It may fail, as a command of an agent may.
type step struct{ script, a, b string }

func steps(least int, scripts ...string) *rapid.Generator[[]step] {
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "db", "db-wal", "ignored", "node_modules"}), 1, 3)
	paths := rapid.Map(names, func(names []string) string { return path.Join(names...) })
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{rapid.SampledFrom(scripts).Draw(t, "script"), paths.Draw(t, "a"), paths.Draw(t, "b")}
	}), least, 8)
}

// take runs a step, unless a path leads through a link: the guard is asked about real paths.
func (f *fixture) take(s step) {
	for _, p := range []string{s.a, s.b} {
		for ; p != "."; p = path.Dir(p) {
			if _, err := os.Readlink(f.work + "/" + p); err == nil {
				return
			}
		}
	}
	os.MkdirAll(f.work+"/"+path.Dir(s.a), 0o755)
	os.MkdirAll(f.work+"/"+path.Dir(s.b), 0o755)
	f.sh(fmt.Sprintf(`a=%s b=%s; (%s) 2>/dev/null || true`, s.a, s.b, s.script))
}

func TestRandomDamageIsUndoneOrNamed(t *testing.T) {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		checks.Value.Set("40") // each starts a few dozen programs
	}
	making := []string{
		"noise 100 >$a", "noise 1100K >$a", "echo $b >$a; truncate -s 1300K $a", "mkdir $a", "ln -s $b $a", "echo x >$b; ln $b $a",
		"mkdir -p $a; cd $a; git init -q --template= && echo x >f && git add f",
	}
	harming := append([]string{"rm -r $a", ": >$a", "mv -T $a $b", "chmod 700 $a", "test -f $a && printf x 1<>$a", "rm -r $a; ln -s ../$b $a"}, making...)
	rapid.Check(t, func(rt *rapid.T) {
		f := newFixture(rapidTB{t, rt}, "echo ignored >.gitignore")
		f.limits.file = 1200 << 10
		for _, s := range steps(3, making...).Draw(rt, "workspace") {
			f.take(s)
		}
		before := describe(f.work)
		point := f.snapshot()
		guarded, existing := rapid.Bool().Draw(rt, "guarded"), rapid.SampledFrom(slices.Sorted(maps.Keys(before))[1:])
		for _, s := range steps(1, harming...).Draw(rt, "damage") {
			if rapid.Bool().Draw(rt, "aimed") {
				s.a = existing.Draw(rt, "victim")
			}
			if guarded {
				f.check(f.ask(".")) // since any name may be a hard link
			}
			f.take(s)
		}
		damaged, killed := describe(f.work), false
		for _, steps := range rapid.SliceOfN(rapid.IntRange(0, 6), 0, 2).Draw(rt, "kills") {
			if killed = f.killedUndo(0, steps); !killed {
				break
			}
		}
		r := f.undo(0)
		if r.Restored.ID != point.ID {
			rt.Fatalf("went to point %d", r.Restored.ID)
		}
		f.sameOrNamed("undo", before, r)
		if guarded && slices.ContainsFunc(r.Lost, func(s Skip) bool { return !strings.Contains(s.Path, "node_modules") }) {
			rt.Errorf("a guarded run lost %v", r.Lost)
		}
		if killed && r.WayBack == 0 {
			rt.Error("no way back was named")
		} else if r.WayBack != 0 {
			f.sameOrNamed("redo", damaged, f.undo(r.WayBack))
		}
	})
}

// sameOrNamed allows a difference only in a cache, or where r names it and is incomplete.
func (f *fixture) sameOrNamed(what string, want map[string]string, r Result) {
	got, named := describe(f.work), slices.Concat(r.Lost, r.Stuck)
	for _, skip := range r.Left {
		if path.Base(skip.Path) == "node_modules" {
			named = append(named, skip)
		}
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		isNamed := slices.ContainsFunc(named, func(s Skip) bool {
			p := path.Clean(s.Path)
			return within(name, p) || want[name] == "" && within(p, name) // a new folder stays for what is in it
		})
		isAside := want[name] == "" && strings.Contains(name, AsideSuffix)
		if want[name] != got[name] && !isNamed && !isAside {
			f.Errorf("after %s, %s is %.50s, want %.50s: %+v", what, name, got[name], want[name], r)
		}
	}
}
