package notify_test

import (
	"io"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
	"github.com/cordon/cordon/internal/contain/sandbox/seccomp"
)

// trapped is a call that ignores its arguments and that Go itself never makes.
const trapped = unix.SYS_GETPPID

func init() { runtime.LockOSThread() } // keeps the filters off the main thread

// underFilter runs f on a thread of its own whose trapped calls go to traps.
func underFilter(t *testing.T, traps []notify.Trap, f func()) {
	program, err := seccomp.Assemble([]seccomp.Rule{{Nr: trapped, Action: seccomp.Notify}})
	if err != nil {
		t.Fatal(err)
	}
	listeners, done := make(chan *os.File), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer close(done)
		var fd int
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			fd, err = program.Listen()
		}
		if err != nil {
			close(listeners)
			return
		}
		listeners <- os.NewFile(uintptr(fd), "listener")
		f()
	}()
	listener := <-listeners
	if listener == nil && os.Getenv("CI") != "true" {
		t.Skip("no seccomp notification:", err)
	} else if listener == nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := notify.Serve(listener, traps); err != nil { // returns when the thread has ended
		t.Fatal(err)
	}
	<-done
}

func TestFirstTrapThatDoesNotPassAnswers(t *testing.T) {
	always := func(r notify.Reply) func(*notify.Call) notify.Reply {
		return func(*notify.Call) notify.Reply { return r }
	}
	parent := os.Getppid()
	underFilter(t, []notify.Trap{
		{Nr: trapped, Handle: always(notify.Continue())},
		{Nr: trapped, Mask: 1, Handle: always(notify.Value(7))},
		{Nr: trapped, Mask: 3, Handle: always(notify.Errno(unix.EXDEV))},
		{Nr: trapped, Values: []uint32{4}, Handle: always(notify.Reply{})},
	}, func() {
		for arg, want := range map[uintptr]int{3: 7, 2: -int(unix.EXDEV), 4: -int(unix.EPERM), 8: parent} {
			value, _, errno := unix.Syscall(trapped, arg, 0, 0)
			got := int(value)
			if errno != 0 {
				got = -int(errno)
			}
			if got != want {
				t.Errorf("argument %d: got %d, want %d", arg, got, want)
			}
		}
	})
}

func TestStringAtTheEndOfMemoryAndHandOver(t *testing.T) {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil || unix.Mprotect(pages[size:], unix.PROT_NONE) != nil {
		t.Fatal("cannot map pages", err)
	}
	defer unix.Munmap(pages)
	echo := func(c *notify.Call) notify.Reply {
		text, err := c.String(c.Args[0])
		if err != nil {
			return notify.Result(err)
		}
		r, w, _ := os.Pipe()
		defer w.Close()
		w.WriteString(text)
		return notify.File(r, true)
	}
	underFilter(t, []notify.Trap{{Nr: trapped, Handle: echo}}, func() {
		text := pages[size-4 : size]
		copy(text, "abcd")
		if _, _, errno := unix.Syscall(trapped, uintptr(unsafe.Pointer(&text[0])), 0, 0); errno != unix.EFAULT {
			t.Errorf("a string without an end: %v", errno)
		}
		text[3] = 0
		fd, _, errno := unix.Syscall(trapped, uintptr(unsafe.Pointer(&text[0])), 0, 0)
		f := os.NewFile(fd, "handed over")
		defer f.Close()
		if got, _ := io.ReadAll(f); string(got) != "abc" {
			t.Errorf("got %q, %v", got, errno)
		}
	})
}

func TestInstallLeavesTheCallersProcessors(t *testing.T) {
	install := func(c *notify.Call) notify.Reply {
		fd, err := c.Install(0, true)
		if err != nil {
			return notify.Result(err)
		}
		return notify.Value(int64(fd))
	}
	underFilter(t, []notify.Trap{{Nr: trapped, Handle: install, Quick: true}}, func() {
		var before, after unix.CPUSet
		unix.SchedGetaffinity(0, &before)
		fd, _, errno := unix.Syscall(trapped, 0, 0, 0)
		unix.SchedGetaffinity(0, &after)
		if errno != 0 || unix.Close(int(fd)) != nil || after != before {
			t.Errorf("%v; %d processors before, and %d after", errno, before.Count(), after.Count())
		}
	})
}
