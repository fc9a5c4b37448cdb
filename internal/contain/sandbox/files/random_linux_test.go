package files_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// Each seed is a sequence of system calls, whose every result and whose files must be the kernel's own.
// The seeds alternate between the tiers.
func TestRandomCallsEndAsOutside(t *testing.T) {
	for seed := range 6 {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { compareRandomCalls(t, uint64(seed), bothTiers[seed%2:][:1]) })
	}
}

func FuzzRandomCalls(f *testing.F) {
	f.Add(uint64(1 << 32))
	f.Fuzz(func(t *testing.T, seed uint64) { compareRandomCalls(t, seed, bothTiers) })
}

func compareRandomCalls(t *testing.T, seed uint64, tiers []sandbox.Tier) {
	script := fmt.Sprint("probe random ", seed)
	want, err := newScene(t, "").outside(script)
	if err != nil || strings.Count(want, ": <nil>") < 300 {
		t.Fatalf("the control did little: %v\n%s", err, want)
	}
	inTiers(t, tiers, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, "")
		got := strings.Split(s.succeeds(tier, script), "\n")
		for i, line := range strings.Split(want, "\n") {
			if i >= len(got) || got[i] != line {
				t.Fatalf("after\n%s\nwant %s\nrefused: %q", strings.Join(got[max(0, i-5):min(i+1, len(got))], "\n"), line, s.refused)
			}
		}
	})
}

// A caller makes random calls on a few names.
type caller struct {
	*rand.Rand
	top  string
	fds  []int
	told []string
}

func pick[T any](c *caller, choices ...T) T {
	choice := choices[c.IntN(len(choices))]
	c.told = append(c.told, strings.ReplaceAll(fmt.Sprintf("%#v", choice), c.top, "TOP"))
	return choice
}

func (c *caller) relative() string {
	name := func() string { return string("abcdE"[c.IntN(5)]) }
	return pick(c, name(), name(), name(), name(), name()+"/"+name(), name()+"/"+name(), name()+"/"+name()+"/"+name(),
		"./"+name(), name()+"/", name()+"//"+name(), name()+"/.", "a/../"+name())
}

func (c *caller) path() string {
	if pick(c, false, false, false, true) {
		return c.top + "/" + c.relative()
	}
	return c.relative()
}

// fd picks an open file by its place in the list, since the numbers may differ.
func (c *caller) fd() int { return c.fds[pick(c, 0, 1, 2, 3)] }

// changeable is fd but for a deleted file that was opened for reading. Under
// /tmp, the full tier has that on a read-only mount, with no path to another.
func (c *caller) changeable() int {
	fd := c.fd()
	var st unix.Stat_t
	if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); unix.Fstat(fd, &st) == nil && st.Nlink == 0 && flags&unix.O_ACCMODE == unix.O_RDONLY {
		return -1
	}
	return fd
}

func (c *caller) dir() int {
	if pick(c, false, false, true) {
		return c.fd()
	}
	return unix.AT_FDCWD
}

func (c *caller) mode() uint32 {
	return pick[uint32](c, 0o777, 0o777, 0o755, 0o770, 0o766, 0o700, 0o1777, 0o666, 0o555)
}

func (c *caller) open() error {
	flags := pick(c, unix.O_WRONLY, unix.O_RDWR, unix.O_RDONLY) | pick(c, 0, unix.O_CREAT, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL) |
		pick(c, 0, 0, unix.O_TRUNC, unix.O_APPEND, unix.O_NOFOLLOW, unix.O_DIRECTORY) | pick(c, 0, unix.O_CLOEXEC)
	path := c.path()
	if pick(c, 0, 0, 0, 0, 0, 0, 0, 1) == 1 {
		path = "/proc/self/fd/" + strconv.Itoa(c.changeable())
	}
	fd, err := unix.Openat(c.dir(), path, flags|unix.O_NONBLOCK, c.mode())
	if err != nil {
		return err
	}
	status, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	onExec, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	c.told = append(c.told, fmt.Sprint(status&(unix.O_ACCMODE|unix.O_APPEND|unix.O_NONBLOCK), onExec))
	unix.Write(fd, []byte(strconv.Itoa(c.IntN(100))))
	slot := c.IntN(len(c.fds))
	unix.Close(c.fds[slot])
	c.fds[slot] = fd
	return nil
}

