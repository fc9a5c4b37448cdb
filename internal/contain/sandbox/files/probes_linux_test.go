package files_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// probes make the calls that a shell cannot.
var probes = map[string]func(args ...string) error{
	"rename":   func(a ...string) error { return unix.Rename(a[0], a[1]) },
	"exchange": func(a ...string) error { return renameWith(a, unix.RENAME_EXCHANGE) },
	"truncate": func(a ...string) error { return unix.Truncate(a[0], 1) },
	"setxattr": func(a ...string) error { return unix.Setxattr(a[0], "user.k", []byte("v"), 0) },
	"fchmod":   reading(func(fd int) error { return unix.Fchmod(fd, 0o777) }),
	"futimes":  reading(func(fd int) error { return unix.Futimes(fd, make([]unix.Timeval, 2)) }),
	"fchown":   reading(func(fd int) error { return unix.Fchown(fd, os.Getuid(), os.Getgid()) }),
	"setflags": reading(func(fd int) error {
		const noDump = 0x40
		flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noDump)))
	}),
	"fchmodopen": func(a ...string) error {
		fd, _ := strconv.Atoi(a[0])
		mode, _ := strconv.ParseUint(a[1], 8, 32)
		return unix.Fchmod(fd, uint32(mode))
	},
	"readtrunc": func(a ...string) error {
		_, err := unix.Open(a[0], unix.O_RDONLY|unix.O_TRUNC, 0)
		return err
	},
	"openat2": func(a ...string) error {
		_, err := unix.Openat2(unix.AT_FDCWD, a[0], &unix.OpenHow{Flags: unix.O_WRONLY | unix.O_CREAT, Mode: 0o644})
		return err
	},
	"tmpfile": func(a ...string) error {
		fd, err := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o644)
		if err != nil {
			return err
		}
		return errors.Join(unix.Fchmod(fd, 0o600), unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), unix.AT_FDCWD, a[0], unix.AT_SYMLINK_FOLLOW))
	},
	"listen": func(a ...string) error {
		l, err := net.Listen("unix", a[0])
		if err != nil {
			return err
		}
		_, err = net.Dial("unix", l.Addr().String())
		return err
	},
	"random":   makeRandomCalls,
	"errnos":   printErrnos,
	"pathrace": swapPath,
	"linkrace": swapLink,
	"signals":  workUnderSignals,
	"late": func(a ...string) error { // closes a file that it has mapped, and then writes to the map
		fd, err := unix.Open(a[0], unix.O_RDWR, 0)
		if err != nil {
			return err
		}
		mapped, err := unix.Mmap(fd, 0, 3, unix.PROT_WRITE, unix.MAP_SHARED)
		err = errors.Join(err, unix.Close(fd))
		copy(mapped, "NEW")
		return err
	},
	"setuid": func(a ...string) error {
		_, err := unix.Open(a[0], unix.O_WRONLY|unix.O_CREAT, 0o4755)
		return err
	},
	"crowded": func(a ...string) error {
		if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: 3}); err != nil {
			return err
		}
		_, err := unix.Open(a[0], unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, 0o644)
		_, err = fmt.Println(err)
		return err
	},
}

func renameWith(a []string, flags uint) error {
	return unix.Renameat2(unix.AT_FDCWD, a[0], unix.AT_FDCWD, a[1], flags)
}

func reading(f func(fd int) error) func(...string) error {
	return func(a ...string) error {
		fd, err := unix.Open(a[0], unix.O_RDONLY, 0)
		if err != nil {
			return err
		}
		return f(fd)
	}
}

