//go:build unix

package safefile

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestTraps(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.WriteFile("file", []byte("12345"), 0o600), os.Symlink("file", "link"), syscall.Mkfifo("fifo", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := Read("link", 5); string(data) != "12345" {
		t.Errorf("Read of a link: %q, %v", data, err)
	}
	if _, err := Read("file", 4); err == nil {
		t.Error("Read passed its limit")
	}
	for _, name := range []string{"link", "fifo", "."} {
		if _, err := ReadNoLink(name, 5); !errors.Is(err, errNotRegular) {
			t.Errorf("ReadNoLink(%q): %v", name, err)
		}
	}
}

func TestReplaceKeepsLinkAndMode(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.Symlink("absent", "link"), Replace("link", []byte("a")), os.Chmod("absent", 0o640), Replace("link", []byte("b")))
	if err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile("absent")
	info, _ := os.Stat("absent")
	entries, _ := os.ReadDir(".")
	if target, _ := os.Readlink("link"); target != "absent" || string(data) != "b" || info.Mode() != 0o640 || len(entries) != 2 {
		t.Errorf("link to %q, content %q, mode %v, %d files", target, data, info.Mode(), len(entries))
	}
}
