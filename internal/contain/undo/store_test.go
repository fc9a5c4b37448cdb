//go:build linux

package undo

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// stored lists the files of the store's objects and packs, with their sizes.
func (f *fixture) stored() (files []string, size int64) {
	for _, folder := range []string{"objects", "packs", "tmp"} {
		found, _ := filepath.Glob(filepath.Join(storeDir(f.state, f.work), folder, "*"))
		files = append(files, found...)
	}
	for _, file := range files {
		info, err := os.Stat(file)
		f.check(err)
		size += info.Size()
	}
	return files, size
}

// The release made testdata/released by a run and its undo.
func TestPointsOfTheRelease(t *testing.T) {
	f := newFixture(t, "")
	f.check(os.CopyFS(storeDir(f.state, f.work), os.DirFS("testdata/released")))
	settle()
	const view = "grep -r '' . | LC_ALL=C sort; readlink link; test -x run; test -d empty"
	const first = "./-dash:d\n./run:x\n./src.d/c:c\n./src/a:a\n./src/deep/b:b\nsrc/a\n"
	f.undo(1)
	f.expect(view, first)
	f.undo(2)
	f.expect(view, "./-dash:d\n./new:n\n./run:x\n./src.d/c:c\n./src/a:changed\nsrc/a\n")

	f.snapshot()
	s := f.open()
	f.check(s.collect())
	s.close()
	f.undo(1)
	f.expect(view, first)
}

func TestManyFilesShareAPackAndUnchangedPages(t *testing.T) {
	f := newFixture(t, "for d in a b a.b; do mkdir $d; seq 1500 | sed s/^/$d/ | (cd $d; split -l1 -a3); done; seq 300000 >large")
	before := describe(f.work)
	settle()
	f.snapshot()
	files, size := f.stored()
	if len(files) != 1 {
		t.Errorf("want one pack, got %q", files)
	}
	second := f.snapshot()
	if again, _ := f.stored(); !slices.Equal(again, files) {
		t.Errorf("with nothing changed, %q became %q", files, again)
	}
	f.sh("echo z >a/xaaa; touch large")
	f.snapshot()
	large, _ := os.Stat(f.work + "/large")
	if _, after := f.stored(); after-size > (size-large.Size())/2 {
		t.Errorf("one change took the store from %d to %d bytes", size, after)
	}
	f.sh("rm -r a.b/xaa* large")
	f.undo(second.ID)
	f.same("after undo", before, describe(f.work))
}

func TestPacksAreRewrittenWithoutUnusedObjects(t *testing.T) {
	dir := t.TempDir()
	f := &fixture{TB: t}
	o, err := openObjects(dir)
	f.check(err)
	content, needed := map[digest][]byte{}, map[digest]bool{}
	for i := range 12 {
		data := make([]byte, maxPacked/2)
		rand.Read(data)
		d, err := o.putBytes(data)
		f.check(err)
		// Of three packs, all of the first is needed, half of the second and none of the third.
		if content[d], needed[d] = data, i < 6; i%4 == 3 {
			f.check(o.seal())
		}
	}
	whole := o.packs[0].path
	f.check(o.keepOnly(needed))
	o.close()
	o, err = openObjects(dir)
	f.check(err)
	defer o.close()
	for d, want := range content {
		if got, err := o.read(d); needed[d] != (err == nil) || err == nil && !slices.Equal(got, want) {
			t.Errorf("needed = %t, but reading gives %v", needed[d], err)
		}
	}
	if _, err := os.Stat(whole); err != nil || len(o.packs) != 2 {
		t.Errorf("%d packs; the one that is all needed: %v", len(o.packs), err)
	}
}

func TestPackCutShortByACrash(t *testing.T) {
	f := newFixture(t, "echo a >a")
	settle()
	f.snapshot()
	f.sh("truncate -s -5 ../state/undo/*/packs/*")
	f.snapshot()
	f.sh("rm a")
	f.undo(0)
	f.expect("cat a", "a\n")
}

func FuzzPack(f *testing.F) {
	empty := "\xe3\xb0\xc4\x42" + strings.Repeat("\x00", 28)
	f.Add([]byte("x" + empty + "\x00\x00\x00\x00\x00\x00\x00\x01\x01" + "\x00\x00\x00\x01" + packMagic))
	f.Add([]byte(empty + "\xff\xff\xff\xff\xff\xff\xff\xff\x01" + "\x00\x00\x00\x01" + packMagic))
	f.Add([]byte("\xff\xff\xff\xff" + packMagic))
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		if err := errors.Join(os.Mkdir(dir+"/packs", 0o700), os.WriteFile(dir+"/packs/p", data, 0o600)); err != nil {
			t.Fatal(err)
		}
		o, err := openObjects(dir)
		if err != nil {
			t.Fatalf("a damaged pack stops the store: %v", err)
		}
		defer o.close()
		for d := range o.packed {
			if _, err := o.read(d); (err == nil) != o.has(d, 0) {
				t.Errorf("reading gave %v, but has = %t", err, o.has(d, 0))
			}
		}
	})
}

func TestShortcutAgreesWithDisk(t *testing.T) {
	f := newFixture(t, project+"touch s; chmod 6755 s; mkdir t; chmod 1777 t")
	for _, dir := range []string{f.work, "/dev/pts"} {
		d, err := openUntrusted(dir, uncontrolled().mayChange)
		f.check(err)
		entries, ok := d.fastPath.list(".", 1000)
		if !ok && dir == f.work {
			t.Error("the shortcut failed")
		}
		for _, e := range entries {
			if want, err := d.entry(e.path); err == nil && (e.mode != want.mode || dir == f.work && e != *want) {
				t.Errorf("got %+v, want %+v", e, want)
			}
		}
		f.check(d.close())
	}
}

// Others search the workspace meanwhile, and hide a folder that they find closed.
func TestNothingChangesBeforeFinish(t *testing.T) {
	f := newFixture(t, "mkdir closed; ln -s a closed/link; chmod 0 closed")
	const changed = "stat -c %z closed"
	before := f.sh(changed)
	saving := (Run{StateDir: f.state, Workspace: f.work}).Begin("")
	settle()
	saving.Cancel()
	f.expect(changed, before)
	if _, err := Find(f.state, f.work); !errors.Is(err, errNoPoints) {
		t.Errorf("a cancelled snapshot left a point: %v", err)
	}
	if f.snapshot(); f.sh(changed) == before {
		t.Error("a finished snapshot did not open the folder either")
	}
}

func TestPathsBeyondPathMax(t *testing.T) {
	descend := fmt.Sprintf("for i in $(seq 30); do mkdir -p %s; cd -P %[1]s; done; ", strings.Repeat("n", 200))
	f := newFixture(t, descend+"echo a >a; echo b >b")
	f.snapshot()
	settle()
	f.snapshot()
	f.sh("mkdir new; (cd new; " + descend + "touch c); " + descend + "echo z >a; rm b")
	f.undo(0)
	f.expect("test ! -e new; "+descend+"cat a b", "a\nb\n")
}
