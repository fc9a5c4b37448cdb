package toolchain

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// sameDevice reports whether two paths are on one file system.
func sameDevice(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}

// canHoldUpper reports whether an overlay's changes can be kept at path, which need
// not exist yet. They cannot on NFS, say, or on a container's own overlay.
func canHoldUpper(path string) bool {
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil {
		return err == unix.ENOENT && canHoldUpper(filepath.Dir(path))
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}
