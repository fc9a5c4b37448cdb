package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
)

// Init has left the host's files behind, and the supervisor may not make mounts. So a mount for a running
// sandbox comes from a third process, which has namespaces of its own for a moment.
const clonerName = "cordon-mount"

// cloneFromHost returns a detached mount of the host's path.
func cloneFromHost(path string, writable bool) (int, error) {
	link, theirs, err := ipc.Pair()
	if err != nil {
		return -1, err
	}
	pid, err := syscall.ForkExec("/proc/self/exe", []string{clonerName}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{theirs.Fd()},
		Sys: &syscall.SysProcAttr{
			Setsid: true, Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: onlyID(os.Geteuid()), GidMappings: onlyID(os.Getegid()),
		},
	})
	if theirs.Close(); err == nil {
		defer reap(pid)
	}
	defer link.Close()
	if err != nil {
		return -1, fmt.Errorf("create namespaces: %w", err)
	}
	request := message{Body: []byte(path), Value: readOnlyMount}
	if writable {
		request.Value = plainMount
	}
	if err := link.Send(request); err != nil {
		return -1, err
	}
	switch m, err := link.Receive(); {
	case err != nil:
		return -1, err
	case m.Kind == failed:
		return -1, failureIn(m)
	case len(m.FDs) == 0:
		return -1, unix.EMFILE
	default:
		return m.FDs[0], nil
	}
}

// serveClone is the other side of cloneFromHost. It does not return.
func serveClone() {
	defer syscall.Exit(0)
	link, err := ipc.Open(0)
	if err != nil {
		return
	}
	m, err := link.Receive()
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	tree := -1
	if err == nil {
		tree, err = cloneOf(string(m.Body), uint64(m.Value))
	}
	if m = (message{FDs: []int{tree}}); err != nil {
		m = failureMessage(err)
	}
	_ = link.Send(m) // the supervisor notices its absence
}

// addMount attaches tree at target, and keeps it for removeMount.
func (r *root) addMount(tree int, target string) error {
	err := r.whileWritable(target, func(top *root, rest string) error {
		at, err := top.mountPoint(rest, isDir(tree))
		if err == nil {
			unix.Close(at)
		}
		return err
	})
	if err == nil {
		err = r.attach(tree, target)
	}
	if err != nil {
		unix.Close(tree)
		return err
	}
	r.added[target] = tree
	return nil
}

// removeMount goes by descriptor, since the command can rename the folders of its /tmp.
func (r *root) removeMount(target string) error {
	tree, ok := r.added[target]
	if !ok {
		return errors.New("it is not mounted")
	}
	defer unix.Close(tree)
	delete(r.added, target)
	flags := 0
	if isDir(tree) {
		flags = unix.AT_REMOVEDIR
	}
	if err := detach(tree); err != nil {
		return err
	}
	_ = r.whileWritable(target, func(top *root, rest string) error { return unix.Unlinkat(top.fd, "."+rest, flags) }) // an empty one does no harm
	return nil
}

// whileWritable calls change with the nearest folder that exists above target, and the rest of the path.
// If that is in one of the sandbox's own read-only file systems, change gets it through a private writable mount.
func (r *root) whileWritable(target string, change func(top *root, rest string) error) error {
	dir := filepath.Dir(target)
	fd, err := r.open(dir)
	for ; err == unix.ENOENT && dir != "/"; fd, err = r.open(dir) {
		dir = filepath.Dir(dir)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	top, rest := &root{fd: fd}, filepath.Join("/", target[len(dir):])
	if !slices.ContainsFunc(r.toMakeReadOnly, func(own int) bool { return deviceOf(own) == deviceOf(fd) }) {
		return change(top, rest)
	}
	if top.fd, err = cloneTree(fd, plainMount); err != nil {
		return err
	}
	defer unix.Close(top.fd)
	if err := unix.MountSetattr(top.fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return err
	}
	return change(top, rest)
}

func deviceOf(fd int) uint64 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // it cannot fail for an open descriptor
	return st.Dev
}