// defaultACL gives the owner and the group everything, and others nothing.
func defaultACL() []byte {
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][2]uint16{{0x01, 7}, {0x04, 7}, {0x20, 0}} {
		acl = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(acl, entry[0]), entry[1])
		acl = binary.LittleEndian.AppendUint32(acl, ^uint32(0))
	}
	return acl
}

func (c *caller) call() error {
	then := []unix.Timespec{{Sec: 5}, {Sec: int64(c.IntN(1000))}}
	switch pick(c, "open", "open", "open", "open", "mkdir", "mkdir", "unlink", "unlink", "rmdir", "rename", "rename", "link", "symlink",
		"mkfifo", "chmod", "fchmod", "chown", "truncate", "utimes", "futimes", "setxattr", "removexattr", "acl", "umask") {
	case "open":
		return c.open()
	case "mkdir":
		return unix.Mkdirat(c.dir(), c.path(), c.mode())
	case "unlink":
		return unix.Unlinkat(c.dir(), c.path(), 0)
	case "rmdir":
		return unix.Unlinkat(c.dir(), c.path(), unix.AT_REMOVEDIR)
	case "rename":
		return unix.Renameat2(c.dir(), c.path(), c.dir(), c.path(), pick[uint](c, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE))
	case "link":
		return unix.Linkat(c.dir(), c.path(), c.dir(), c.path(), pick(c, 0, unix.AT_SYMLINK_FOLLOW))
	case "symlink":
		return unix.Symlinkat(c.path(), c.dir(), c.path())
	case "mkfifo":
		return unix.Mknodat(c.dir(), c.path(), unix.S_IFIFO|c.mode(), 0)
	case "chmod":
		return unix.Fchmodat(c.dir(), c.path(), c.mode()|0o700, 0)
	case "fchmod":
		return unix.Fchmod(c.changeable(), c.mode()|0o700)
	case "chown":
		return unix.Fchownat(c.dir(), c.path(), -1, os.Getgid(), pick(c, 0, unix.AT_SYMLINK_NOFOLLOW))
	case "truncate":
		return unix.Truncate(c.path(), pick[int64](c, 0, 1, 9))
	case "utimes":
		return unix.UtimesNanoAt(c.dir(), c.path(), then, pick(c, 0, unix.AT_SYMLINK_NOFOLLOW))
	case "futimes":
		return unix.Futimes(c.changeable(), []unix.Timeval{{Sec: 5}, {Sec: then[1].Sec}})
	case "setxattr":
		return unix.Setxattr(c.path(), "user.k", []byte("v"), pick(c, 0, unix.XATTR_CREATE))
	case "removexattr":
		return unix.Lremovexattr(c.path(), "user.k")
	case "acl":
		return unix.Setxattr(c.path(), "system.posix_acl_default", defaultACL(), 0)
	}
	unix.Umask(pick(c, 0, 0o022, 0o022, 0o027, 0o077))
	return nil
}

func makeRandomCalls(args ...string) error {
	runtime.LockOSThread()
	var none [2]unix.CapUserData // as inside, even for root
	seed, err := strconv.ParseUint(args[0], 10, 64)
	if err := errors.Join(err, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])); err != nil {
		return err
	}
	start, _ := os.Getwd()
	c := &caller{Rand: rand.New(rand.NewPCG(seed, 0))}
	for round := range 30 {
		c.top, c.fds = start+"/"+strconv.Itoa(round), []int{-1, -1, -1, -1}
		if err := errors.Join(os.MkdirAll(c.top+"/a", 0o755), os.Chdir(c.top)); err != nil {
			return err
		}
		for range 100 {
			c.told = nil
			err := c.call()
			fmt.Printf("%s: %v\n", strings.Join(c.told, " "), err)
		}
		describe(c.top)
		for _, fd := range c.fds {
			unix.Close(fd)
		}
	}
	return nil
}

func describe(top string) {
	filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		var st unix.Stat_t
		unix.Lstat(path, &st)
		target, _ := os.Readlink(path)
		var content []byte
		if entry.Type().IsRegular() {
			content, _ = os.ReadFile(path)
		}
		attributes, _ := unix.Llistxattr(path, nil)
		fmt.Printf("%s %o links=%d time=%d attributes=%d %q %q\n", path[len(top):], st.Mode, st.Nlink, min(st.Mtim.Sec, 1000), attributes, strings.TrimPrefix(target, top), content)
		if entry.IsDir() {
			unix.Chmod(path, 0o700) // so that the test can remove it
		}
		return nil
	})
}
