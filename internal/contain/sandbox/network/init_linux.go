package network

import (
	"fmt"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Prepare sets up the network namespace of Isolated mode and passes its
// listeners to the supervisor. It takes over f, on which a goroutine goes on
// making sockets for the supervisor; that needs no capability.
func Prepare(mode Mode, f *os.File) error {
	if f != nil {
		defer f.Close()
	}
	if mode != Isolated {
		return nil
	}
	l, err := newLink(f)
	if err != nil {
		return fmt.Errorf("opening the link to the supervisor: %w", err)
	}
	if err := prepare(l); err != nil {
		l.conn.Close()
		return err
	}
	go l.serveSockets()
	return nil
}

func prepare(l *link) error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("setting up the loopback interface: %w", err)
	}
	// A courtesy to servers that want port 80; /proc/sys may be read-only.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)

	fds, err := listenInside()
	defer closeAll(fds)
	if err != nil {
		return err
	}
	return l.send(0, fds...)
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, _ := unix.NewIfreq("lo")
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo); err != nil {
		return err
	}
	// With 127.0.0.1 alone, glibc's AI_ADDRCONFIG concludes that there is no IPv4.
	alias, _ := unix.NewIfreq("lo:1")
	if err := alias.SetInet4Addr(secondAddress().AsSlice()); err != nil {
		return err
	}
	return unix.IoctlIfreq(fd, unix.SIOCSIFADDR, alias)
}

// listenInside opens DNS over UDP, DNS over TCP, and a door for each IP version.
func listenInside() (fds []int, err error) {
	const doorPort = 1 // which no server of the command's will want
	dns := netip.AddrPortFrom(loopback4(), 53)
	for _, l := range []struct {
		kind int
		at   netip.AddrPort
	}{
		{unix.SOCK_DGRAM, dns},
		{unix.SOCK_STREAM, dns},
		{unix.SOCK_STREAM, netip.AddrPortFrom(loopback4(), doorPort)},
		{unix.SOCK_STREAM, netip.AddrPortFrom(netip.IPv6Loopback(), doorPort)},
	} {
		fd, err := listenAt(l.kind, l.at)
		if err == nil {
			fds = append(fds, fd)
		} else if l.at.Addr().Is4() { // IPv6 may be switched off
			return fds, fmt.Errorf("listening on %s in the sandbox: %w", l.at, err)
		}
	}
	return fds, nil
}

func listenAt(kind int, at netip.AddrPort) (int, error) {
	family := familyOf(at.Addr())
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err = unix.Bind(fd, sockaddr(family, at)); err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// The Landlock versions that brought each right.
const (
	landlockTCP          = 4
	landlockUnixAbstract = 6
	landlockUnixPaths    = 9
)

// landlockABI is a variable so that tests can stand in for an older kernel.
var landlockABI = func() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// Confine adds a Landlock layer to the calling thread, which must be locked and
// have made its last mount. The layer refuses every TCP connection and every
// outside Unix socket, as far as the kernel can; the supervisor, which makes the
// allowed connections, is not under it. The traps hold without it, but for Unix
// datagram sockets, which they allow only where it covers them.
func Confine(mode Mode) error {
	abi := landlockABI()
	if abi < landlockTCP {
		return nil
	}
	// Every layer refuses moves between folders unless it handles and grants them.
	rules := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER}
	if mode != Open {
		rules.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= landlockUnixAbstract {
		rules.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= landlockUnixPaths {
		rules.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	if err := restrict(&rules); err != nil {
		return fmt.Errorf("restricting sockets with Landlock: %w", err)
	}
	return nil
}

func restrict(rules *unix.LandlockRulesetAttr) error {
	set, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(rules)), unsafe.Sizeof(*rules), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(set))
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	moves := unix.LandlockPathBeneathAttr{Allowed_access: unix.LANDLOCK_ACCESS_FS_REFER, Parent_fd: int32(root)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, set, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&moves)), 0, 0, 0); errno != 0 {
		return errno
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, set, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
