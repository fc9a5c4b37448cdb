package jail

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

const (
	// user is the trial's ID in its namespace.
	user = 1000
	// nobody is the trial's ID on the host when root starts the lab. As root it could write the
	// kernel's settings in /proc, even without capabilities.
	nobody = 65534

	maxProcesses = 2048
)

// Levels lists what may work on this system, strongest first.
func Levels() []Level { return []Level{Namespaces, Landlock, None} }

// Apply makes cmd start in the jail's namespaces, if it has any.
func (s Spec) Apply(cmd *exec.Cmd) {
	attr := &syscall.SysProcAttr{Setsid: true}
	if cmd.SysProcAttr = attr; s.Level != Namespaces {
		return
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWNET
	if os.Geteuid() == 0 {
		attr.UidMappings = []syscall.SysProcIDMap{{Size: 1}, {ContainerID: user, HostID: nobody, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}, {ContainerID: user, HostID: nobody, Size: 1}}
		attr.GidMappingsEnableSetgroups = true
		return
	}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getegid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
}

// Enter confines this process and executes Self with args. It returns only if it fails.
func (s Spec) Enter(args []string) (err error) {
	runtime.LockOSThread() // these settings are per thread, and exec keeps only this one
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up new privileges: %w", err)
	}
	switch s.Level {
	case Namespaces:
		err = s.isolate()
	case Landlock:
		err = errors.Join(s.linkPrograms(), s.restrictFiles())
	default:
		err = s.linkPrograms()
	}
	if err != nil {
		return err
	}
	return s.execute(args)
}

func (s Spec) isolate() error {
	if os.Getpid() != 1 {
		return errors.New("this process is not in a jail's namespaces")
	}
	for _, step := range []func() error{s.buildRoot, s.linkPrograms, s.writeEtc, openLoopback, s.becomeUser} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// openLoopback brings up the only interface, and lets the user bind ports 53 and 80.
func openLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	up, _ := unix.NewIfreq("lo") // the name is valid
	up.SetUint16(unix.IFF_UP)
	// Without a second address, glibc fails lookups that set AI_ADDRCONFIG.
	second, _ := unix.NewIfreq("lo:1")
	second.SetInet4Addr([]byte{127, 0, 0, 2})
	err = errors.Join(unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, up), unix.IoctlIfreq(fd, unix.SIOCSIFADDR, second),
		os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0))
	if err != nil {
		return fmt.Errorf("setting up the loopback interface: %w", err)
	}
	return nil
}

func (s Spec) becomeUser() error {
	err := errors.Join(os.Chown(s.Root(), user, user), unix.Setrlimit(unix.RLIMIT_NPROC, lowered(unix.RLIMIT_NPROC, maxProcesses)),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	if os.Geteuid() == 0 {
		err = errors.Join(err, syscall.Setgroups(nil), syscall.Setgid(user), syscall.Setuid(user))
	}
	if err != nil {
		return fmt.Errorf("giving up the jail's privileges: %w", err)
	}
	return nil
}

func lowered(resource int, most uint64) *unix.Rlimit {
	now := unix.Rlimit{Cur: most, Max: most}
	unix.Getrlimit(resource, &now)
	return &unix.Rlimit{Cur: min(now.Cur, most), Max: min(now.Max, most)}
}

// restrictFiles lets this thread change only what is in Dir, and read only that and the system.
func (s Spec) restrictFiles() error {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < 2 {
		return errors.New("this kernel's Landlock is missing or too old")
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if abi >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	const reading = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	if err := errors.Join(
		allow(ruleset, attr.Handled_access_fs, s.Dir),
		allow(ruleset, reading, slices.Concat(sandbox.SystemPaths(), s.Trees, []string{s.Programs[Self], "/proc"})...),
		allow(ruleset, reading|unix.LANDLOCK_ACCESS_FS_WRITE_FILE, append(devices(), "/dev/ptmx", "/dev/pts")...),
	); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// allow adds a rule for each of the paths that exists.
func allow(ruleset uintptr, access uint64, paths ...string) error {
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			rule.Allowed_access &^= unix.LANDLOCK_ACCESS_FS_READ_DIR
		}
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule))); errno != 0 {
			return fmt.Errorf("allowing %s: %w", path, errno)
		}
	}
	return nil
}

func devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}
