package network

import (
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
)

// Prepare runs in init, in Isolated mode. It sets up the network namespace, which needs
// CAP_NET_ADMIN and CAP_NET_BIND_SERVICE, and sends its listeners to [Network.Attach].
// It leaves a goroutine that creates sockets for the supervisor.
func Prepare(linkFD int) error {
	link, err := ipc.Open(linkFD)
	if err != nil {
		return fmt.Errorf("opening the link to the supervisor: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("setting up the loopback interface: %w", err)
	}
	// Lets servers inside use port 80. It may fail, since /proc/sys may be read-only.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)

	fds, err := listenInside()
	for _, fd := range fds {
		defer unix.Close(fd)
	}
	if err != nil {
		return err
	}
	go serveSockets(link)
	return link.Send(ipc.Message{FDs: fds})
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
	if err := alias.SetInet4Addr(proxyAddress().AsSlice()); err != nil {
		return err
	}
	return unix.IoctlIfreq(fd, unix.SIOCSIFADDR, alias)
}

// listenInside opens DNS over UDP, DNS over TCP, and the redirect listener for each IP version.
func listenInside() (fds []int, err error) {
	const redirectPort = 1 // which no server of the command's will want
	dns := netip.AddrPortFrom(loopback4(), 53)
	for _, l := range []struct {
		kind int
		at   netip.AddrPort
	}{
		{unix.SOCK_DGRAM, dns},
		{unix.SOCK_STREAM, dns},
		{unix.SOCK_STREAM, netip.AddrPortFrom(loopback4(), redirectPort)},
		{unix.SOCK_STREAM, netip.AddrPortFrom(netip.IPv6Loopback(), redirectPort)},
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
