package notify

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Valid reports whether the thread still waits in this call. If it does,
// whatever was read through Pid beforehand came from that thread and not from a
// later thread with the same ID.
func (c *Call) Valid() bool {
	_, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return err == nil
}

// Read fills buf from the caller's memory. It fails with EFAULT as the kernel would.
func (c *Call) Read(addr uint64, buf []byte) error {
	if err := c.read(addr, buf); err != nil {
		return err
	}
	return c.stillWaiting()
}

// String copies a C string of less than PATH_MAX bytes from the caller's memory.
func (c *Call) String(addr uint64) (string, error) {
	if addr == c.textAddr && c.text != "" {
		return c.text, nil
	}
	// A chunk never crosses into the next page, which may be unmapped.
	const page = 4096
	var chunk [512]byte
	for text := ""; len(text) < unix.PathMax; {
		at := addr + uint64(len(text))
		part := chunk[:min(len(chunk), page-int(at%page), unix.PathMax-len(text))]
		if err := c.read(at, part); err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(part, []byte{0})
		if text += string(part); ended {
			if err := c.stillWaiting(); err != nil {
				return "", err
			}
			c.textAddr, c.text = addr, text
			return text, nil
		}
	}
	return "", unix.ENAMETOOLONG
}

// Write copies data into the caller's memory.
func (c *Call) Write(addr uint64, data []byte) error {
	// A descriptor stays with its process; a PID could be reused after the check.
	mem, err := os.OpenFile(c.Proc("mem"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer mem.Close()
	if err := c.stillWaiting(); err != nil {
		return err
	}
	if _, err := mem.WriteAt(data, int64(addr)); err != nil {
		return unix.EFAULT
	}
	return nil
}

// File duplicates the caller's descriptor fd. Some container profiles refuse
// pidfd_getfd, which it needs; the error is then EPERM or ENOSYS.
func (c *Call) File(fd int) (*os.File, error) {
	const pidfdThread = unix.O_EXCL // Linux 6.9
	pidfd, err := unix.PidfdOpen(c.Pid, pidfdThread)
	if err == unix.EINVAL {
		var leader int
		if leader, err = c.Process(); err == nil {
			pidfd, err = unix.PidfdOpen(leader, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(pidfd)
	if err := c.stillWaiting(); err != nil {
		return nil, err
	}
	dup, err := unix.PidfdGetfd(pidfd, fd, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(dup), "caller's descriptor"), nil
}

// Proc returns the path of name in the calling thread's /proc folder. Call
// Valid after opening or reading it.
func (c *Call) Proc(name string) string { return "/proc/" + strconv.Itoa(c.Pid) + "/" + name }

// OpenPathAs resolves path from the descriptor dir as the thread pid would, inside its root, and
// returns an O_PATH descriptor. The thread can race with it, so check the file and not the path.
func OpenPathAs(pid, dir int, path string, flags int) (int, error) {
	proc := "/proc/" + strconv.Itoa(pid)
	if !strings.HasPrefix(path, "/") {
		link := "/cwd"
		if dir != unix.AT_FDCWD {
			link = "/fd/" + strconv.Itoa(dir)
		}
		start, err := os.Readlink(proc + link)
		if err != nil {
			return -1, err
		}
		if path != "" { // else dir is the file itself
			start += "/"
		}
		path = start + path
	}
	root, err := unix.Open(proc+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	how := unix.OpenHow{Flags: uint64(flags | unix.O_PATH | unix.O_CLOEXEC), Resolve: unix.RESOLVE_IN_ROOT}
	for tries := 0; ; tries++ {
		// EAGAIN: a rename, anywhere, ran while ".." was being resolved.
		if fd, err := unix.Openat2(root, path, &how); err != unix.EAGAIN && err != unix.EINTR || tries == 100 {
			return fd, err
		}
	}
}

// Status returns one field of the calling thread's /proc status, such as "Umask".
func (c *Call) Status(field string) (string, error) {
	value, err := StatusOf(c.Pid, field)
	if err != nil {
		return "", err
	}
	return value, c.stillWaiting()
}

// StatusOf returns one field of a thread's /proc status.
func StatusOf(pid int, field string) (string, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/status", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return ReadStatus(fd, field)
}

// ReadStatus is StatusOf for a status file that is open already.
func ReadStatus(fd int, field string) (string, error) {
	var buf [4096]byte
	n, err := unix.Pread(fd, buf[:], 0)
	if err != nil {
		return "", err
	}
	// The thread chooses its name, but the kernel escapes line breaks in it.
	_, rest, found := bytes.Cut(buf[:n], []byte("\n"+field+":"))
	value, _, whole := bytes.Cut(rest, []byte("\n"))
	if !found || !whole {
		return "", unix.ENODATA
	}
	return strings.TrimSpace(string(value)), nil
}

// Process returns the process to which the calling thread belongs.
func (c *Call) Process() (int, error) {
	tgid, err := c.Status("Tgid")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(tgid)
}

func (c *Call) read(addr uint64, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &buf[0]}}
	local[0].SetLen(len(buf))
	n, err := unix.ProcessVMReadv(c.Pid, local, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(buf)}}, 0)
	if err == nil && n < len(buf) {
		return unix.EFAULT
	}
	return err
}

func (c *Call) stillWaiting() error {
	if !c.Valid() {
		return unix.ESRCH
	}
	return nil
}
