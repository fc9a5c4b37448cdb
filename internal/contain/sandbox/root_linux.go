package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	plainMount    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnlyMount = plainMount | unix.MOUNT_ATTR_RDONLY
)

// root is the full tier's file system while init builds it. Until the pivot,
// absolute paths still name the host's files.
type root struct {
	fd             int
	toMakeReadOnly []int          // file systems that become read-only once they hold their mount points
	added          map[string]int // the mounts made during the run, by target
	overlays       []grant        // those that the kernel accepted
}

// newRoot is the first use of the namespaces, so it fails where they are restricted.
func newRoot() (*root, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("make mounts private: %w", err)
	}
	fd, err := newFileSystem("tmpfs", plainMount, "mode=755")
	if err == nil {
		err = unix.MoveMount(fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return nil, fmt.Errorf("mount a new root: %w", err)
	}
	return &root{fd: fd, toMakeReadOnly: []int{fd}, added: map[string]int{}}, nil
}

// enter makes the mounts and leaves the host's file system behind.
func (r *root) enter(mounts []mount) error {
	defer unix.Umask(unix.Umask(0))
	for _, m := range mounts {
		if err := r.add(m); err != nil {
			err = fmt.Errorf("mount %s: %w", m.Target, err)
			if m.Kind == mountProc || m.Kind == mountTerminals {
				return hostSettings(readKernelFile).noNamespaces(err)
			}
			return err
		}
	}
	for _, fd := range r.toMakeReadOnly {
		if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnlyMount}); err != nil {
			return fmt.Errorf("make the root read-only: %w", err)
		}
	}
	if err := unix.Fchdir(r.fd); err != nil {
		return fmt.Errorf("enter the new root: %w", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return hostSettings(readKernelFile).noNamespaces(fmt.Errorf("pivot_root: %w", err))
	}
	return os.NewSyscallError("detach the host's root", unix.Unmount(".", unix.MNT_DETACH))
}

func (r *root) add(m mount) error {
	switch m.Kind {
	case mountReadOnly:
		return r.bind(m.From[0], m.Target, readOnlyMount)
	case mountWritable:
		return r.bind(m.From[0], m.Target, plainMount)
	case mountDevice:
		// A read-only mount still lets a device be written, but not its mode be changed.
		return r.bind(m.From[0], m.Target, readOnlyMount&^unix.MOUNT_ATTR_NODEV)
	case mountLink:
		return r.link(m.From[0], m.Target)
	case mountFolder:
		fd, err := r.mountPoint(m.Target, true)
		if err == nil {
			unix.Close(fd)
		}
		return err
	case mountScaffold:
		return r.scaffold(m.Target, "mode=755")
	case mountScratch:
		return r.mountNew(m.Target, "tmpfs", plainMount, "mode=1777")
	case mountProc:
		return r.mountNew(m.Target, "proc", readOnlyMount|unix.MOUNT_ATTR_NOEXEC)
	case mountTerminals:
		return r.mountNew(m.Target, "devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "mode=620", "ptmxmode=666")
	case mountContent:
		return r.cover(m.Target, m.From[0], 0o444)
	case mountMask:
		return r.cover(m.Target, "", 0)
	case mountOverlay:
		// Without the lower layer a cache is cold, which is no reason to fail.
		if r.overlay(m.Target, m.From) == nil || r.bind(m.From[1], m.Target, plainMount) == nil {
			r.overlays = append(r.overlays, grant{m.Target, writeAccess})
		}
		return nil
	case mountTwin:
		if slices.Contains(r.overlays, grant{m.From[0], writeAccess}) {
			_ = r.twin(m.From[0], m.Target) // tools do not need it
		}
		return nil
	}
	return errors.ErrUnsupported
}

// twin shows a folder of the new root at a second place.
func (r *root) twin(source, target string) error {
	from, err := r.open(source)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	tree, err := cloneTree(from, plainMount)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return r.attach(tree, target)
}

func (r *root) bind(source, target string, attributes uint64) error {
	tree, err := cloneOf(source, attributes)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return r.attach(tree, target)
}

func (r *root) mountNew(target, fsType string, attributes int, options ...string) error {
	fd, err := newFileSystem(fsType, attributes, options...)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return r.attach(fd, target)
}

// scaffold mounts an empty tmpfs, which becomes read-only once it holds its mount points.
func (r *root) scaffold(target, mode string) error {
	fd, err := newFileSystem("tmpfs", plainMount, mode)
	if err != nil {
		return err
	}
	r.toMakeReadOnly = append(r.toMakeReadOnly, fd)
	return r.attach(fd, target)
}

func (r *root) link(to, target string) error {
	dir, err := r.mountPoint(filepath.Dir(target), true)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if err := unix.Symlinkat(to, dir, filepath.Base(target)); err != unix.EEXIST {
		return err
	}
	return nil
}

// cover hides target, if it exists: a file behind one with this content, and a folder behind one that
// cannot be listed.
func (r *root) cover(target, content string, mode uint32) error {
	at, err := r.open(target)
	if err == unix.ENOENT {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(at)
	if isDir(at) {
		return r.scaffold(target, "mode=111")
	}
	const name = ".cover"
	fd, err := unix.Openat(r.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	tree, err := cloneTree(fd, readOnlyMount)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return errors.Join(moveMount(tree, at), unix.Unlinkat(r.fd, name, 0))
}

// overlay names its layers by descriptor, since mount options cannot express every path.
func (r *root) overlay(target string, layers []string) error {
	options := []string{"userxattr"}
	for i, key := range []string{"lowerdir", "upperdir", "workdir"} {
		fd, err := unix.Open(layers[i], unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		options = append(options, key+"=/proc/self/fd/"+strconv.Itoa(fd))
	}
	return r.mountNew(target, "overlay", plainMount, options...)
}

func (r *root) attach(tree int, target string) error {
	at, err := r.mountPoint(target, isDir(tree))
	if err != nil {
		return err
	}
	defer unix.Close(at)
	return moveMount(tree, at)
}

// open opens target in the new root. Only its last part may be a link, which is not followed.
func (r *root) open(target string) (int, error) {
	return unix.Openat2(r.fd, "."+target, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

// mountPoint opens a mount point, creating it and its parents if need be.
func (r *root) mountPoint(target string, folder bool) (int, error) {
	if fd, err := r.open(target); err != unix.ENOENT || target == "/" {
		return fd, err
	}
	parent, err := r.mountPoint(filepath.Dir(target), true)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if folder {
		err = unix.Mkdirat(parent, filepath.Base(target), 0o755)
	} else {
		err = unix.Mknodat(parent, filepath.Base(target), unix.S_IFREG|0o444, 0)
	}
	if err != nil && err != unix.EEXIST {
		return -1, err
	}
	return r.open(target)
}

func cloneOf(source string, attributes uint64) (int, error) {
	from, err := openNoLinks(unix.AT_FDCWD, source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(from)
	return cloneTree(from, attributes)
}

func cloneTree(from int, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(from, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

func moveMount(tree, at int) error {
	return unix.MoveMount(tree, "", at, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func newFileSystem(fsType string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(fsType, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	for _, option := range options {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
}
