//go:build linux

package undo

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOpenDatabaseIsNotTouched(t *testing.T) {
	for name, c := range map[string]struct{ open, agent string }{
		"its log is open":    {"db-wal", "echo z >>db-wal"},
		"its log is missing": {"db", "rm db-wal"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "echo d >db; echo w >db-wal; echo a >a; echo l >log")
			before := describe(f.work)
			f.snapshot()
			open := func(name string, flag int) *os.File {
				file, err := os.OpenFile(f.work+"/"+name, flag, 0)
				f.check(err)
				t.Cleanup(func() { file.Close() })
				return file
			}
			open("a", os.O_RDONLY) // neither a reader nor an unchanged file is in the way
			open("log", os.O_WRONLY)
			database := open(c.open, os.O_RDWR)
			f.sh("echo z >a; " + c.agent)
			after := describe(f.work)
			if _, err := Restore(f.state, f.work, 0, false); err == nil || !strings.Contains(err.Error(), `["`+c.open+`"]`) {
				t.Errorf("got %v", err)
			}
			f.same("after the refusal", after, describe(f.work))
			database.Close()
			f.undo(0)
			f.same("after undo", before, describe(f.work))
		})
	}
}

func TestJournalStaysWithALostDatabase(t *testing.T) {
	f := newFixture(t, "truncate -s 5M db; echo old >db-wal")
	f.snapshot()
	f.sh("echo new >db-wal")
	f.undo(0)
	f.expect("cat db-wal; echo new >db-wal; echo x >>db; echo new >db-shm", "old\n")
	f.skips(f.undo(0).Lost, "db", "db-wal")
	f.expect("cat db-wal db-shm", "new\nnew\n")
}

func TestSecondWriteThroughMmap(t *testing.T) {
	f := newFixture(t, "printf 0 >db")
	file, err := os.OpenFile(f.work+"/db", os.O_RDWR, 0)
	f.check(err)
	memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	f.check(err)
	file.Close()
	memory[0] = '1'
	settle()
	first := f.snapshot()
	memory[0] = '2'
	second := f.snapshot()
	memory[0] = '3'
	f.check(unix.Munmap(memory))
	back := f.undo(0).WayBack
	f.expect("cat db", "2")
	for id, want := range map[int]string{first.ID: "1", second.ID: "2", back: "3"} {
		f.undo(id)
		f.expect("cat db", want)
	}
}
