package sandbox

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

// landlockABI is the version of the kernel's Landlock. The calls are made by
// hand because the ruleset must bind one thread alone.
type landlockABI int

const (
	abiRefer    landlockABI = 2 // Linux 5.19; before it, nothing could move between folders
	abiTruncate landlockABI = 3 // 6.2
	abiTCP      landlockABI = 4 // 6.7
	abiIoctl    landlockABI = 5 // 6.10
	abiScopes   landlockABI = 6 // 6.12
	abiUnix     landlockABI = 9
)

// access is a set of Landlock's file system rights.
type access uint64

const (
	listAccess   access = unix.LANDLOCK_ACCESS_FS_READ_DIR
	readAccess   access = listAccess | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	changeAccess access = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	deviceAccess access = listAccess | changeAccess | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	writeAccess  access = readAccess | changeAccess | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR
	// fileAccess is what a rule may grant on anything but a folder.
	fileAccess access = (readAccess | deviceAccess) &^ listAccess
)

// grant gives rights beneath a path that holds no symbolic link.
type grant struct {
	Path   string
	Access access
}

// newestABI lets tests treat this kernel as an older one.
var newestABI = abiUnix

func probeLandlock() (landlockABI, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	abi := min(landlockABI(version), newestABI)
	if errno != 0 {
		return 0, noLandlock(errno)
	}
	if abi < abiRefer {
		return 0, oldKernel(fmt.Sprintf("Landlock is version %d", abi))
	}
	return abi, nil
}

// handled is every right that the ruleset refuses unless a rule grants it.
func (abi landlockABI) handled() access {
	rights := writeAccess | deviceAccess | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	if abi < abiTruncate {
		rights &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi < abiIoctl {
		rights &^= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if abi >= abiUnix {
		// No rule grants this one: the network broker makes every connection.
		rights |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	return rights
}

type ruleset struct {
	fd      int
	handled access
}

// newRuleset gathers the grants, and lets the standard streams be opened again
// by name, as in "echo > /dev/stderr".
func newRuleset(abi landlockABI, mode network.Mode, grants []grant) (*ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: uint64(abi.handled())}
	if abi >= abiTCP && mode != network.Open {
		// A second line behind the connect trap. No rule grants it: the supervisor makes every connection.
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("create a Landlock ruleset: %w", errno)
	}
	r := &ruleset{int(fd), abi.handled()}
	for _, g := range grants {
		if err := r.allowPath(g); err != nil {
			return nil, fmt.Errorf("grant %s: %w", g.Path, err)
		}
	}
	for stream := range 3 {
		if err := r.allowStream(stream); err != nil {
			return nil, fmt.Errorf("standard stream %d: %w", stream, err)
		}
	}
	return r, nil
}

func (r *ruleset) allowPath(g grant) error {
	fd, err := openNoLinks(unix.AT_FDCWD, g.Path)
	if err == unix.ENOENT || err == unix.EACCES {
		return nil // missing or inaccessible, so there is nothing to grant
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !isDir(fd) {
		g.Access &= fileAccess
	}
	return r.allow(fd, g.Access)
}

func (r *ruleset) allowStream(fd int) error {
	if isDir(fd) {
		return unix.EISDIR
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_PATH != 0 {
		return err
	}
	var rights access
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		rights |= unix.LANDLOCK_ACCESS_FS_READ_FILE
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		rights |= changeAccess
	}
	if err := r.allow(fd, rights); err != unix.EBADFD { // pipes and sockets need no rule
		return err
	}
	return nil
}

func (r *ruleset) allow(fd int, rights access) error {
	attr := unix.LandlockPathBeneathAttr{Allowed_access: uint64(rights & r.handled), Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.fd), unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// enforce confines the calling thread.
func (r *ruleset) enforce() error {
	defer unix.Close(r.fd)
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r.fd), 0, 0); errno != 0 {
		return fmt.Errorf("enforce the Landlock ruleset: %w", errno)
	}
	return nil
}

// openNoLinks opens a path with O_PATH and follows no symbolic link, so that a link swapped in since
// planning cannot redirect a grant.
func openNoLinks(dir int, path string) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func isDir(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}
