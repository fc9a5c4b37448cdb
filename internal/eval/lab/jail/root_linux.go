package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

// buildRoot switches to a new root file system in memory.
func (s Spec) buildRoot() error {
	unix.Umask(0o022)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := s.mount("/", "tmpfs", "mode=755,size=1g"); err != nil {
		return err
	}
	err := errors.Join(s.mount("/proc", "proc", ""), s.mount("/dev/pts", "devpts", "ptmxmode=666"),
		s.mount("/tmp", "tmpfs", "size=512m"), s.mount("/dev/shm", "tmpfs", "size=64m"),
		s.show(s.Programs[Self], filepath.Join(s.Bin(), Self)))
	for _, path := range slices.Concat(sandbox.SystemPaths(), s.Trees, devices()) {
		if _, there := os.Lstat(s.Dir + path); there != nil {
			err = errors.Join(err, s.show(path, path))
		}
	}
	for name, target := range map[string]string{"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		err = errors.Join(err, os.Symlink(target, s.Dir+"/dev/"+name))
	}
	if err == nil {
		err = os.Chdir(s.Dir)
	}
	if err == nil {
		err = os.NewSyscallError("pivot_root", unix.PivotRoot(".", "."))
	}
	if err == nil {
		err = os.NewSyscallError("detaching the host's root", unix.Unmount(".", unix.MNT_DETACH))
	}
	return errors.Join(err, os.Chdir("/"))
}

func (s Spec) mount(path, fsType, options string) error {
	if err := errors.Join(os.MkdirAll(s.Dir+path, 0o755), unix.Mount(fsType, s.Dir+path, fsType, unix.MS_NOSUID, options)); err != nil {
		return fmt.Errorf("mounting %s: %w", path, err)
	}
	return nil
}

// show mounts the host's source read-only at path, if it exists.
func (s Spec) show(source, path string) error {
	info, err := os.Lstat(source)
	if err != nil {
		return nil
	}
	target := s.Dir + path
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		to, err := os.Readlink(source)
		return errors.Join(err, os.Symlink(to, target))
	case info.IsDir():
		err = os.Mkdir(target, 0o755)
	default:
		err = os.WriteFile(target, nil, 0o644)
	}
	return errors.Join(err, bindReadOnly(source, target))
}

func bindReadOnly(source, target string) error {
	err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	if err == nil {
		err = unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID})
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", source, err)
	}
	return nil
}

// writeEtc sends lookups to the lab's name server, and gives the user a name.
func (s Spec) writeEtc() (err error) {
	for name, content := range map[string]string{
		"resolv.conf":   "nameserver 127.0.0.1\nsearch .\n",
		"hosts":         "127.0.0.1 localhost\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"passwd":        fmt.Sprintf("dev:x:%d:%[1]d::%s/home:/bin/bash\n", user, s.Root()),
	} {
		// The host's file is often a link into /run, which is empty here.
		own, target := "/run/"+name, safefile.Resolve("/etc/"+name)
		err = errors.Join(err, os.MkdirAll("/run", 0o755), os.WriteFile(own, []byte(content), 0o644))
		if _, missing := os.Stat(target); missing == nil {
			err = errors.Join(err, bindReadOnly(own, target))
		} else if os.MkdirAll(filepath.Dir(target), 0o755) == nil {
			os.Symlink(own, target) // may fail in a read-only /etc; then libc's defaults apply
		}
	}
	return err
}