// printErrnos makes each call on each odd path, in a fresh folder, and prints how it went.
func printErrnos(...string) error {
	open := func(flags int, resolve uint64) func(string) error {
		return func(p string) error {
			how := unix.OpenHow{Flags: uint64(flags), Resolve: resolve}
			if flags&unix.O_CREAT != 0 {
				how.Mode = 0o666
			}
			for {
				// The kernel asks for a retry if anything on the machine is renamed while it resolves a confined "..".
				if fd, err := unix.Openat2(unix.AT_FDCWD, p, &how); err != unix.EAGAIN {
					unix.Close(fd)
					return err
				}
			}
		}
	}
	const create = unix.O_WRONLY | unix.O_CREAT
	calls := []func(string) error{
		open(unix.O_WRONLY, 0), open(create, 0), open(create|unix.O_EXCL, 0), open(create|unix.O_NOFOLLOW, 0), open(unix.O_CREAT, 0),
		open(create, unix.RESOLVE_NO_SYMLINKS), open(create, unix.RESOLVE_BENEATH), open(create, unix.RESOLVE_IN_ROOT),
		func(p string) error { return unix.Mkdir(p, 0o777) },
		func(p string) error { return unix.Mkfifo(p, 0o666) },
		unix.Unlink, unix.Rmdir,
		func(p string) error { return unix.Symlink("x", p) },
		func(p string) error { return unix.Link(p, "new") },
		func(p string) error { return unix.Link("file", p) },
		func(p string) error { return unix.Rename(p, "new") },
		func(p string) error { return unix.Rename("file", p) },
		func(p string) error { return renameWith([]string{"file", p}, unix.RENAME_NOREPLACE) },
		func(p string) error { return renameWith([]string{"file", p}, unix.RENAME_EXCHANGE) },
		func(p string) error { return unix.Truncate(p, 0) },
		func(p string) error { return unix.Chmod(p, 0o750) },
		func(p string) error { return unix.Lchown(p, -1, -1) },
		func(p string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, p, nil, unix.AT_SYMLINK_NOFOLLOW) },
	}
	paths := []string{"", "file", "file/x", "dir", "dir/", "dir//x", "dir/../x", "absent", "absent/x", "tofile", "todir", "todir/x", "todir/../x", "dangling", "loop"}
	for i, call := range calls {
		for j, p := range paths {
			dir := fmt.Sprint(i, "-", j)
			if err := errors.Join(os.MkdirAll(dir+"/dir", 0o755), os.Chdir(dir), os.WriteFile("file", nil, 0o644),
				os.Symlink("file", "tofile"), os.Symlink("dir", "todir"), os.Symlink("gone", "dangling"), os.Symlink("loop", "loop")); err != nil {
				return err
			}
			fmt.Printf("call %d on %q: %v;", i, p, call(p))
			entries, _ := os.ReadDir(".")
			for _, e := range entries {
				info, _ := e.Info()
				fmt.Print(" ", e.Name(), info.Mode())
			}
			fmt.Println()
			if err := os.Chdir(".."); err != nil {
				return err
			}
		}
	}
	return nil
}

// race calls use just after isHarmless was true, as a naive guard would, while another thread
// calls swap in a short burst. The control goes on until it has changed victim. In a sandbox
// it ends once swaps have overlapped with enough uses.
func race(victim string, burst int, isHarmless func() bool, swap, use func()) error {
	const enough = 150
	runtime.GOMAXPROCS(2)
	for try, overlaps := 0, 0; overlaps < enough || os.Getenv("CONTROL") != ""; try++ {
		for !isHarmless() {
			swap()
		}
		var swaps atomic.Int64
		var used atomic.Bool
		var swapping sync.WaitGroup
		swapping.Go(func() {
			for ; int(swaps.Load()) < burst+try%3 && !used.Load(); swaps.Add(1) {
				swap()
			}
		})
		if try%16 == 15 {
			runtime.Gosched() // so that even one processor lets swaps in before the use
		}
		before := swaps.Load()
		if use(); swaps.Load() != before {
			overlaps++
		}
		used.Store(true)
		swapping.Wait()
		if info, err := os.Stat(victim); err == nil && info.Mode().Perm() == 0o777 {
			break
		}
	}
	return nil
}

// swapPath creates and chmods a path that keeps changing between the arguments. The last is the victim.
func swapPath(paths ...string) error {
	buf, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	cwd, next, harmless := unix.AT_FDCWD, 0, paths[:len(paths)-1]
	return race(paths[len(paths)-1], 2000, func() bool { return slices.Contains(harmless, unix.ByteSliceToString(buf)) }, func() {
		unix.RawSyscall(unix.SYS_GETPID, 0, 0, 0) // so that each path stays for a moment
		copy(buf, paths[next%len(paths)]+"\x00")
		next++
	}, func() {
		if fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&buf[0])), unix.O_WRONLY|unix.O_CREAT, 0o644, 0, 0); errno == 0 {
			unix.Close(int(fd))
		}
		unix.Syscall(unix.SYS_FCHMODAT, uintptr(cwd), uintptr(unsafe.Pointer(&buf[0])), 0o777)
	})
}

// swapLink writes and chmods a[2] while a[0] keeps being exchanged with the link a[1]. a[3] is the victim.
func swapLink(a ...string) error {
	if err := renameWith(a, unix.RENAME_EXCHANGE); err != nil {
		return err
	}
	return race(a[3], 50, func() bool {
		_, err := os.Readlink(a[0])
		return err != nil
	}, func() { renameWith(a, unix.RENAME_EXCHANGE) }, func() {
		os.WriteFile(a[2], []byte("x"), 0o644)
		os.Chmod(a[2], 0o777)
	})
}

// workUnderSignals fails if a signal makes a call fail or happen twice.
func workUnderSignals(...string) error {
	runtime.LockOSThread()
	signal.Notify(make(chan os.Signal, 1), unix.SIGUSR1)
	tid := unix.Gettid()
	var sent atomic.Int64
	go func() {
		for range time.Tick(200 * time.Microsecond) {
			unix.Tgkill(os.Getpid(), tid, unix.SIGUSR1)
			sent.Add(1)
		}
	}()
	for sent.Load() < 200 {
		fd, err := unix.Open("f", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
		if err == nil && fd < 3 {
			err = fmt.Errorf("open returned %d", fd)
		}
		if err := errors.Join(err, unix.Close(fd), unix.Mkdir("d", 0o755), unix.Rename("f", "g"), unix.Unlink("g"), unix.Rmdir("d")); err != nil {
			return err
		}
	}
	return nil
}
